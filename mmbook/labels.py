"""Reading labels: one class a row with some rows unlabelled, or many labels with some unknown."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import column_or_1d

from mmbook.views import Views


def aligned(y: Any, X: Views) -> Any:
    """Return ``y`` with one entry for each row of ``X``, matched by id where both have ids."""
    if y is None:
        raise ValueError("The estimator requires y to be passed, but the target y is None.")
    keyed = X.has_ids and isinstance(y, pd.Series | pd.DataFrame)
    if keyed and X.is_slice and len(y) == len(X) and not X.index.isin(y.index).all():
        raise ValueError(
            "X and y have the same length but a different index, as happens when a splitter cuts "
            "both by position. Align them first: X = Views(...); y = X.align(y)."
        )
    y = X.align(y) if keyed or sparse.issparse(y) else label_array(y)
    if y.shape[:1] != (len(X),):
        raise ValueError(f"X has {len(X)} rows but y has shape {y.shape}: inconsistent lengths.")
    return y


def label_array(y: Any) -> Any:
    """``y`` as an array or pandas object, without turning a list's NaN or -1 into text."""
    if isinstance(y, np.ndarray | pd.Series | pd.DataFrame):
        return y
    array = np.asarray(y)
    return np.asarray(y, dtype=object) if array.dtype.kind == "U" else array


def resolve_marker(y: Any, unlabelled: Any = "auto") -> Any:
    """The value that marks an unlabelled row of ``y``, besides None and NaN.

    ``"auto"`` is -1, unless the labels are exactly -1 and 1, which are two classes.
    """
    if not (isinstance(unlabelled, str) and unlabelled == "auto"):
        return unlabelled
    values = set(pd.Series(np.ravel(label_array(y))).dropna().unique().tolist())
    return None if values in ({-1, 1}, {"-1", "1"}) else -1


def is_labelled(y: Any, unlabelled: Any = "auto") -> np.ndarray:
    """The (n,) mask of rows with a label. A row of a label matrix needs one known entry."""
    y = label_array(y.toarray() if sparse.issparse(y) else y)
    known = np.asarray(pd.notna(y)).reshape(len(y), -1)
    if known.shape[1] > 1:
        return np.asarray(known.any(axis=1))
    marker = resolve_marker(y, unlabelled)
    markers = [] if marker is None else [marker, str(marker)]  # an array of text holds "-1"
    return known[:, 0] & ~pd.Series(np.ravel(y)).isin(markers).to_numpy()


def read_classes(y: Any, X: Views, unlabelled: Any = "auto") -> tuple[np.ndarray, np.ndarray, Any]:
    """Read one class a row.

    Returns
    -------
    classes : array of shape (C,), sorted
    codes : array of shape (n,)
        Each row's position in ``classes``, or -1 if it is unlabelled.
    marker
        The resolved ``unlabelled``, for `accuracy_on_labelled` to reuse.
    """
    if isinstance(y, pd.Series) and y.dtype.kind in "iu" and len(y) != len(X):
        y = y.astype(object)  # or the NaN of the rows that it lacks would make floats of the rest
    y = _one_column(aligned(y, X))
    marker = resolve_marker(y, unlabelled)
    labelled = is_labelled(y, marker)
    if not labelled.any():
        raise ValueError("y has no labels: every row is unlabelled.")
    known = y[labelled]
    if known.dtype == object:
        if len({isinstance(label, str) for label in pd.unique(known)}) > 1:
            raise ValueError("Unknown label type: y mixes text and numbers.")
        known = pd.Series(known, dtype=object).infer_objects().to_numpy()
    positions, classes = pd.factorize(known, sort=True)
    if known.dtype.kind == "f" and not (np.isfinite(classes) & (classes == classes.round())).all():
        raise ValueError("Unknown label type: y is continuous or infinite, not a set of classes.")
    codes = np.full(len(y), -1)
    codes[labelled] = positions
    return np.asarray(classes, dtype=known.dtype), codes, marker


def _one_column(y: Any) -> np.ndarray:
    if sparse.issparse(y) or (y.ndim == 2 and y.shape[1] > 1):
        raise ValueError(
            f"y should be a 1d array with one class a row, but has shape {y.shape}. "
            "CoDiSP predicts several labels."
        )
    return column_or_1d(y, warn=True) if y.ndim != 1 else np.asarray(y)


def accuracy_on_labelled(
    y: Any, X: Views, predicted: np.ndarray, marker: Any, sample_weight: Any = None
) -> float:
    """The share of labelled rows whose class is predicted right."""
    y = _one_column(aligned(y, X))
    labelled = is_labelled(y, marker)
    if not labelled.any():
        raise ValueError("y has no labels to score on: every row is unlabelled.")
    weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
    return float(np.average(y[labelled] == predicted[labelled], weights=weights))


def read_label_matrix(Y: Any, X: Views) -> tuple[np.ndarray, int]:
    """Read many labels a row, coded {0, 1} or {-1, 1} with NaN for unknown.

    Returns
    -------
    Y : array of shape (n, L)
        0, 1 or NaN.
    negative : int
        How the input wrote "no": 0 or -1.
    """
    Y = aligned(Y, X)
    try:
        frame = pd.DataFrame(Y.toarray() if sparse.issparse(Y) else Y)
        Y = frame.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Unknown label type: a label matrix must be numeric ({error}).") from None
    values = set(pd.unique(Y[~np.isnan(Y)]).tolist())
    if not values:
        raise ValueError("Y has no labels: every entry is unknown.")
    if not (values <= {0, 1} or values <= {-1, 1}):
        raise ValueError(
            "Unknown label type: a label matrix holds {0, 1} or {-1, 1}, with NaN for unknown, "
            f"but this one holds {sorted(values)[:6]}."
        )
    return np.maximum(Y, 0), -1 if -1 in values else 0
