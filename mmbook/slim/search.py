"""`SLIMCV`: SLIM with its settings chosen by cross-validation on the labelled training rows."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.model_selection import ParameterGrid
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from tqdm import tqdm

from mmbook.model_selection import LabelledKFold
from mmbook.slim.calibration import fit_temperature
from mmbook.slim.classifier import SLIMClassifier
from mmbook.slim.estimators import SLIM
from mmbook.slim.training import TrainingSet
from mmbook.slim.validation import group_by, out_of_fold_scores
from mmbook.views import Views

PAPER_GRID = {name: [10.0**power for power in range(-5, 6)] for name in ("lambda1", "lambda2")}


class SLIMCV(SLIMClassifier):
    """SLIM with its settings chosen on the labelled training rows. See chapters 6 and 13."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "param_grid": [StrOptions({"auto", "paper"}), Mapping, list],
        "cv": [Interval(Integral, 2, None, closed="left"), HasMethods("split")],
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
        """Score each setting on held-out labels, then fit the best to all the rows."""
        X, codes = self._read_training_data(X, y)
        tests = self._folds(X, codes)
        grid = self.param_grid
        settings = list(
            ParameterGrid(
                PAPER_GRID
                if grid == "paper"
                else {"n_rounds": [0, 1, 4]}
                if grid == "auto"
                else grid
            )
        )
        candidates = [SLIM(**setting) for setting in settings]
        by_candidate = {}
        with tqdm(desc="SLIMCV", total=len(candidates), disable=not self.verbose) as bar:
            for (scale, kernel), group in group_by(
                candidates, lambda s: (s.scale, s.kernel)
            ).items():
                data = TrainingSet(X, scale, kernel, reuse=20)
                by_candidate |= out_of_fold_scores(data, codes, tests, group, bar.update)
        scores = np.array([by_candidate[slim] for slim in candidates])
        rows = np.concatenate(tests)
        right = scores.argmax(axis=2) == codes[rows]
        self.cv_results_ = {"params": settings, "mean_test_score": right.mean(axis=1)}
        self.best_index_ = int(right.mean(axis=1).argmax())
        self.best_params_ = settings[self.best_index_]
        self.best_score_ = float(right[self.best_index_].mean())
        if self.refit:
            best = self.best_estimator_ = SLIM(**self.best_params_, unlabelled=None).fit(
                X, np.where(codes < 0, np.nan, codes)
            )
            self.modality_weights_ = best.modality_weights_
            self.transduction_ = self.classes_[best.transduction_.astype(int)]
            self.temperature_ = fit_temperature(
                scores[self.best_index_], X.present[rows], codes[rows]
            )
        return self

    def _folds(self, X: Views, codes: np.ndarray) -> list[np.ndarray]:
        y = np.where(codes < 0, np.nan, codes)
        cv = self.cv
        if isinstance(cv, Integral):
            cv = LabelledKFold(min(int(cv), np.count_nonzero(codes >= 0)))
        testable = (codes >= 0) & X.present.any(axis=1)
        return [test[testable[test]] for _, test in cv.split(X, y)]

    def _fuse(self, X: Views) -> np.ndarray:
        return self.best_estimator_._fuse(X)
