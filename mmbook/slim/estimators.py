"""The `SLIM` classifier."""

import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import tqdm

from mmbook.scaling import METHODS
from mmbook.slim.balancing import class_shares
from mmbook.slim.classifier import SLIMClassifier
from mmbook.slim.held_out import HeldOut
from mmbook.slim.objective import solve, starting_point
from mmbook.slim.solver import Solution
from mmbook.slim.training import TrainingSet, fuse, new_parts
from mmbook.views import Views

AUTO_LAMBDA2 = 0.7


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
        Whether to sharpen F into soft labels with sensible class shares before ``predictors_``
        are fitted. ``"auto"`` estimates the shares, and True makes them equal. If classes are
        uneven, labelling rows at random tells it more than labelling so many of each class.
    fusion : {"weighted", "sum"}, default="weighted"
        Whether a modality counts by its held-out accuracy, or all alike. The plain rule, which
        adds nothing to the paper's Eq. 5, is ``balance=False, fusion="sum"``.
    consistency : {"sqrt", "squared"}, default="sqrt"
        Eq. 4, or Eq. 3.
    kernel : {"rbf", None}, default=None
        Beyond the paper: give the modalities that are not mostly zeros Gaussian-kernel features,
        on up to 400 of their rows, which the model keeps. See chapter 13.
    n_rounds : int, default=0
        Beyond the paper: rounds of sharpening the soft labels before ``predictors_`` are fitted.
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
    objective_ : array of length ``n_iter_``
        Eq. 5 at each iterate, the starting point first. It need not fall at every step.
    transduction_ : array of shape (n,)
        The class of every training row, after balancing: the paper's clustering.
    predictors_ : list of K pairs (W, b)
        What `predict` applies to the scaled features and adds up, after balancing and weighting.
    modality_weights_ : array of shape (K,)
        1 for the best modality, and 0 for one that no training row had.
    scalings_, kernels_ : lists of K `Scaling`, and of K `KernelMap` or None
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
        "kernel": [StrOptions({"rbf"}), None],
        "n_rounds": [Interval(Integral, 0, None, closed="left")],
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
        kernel: str | None = None,
        n_rounds: int = 0,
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
        self.kernel = kernel
        self.n_rounds = n_rounds
        self.tol = tol
        self.max_iter = max_iter
        self.modalities = modalities
        self.unlabelled = unlabelled
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Solve Eq. 5 for the rows X, of which ``y`` labels some."""
        X, codes = self._read_training_data(X, y)
        return self._fit(TrainingSet(X, self.scale, self.kernel), codes)

    def _fit(self, data: TrainingSet, codes: np.ndarray) -> Self:
        self.scalings_, self.kernels_ = data.scalings, data.kernels
        self.lambda1_, self.lambda2_ = self._lambdas(data)

        start = starting_point(codes, len(self.classes_), data.dtype)
        solution = self._solve(data, start, codes, self.tol)
        if not solution.converged:
            message = f"SLIM did not converge in max_iter={self.max_iter} steps. Raise it, or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        F = self.label_matrix_ = solution.F
        self.objective_, self.n_iter_ = solution.objective, len(solution.objective)
        predictors = data.regress(F, self.lambda1_, self.tol / 100)
        self.coef_, self.intercept_ = [W for W, _ in predictors], [b for _, b in predictors]

        # Eq. 5 is solved. What follows turns its solution into predictions.
        held_out = data.held_out(codes, len(self.classes_))
        weights = self.modality_weights_ = self._weights(data, held_out)
        targets, _ = next(islice(self._rounds(data, F, codes, held_out), self.n_rounds, None))
        if targets is not F:
            predictors = data.regress(targets, self.lambda1_, self.tol)
        self.predictors_ = [
            (weight * W, weight * b)
            for weight, (W, b) in zip(weights.tolist(), predictors, strict=True)
        ]
        self.transduction_ = self.classes_[targets.argmax(axis=1)]
        variance = data.score_variance(targets, predictors, self.lambda1_)
        self.temperature_ = held_out.temperature(weights, variance)
        return self

    def _lambdas(self, data: TrainingSet) -> tuple[float, float]:
        return (
            data.auto_lambda1 if self.lambda1 == "auto" else float(self.lambda1),
            AUTO_LAMBDA2 if self.lambda2 == "auto" else float(self.lambda2),
        )

    def _solve(self, data: TrainingSet, F0: np.ndarray, codes: np.ndarray, tol: float) -> Solution:
        settings = (*self._lambdas(data), self.consistency == "squared", tol, self.max_iter)
        with tqdm(desc="SLIM", unit=" passes", disable=not self.verbose) as bar:
            return solve(data.modalities.values(), F0, codes < 0, *settings, bar.update)

    def _weights(self, data: TrainingSet, held_out: HeldOut) -> np.ndarray:
        weights = held_out.modality_weights if self.fusion == "weighted" else 1.0
        weights = weights * data.present.any(axis=0)
        return weights / weights.max()

    def _rounds(
        self, data: TrainingSet, F: np.ndarray, codes: np.ndarray, held_out: HeldOut
    ) -> Iterator[tuple[np.ndarray, Callable[[], np.ndarray]]]:
        """What the predictors are fitted to: F balanced, and then after each further round.

        Each comes with a function that gives its leave-one-out scores, computed at most once.
        """
        weights = self._weights(data, held_out)
        shares = class_shares(F, codes, held_out.skill(weights) if self.balance else 1.0)
        if self.balance == "auto":
            surveyed, trust = held_out.survey
            shares += trust * (surveyed - shares)
        elif self.balance:
            shares = np.full(len(shares), 1 / len(shares))
        targets = data.relabel(F, codes, F, shares) if self.balance else F
        while True:
            left_out = cache(partial(data.leave_one_out, targets, self._lambdas(data)[0], weights))
            yield targets, left_out
            # Leaving a row out keeps it from confirming its own guess. More modalities are more
            # evidence, and give a sharper label.
            evidence = np.sqrt(data.present @ weights).astype(F.dtype)[:, None]
            targets = data.relabel(F, codes, evidence * left_out(), shares)

    def _fuse(self, X: Views) -> np.ndarray:
        return fuse(new_parts(X, self.scalings_, self.kernels_), self.predictors_, len(X))
