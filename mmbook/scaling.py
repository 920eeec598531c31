"""Filling the scattered gaps of one modality, and scaling it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mmbook.matrices import Matrix, row_chunks, row_norms


@dataclass
class Scaling:
    """A map x -> (x - shift) * factor, learnt from the rows that have one modality.

    NaN cells first take their column's training mean. Sparse input stays sparse.

    Attributes
    ----------
    mean, factor : arrays of shape (d,)
    centre : bool
        Whether the shift is ``mean``, or zero.
    unit_rows : bool
        Whether each row is then divided by its length.
    log : bool
        Whether values are first damped to sign(x) log(1 + |x|).
    """

    mean: np.ndarray
    factor: np.ndarray | None = None
    centre: bool = False
    unit_rows: bool = False
    log: bool = False

    @classmethod
    def fit(cls, X: Matrix, method: str | None) -> "Scaling":
        """Learn a scaling from X, of shape (η, d).

        ``method`` is one of:

        - None: only fill the gaps.
        - ``"standard"``: columns of variance 1, and of mean 0 if X is dense.
        - ``"unit"``: rows of length 1.
        - ``"standard-unit"``: the one, then the other.
        - ``"tfidf"``: damp large counts and common columns, then rows of length 1.
        """
        mean, variance, share_nonzero = column_statistics(X)
        scaling = cls(mean, unit_rows=method in ("unit", "standard-unit", "tfidf"))
        if method in ("standard", "standard-unit"):
            deviation = np.sqrt(variance)
            varies = deviation > 4 * np.finfo(X.dtype).eps * np.abs(mean)
            scaling.factor = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
            scaling.centre = not sparse.issparse(X)
        elif method == "tfidf":
            scaling.factor = 1 - np.log((share_nonzero * X.shape[0] + 1) / (X.shape[0] + 1))
            scaling.log = True
        return scaling

    def transform(self, X: Matrix, overwrite: bool = False) -> Matrix:
        """Fill and scale the rows X, of shape (η, d); in place if ``overwrite``."""
        if sparse.issparse(X) and not self.centre:
            X = X if overwrite else sparse.csr_array((X.data.copy(), X.indices, X.indptr), X.shape)
            self._scale_cells(X.data, X.indices)
            if self.unit_rows:
                X.data /= np.repeat(row_norms(X), np.diff(X.indptr))
            return X
        if sparse.issparse(X):  # trained on dense rows, whose centring leaves no zeros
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
        if self.log:
            np.copysign(np.log1p(np.abs(cells)), cells, out=cells)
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
