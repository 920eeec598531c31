"""The consistency loss of one modality: FFᵀ should look like its cosine similarity M (chapter 4).

With Z for the present rows scaled to length 1, M = ZZᵀ. Neither M nor FFᵀ is ever formed, because
‖M - FFᵀ‖² = ‖ZᵀZ‖² - 2‖ZᵀF‖² + ‖FᵀF‖² and (FFᵀ - M)F = F(FᵀF) - Z(ZᵀF) (chapter 6).
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

from mmbook.matrices import CELLS_PER_CHUNK, Matrix, inner, observed_rows, row_chunks, row_norms
from mmbook.slim.ridge import LARGEST_FACTORED

MOST_STRIPS = 8  # narrow tiles of a sparse product stay in the processor's cache


def consistency_loss(X: Matrix, F: np.ndarray, present: np.ndarray, squared: bool = False) -> float:
    """Eq. 4: ‖M - FFᵀ‖ / η over the η present rows; if ``squared``, its square, Eq. 3.

    X is (n, d), dense or sparse, F is (n, C) and ``present`` is (n,). See chapter 4.
    """
    X, F = observed_rows(X, F, present)
    similarity = Similarity(X)
    return similarity.loss(X.T @ (F / similarity.norms), F.T @ F, squared)[0]


def consistency_gradient(
    X: Matrix, F: np.ndarray, present: np.ndarray, squared: bool = False
) -> np.ndarray:
    """The gradient in F of `consistency_loss`, of shape (n, C): Eq. 10, corrected. See chapter 4.

    With E = FFᵀ - M it is 2EF / (η‖E‖), or 4EF / η² if ``squared``.
    """
    gradient = np.zeros(np.shape(F))
    X, F = observed_rows(X, F, present)
    similarity = Similarity(X)
    ZtF, FtF = X.T @ (F / similarity.norms), F.T @ F
    _, slope = similarity.loss(ZtF, FtF, squared)
    gradient[np.asarray(present, dtype=bool)] = slope * (F @ FtF - X @ ZtF / similarity.norms)
    return gradient


class Similarity:
    """The cosine similarity of the rows X, of shape (η, d), held as X and its row lengths."""

    def __init__(self, X: Matrix) -> None:
        self.X = X
        self.norms = row_norms(X)[:, None]  # Z = X / norms

    def loss(self, ZtF: np.ndarray, FtF: np.ndarray, squared: bool) -> tuple[float, float]:
        """Return the loss, and the number that multiplies (FFᵀ - M)F in its gradient."""
        eta = self.X.shape[0]
        ZtF, FtF = ZtF.astype(float, copy=False), FtF.astype(float, copy=False)
        positive = self.squared_norm + inner(FtF, FtF)
        error_squared = max(positive - 2 * inner(ZtF, ZtF), 0.0)
        if squared:
            return error_squared / eta**2, 4 / eta**2
        error = error_squared**0.5
        # At a perfect fit only rounding is left of the difference, and 0 is a subgradient.
        perfect = error_squared <= 4 * np.finfo(self.X.dtype).eps * positive
        return error / eta, 0.0 if perfect else 2 / (eta * error)

    @cached_property
    def squared_norm(self) -> float:
        """‖M‖² = ‖ZZᵀ‖² = ‖ZᵀZ‖², summed a block at a time on whichever side is cheaper."""
        X, (eta, width) = self.X, self.X.shape
        if not sparse.issparse(X) and width <= min(eta, LARGEST_FACTORED):
            blocks = (X[chunk] / self.norms[chunk] for chunk in row_chunks(eta, width))
            gram = sum(((Z.T @ Z).astype(float) for Z in blocks), start=np.zeros((width, width)))
            return inner(gram, gram)
        if not sparse.issparse(X):
            Z = X / self.norms
            A = Z if eta <= width else Z.T
            products = (A[chunk] @ A.T for chunk in row_chunks(len(A), len(A) / 16))
            return sum(inner(product, product) for product in products)
        Z = sparse.csr_array(
            (X.data / np.repeat(self.norms, np.diff(X.indptr)), X.indices, X.indptr), X.shape
        )
        return _sparse_gram_norm(Z)


def _sparse_gram_norm(Z: sparse.csr_array) -> float:
    """‖ZᵀZ‖². The product AAᵀ takes one step for each pair of entries in a column of A."""
    in_columns, in_rows = np.bincount(Z.indices), np.diff(Z.indptr)
    A = Z if np.sum(in_columns**2.0) <= np.sum(in_rows**2.0) else Z.T.tocsr()
    # AAᵀ is symmetric: cut it into tiles, and count those above the diagonal twice.
    edges = np.linspace(0, A.shape[0], 2 + min(MOST_STRIPS - 1, Z.nnz // 100_000), dtype=int)
    strips = [slice(start, stop) for start, stop in pairwise(edges)]

    def column_of_tiles(j: int) -> float:
        right = A[strips[j]].T.tocsr()
        tiles = [_product_norm(A[left], right) for left in strips[: j + 1]]
        return 2 * sum(tiles) - tiles[-1]

    if len(strips) == 1:
        return column_of_tiles(0)
    # SciPy's sparse product uses one core, so we run as many at once as a dense one has threads.
    threads = min((library["num_threads"] for library in threadpool_info()), default=1)
    with ThreadPoolExecutor(threads) as pool:  # the tallest column first, to end together
        return sum(pool.map(column_of_tiles, reversed(range(len(strips)))))


def _product_norm(A: sparse.csr_array, B: sparse.csr_array) -> float:
    """‖AB‖², a few rows of A at a time, so that the product is never held whole."""
    pattern = sparse.csr_array((np.ones(A.nnz, dtype=bool), A.indices, A.indptr), A.shape)
    entries = np.cumsum(np.minimum(pattern @ np.diff(B.indptr), B.shape[1]))
    cuts = np.flatnonzero(np.diff(entries // CELLS_PER_CHUNK)) + 1
    products = (A[start:stop] @ B for start, stop in pairwise([0, *cuts, A.shape[0]]))
    # Not `inner`, whose own threads would compete with ours.
    return sum(float(np.square(product.data).sum()) for product in products)
