"""The `SLIM` classifier."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from mmbook.base import ViewsEstimator, warn_of_empty_rows
from mmbook.labels import accuracy_on_labelled, read_classes
from mmbook.matrices import row_chunks
from mmbook.scaling import METHODS
from mmbook.slim.calibration import fit_temperature, probabilities
from mmbook.slim.fusion import balance_classes, held_out_scores, modality_weights
from mmbook.slim.objective import solve, starting_point
from mmbook.slim.solver import Solution
from mmbook.slim.training import Predictor, TrainingSet, fuse, scaled_parts
from mmbook.views import Views

DEFAULT_LAMBDA2 = 0.7


class SLIMClassifier(ClassifierMixin, ViewsEstimator):
    """What `SLIM` and `SLIMCV` share: reading labels, and predicting from scores."""

    unlabelled: Any
    modality_weights_: np.ndarray
    temperature_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        """The fused scores, (n, C); with two classes the second's lead, (n,), as scikit-learn asks."""
        scores, _ = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, from whichever modalities it has."""
        scores, _ = self._scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Class probabilities, (n, C), calibrated on held-out labelled rows. See chapter 13."""
        scores, usable = self._scores(X)
        empty = ~usable.any(axis=1)
        weight = np.where(empty, 1, usable @ self.modality_weights_).astype(scores.dtype)
        proba = probabilities(scores / weight[:, None], usable, self.temperature_)
        proba[empty] = self.class_prior_
        return proba

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled rows of ``y``; unlabelled rows are skipped."""
        predicted = self.predict(X)
        X = self._new_views(X)
        return accuracy_on_labelled(y, X, predicted, self.unlabelled_, sample_weight)

    def _read_training_data(self, X: Any, y: Any) -> tuple[Views, np.ndarray]:
        self._validate_params()
        X = self._training_views(X)
        self.classes_, codes, self.unlabelled_ = read_classes(y, X, self.unlabelled)
        if len(self.classes_) < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}; SLIM needs two or more.")
        if not X.present[codes >= 0].any():
            raise ValueError(
                "No labelled row has any modality, so there are no labels to learn from."
            )
        warn_of_empty_rows(X.present | (codes >= 0)[:, None])
        counts = np.bincount(codes[codes >= 0])
        self.class_prior_ = counts / counts.sum()
        return X, codes

    def _scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        X = self._new_views(X)
        usable = X.present & (self.modality_weights_ > 0)
        warn_of_empty_rows(usable)
        width = sum(
            200 if X.is_sparse(name) else d for name, d in zip(X.names, X.widths, strict=True)
        )
        chunks = list(row_chunks(max(len(X), 1), width / 8))
        scores = np.vstack([self._fuse(X[chunk] if len(chunks) > 1 else X) for chunk in chunks])
        scores[~usable.any(axis=1)] = self.class_prior_
        return scores, usable

    def _fuse(self, X: Views) -> np.ndarray:
        raise NotImplementedError


class SLIM(SLIMClassifier):
    """Semi-supervised classification when rows lack modalities. Chapters 2 to 5 derive it.

    SLIM learns a label matrix F, with a row for every training row, and a linear predictor for each
    modality. Eq. 5 of the paper asks each predictor to fit F on the rows that have its modality,
    and FFᵀ to resemble each modality's cosine similarity. A step of the solver costs
    O(non-zero features × classes).

    Parameters
    ----------
    lambda1 : float or "auto", default="auto"
        The penalty on W. ``"auto"`` is 0.4 / η, for the mean number η of rows that a modality
        has, times the mean squared length of the scaled rows.
    lambda2 : float or "auto", default="auto"
        The weight of the consistency loss. ``"auto"`` is 0.7.
    scale : str or None, default="auto"
        How to scale each modality: see `Scaling.fit`. None takes the features as given.
    balance : bool or "auto", default="auto"
        Whether to even out the classes of F before fitting ``predictors_``. ``"auto"`` does so
        less as labels grow in number.
    fusion : {"weighted", "sum"}, default="weighted"
        Whether a modality counts by its held-out accuracy, or all alike. The paper's plain rule
        is ``balance=False, fusion="sum"``.
    consistency : {"sqrt", "squared"}, default="sqrt"
        Eq. 4, or Eq. 3.
    tol : float, default=1e-3
        Stop when the projected gradient is this small a share of the whole gradient.
    max_iter : int, default=1000
    modalities : dict or list, optional
        The column blocks of a 2-D ``X``: slices, positions or column names, or just their widths.
    unlabelled : default="auto"
        What marks an unlabelled row, besides None and NaN. ``"auto"`` is -1, unless the labels are
        exactly -1 and 1. With None, -1 is a class.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (C,)
    label_matrix_ : array of shape (n, C)
        F. It solves Eq. 5 for the scaled features, together with:
    coef_, intercept_ : lists of K arrays, of shapes (d_k, C) and (C,)
    objective_ : array of shape (n_iter_,)
        Eq. 5 at each iterate, the starting point first. It need not fall at every step.
    transduction_ : array of shape (n,)
        The class of every training row, after balancing: the paper's clustering.
    predictors_ : list of K pairs (W, b)
        What `predict` applies to the scaled features and adds up, after balancing and weighting.
    modality_weights_ : array of shape (K,)
        1 for the best modality, and 0 for one that no training row had.
    scalings_ : list of K `Scaling`
    lambda1_, lambda2_ : float
    n_iter_ : int

    References
    ----------
    Yang, Zhan, Sheng and Jiang. Semi-supervised multi-modal learning with incomplete modalities.
    IJCAI 2018.

    Examples
    --------
    >>> nan = float("nan")
    >>> X = {"a": [[0.0], [0.1], [1.0], [nan]], "b": [[5.0], [nan], [9.0], [8.5]]}
    >>> slim = SLIM().fit(X, ["low", None, "high", None])
    >>> slim.transduction_.tolist()
    ['low', 'low', 'high', 'high']
    >>> slim.predict({"b": [[5.5]]}).tolist()
    ['low']
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "lambda1": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "lambda2": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
        "scale": [StrOptions(set(METHODS)), None],
        "balance": ["boolean", StrOptions({"auto"})],
        "fusion": [StrOptions({"weighted", "sum"})],
        "consistency": [StrOptions({"sqrt", "squared"})],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "modalities": [dict, "array-like", None],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        lambda1: float | str = "auto",
        lambda2: float | str = "auto",
        *,
        scale: str | None = "auto",
        balance: bool | str = "auto",
        fusion: str = "weighted",
        consistency: str = "sqrt",
        tol: float = 1e-3,
        max_iter: int = 1000,
        modalities: Any = None,
        unlabelled: Any = "auto",
        verbose: bool = False,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.scale = scale
        self.balance = balance
        self.fusion = fusion
        self.consistency = consistency
        self.tol = tol
        self.max_iter = max_iter
        self.modalities = modalities
        self.unlabelled = unlabelled
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Solve Eq. 5 for the rows X, of which ``y`` labels some."""
        X, codes = self._read_training_data(X, y)
        data = TrainingSet(X, self.scale)
        self.scalings_ = data.scalings
        self.lambda1_ = data.lambda1(self.lambda1)
        self.lambda2_ = DEFAULT_LAMBDA2 if isinstance(self.lambda2, str) else float(self.lambda2)
        C = len(self.classes_)

        with tqdm(desc="SLIM", unit=" passes", disable=not self.verbose) as bar:
            solution = solve(
                list(data.modalities.values()),
                starting_point(codes, C, data.dtype),
                codes < 0,
                self.lambda1_,
                self.lambda2_,
                self.consistency == "squared",
                self.tol,
                self.max_iter,
                bar.update,
            )
        if not solution.converged:
            warnings.warn(
                f"SLIM did not converge in max_iter={self.max_iter} steps. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        F = self.label_matrix_ = solution.F
        self.objective_, self.n_iter_ = solution.objective, len(solution.objective)
        solved = data.regress(F, self.lambda1_, self.tol / 100)
        self.coef_, self.intercept_ = [W for W, _ in solved], [b for _, b in solved]

        targets = balance_classes(F, codes, self.balance)
        empty = ~X.present.any(axis=1)
        self.transduction_ = self.classes_[
            np.where(empty, F.argmax(axis=1), targets.argmax(axis=1))
        ]
        predictors = solved if targets is F else data.regress(targets, self.lambda1_, self.tol)

        parts = [(m.X, m.rows) for m in data.modalities.values()]
        rows, held = held_out_scores(parts, codes, C, self.lambda1_)
        seen = list(data.modalities)
        self.modality_weights_ = np.zeros(len(X.names))
        self.modality_weights_[seen] = (
            modality_weights(held, codes[rows]) if self.fusion == "weighted" else 1
        )
        self.predictors_ = [
            (W * float(w), b * float(w))
            for (W, b), w in zip(predictors, self.modality_weights_, strict=True)
        ]

        present = np.zeros((len(rows), len(X.names)), dtype=bool)
        present[:, seen] = ~np.isnan(held[:, :, 0])
        ok = present.any(axis=1)
        scores = (
            np.nansum(held * self.modality_weights_[seen, None], axis=1)[ok]
            / (present[ok] @ self.modality_weights_)[:, None]
        )
        self.temperature_ = fit_temperature(scores, present[ok], codes[rows][ok])
        return self

    def _fuse(self, X: Views) -> np.ndarray:
        return fuse(scaled_parts(X, self.scalings_), self.predictors_, len(X))
