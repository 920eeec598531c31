"""Features whose cosine similarity is a graph of near neighbours, at linear cost (chapter 13)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from mmbook.matrices import Matrix, column_sums, dense
from mmbook.scaling import Scaling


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
