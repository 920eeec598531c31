"""Filling the scattered gaps of one modality, and scaling it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mmbook.matrices import Matrix, row_chunks, row_norms

METHODS = ("auto", "standard", "spherical", "unit", "counts", "tfidf")


@dataclass
class Scaling:
    """How to scale one modality, learnt from the rows that have it. Chapter 5 shows why.

    In order: NaN cells take their column's training ``mean``; values become their signed square
    ``root``; columns lose their mean (``centre``) and are multiplied by ``factor``; and rows are
    divided by their length (``unit_rows``). With ``root``, ``mean`` holds the value whose root is
    about the mean of the column's roots.
    """

    mean: np.ndarray
    factor: np.ndarray | None = None
    root: bool = False
    centre: bool = False
    unit_rows: bool = False

    @classmethod
    def fit(cls, X: Matrix, method: str | None) -> "Scaling":
        """Learn a scaling from X, of shape (η, d).

        ``method`` is one of:

        - None: only fill the gaps.
        - ``"standard"``: columns of variance 1, and of mean 0 unless X is sparse.
        - ``"spherical"``: the same divided by √d, so that a typical row has length 1.
        - ``"unit"``: rows of length 1.
        - ``"counts"``: square roots, then rows of length 1.
        - ``"auto"``: ``"counts"`` if most cells are zero, and otherwise ``"spherical"``, centred.
        - ``"tfidf"``: as ``"auto"``, but among counts a column weighs less the more rows use it.
        """
        if method is not None and method not in METHODS:
            raise ValueError(f"Unknown scaling {method!r}; choose from {METHODS} or None.")
        mean, variance, filled = column_statistics(X)
        centre, idf = not sparse.issparse(X), method == "tfidf"
        if method in ("auto", "tfidf"):
            centre = True
            method = "counts" if filled.mean() < 0.5 else "spherical"
        if method in ("standard", "spherical"):
            deviation = np.sqrt(variance)
            varies = deviation > 4 * np.finfo(X.dtype).eps * np.abs(mean)
            size = 1 if method == "standard" else np.sqrt(max(varies.sum(), 1))
            factor = np.divide(1, deviation * size, out=np.zeros_like(mean), where=varies)
            return cls(mean, factor, centre=centre)
        if method == "counts":
            # A column in other units (an income among indicators) must not drown the rest.
            used, factor = filled > 0, np.ones_like(mean)
            typical = np.sqrt((variance + mean**2)[used] / filled[used])
            if used.any():
                factor[used] = np.sqrt(np.minimum(10 * np.median(typical) / typical, 1))
            if idf:
                factor *= 1 - np.log((filled * X.shape[0] + 1) / (X.shape[0] + 1))
            # A gap's root should be the mean root: for a column of 4% ones 0.04, not √0.04.
            return cls(mean * filled, factor, root=True, unit_rows=True)
        return cls(mean, unit_rows=method == "unit")

    def transform(self, X: Matrix, overwrite: bool = False) -> Matrix:
        """Fill and scale the rows X, of shape (η, d); in place if ``overwrite``."""
        if sparse.issparse(X) and not self.centre:
            X = X if overwrite else sparse.csr_array((X.data.copy(), X.indices, X.indptr), X.shape)
            self._scale_cells(X.data, X.indices)
            if self.unit_rows:
                X.data /= np.repeat(row_norms(X), np.diff(X.indptr))
            return X
        if sparse.issparse(X):  # learnt from rows with few zeros, and centring leaves none
            X, overwrite = X.toarray(), True
        scaled = X if overwrite else np.empty(X.shape, dtype=X.dtype)
        for chunk in row_chunks(*X.shape):
            block = scaled[chunk]
            block[:] = X[chunk]
            self._scale_cells(block, slice(None))
            if self.unit_rows:
                block /= row_norms(block)[:, None]
        return scaled

    def _scale_cells(self, cells: np.ndarray, columns: np.ndarray | slice) -> None:
        if (gaps := np.isnan(cells)).any():
            np.copyto(cells, self.mean[columns], where=gaps)
        if self.root:
            np.copysign(np.sqrt(np.abs(cells)), cells, out=cells)
        if self.centre:
            cells -= self.mean.astype(cells.dtype)[columns]
        if self.factor is not None:
            cells *= self.factor.astype(cells.dtype)[columns]


def column_statistics(X: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, variance and share of non-zero values, skipping NaN; 0 if all are NaN."""
    n_rows, width = X.shape
    counts = np.full(width, n_rows)
    origin, sums, squares, nonzero = np.zeros((4, width))
    if sparse.issparse(X):
        for chunk in row_chunks(X.nnz, 1):
            columns, gaps = X.indices[chunk], np.isnan(X.data[chunk])
            values = np.where(gaps, 0, X.data[chunk]).astype(float)
            counts -= np.bincount(columns[gaps], minlength=width)
            sums += np.bincount(columns, values, width)
            squares += np.bincount(columns, values**2, width)
            nonzero += np.bincount(columns, values != 0, width)
    elif n_rows:
        # Measuring from a value in the column keeps the variance exact under a large offset.
        origin = np.nan_to_num(np.fmax.reduce(X[:100], axis=0)).astype(float)
        for chunk in row_chunks(n_rows, width):
            values = X[chunk] - origin
            ones = np.ones(len(values))
            nonzero += ones @ (np.abs(X[chunk]) > 0)
            if (gaps := np.isnan(values)).any():
                counts -= gaps.sum(axis=0)
                values[gaps] = 0
            sums += ones @ values
            squares += ones @ np.square(values, out=values)
    counts = np.maximum(counts, 1)
    variance = np.maximum(squares / counts - (sums / counts) ** 2, 0)
    return origin + sums / counts, variance, nonzero / counts
