"""Scoring many SLIM settings on the same folds, doing each piece of work once (chapter 6)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from mmbook.slim.estimators import SLIM
from mmbook.slim.objective import starting_point
from mmbook.slim.training import TrainingSet


class Fold:
    """The training rows with the labels of the ``tested`` ones hidden.

    Those rows stay in the data as unlabelled rows, so all folds share every factorisation. They
    are scored leave-one-out, as a new row would be. A fold only ever starts from its own earlier
    solution: another fold's has seen the hidden labels.
    """

    def __init__(
        self, data: TrainingSet, codes: np.ndarray, n_classes: int, tested: np.ndarray
    ) -> None:
        self.data, self.tested, self.codes = data, tested, codes.copy()
        self.codes[tested] = -1
        self.F = starting_point(self.codes, n_classes, data.dtype)
        self.held_out = data.held_out(self.codes, n_classes)
        self.W: dict[int, np.ndarray | None] = {}

    def scores(self, candidates: Sequence[SLIM], tol: float) -> dict[SLIM, np.ndarray]:
        """Score the tested rows for candidates that differ only in what follows Eq. 5."""
        data, codes, first = self.data, self.codes, candidates[0]
        for k, modality in data.modalities.items():
            modality.W = self.W.get(k)
        self.F = first._solve(data, self.F, codes, max(first.tol, tol)).F
        self.W = {k: modality.W for k, modality in data.modalities.items()}
        scores = {}
        for group in group_by(candidates, lambda slim: (slim.balance, slim.fusion)).values():
            rounds = group[0]._rounds(data, self.F, codes, self.held_out)
            by_round = list(islice(rounds, max(slim.n_rounds for slim in group) + 1))
            for slim in group:
                _, left_out = by_round[slim.n_rounds]
                scores[slim] = left_out()[self.tested]
        return scores


class Folds:
    """All the folds of one `TrainingSet`."""

    def __init__(self, data: TrainingSet, codes: np.ndarray, tests: Sequence[np.ndarray]) -> None:
        self.data = data
        self.folds = [Fold(data, codes, codes.max() + 1, tested) for tested in tests]

    def scores(
        self, candidates: Sequence[SLIM], tol: float, on_scored: Callable[[int], object]
    ) -> dict[SLIM, np.ndarray]:
        """Each candidate's scores (m, C) for the tested rows, one fold after another.

        One inverse serves every setting with the same λ1. The grid is walked to and fro, so that
        each solve starts from the solution for a neighbouring setting, and stops at ``tol``.
        """
        scores = {}
        grid_rows = group_by(candidates, lambda slim: slim._lambdas(self.data)[0])
        for turn, lambda1 in enumerate(sorted(grid_rows, reverse=True)):
            cells = group_by(grid_rows[lambda1], lambda s: (s.consistency, s._lambdas(self.data)))
            for cell in sorted(cells, reverse=turn % 2 == 1):
                by_fold = [fold.scores(cells[cell], tol) for fold in self.folds]
                for slim in cells[cell]:
                    scores[slim] = np.vstack([fold_scores[slim] for fold_scores in by_fold])
                on_scored(len(cells[cell]))
        return scores


def group_by(candidates: Iterable[SLIM], key: Callable[[SLIM], Any]) -> dict[Any, list[SLIM]]:
    """The candidates that share each value of ``key``."""
    groups = defaultdict(list)
    for slim in candidates:
        groups[key(slim)].append(slim)
    return groups
