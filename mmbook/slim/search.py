"""`SLIMCV`: SLIM with its settings chosen by cross-validation on the labelled training rows."""

from collections.abc import Mapping
from functools import lru_cache, partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import ParameterGrid
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from tqdm import tqdm

from mmbook.model_selection import LabelledKFold
from mmbook.slim.calibration import fit_temperature
from mmbook.slim.classifier import SLIMClassifier
from mmbook.slim.estimators import SLIM
from mmbook.slim.training import PENALTY, TrainingSet
from mmbook.slim.validation import Folds, group_by
from mmbook.views import Views

PAPER_GRID = {name: [10.0**power for power in range(-5, 6)] for name in ("lambda1", "lambda2")}
ENOUGH_ROWS = 1000  # the default search makes no more folds than it takes to score this many
# Ranking settings needs less precision than the final fit, and the default families, which differ
# widely, need less than neighbours on a grid.
GRID_TOL, DEFAULT_TOL = 0.01, 0.03


class SLIMCV(SLIMClassifier):
    """SLIM with its settings chosen on the labelled training rows. See chapters 6 and 13.

    The default search has three families: tf-idf and kernel features with half the default λ1,
    plain features with all of it, and the same with a quarter. Within a family it chooses the
    balancing and the rounds of sharpening. It then averages the three winners, and each error
    that one makes more than the best divides its weight by e: many labels pick one winner, and
    few labels keep them all.

    Parameters
    ----------
    param_grid : "auto", "paper", dict or list of dicts, default="auto"
        ``"paper"`` is `PAPER_GRID`, 11 values each of λ1 and λ2. A dict maps parameters of `SLIM`
        to lists of values, as in ``GridSearchCV``. Both pick the one most accurate setting.
    cv : int or splitter, default=5
        The number of `LabelledKFold` folds, or fewer if labels are too few for that. A fold's
        rows stay in the data with their labels hidden.
    refit : bool, default=True
        False fills in ``cv_results_`` and ``best_params_`` only.
    modalities, unlabelled, verbose
        As in `SLIM`.

    Attributes
    ----------
    cv_results_ : dict
        ``params``, ``mean_test_score`` (accuracy over all held-out rows) and ``rank_test_score``
        (1 is best; wider margins break ties) for each setting.
    best_params_ : dict
    best_score_ : float
        It flatters, since it is the best of many: score on other rows to judge the model.
    best_estimator_ : `SLIM`
    estimators_, estimator_weights_ : list of `SLIM`, array
        The models whose scores `predict` averages.
    classes_, transduction_, modality_weights_
        As in `SLIM`.

    Examples
    --------
    >>> from mmbook.datasets import make_multiclass
    >>> X, y = make_multiclass(n_rows=100, random_state=0)
    >>> sorted(SLIMCV({"lambda2": [0.1, 1.0]}).fit(X, y).best_params_)
    ['lambda2']
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "param_grid": [StrOptions({"auto", "paper"}), Mapping, list],
        "cv": [Interval(Integral, 2, None, closed="left"), HasMethods(["split", "get_n_splits"])],
        "refit": ["boolean"],
        "modalities": [dict, "array-like", None],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        param_grid: Any = "auto",
        *,
        cv: Any = 5,
        refit: bool = True,
        modalities: Any = None,
        unlabelled: Any = "auto",
        verbose: bool = False,
    ) -> None:
        self.param_grid = param_grid
        self.cv = cv
        self.refit = refit
        self.modalities = modalities
        self.unlabelled = unlabelled
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Score each setting on held-out labels, and fit the best to all the rows."""
        views, codes = self._read_training_data(X, y)
        tests = self._tests(views, codes)
        tested = np.concatenate(tests)
        families = [{self._candidate(s): s for s in ParameterGrid(g)} for g in self._grids(views)]
        settings = {slim: setting for family in families for slim, setting in family.items()}
        folds_for = lru_cache(1)(partial(_make_folds, views, codes, tests))
        tol = DEFAULT_TOL if self.param_grid == "auto" else GRID_TOL

        scores: dict[SLIM, np.ndarray] = {}
        merit: dict[SLIM, tuple[float, float]] = {}
        winners = []
        with tqdm(desc="SLIMCV", total=len(settings), disable=not self.verbose) as bar:
            for family in families:
                for features, group in group_by(family, lambda s: (s.scale, s.kernel)).items():
                    scores |= folds_for(*features).scores(group, tol, bar.update)
                merit |= {slim: _merit(scores[slim], codes[tested]) for slim in family}
                winners.append(winner := max(family, key=merit.__getitem__))
                # Refit now, while the inverses are at hand, unless the winner is already outvoted.
                if self.refit and winner in _votes(winners, merit, len(tested)):
                    winner._read_training_data(X, y, warn=False)
                    winner._fit(folds_for(winner.scale, winner.kernel).data, codes)

        ranked = sorted(settings, key=merit.__getitem__, reverse=True)
        self.cv_results_ = {
            "params": list(settings.values()),
            "mean_test_score": np.array([merit[slim][0] for slim in settings]),
            "rank_test_score": np.array([ranked.index(slim) + 1 for slim in settings]),
        }
        self.best_params_, self.best_score_ = settings[ranked[0]], merit[ranked[0]][0]
        if self.refit:
            self.best_estimator_, self.transduction_ = ranked[0], ranked[0].transduction_
            votes = _votes(winners, merit, len(tested))
            self.estimators_ = list(votes)
            weights = np.array([votes[slim] / _spread(scores[slim]) for slim in self.estimators_])
            self.estimator_weights_ = weights / weights.sum()
            self.modality_weights_ = self._average([s.modality_weights_ for s in self.estimators_])
            averaged = self._average([scores[slim] for slim in self.estimators_])
            self.temperature_ = fit_temperature(averaged, views.present[tested], codes[tested])
        return self

    def _grids(self, X: Views) -> list[Any]:
        """One grid for each family."""
        if self.param_grid != "auto":
            return [PAPER_GRID if self.param_grid == "paper" else self.param_grid]
        lambda1 = float(PENALTY * X.present.any(axis=0).sum() / X.present.sum())
        families = [  # where the kernel wins by far, going first spares the others' refits
            {"scale": ["tfidf"], "kernel": ["rbf"], "lambda1": [lambda1 / 2]},
            {"scale": ["auto"], "kernel": [None], "lambda1": [lambda1]},
            {"scale": ["auto"], "kernel": [None], "lambda1": [lambda1 / 4]},
        ]
        return [[{**f, "n_rounds": [0, 1, 4]}, {**f, "balance": [False]}] for f in families]

    def _candidate(self, setting: dict[str, Any]) -> SLIM:
        slim = SLIM(modalities=self.modalities, unlabelled=self.unlabelled).set_params(**setting)
        slim._validate_params()
        return slim

    def _tests(self, X: Views, codes: np.ndarray) -> list[np.ndarray]:
        """The rows that each fold scores."""
        cv, y = self.cv, codes
        testable = (codes >= 0) & X.present.any(axis=1)
        if testable.sum() < 2:
            raise ValueError("Cross-validation needs two labelled rows that have a modality.")
        if isinstance(cv, Integral):
            cv = LabelledKFold(min(int(cv), int(testable.sum())), unlabelled=-1)
            y = np.where(testable, codes, -1)
        elif isinstance(cv, LabelledKFold):  # its own marker refers to the labels, not their codes
            cv = LabelledKFold(**{**vars(cv), "unlabelled": -1})
        tests = []
        for _, test in cv.split(X, y):
            if testable[test].sum() == testable.sum():
                raise ValueError("A fold of cv holds every labelled row. Use LabelledKFold.")
            if testable[test].any():
                tests.append(test[testable[test]])
            if self.param_grid == "auto" and sum(map(len, tests)) >= ENOUGH_ROWS:
                break
        return tests

    def _average(self, arrays: list[np.ndarray]) -> np.ndarray:
        pairs = zip(self.estimator_weights_.tolist(), arrays, strict=True)
        return np.sum([weight * array for weight, array in pairs], axis=0)

    def _fuse(self, X: Views) -> np.ndarray:
        return self._average([slim._fuse(X) for slim in self.estimators_])


def _make_folds(
    X: Views, codes: np.ndarray, tests: list[np.ndarray], scale: str | None, kernel: str | None
) -> Folds:
    return Folds(TrainingSet(X, scale, kernel, reuse=20), codes, tests)


def _votes(
    winners: list[SLIM], merit: dict[SLIM, tuple[float, float]], n_tested: int
) -> dict[SLIM, float]:
    """Each error more than the best divides a vote by e. Votes under 0.01 are left out."""
    best = max(merit[slim][0] for slim in winners)
    votes = {slim: np.exp(n_tested * (merit[slim][0] - best)) for slim in winners}
    return {slim: vote for slim, vote in votes.items() if vote > 0.01}


def _spread(scores: np.ndarray) -> float:
    """The typical gap between classes, by which scores of different models are made comparable."""
    return float(np.sqrt(scores.var(axis=1).mean())) or 1.0


def _merit(scores: np.ndarray, codes: np.ndarray) -> tuple[float, float]:
    """Accuracy, and to break its many ties a smooth version of it that rewards wide margins."""
    smooth = softmax(4 * scores / _spread(scores), axis=1)[np.arange(len(codes)), codes]
    return float(np.mean(scores.argmax(axis=1) == codes)), float(smooth.mean())
