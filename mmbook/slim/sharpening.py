"""Turning leave-one-out scores into sharper soft labels for the unlabelled rows (chapter 13)."""

import numpy as np

from mmbook.matrices import column_sums

TEMPERATURE = 0.4  # in standard deviations of the scores


def class_shares(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The labels' frequencies, shrunk towards equal shares as far as chance explains the gaps."""
    counts = np.bincount(codes[codes >= 0], minlength=n_classes)
    equal = (counts > 0) * counts.sum() / np.count_nonzero(counts)
    chi_squared = np.sum((counts - equal) ** 2) / equal.max()
    by_chance = np.count_nonzero(counts) - 1  # its expectation if the classes are equally common
    trust = 1 - by_chance / chi_squared if chi_squared > by_chance else 0
    return (equal + trust * (counts - equal)) / counts.sum()


def sharpen(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Soft labels for ``scores`` (n, C): each row sums to 1 and each column averages its share.

    A softmax sharpens the scores, and rescaling columns and rows in turn (Sinkhorn's iteration)
    stops one class from swallowing the rest. See chapter 13.
    """
    centred = scores - (column_sums(scores.T) / scores.shape[1])[:, None]
    sharp = np.exp(np.clip(centred / (TEMPERATURE * centred.std() or 1), -30, 30))
    columns = np.ones(len(shares), dtype=scores.dtype)
    for _ in range(10):
        rows = 1 / (sharp @ columns)
        columns = (len(scores) * shares / (rows @ sharp)).astype(scores.dtype)
    return sharp * columns / (sharp @ columns)[:, None]
