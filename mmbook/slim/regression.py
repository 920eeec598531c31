"""The masked squared loss of one modality, and its closed-form b and W (chapters 2 and 3).

In each function X is (n, d), dense or sparse, F is (n, C), and ``present`` is the (n,) mask of the
η rows that have the modality. What the other rows hold is ignored.
"""

import numpy as np

from mmbook.matrices import Matrix, observed_rows
from mmbook.slim.ridge import Ridge


def masked_squared_loss(
    X: Matrix,
    W: np.ndarray,
    b: np.ndarray,
    F: np.ndarray,
    present: np.ndarray,
    lambda1: float = 0.0,
) -> float:
    """Eq. 2: ‖XW + b - F‖² / 2η over the present rows, plus λ1 ‖W‖² / 2. See chapter 2."""
    X, F = observed_rows(X, F, present)
    return float(np.sum((X @ W + b - F) ** 2) / (2 * len(F)) + lambda1 / 2 * np.sum(np.square(W)))


def optimal_bias(X: Matrix, W: np.ndarray, F: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Eq. 6: the best b for this W is the mean residual, of shape (C,). See chapter 3."""
    X, F = observed_rows(X, F, present)
    return (F - X @ W).mean(axis=0)


def optimal_weights(X: Matrix, F: np.ndarray, present: np.ndarray, lambda1: float) -> np.ndarray:
    """Eq. 8: the best W is ridge regression on centred rows, of shape (d, C). See chapter 3."""
    X, F = observed_rows(X, F, present)
    return Ridge(X).fit(F, lambda1)[0]


def apply_h(X: Matrix, F: np.ndarray, present: np.ndarray, lambda1: float) -> np.ndarray:
    """Eq. 9: the product H F, of shape (n, C), without forming H. See chapter 3.

    With the best b and W, Eq. 2 equals tr(FᵀHF), and H F is the residual divided by 2η.
    """
    product = np.zeros(np.shape(F))
    X, F = observed_rows(X, F, present)
    W, b = Ridge(X).fit(F, lambda1)
    product[np.asarray(present, dtype=bool)] = (F - X @ W - b) / (2 * len(F))
    return product
