"""CAMEL, the kernel method that the CoDiSP paper compares with.

It follows the behaviour of other implementations, and was not checked against its own paper.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.base import ClassifierMixin
from sklearn.linear_model import Lasso
from sklearn.metrics import euclidean_distances
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from mmbook.base import ViewsEstimator
from mmbook.labels import read_label_matrix
from mmbook.metrics import LOWER_IS_BETTER, MULTILABEL_METRICS
from mmbook.preprocessing import FillAndConcatenate

Array = NDArray[np.float64]
ROUNDS = 10
ALPHAS = tuple(step / 10 for step in range(11))


class CAMEL(ClassifierMixin, ViewsEstimator):
    """Collaboration based multi-label learning, of Feng, An and He (2019) (Chapter 12).

    Kernel ridge regression on the concatenated modalities, in which a label's score is a mixture
    of its own prediction and those of the other labels. Cost is cubic in the rows.

    Parameters
    ----------
    lambda2s, alphas : sequence of float
        Candidates for the ridge penalty and for the share of the other labels. A fifth of the
        training rows picks a pair, and the model is then fitted on all of them.
    scoring : str, default="micro_f1"
        Which of the six metrics picks. The CoDiSP paper does not say what it used.
    standardise : bool, default=False
        Scale each feature to unit variance first.
    modalities : dict or list, optional
        The column blocks of a 2-D ``X``, as in `SLIM`.
    random_state : int, optional
        Seed of the validation split.

    Attributes
    ----------
    best_params_ : dict
    best_score_ : float
        Their score on the validation rows, negated if it is a loss.
    """

    def __init__(
        self,
        lambda2s: Sequence[float] = (0.001, 0.002, 0.01, 0.02, 0.1, 0.2, 1.0),
        alphas: Sequence[float] = ALPHAS,
        scoring: str = "micro_f1",
        standardise: bool = False,
        modalities: Any = None,
        random_state: int | None = None,
    ) -> None:
        self.lambda2s = lambda2s
        self.alphas = alphas
        self.scoring = scoring
        self.standardise = standardise
        self.modalities = modalities
        self.random_state = random_state

    def fit(self, X: Any, Y: Any) -> Self:
        """Choose the two settings and fit. `Y`, of shape (N, L), has no unknown label."""
        if self.scoring not in MULTILABEL_METRICS:
            raise ValueError(f"scoring is {self.scoring!r}, not one of {list(MULTILABEL_METRICS)}.")
        X = self._training_views(X)
        signs = 2 * read_label_matrix(Y, X)[0] - 1
        if np.isnan(signs).any():
            raise ValueError("CAMEL needs every label, but Y holds NaN. CoDiSP accepts that.")
        self.filler_ = FillAndConcatenate().fit(X)
        features = self.filler_.transform(X)
        self.scaler_ = StandardScaler(with_mean=False, with_std=self.standardise).fit(features)
        self.rows_ = self.scaler_.transform(features).astype(float)
        distances = euclidean_distances(self.rows_)
        self.width_ = distances.sum() / (len(X) * (len(X) - 1)) or 1.0
        kernel = self._kernel(distances)

        self.best_params_, self.best_score_ = self._choose(kernel, signs)
        lambda2, alpha = self.best_params_["lambda2"], self.best_params_["alpha"]
        inverse = linalg.inv(kernel / lambda2 + np.eye(len(X)), assume_a="pos")
        mixing = mixing_matrix(label_graph(signs), alpha)
        self.dual_coef_, self.intercept_ = solve(inverse, np.ones(len(X)), signs, mixing, lambda2)
        return self

    def decision_function(self, X: Any) -> Array:
        """Scores of shape (n, L); a label is predicted where its score is positive."""
        X = self._new_views(X)
        features = self.scaler_.transform(self.filler_.transform(X))
        kernel = self._kernel(euclidean_distances(features, self.rows_))
        return kernel @ self.dual_coef_ + self.intercept_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """Labels in {0, 1}, of shape (n, L)."""
        return (self.decision_function(X) > 0).astype(int)

    def _kernel(self, distances: Array) -> Array:
        return np.exp(-0.5 * (distances / self.width_) ** 2)

    def _merit(self, signs: Array, scores: Array) -> float:
        predicted = scores if self.scoring == "ranking_loss" else scores > 0
        value = MULTILABEL_METRICS[self.scoring](signs, predicted)
        return -value if self.scoring in LOWER_IS_BETTER else value

    def _choose(self, kernel: Array, signs: Array) -> tuple[dict[str, float], float]:
        """In the kernel's eigenbasis H is diagonal, so one decomposition serves the whole grid."""
        inner, held = train_test_split(
            np.arange(len(signs)), test_size=0.2, random_state=self.random_state
        )
        eigenvalues, basis = linalg.eigh(kernel[np.ix_(inner, inner)], driver="evd")
        ones, targets = basis.sum(axis=0), basis.T @ signs[inner]
        held_kernel = kernel[np.ix_(held, inner)] @ basis
        graph = label_graph(signs[inner])
        scores = {}
        for lambda2, alpha in product(self.lambda2s, self.alphas):
            inverse = sparse.diags_array(1 / (eigenvalues / lambda2 + 1))
            dual, bias = solve(inverse, ones, targets, mixing_matrix(graph, alpha), lambda2)
            scores[lambda2, alpha] = self._merit(signs[held], held_kernel @ dual + bias)
        lambda2, alpha = max(scores, key=scores.__getitem__)
        return {"lambda2": lambda2, "alpha": alpha}, scores[lambda2, alpha]


def label_graph(signs: Array) -> Array:
    """S, of shape (L, L): column j is the lasso of label j on the other labels."""
    n_rows, n_labels = signs.shape
    graph = np.zeros((n_labels, n_labels))
    for j in range(n_labels):
        others = np.arange(n_labels) != j
        penalty = np.abs(signs[:, j] @ signs[:, others]).max(initial=0) / 100
        if penalty > 0:
            lasso = Lasso(penalty / n_rows, fit_intercept=False, precompute=True, max_iter=10_000)
            graph[others, j] = lasso.fit(signs[:, others], signs[:, j]).coef_
    return graph


def mixing_matrix(graph: Array, alpha: float) -> Array:
    """G = (1 − α)I + αS."""
    return (1 - alpha) * np.eye(len(graph)) + alpha * graph


def solve(
    inverse: Any, ones: Array, Y: Array, mixing: Array, lambda2: float
) -> tuple[Array, Array]:
    """Alternate between a ridge fit to the targets Z and the Z that best gives Y ≈ ZG.

    `inverse` is H⁻¹ = (K/λ2 + I)⁻¹. It, the vector `ones` and `Y` may be written in any
    orthonormal basis. Returns the dual weights (N, L) and the bias (L,), with G multiplied in.
    """
    inverse_ones = inverse @ ones
    blend = np.linalg.inv(np.eye(len(mixing)) + mixing @ mixing.T)  # CAMEL's own λ1 is 1
    Z = Y
    for _ in range(ROUNDS):
        bias = inverse_ones @ Z / (inverse_ones @ ones)
        A = inverse @ (Z - np.outer(ones, bias))
        fitted = Z - A  # equals KA/λ2 + 1bᵀ, since HA = Z − 1bᵀ
        Z = (fitted + Y @ mixing.T) @ blend
    return A @ mixing / lambda2, bias @ mixing
