"""The scaled training rows, and the steps of a fit that every SLIM estimator shares."""

from collections.abc import Iterable

import numpy as np

from mmbook.matrices import Matrix
from mmbook.scaling import Scaling
from mmbook.slim.objective import Modality
from mmbook.views import Views

Predictor = tuple[np.ndarray, np.ndarray]  # W (d, C) and b (C,)


class TrainingSet:
    """The training rows, scaled and ready for any number of fits with other labels or λ.

    Attributes
    ----------
    scalings : list of K `Scaling`
    modalities : dict from position k to `Modality`, for those that some row has
    """

    def __init__(self, X: Views, scale: str | None, reuse: float = 1) -> None:
        self.widths = X.widths
        self.scalings: list[Scaling] = []
        scaled = {}
        for k, name in enumerate(X.names):
            observed = X.observed(name)
            self.scalings.append(Scaling.fit(observed, scale))
            if observed.shape[0]:
                is_copy = observed.shape[0] < len(X)
                scaled[k] = self.scalings[k].transform(observed, overwrite=is_copy)
        self.dtype = np.result_type(*(matrix.dtype for matrix in scaled.values()))
        self.modalities = {
            k: Modality(
                matrix.astype(self.dtype, copy=False), np.flatnonzero(X.present[:, k]), reuse
            )
            for k, matrix in scaled.items()
        }

    def lambda1(self, lambda1: float | str) -> float:
        """Resolve ``"auto"``: ηλ1 is the ridge penalty, and 0.4 suits rows of length 1."""
        if not isinstance(lambda1, str):
            return float(lambda1)
        parts = self.modalities.values()
        eta = np.mean([len(modality.rows) for modality in parts])
        length_squared = np.mean([np.mean(modality.similarity.norms**2) for modality in parts])
        return float(0.4 * length_squared / eta)

    def regress(self, F: np.ndarray, lambda1: float, tol: float) -> list[Predictor]:
        """Eqs. 8 and 6 for each modality; zeros for one that no row has."""
        C = F.shape[1]
        predictors = [(np.zeros((d, C), self.dtype), np.zeros(C, self.dtype)) for d in self.widths]
        for k, modality in self.modalities.items():
            predictors[k] = modality.ridge.fit(F.take(modality.rows, 0), lambda1, modality.W, tol)
        return predictors


def scaled_parts(X: Views, scalings: list[Scaling]) -> list[tuple[Matrix, np.ndarray]]:
    """For each modality of new rows, the scaled features (η, d) and the positions of those rows."""
    return [
        (scaling.transform(X.observed(name)), np.flatnonzero(present))
        for name, present, scaling in zip(X.names, X.present.T, scalings, strict=True)
    ]


def fuse(
    parts: Iterable[tuple[Matrix, np.ndarray]], predictors: list[Predictor], n_rows: int
) -> np.ndarray:
    """Add up xW + b over the modalities that each row has, into scores of shape (n, C)."""
    b = predictors[0][1]
    scores = np.zeros((n_rows, len(b)), dtype=b.dtype)
    for (X, rows), (W, b) in zip(parts, predictors, strict=True):
        scores[rows] = scores.take(rows, 0) + X @ W + b
    return scores
