"""Cross-validation for partly labelled data."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_scalar

from mmbook.labels import aligned, is_labelled
from mmbook.views import Views


class LabelledKFold(BaseCrossValidator):
    """K folds that test on labelled rows only; the unlabelled rows are in every training set.

    An ordinary splitter would count each unlabelled test row as an error. Classes are spread
    evenly over the folds, however few members they have. Chapter 5 uses it.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=True
        Whether to shuffle within each class. The default seed gives the same folds every time.
    random_state : int, RandomState or None, default=0
    unlabelled : default="auto"
        The marker of an unlabelled row, as in `SLIM`.

    Examples
    --------
    >>> y = [0, 0, 1, 1, -1]
    >>> [test.tolist() for _, test in LabelledKFold(2, shuffle=False).split(y, y)]
    [[0, 2], [1, 3]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = True,
        random_state: Any = 0,
        unlabelled: Any = "auto",
    ) -> None:
        self.n_splits = check_scalar(n_splits, "n_splits", Integral, min_val=2)
        self.shuffle = shuffle
        self.random_state = random_state
        self.unlabelled = unlabelled

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _iter_test_indices(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[np.ndarray]:
        if y is None:
            raise ValueError("LabelledKFold needs y, to see which rows are labelled.")
        if (
            isinstance(X, Views)
            and aligned(y, X) is not y
            and isinstance(y, pd.Series | pd.DataFrame)
        ):
            raise ValueError("The index of y is not in the order of X. Use y = X.align(y) first.")
        rows = np.flatnonzero(is_labelled(y, self.unlabelled))
        if len(rows) < self.n_splits:
            raise ValueError(f"Cannot make {self.n_splits} folds of {len(rows)} labelled rows.")
        if self.shuffle:
            rows = np.random.default_rng(self.random_state).permutation(rows)
        if np.shape(y)[1:] in ((), (1,)):  # line the rows up by class, then deal them like cards
            classes, _ = pd.factorize(np.ravel(y)[rows])
            rows = rows[np.argsort(classes, kind="stable")]
        for fold in range(self.n_splits):
            yield rows[fold :: self.n_splits]
