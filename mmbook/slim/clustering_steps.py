"""The steps of `SLIMClustering`, from features to refined groups (chapter 13)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from sklearn.neighbors import NearestNeighbors

from mmbook.matrices import Matrix, column_sums, dense
from mmbook.scaling import Scaling
from mmbook.slim.balancing import sharpen
from mmbook.slim.objective import Modality


@dataclass
class NeighbourMap:
    """Describes a row by its weights on the nearest of m ``landmarks``. See chapter 13.

    Two rows are then similar only if they share a landmark, and the features are sparse.
    """

    landmarks: np.ndarray  # (m, d)
    n_neighbours: int
    scaling: Scaling  # weighs the popular landmarks down, and gives each row length 1

    @classmethod
    def fit_transform(
        cls, X: Matrix, n_neighbours: int, n_clusters: int, rng: np.random.RandomState
    ) -> tuple["NeighbourMap", Matrix]:
        """Draw landmarks from the rows X (η, d); return the map and X's (η, m) features."""
        drawn = rng.permutation(X.shape[0])[: max(300, 10 * n_clusters)]
        landmarks = np.unique(dense(X[drawn]), axis=0)
        # A neighbourhood must fit inside a cluster.
        n_neighbours = max(min(n_neighbours, len(landmarks) // n_clusters), 1)
        weights = _weights(X, landmarks, n_neighbours)
        factor = 1 / np.sqrt(np.maximum(column_sums(weights), 1))
        scaling = Scaling(np.zeros(len(landmarks)), factor, unit_rows=True)
        return cls(landmarks, n_neighbours, scaling), scaling.transform(weights, overwrite=True)

    def transform(self, X: Matrix) -> Matrix:
        """The (η, m) features of the rows X."""
        weights = _weights(X, self.landmarks, self.n_neighbours)
        return self.scaling.transform(weights, overwrite=True)

    def principal_components(self, X: Matrix, count: int) -> np.ndarray:
        """The coordinates (η, count at most) of the rows X on the landmarks' principal axes."""
        axes = linalg.svd(_centred(self.landmarks), full_matrices=False)[2][:count]
        return _centred(X @ axes.T)


def _weights(X: Matrix, landmarks: np.ndarray, n_neighbours: int) -> Matrix:
    """Weights that fall with the squared distance, from 1 to 0 at the first landmark left out."""
    if X.shape[0] == 0:
        return sparse.csr_array((0, len(landmarks)), dtype=X.dtype)
    count = min(n_neighbours + 1, len(landmarks))
    search = NearestNeighbors(n_neighbors=count, algorithm="brute", metric="sqeuclidean")
    distances, nearest = search.fit(landmarks).kneighbors(X.astype(landmarks.dtype, copy=False))
    margins = distances[:, -1:] - distances
    weights = np.divide(margins, margins[:, :1], np.ones_like(margins), where=margins[:, :1] > 0)
    cells = weights.ravel().astype(X.dtype), nearest.ravel(), np.arange(X.shape[0] + 1) * count
    return sparse.csr_array(cells, shape=(X.shape[0], len(landmarks)))


def spectral_start(
    modalities: Sequence[Modality], n_rows: int, n_clusters: int, rng: np.random.RandomState
) -> np.ndarray:
    """A first F, (n, 2C), from the C leading eigenvectors of the summed, centred similarities.

    Each eigenvector gives two columns: its positive part and its negative part. They are found by
    a few steps of subspace iteration, for rows of length 1. See chapter 13.
    """
    sizes = [modality.similarity.squared_norm**0.5 for modality in modalities]
    dtype = modalities[0].X.dtype
    basis = rng.standard_normal((n_rows, 2 * n_clusters)).astype(dtype)  # C spares speed it up
    for _ in range(6):
        image = np.zeros_like(basis)
        for modality, size in zip(modalities, sizes, strict=True):
            product = modality.X @ (modality.ridge.Xt @ _centred(basis[modality.rows]))
            image[modality.rows] += _centred(product) / size
        basis, eigenvalues, _ = linalg.svd(image, full_matrices=False)
    vectors = (basis * np.sqrt(eigenvalues * float(np.mean(sizes))))[:, :n_clusters]
    return np.clip(np.hstack([vectors, -vectors]), 0, 1)


def held_out_scores(modalities: Sequence[Modality], F: np.ndarray, lambda1: float) -> np.ndarray:
    """Predict each row of F (n, C) from the other rows: a mean over its modalities.

    Each modality's mean is taken off, or rows would be grouped by which modalities they have.
    See chapter 13.
    """
    scores = np.zeros_like(F)
    for modality in modalities:
        scores[modality.rows] += modality.ridge.leave_one_out(_centred(F[modality.rows]), lambda1)
    return scores / _counts(modalities, F)


def cohesion(modalities: Sequence[Modality], Y: np.ndarray, lambda1: float) -> float:
    """How well the one-hot groups Y (n, C) hold together. See chapter 13.

    It sums, over the groups, their rows' mean held-out score for their own group. A small group
    thus counts as much as a large one, as in a normalised cut.
    """
    own = column_sums(Y * held_out_scores(modalities, Y, lambda1))
    return float(np.sum(own / np.maximum(column_sums(Y), 1)))


def relabel(
    modalities: Sequence[Modality], Y: np.ndarray, has_data: np.ndarray, lambda1: float
) -> np.ndarray:
    """Sharpen the held-out scores of the soft labels Y (n, C), keeping the groups' sizes.

    See chapter 13.
    """
    groups = Y.argmax(axis=1)
    sizes = np.bincount(groups[has_data], minlength=Y.shape[1]).clip(min=1)
    # More modalities are more evidence, and give a sharper label.
    scores = held_out_scores(modalities, Y, lambda1) * np.sqrt(_counts(modalities, Y))
    sharp = np.zeros_like(Y)
    sharp[has_data] = sharpen(scores[has_data], sizes / sizes.sum())
    return np.where(sizes[groups, None] > 3, sharp, Y)  # a tiny group cannot vouch for its rows


def _counts(modalities: Sequence[Modality], F: np.ndarray) -> np.ndarray:
    """How many modalities each row of F has, (n, 1), with 1 in place of 0."""
    rows = np.concatenate([modality.rows for modality in modalities])
    return np.bincount(rows, minlength=len(F)).clip(min=1).astype(F.dtype)[:, None]


def _centred(A: np.ndarray) -> np.ndarray:
    return A - column_sums(A) / len(A)
