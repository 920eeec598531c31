"""Eq. 5 with b and W eliminated, which leaves Eq. 9: a function of F alone (chapters 5 and 6)."""

from collections.abc import Callable, Collection

import numpy as np

from mmbook.matrices import Matrix, column_sums, inner
from mmbook.slim.consistency import Similarity
from mmbook.slim.ridge import Ridge
from mmbook.slim.solver import Solution, projected_gradient


class Modality:
    """One modality's term of Eq. 5.

    Parameters
    ----------
    X : matrix of shape (η, d)
        The scaled features of the rows that have it.
    rows : array of shape (η,)
        Where those rows stand in F.
    reuse : float
        See `Ridge`.
    """

    def __init__(self, X: Matrix, rows: np.ndarray, reuse: float = 1) -> None:
        self.X, self.rows = X, rows
        self.ridge, self.similarity = Ridge(X, reuse), Similarity(X)
        self.W: np.ndarray | None = None  # the latest W, from which the iterative form starts

    def value_and_gradient(
        self, F: np.ndarray, lambda1: float, lambda2: float, squared: bool
    ) -> tuple[float, np.ndarray]:
        """The term and its gradient at F, of shape (η, C), for one product with Xᵀ and one with X.

        b and W are at their best, so their own change with F adds nothing to the gradient.
        """
        (eta, C), norms = F.shape, self.similarity.norms
        residual = F - column_sums(F) / eta
        products = self.ridge.Xt @ np.hstack([residual, F / norms])
        XtF, ZtF = products[:, :C], products[:, C:]
        # F will move again, so the iterative form need only keep ahead of it.
        W = self.W = self.ridge.weights(residual, XtF, lambda1, self.W, shrink=0.2)
        products = self.X @ np.hstack([W, ZtF])
        residual -= products[:, :C] - self.ridge.mean @ W

        value = inner(residual, residual) / (2 * eta) + lambda1 / 2 * inner(W, W)
        gradient = residual / eta
        if lambda2 > 0:
            FtF = F.T @ F
            loss, slope = self.similarity.loss(ZtF, FtF, squared)
            value += lambda2 / 2 * loss
            gradient += lambda2 / 2 * slope * (F @ FtF - products[:, C:] / norms)
        return value, gradient


def solve(
    modalities: Collection[Modality],
    F0: np.ndarray,
    free: np.ndarray,
    lambda1: float,
    lambda2: float,
    squared: bool = False,
    tol: float = 1e-3,
    max_iter: int = 1000,
    on_pass: Callable[[], object] = lambda: None,
) -> Solution:
    """Minimise Eq. 5 over the ``free`` rows of F, starting from F0 (n, C)."""

    def objective(F: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 0.0, np.zeros_like(F)
        for modality in modalities:
            rows = modality.rows
            value, part = modality.value_and_gradient(F.take(rows, 0), lambda1, lambda2, squared)
            total += value
            gradient[rows] = part + gradient.take(rows, 0)
        on_pass()
        return total, gradient

    curvature = np.zeros(len(F0))  # a row is held more stiffly by each modality that it has
    for modality in modalities:
        curvature[modality.rows] += (1 + lambda2) / len(modality.rows)
    curvature[curvature == 0] = 1
    return projected_gradient(objective, F0, free, tol, max_iter, curvature)


def starting_point(codes: np.ndarray, n_classes: int, dtype: np.dtype) -> np.ndarray:
    """F with a one-hot row for each label, and the labels' frequencies where ``codes`` is -1."""
    counts = np.bincount(codes[codes >= 0], minlength=n_classes)
    return np.vstack([np.eye(n_classes), counts / counts.sum()]).astype(dtype).take(codes, 0)
