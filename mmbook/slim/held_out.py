"""Judging each modality on labelled rows that its predictor has not seen (chapter 5)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg

from mmbook.matrices import Matrix, column_sums, dense
from mmbook.slim.balancing import survey_shares
from mmbook.slim.calibration import fit_temperature
from mmbook.slim.ridge import Ridge

LEAVE_ONE_OUT_ROWS = 1000  # more labelled rows than this are split once instead
LARGEST_SPLIT = 30_000  # and no more than this are used, so the cost does not grow with N


class HeldOut:
    """Scores for m labelled rows, by ridge regression on other labelled rows, for each modality.

    F is no use for judging a modality, since it has seen every label.

    Parameters
    ----------
    parts : sequence of K pairs
        Each modality's features (η, d), and the positions of those rows.
    codes : array of shape (n,), -1 for an unlabelled row

    Attributes
    ----------
    scores : array of shape (m, K, C), 0 where a row has no score
    scored : array of shape (m, K), bool
    codes : array of shape (m,)
    survey : pair
        The shares and the trust of `survey_shares`.
    """

    def __init__(
        self,
        parts: Sequence[tuple[Matrix, np.ndarray]],
        codes: np.ndarray,
        n_classes: int,
        lambda1: float,
    ) -> None:
        tested = trained = np.flatnonzero(codes >= 0)
        if len(tested) > LEAVE_ONE_OUT_ROWS:
            shuffled = np.random.default_rng(0).permutation(tested)[:LARGEST_SPLIT]
            tested, trained = map(np.sort, np.split(shuffled, [min(len(tested) // 4, 2000)]))
        is_tested, is_trained = np.zeros((2, len(codes)), dtype=bool)
        is_tested[tested] = is_trained[trained] = True
        scores = np.zeros((len(tested), len(parts), n_classes))
        scored = np.zeros((len(tested), len(parts)), dtype=bool)
        for k, (X, rows) in enumerate(parts):
            train, test = np.flatnonzero(is_trained[rows]), np.flatnonzero(is_tested[rows])
            if len(train) < 2:
                continue
            Y = np.eye(n_classes, dtype=X.dtype)[codes[rows[train]]]
            if tested is trained:
                predicted = _leave_one_out(X, train, Y, len(rows) * lambda1)
            else:
                W, b = Ridge(X[train]).fit(Y, lambda1 * len(rows) / len(train), tol=1e-2)
                predicted = X[test] @ W + b
            at = np.searchsorted(tested, rows[test])
            scores[at, k], scored[at, k] = predicted, True
        kept = scored.any(axis=1)
        self.scores, self.scored, self.codes = scores[kept], scored[kept], codes[tested[kept]]
        self.survey = survey_shares(parts, codes, n_classes, self.modality_weights, lambda1)

    @cached_property
    def modality_weights(self) -> np.ndarray:
        """How far each modality's accuracy lies above chance, from near 0 to near 1.

        Five imaginary rows of average skill keep a few labels from deciding too much.
        """
        pairs = [
            _gain_over_chance(self.scores[scored, k], self.codes[scored])
            for k, scored in enumerate(self.scored.T)
        ]
        gained, possible = np.transpose(pairs)
        average = (gained.sum() + 1) / (possible.sum() + 2)
        weights = (gained + 5 * average) / (possible + 5)
        judged = self.scored.any(axis=0)  # an untried modality does not outrank the tried ones
        return np.minimum(weights, weights[judged].max()) if judged.any() else weights

    def fused(self, weights: np.ndarray) -> np.ndarray:
        """The weighted mean (m, C) of each row's scores."""
        return weights @ self.scores / (self.scored @ weights)[:, None]

    def skill(self, weights: np.ndarray) -> float:
        """The accuracy of the fused scores, on a scale from chance (0) to perfect (1)."""
        gained, possible = _gain_over_chance(self.fused(weights), self.codes)
        return gained / (possible + 1)

    def temperature(self, weights: np.ndarray, variance: float) -> np.ndarray:
        """Calibrate another model on these scores, resized to the ``variance`` of its own."""
        scores = self.fused(weights)
        if len(scores) and (own := self.scores[self.scored].var(axis=1).mean()) > 0:
            scores *= np.sqrt(variance / own)
        return fit_temperature(scores, self.scored, self.codes)


def _gain_over_chance(scores: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """How many more rows are right than if predictions were shuffled, and how many could be."""
    predicted, C = scores.argmax(axis=1), scores.shape[1]
    pairs = np.bincount(predicted, minlength=C) @ np.bincount(codes, minlength=C)
    by_chance = float(pairs) / max(len(codes), 1)
    return max(int(np.sum(predicted == codes)) - by_chance, 0), len(codes) - by_chance


def _leave_one_out(X: Matrix, train: np.ndarray, Y: np.ndarray, penalty: float) -> np.ndarray:
    """Each row's prediction from the others is y - (G⁻¹y) / diag(G⁻¹), for the dual matrix G."""
    A = X[train].astype(float)
    # Centre on all rows, not the labelled ones: leaving a row out would shift that mean against it.
    mean = column_sums(X).astype(float) / X.shape[0]
    along = A @ mean
    gram = dense(A @ A.T) - (along + along[:, None]) + mean @ mean  # exactly symmetric: quicker
    gram += max(penalty, 1e-10 * np.trace(gram)) * np.eye(len(train))
    inverse = linalg.inv(gram, overwrite_a=True, check_finite=False)
    return Y - inverse @ (Y - Y.mean(axis=0)) / np.diag(inverse)[:, None]
