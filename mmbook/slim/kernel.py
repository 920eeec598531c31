"""Gaussian-kernel predictors at a cost linear in the rows: the Nyström feature map (chapter 13)."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from mmbook.matrices import Matrix, column_sums, dense, row_chunks

GAIN = 2.6  # lengthens the features, so that the λ1 which suits a linear modality suits these too


@dataclass
class KernelMap:
    """Features whose inner products approximate exp(-γ‖x - x'‖²). See chapter 13.

    With k(x) for the kernel between x and m ``landmarks``, and K = RᵀR for the kernel among the
    landmarks, the features are k(x)R⁻¹, centred. They are exact for the landmarks themselves.
    """

    landmarks: np.ndarray  # (m, d)
    gamma: float
    projection: np.ndarray  # R⁻¹, (m, m)
    mean: np.ndarray  # of k(x) over the landmarks, (m,)

    @classmethod
    def fit(cls, X: np.ndarray, n_landmarks: int) -> "KernelMap":
        """Draw landmarks from X (η, d); 1/γ is their mean squared distance."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(X))[:n_landmarks])
        landmarks = X[chosen].astype(float)
        distances = _squared_distances(landmarks, landmarks)
        gamma = 1 / float(distances.mean() or 1)
        kernel = np.exp(-gamma * distances)
        identity = np.eye(len(kernel))
        root = linalg.cholesky(kernel + 1e-6 * identity)  # repeated rows would make it singular
        projection = GAIN * linalg.solve_triangular(root, identity)
        return cls(landmarks, gamma, projection, column_sums(kernel) / len(kernel))

    def transform(self, X: Matrix) -> np.ndarray:
        """The (η, m) features of the rows X."""
        features = np.empty((X.shape[0], len(self.landmarks)), dtype=X.dtype)
        for chunk in row_chunks(*features.shape):
            kernel = np.exp(-self.gamma * _squared_distances(dense(X[chunk]), self.landmarks))
            features[chunk] = (kernel - self.mean) @ self.projection
        return features


def _squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return np.maximum(np.sum(A**2, axis=1)[:, None] - 2 * A @ B.T + np.sum(B**2, axis=1), 0)
