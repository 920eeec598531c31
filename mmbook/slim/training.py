"""The scaled training rows, and the steps of a fit that the SLIM estimators share."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from mmbook.matrices import Matrix
from mmbook.scaling import Scaling
from mmbook.slim.balancing import sharpen
from mmbook.slim.held_out import HeldOut
from mmbook.slim.kernel import KernelMap
from mmbook.slim.objective import Modality
from mmbook.views import Views

Predictor = tuple[np.ndarray, np.ndarray]  # W (d, C) and b (C,)
Part = tuple[Matrix, np.ndarray]  # a modality's features (η, d), and the positions of those rows

PENALTY = 0.4  # the ridge penalty ηλ1 that suits rows of length 1
MOST_LANDMARKS = 400
MOST_KERNEL_CELLS = 2**28  # fewer landmarks are used where their features would take more


class TrainingSet:
    """The training rows, scaled once for any number of fits with other labels or λ.

    Attributes
    ----------
    scalings, kernels : lists of K `Scaling`, and of K `KernelMap` or None
    parts : list of K pairs
        Each modality's features (η, d), and the positions of those rows.
    modalities : dict from position k to `Modality`, for those that some row has
    auto_lambda1 : float
    """

    def __init__(
        self, X: Views, scale: str | None, kernel: str | None = None, reuse: float = 1
    ) -> None:
        self.present = X.present
        self.scalings: list[Scaling] = []
        self.kernels: list[KernelMap | None] = []
        self.dtype = np.result_type(*(X.dtype(name) for name in X.names))
        self.parts: list[Part] = []
        n_landmarks = int(np.clip(MOST_KERNEL_CELLS // X.present.sum(), 20, MOST_LANDMARKS))
        lengths = []
        for name, present in zip(X.names, X.present.T, strict=True):
            rows, features = np.flatnonzero(present), X.observed(name)
            scaling, mapping = Scaling.fit(features, scale), None
            features = scaling.transform(features, overwrite=len(rows) < len(X))  # it is a copy
            if len(rows):
                lengths.append(_mean_squared_length(features))
                if kernel and not scaling.root and not sparse.issparse(features):
                    mapping = KernelMap.fit(features, n_landmarks)
                    features, lengths[-1] = mapping.transform(features), 1.0
            self.scalings.append(scaling)
            self.kernels.append(mapping)
            self.parts.append((features.astype(self.dtype, copy=False), rows))
        self.modalities = {
            k: Modality(features, rows, reuse)
            for k, (features, rows) in enumerate(self.parts)
            if len(rows)
        }
        self.auto_lambda1 = float(PENALTY * np.sum(lengths) / X.present.sum())

    def regress(self, F: np.ndarray, lambda1: float, tol: float) -> list[Predictor]:
        """Eqs. 8 and 6 for each modality; zeros for one that no row has."""
        bias = np.zeros(F.shape[1], self.dtype)
        predictors = [
            (np.outer(np.zeros(X.shape[1], self.dtype), bias), bias) for X, _ in self.parts
        ]
        for k, modality in self.modalities.items():
            predictors[k] = modality.ridge.fit(F.take(modality.rows, 0), lambda1, modality.W, tol)
        return predictors

    def held_out(self, codes: np.ndarray, n_classes: int) -> HeldOut:
        """Score labelled rows by ridge regression on the others."""
        return HeldOut(self.parts, codes, n_classes, self.auto_lambda1)

    def leave_one_out(self, F: np.ndarray, lambda1: float, weights: np.ndarray) -> np.ndarray:
        """Predict each row of F (n, C) from the others: a weighted mean over its modalities."""
        scores = np.zeros_like(F)
        for k, modality in self.modalities.items():
            part = modality.ridge.leave_one_out(F.take(modality.rows, 0), lambda1)
            scores[modality.rows] += float(weights[k]) * part
        total = self.present @ weights
        return scores / np.where(total > 0, total, 1).astype(F.dtype)[:, None]

    def score_variance(self, F: np.ndarray, predictors: list[Predictor], lambda1: float) -> float:
        """The variance over classes that these predictors of F would give a typical new row."""
        parts = [
            modality.ridge.spread_on_new_rows(F.take(modality.rows, 0), *predictors[k], lambda1)
            for k, modality in self.modalities.items()
        ]
        return float(np.concatenate(parts).mean())

    def relabel(
        self, F: np.ndarray, codes: np.ndarray, scores: np.ndarray, shares: np.ndarray
    ) -> np.ndarray:
        """A copy of F in which the unlabelled rows that have data get sharpened ``scores``."""
        guessed = np.flatnonzero((codes < 0) & self.present.any(axis=1))
        F = F.copy()
        if len(guessed):
            F[guessed] = sharpen(scores.take(guessed, 0), shares)
        return F


def _mean_squared_length(X: Matrix) -> float:
    cells = X.data if sparse.issparse(X) else X
    return float(np.vdot(cells, cells)) / X.shape[0] or 1.0


def new_parts(
    X: Views, scalings: Sequence[Scaling], kernels: Sequence[KernelMap | None]
) -> Iterator[Part]:
    """Give new rows the same features as the training rows, one modality at a time."""
    for name, present, scaling, mapping in zip(
        X.names, X.present.T, scalings, kernels, strict=True
    ):
        features = scaling.transform(X.observed(name))
        yield mapping.transform(features) if mapping else features, np.flatnonzero(present)


def fuse(parts: Iterator[Part], predictors: list[Predictor], n_rows: int) -> np.ndarray:
    """Add up xW + b over the modalities that each row has, into scores of shape (n, C)."""
    b = predictors[0][1]
    scores = np.zeros((n_rows, len(b)), dtype=b.dtype)
    for (X, rows), (W, b) in zip(parts, predictors, strict=True):
        scores[rows] = scores.take(rows, 0) + X @ W + b
    return scores
