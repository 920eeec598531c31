"""PVC and MIC: non-negative codes shared by the modalities, then k-means seeded by the labels.

Both follow the behaviour of other implementations, and were not checked against their own papers.
The updates need only products with the sparse data, never a dense residual.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from mmbook.experiments.baselines.tuned import Recipe, TunedBaseline
from mmbook.views import Views

TINY = 1e-12  # keeps a multiplicative update from dividing by zero


class PVC(TunedBaseline):
    """Partial multi-view clustering, of Li, Jiang and Zhou (2014) (Chapter 7).

    Minimises Σ_k ‖X_k − P U_k‖² + λ‖P‖₁ over non-negative P (N, C) and U_k (C, d_k), each term on
    the rows that have modality k. The original stops at two modalities and has no rule for new
    rows: here the sum runs over any number, and a new row is coded with the U_k fixed. Validation
    picks λ. Features must not be negative. Parameters are those of `TunedBaseline`.
    """

    _auto_scale = "counts"

    def _recipe(self, X: Views, codes: np.ndarray) -> Recipe:
        encoder = PartialCodes(codes.max() + 1, random_state=self.random_state)
        return Recipe(encoder, {"penalty": [0.001, 0.01, 0.1]}, SeededKMeans(), {}, True)


class MIC(TunedBaseline):
    """Multi-incomplete-view clustering, of Shao, He and Yu (2015) (Chapter 7).

    Minimises Σ_k ‖D_k(X_k − U_k V_k)‖² + a‖D_k(U_k − U*)‖² + b‖U_k‖₂,₁ over non-negative factors.
    An absent row holds the modality's mean and has weight η_k/N in the diagonal D_k. A new row is
    coded with the V_k fixed. Validation picks a, and b is 0.01. Features must not be negative.
    Parameters are those of `TunedBaseline`.
    """

    _auto_scale = "counts"

    def _recipe(self, X: Views, codes: np.ndarray) -> Recipe:
        encoder = ConsensusCodes(codes.max() + 1, random_state=self.random_state)
        return Recipe(encoder, {"penalty": [0.01, 0.1, 1.0]}, SeededKMeans(), {}, True)


class _Codes(TransformerMixin, BaseEstimator):
    """Multiplicative updates from a random start. Subclasses give `_solve`."""

    def __init__(
        self, rank: int, penalty: float = 0.01, n_iter: int = 100, random_state: int = 0
    ) -> None:
        self.rank = rank
        self.penalty = penalty
        self.n_iter = n_iter
        self.random_state = random_state

    def fit_transform(self, X: Views, labelled: Any = None) -> np.ndarray:
        """Learn a basis (C, d_k) for each modality, and return codes (N, C) of length 1."""
        for name in X.names:
            if X.observed(name).shape[0] and X.observed(name).min() < 0:
                raise ValueError(f"PVC and MIC need non-negative features; {name!r} has others.")
        rng = np.random.default_rng(self.random_state)
        self.bases_ = [normalize(rng.random((self.rank, width))) for width in X.widths]
        self._start(X)
        return normalize(self._solve(X, learn=True))

    def transform(self, X: Views) -> np.ndarray:
        """Codes of new rows, with the bases fixed."""
        return normalize(self._solve(X, learn=False))

    def _start(self, X: Views) -> None:
        raise NotImplementedError

    def _solve(self, X: Views, learn: bool) -> np.ndarray:
        raise NotImplementedError


class PartialCodes(_Codes):
    """PVC's factorisation."""

    def _start(self, X: Views) -> None:
        """Fit the complete rows first: only they tie the modalities' components together."""
        complete = X.present.all(axis=1)
        if complete.sum() >= self.rank:
            self._solve(X[complete], learn=True)
            # A zero would stay zero for ever, and these few rows lack most words.
            self.bases_ = [U + 0.1 * U.mean() for U in self.bases_]

    def _solve(self, X: Views, learn: bool) -> np.ndarray:
        parts = list(zip(map(X.observed, X.names), map(np.flatnonzero, X.present.T), strict=True))
        P = np.full((len(X), self.rank), 1 / self.rank)
        for _ in range(self.n_iter):
            gain, cost = np.zeros_like(P), np.full_like(P, self.penalty / 2 + TINY)
            for (data, rows), U in zip(parts, self.bases_, strict=True):
                gain[rows] += data @ U.T
                cost[rows] += P[rows] @ (U @ U.T)
            P *= gain / cost
            for (data, rows), U in zip(parts, self.bases_, strict=True) if learn else ():
                own = P[rows]
                U *= (data.T @ own).T / (own.T @ own @ U + TINY)
        return P


class ConsensusCodes(_Codes):
    """MIC's factorisation."""

    ROW_PENALTY = 0.01  # b

    def _start(self, X: Views) -> None:
        self.shares_ = X.present.mean(axis=0)
        self.means_ = [
            X.observed(name).sum(axis=0) / max(eta, 1)
            for name, eta in zip(X.names, X.present.sum(axis=0), strict=True)
        ]

    def _solve(self, X: Views, learn: bool) -> np.ndarray:
        parts = list(zip(map(X.observed, X.names), X.present.T, strict=True))
        weights = np.where(X.present, 1, self.shares_).T[:, :, None] ** 2  # D_k², (K, N, 1)
        consensus = np.full((len(X), self.rank), 1 / self.rank)
        own_codes = np.repeat(consensus[None], len(parts), axis=0)  # the U_k
        for _ in range(self.n_iter):
            for (data, present), mean, w, U, V in zip(
                parts, self.means_, weights, own_codes, self.bases_, strict=True
            ):
                # The filled rows are all equal, so they enter as one outer product.
                gain = np.tile(V @ mean, (len(X), 1))
                gain[present] = data @ V.T
                shrink = self.ROW_PENALTY / (2 * np.linalg.norm(U, axis=1, keepdims=True) + TINY)
                cost = w * (U @ (V @ V.T) + self.penalty * U) + shrink * U
                U *= w * (gain + self.penalty * consensus) / (cost + TINY)
                if learn:
                    gain = (data.T @ U[present]).T + np.outer((w * U)[~present].sum(axis=0), mean)
                    V *= gain / ((w * U).T @ U @ V + TINY)
                    lengths = np.linalg.norm(V, axis=1) + TINY  # fixed, so the U_k are comparable
                    V /= lengths[:, None]
                    U *= lengths
            consensus = (weights * own_codes).sum(axis=0) / weights.sum(axis=0)
        return consensus


class SeededKMeans(BaseEstimator):
    """k-means with a cluster for each class, in which the labelled rows stay put."""

    def fit(self, Z: np.ndarray, codes: np.ndarray) -> Self:
        """`codes` is -1 for an unlabelled row."""
        self.classes_ = np.unique(codes[codes >= 0])
        assigned = codes
        for _ in range(100):
            members = assigned == self.classes_[:, None]
            self.centres_ = members @ Z / members.sum(axis=1, keepdims=True)
            previous, assigned = assigned, np.where(codes >= 0, codes, self.predict(Z))
            if (previous == assigned).all():
                break
        return self

    def predict(self, Z: np.ndarray) -> np.ndarray:
        """The class of the nearest centre."""
        closeness = 2 * Z @ self.centres_.T - (self.centres_**2).sum(axis=1)
        return self.classes_[closeness.argmax(axis=1)]
