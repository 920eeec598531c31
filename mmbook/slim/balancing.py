"""Soft labels whose classes have sensible shares (chapter 5).

The paper regresses on F as it is. But with few labels F drifts towards one class, and the
consistency loss pulls uneven classes towards even ones. Both are undone here, after Eq. 5.
"""

from collections.abc import Sequence

import numpy as np

from mmbook.matrices import Matrix, column_sums
from mmbook.slim.ridge import Ridge

TEMPERATURE = 0.4  # in standard deviations of the scores


def label_shares(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The labels' frequencies, shrunk towards equal shares as far as chance explains the gaps."""
    counts = np.bincount(codes[codes >= 0], minlength=n_classes)
    equal = (counts > 0) * counts.sum() / np.count_nonzero(counts)
    chi_squared = np.sum((counts - equal) ** 2) / equal.max()
    by_chance = np.count_nonzero(counts) - 1  # its expectation if the classes are equally common
    trust = 1 - by_chance / chi_squared if chi_squared > by_chance else 0
    return (equal + trust * (counts - equal)) / counts.sum()


def class_shares(F: np.ndarray, codes: np.ndarray, skill: float) -> np.ndarray:
    """Estimate what share of the unlabelled rows belongs to each class. See chapter 5.

    The estimate lies between the labels' shares and F's own. F is believed when ``skill``, the
    held-out accuracy on a scale from chance (0) to perfect (1), is high; and when the unlabelled
    rows are too few to have typical shares. ``codes`` is -1 for an unlabelled row.
    """
    C, guesses = F.shape[1], F.argmax(axis=1)[codes < 0]
    own = np.bincount(guesses, minlength=C) / max(len(guesses), 1)
    doubt = (1 - skill**2) * len(guesses) / (len(guesses) + 2 * C)
    return own + doubt * (label_shares(codes, C) - own)


def survey_shares(
    parts: Sequence[tuple[Matrix, np.ndarray]],
    codes: np.ndarray,
    n_classes: int,
    weights: np.ndarray,
    lambda1: float,
) -> tuple[np.ndarray | float, float]:
    """Count the classes among the unlabelled rows, in case the labelled rows are not typical.

    Ridge regression on the labelled rows alone classifies the others. It is trusted as far as its
    mean score on them strays from zero by more than sampling error explains. Returns the shares
    (C,), and that trust, from 0 to 1.
    """
    counts, unlabelled = np.bincount(codes[codes >= 0], minlength=n_classes), codes < 0
    scores, total = np.zeros((len(codes), n_classes)), np.zeros((len(codes), 1))
    for (X, rows), weight in zip(parts, weights, strict=True):
        if len(train := np.flatnonzero(codes[rows] >= 0)) > 1 and unlabelled.any():
            Y = np.eye(n_classes, dtype=X.dtype)[codes[rows[train]]]
            W, b = Ridge(X[train]).fit(Y - Y.mean(0), lambda1 * len(rows) / len(train), tol=1e-2)
            scores[rows] += weight * (X @ W + b)
            total[rows] += weight
    surveyed = unlabelled & (total[:, 0] > 0)
    scores = scores[surveyed] / total[surveyed]
    if not scores.any():
        return 0.0, 0.0
    strayed = np.mean((column_sums(scores) / len(scores)) ** 2)
    by_chance = scores.var() * (1 / counts.sum() + 1 / len(scores))
    # Equal counts were surely picked by class. Other labels are presumed random until disproved.
    picked = np.mean(counts == counts.max()) > 0.5
    trust = 1 - by_chance / strayed if strayed > by_chance * (1 if picked else 6) else 0.0
    return np.bincount(scores.argmax(axis=1), minlength=n_classes) / len(scores), trust


def sharpen(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Soft labels for ``scores`` (n, C): rows sum to 1, and columns average near ``shares``.

    A softmax sharpens the scores. Ten turns of rescaling rows and columns (Sinkhorn's iteration)
    then move the doubtful rows to the classes that are short of their share. See chapter 5.
    """
    centred = scores - (column_sums(scores.T) / scores.shape[1])[:, None]
    sharp = np.exp(np.clip(centred / (TEMPERATURE * centred.std() or 1), -30, 30))
    columns = np.ones(len(shares), dtype=scores.dtype)
    for _ in range(10):
        rows = 1 / (sharp @ columns)
        columns = (len(scores) * shares / (rows @ sharp)).astype(scores.dtype)
        columns /= columns.max()
    return sharp * columns / (sharp @ columns)[:, None]
