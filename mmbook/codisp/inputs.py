"""Turning `Views` into the scaled, dense batches that the network reads (chapter 11)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse, special, stats
from torch import Tensor

from mmbook.matrices import Matrix, dense
from mmbook.scaling import Scaling, column_statistics
from mmbook.views import Views

N_KNOTS = 64  # quantiles kept of each column under scale="rank"
MAX_KNOT_ROWS = 5000  # enough rows to estimate them
LARGEST = 1e15  # far into saturation, yet small enough for float32's products


@dataclass
class ModalityScaling:
    """How one modality's columns are scaled (chapters 11 and 13).

    Attributes
    ----------
    linear : Scaling
        Fills scattered gaps, then shifts and rescales each column.
    spread : array
        The standard deviation of each output column.
    ranked : list of (column, knots, scores)
        The columns that a piecewise-linear map then makes normal.
    flagged : bool
        Whether a column of ones is appended. It is zero where the modality is absent, so the
        network can tell an absent modality from an average one.
    """

    linear: Scaling
    spread: np.ndarray
    ranked: list[tuple[int, np.ndarray, np.ndarray]]
    flagged: bool = False

    @classmethod
    def fit(cls, X: Matrix, method: str | None) -> "ModalityScaling":
        """Learn from the (η, d_k) rows that have the modality. See `CoDiSP` for ``method``."""
        mean, variance, share_nonzero = column_statistics(X)
        deviation = np.sqrt(variance)
        if method is None:
            return cls(Scaling(mean), deviation, [])
        varies = deviation > 4 * np.finfo(X.dtype).eps * np.abs(mean)
        # Full variance would make a rare word huge, so a mostly-zero column gets less.
        spread = np.sqrt(np.minimum(1, 2 * share_nonzero)) * varies
        # Small inputs keep c · s small at first, when Eq. 5 would switch units off for good.
        # A wide modality shrinks further, until its rows have a length of about 3.
        spread /= max(3, np.linalg.norm(spread) / 3)
        factor = spread / np.where(varies, deviation, 1)
        scaling = cls(Scaling(mean, factor, centre=True), spread, [])
        if method == "rank" and not sparse.issparse(X) and varies.any():
            sample = scaling.linear.transform(X[:: 1 + len(X) // MAX_KNOT_ROWS])
            knots = np.quantile(sample, (np.arange(N_KNOTS) + 0.5) / N_KNOTS, axis=0)
            scores = special.ndtri((stats.rankdata(knots, axis=0) - 0.5) / N_KNOTS) * spread
            columns = np.flatnonzero((share_nonzero > 0.5) & (knots[0] < knots[-1])).tolist()
            scaling.ranked = [(j, knots[:, j].copy(), scores[:, j].copy()) for j in columns]
        return scaling

    def with_flag(self) -> "ModalityScaling":
        """Return the same scaling with the presence column appended (chapter 13)."""
        return replace(self, spread=np.append(self.spread, 0), flagged=True)

    def transform(self, X: Matrix) -> np.ndarray:
        """Scale a few rows, and return them dense."""
        scaled = dense(self.linear.transform(X))
        for j, knots, scores in self.ranked:
            scaled[:, j] = np.interp(scaled[:, j], knots, scores)
        return np.column_stack([scaled, np.ones_like(scaled[:, 0])]) if self.flagged else scaled


def scaled_rows(X: Views, scalings: list[ModalityScaling]) -> np.ndarray:
    """Return the modalities side by side, (n, Σ d_k), in float32 and zero where absent."""
    ends = np.cumsum([len(scaling.spread) for scaling in scalings])
    joined = np.zeros((len(X), ends[-1]), dtype=np.float32)
    blocks = np.split(joined, ends[:-1], axis=1)
    for name, present, scaling, block in zip(X.names, X.present.T, scalings, blocks, strict=True):
        if present.any():
            scaled = scaling.transform(X.observed(name))
            block[present] = scaled.clip(-LARGEST, LARGEST, out=scaled)
    return joined


class Batches:
    """Hands out batches of scaled rows: dense data is scaled once, sparse data batch by batch."""

    def __init__(self, X: Views, scalings: list[ModalityScaling], device: torch.device) -> None:
        self.X, self.scalings, self.device = X, scalings, device
        self.complete = bool(X.present.all())
        self.scaled = None
        if not any(map(X.is_sparse, X.names)):
            self.scaled = scaled_rows(X, scalings)

    def take(self, rows: np.ndarray) -> tuple[Tensor, Tensor | None]:
        """For (M, B) row numbers, return x and ``present``, which is None if no row has a gap."""
        if self.scaled is None:
            x = scaled_rows(self.X[rows.ravel()], self.scalings).reshape(*rows.shape, -1)
        else:
            x = self.scaled.take(rows, axis=0)
        return self.tensor(x), None if self.complete else self.tensor(self.X.present[rows])

    def tensor(self, array: np.ndarray) -> Tensor:
        """Put an array on the device."""
        return torch.from_numpy(array).to(self.device)
