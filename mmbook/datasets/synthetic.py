"""Synthetic multi-modal data of any shape, in time linear in the number of rows."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from sklearn.utils import check_scalar

from mmbook.views import Views

_CHUNK = 2**14


def make_multiclass(
    n_rows: int = 300,
    widths: Sequence[int] | Mapping[str, int] = (20, 30),
    n_classes: int = 3,
    *,
    signal: ArrayLike = 2.0,
    weights: ArrayLike | None = None,
    density: float | None = None,
    dtype: DTypeLike = np.float64,
    random_state: Any = None,
) -> tuple[Views, np.ndarray]:
    """Complete, fully labelled rows of one class each (Chapter 6).

    A dense modality is standard normal noise round a centre for each class. A sparse one counts
    words, some drawn from the class's own part of the vocabulary and the rest from anywhere.

    Parameters
    ----------
    n_rows : int, default=300
    widths : sequence or dict of int, default=(20, 30)
        The number of features of each modality. A dict also names them.
    n_classes : int, default=3
    signal : float or one float per modality, default=2
        How much a modality says about the class; 0 is pure noise. In a dense modality it is the
        distance of each centre from the origin.
    weights : array-like of shape (n_classes,), optional
        The classes' relative sizes. They are equal by default.
    density : float, optional
        Make every modality CSR, with about this share of its entries not zero.
    dtype : {np.float64, np.float32}, default=np.float64
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    X : Views
    y : ndarray of shape (n_rows,)

    Examples
    --------
    >>> X, y = make_multiclass(100, {"text": 50, "image": 8}, random_state=0)
    >>> X.widths, np.bincount(y).tolist()
    ((50, 8), [33, 34, 33])
    """
    check_scalar(n_rows, "n_rows", Integral, min_val=1)
    check_scalar(n_classes, "n_classes", Integral, min_val=1)
    sizes = np.ones(n_classes) if weights is None else np.asarray(weights, dtype=float)
    if sizes.shape != (n_classes,) or not (sizes > 0).all():
        raise ValueError(f"weights must be {n_classes} positive numbers, got {weights!r}.")
    rng = np.random.default_rng(random_state)
    quantiles = (rng.permutation(n_rows) + 0.5) / n_rows
    y = np.searchsorted(sizes.cumsum() / sizes.sum(), quantiles)
    labels = sparse.eye_array(n_classes, format="csr")[y]
    return _features(labels, widths, signal, density, dtype, rng), y


def make_multilabel(
    n_rows: int = 300,
    widths: Sequence[int] | Mapping[str, int] = (20, 30),
    n_labels: int = 5,
    *,
    signal: ArrayLike = 2.0,
    labels_per_row: float | None = None,
    density: float | None = None,
    dtype: DTypeLike = np.float64,
    random_state: Any = None,
) -> tuple[Views, np.ndarray]:
    """Complete rows with several correlated labels each (Chapter 8).

    Three hidden factors make the labels correlate. Each label of a row then adds its centre, or
    its words, to the features as in `make_multiclass`, which describes the other parameters.

    Parameters
    ----------
    n_labels : int, default=5
    labels_per_row : float, optional
        The mean number of labels of a row: by default a third of them, and at most 3.

    Returns
    -------
    X : Views
    Y : ndarray of shape (n_rows, n_labels), 0 or 1
    """
    check_scalar(n_rows, "n_rows", Integral, min_val=1)
    check_scalar(n_labels, "n_labels", Integral, min_val=1)
    per_row = min(n_labels / 3, 3) if labels_per_row is None else labels_per_row
    check_scalar(
        per_row, "labels_per_row", Real, min_val=0, max_val=n_labels, include_boundaries="neither"
    )
    rng = np.random.default_rng(random_state)
    shared = rng.standard_normal((n_rows, 3)) @ _directions(n_labels, 3, rng).T
    scores = 0.8 * shared + 0.6 * rng.standard_normal((n_rows, n_labels))  # variance 1
    Y = (scores < NormalDist().inv_cdf(per_row / n_labels)).astype(np.int64)
    return _features(sparse.csr_array(Y), widths, signal, density, dtype, rng), Y


def _features(
    labels: sparse.csr_array,
    widths: Sequence[int] | Mapping[str, int],
    signal: ArrayLike,
    density: float | None,
    dtype: DTypeLike,
    rng: np.random.Generator,
) -> Views:
    sizes = list(widths.values() if isinstance(widths, Mapping) else widths)
    if np.size(signal) not in (1, len(sizes)) or not (np.asarray(signal) >= 0).all():
        raise ValueError(f"signal must be one number or {len(sizes)}, none negative: {signal!r}.")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    if density is not None:
        check_scalar(density, "density", Real, min_val=0, max_val=1, include_boundaries="right")
    matrices = []
    for width, strength in zip(sizes, np.broadcast_to(signal, len(sizes)), strict=True):
        check_scalar(width, "each of widths", Integral, min_val=1)
        if density is None:
            matrices.append(_blobs(labels, width, strength, dtype, rng))
        else:
            matrices.append(_words(labels, width, strength, density, rng).astype(dtype))
    return Views(
        dict(zip(widths, matrices, strict=True)) if isinstance(widths, Mapping) else matrices
    )


def _directions(count: int, width: int, rng: np.random.Generator) -> np.ndarray:
    vectors = rng.standard_normal((count, width))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _blobs(
    labels: sparse.csr_array, width: int, signal: float, dtype: Any, rng: np.random.Generator
) -> np.ndarray:
    centres = signal * _directions(labels.shape[1], width, rng)
    X = rng.standard_normal((labels.shape[0], width), dtype=dtype)
    for start in range(0, len(X), _CHUNK):  # no second array of X's size
        X[start : start + _CHUNK] += labels[start : start + _CHUNK] @ centres
    return X


def _words(
    labels: sparse.csr_array, width: int, signal: float, density: float, rng: np.random.Generator
) -> sparse.csr_array:
    n_rows, n_topics = labels.shape
    length = max(1, round(density * width))
    words = rng.integers(width, size=n_rows * length, dtype=np.int32)
    rows = np.repeat(np.arange(n_rows, dtype=np.int32), length)
    n_own = np.diff(labels.indptr)[rows]
    # A topical word comes from the vocabulary of one of its row's labels.
    topical = (rng.random(len(words)) < signal / (signal + 6)) & (n_own > 0)
    topics = labels.indices[labels.indptr[rows[topical]] + rng.integers(n_own[topical])]
    size = max(1, width // (2 * n_topics))
    places = (topics.astype(np.int64) * size + rng.integers(size, size=len(topics))) % width
    words[topical] = rng.permutation(width)[places]
    return sparse.csr_array((np.ones(len(words)), (rows, words)), shape=(n_rows, width))
