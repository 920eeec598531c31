"""From Eq. 5's solution to one prediction: balancing classes and weighting modalities (chapter 5).

The paper does neither, and adds up the scores of the modalities that a row has.
"""

from collections.abc import Sequence

import numpy as np

from mmbook.matrices import Matrix, column_sums, dense
from mmbook.slim.ridge import Ridge

HALF_FADED = 15  # labels a class at which "auto" applies half of the correction
LEAVE_ONE_OUT_ROWS = 1000  # more labelled rows than this are split once instead
LARGEST_SPLIT = 30_000  # and no more than this are used, so the cost does not grow with N


def balance_classes(F: np.ndarray, codes: np.ndarray, balance: bool | str = "auto") -> np.ndarray:
    """Rescale the unlabelled rows of F (n, C) towards an equal mass for each class. See chapter 5.

    With few labels F drifts towards one class, and this undoes it. With many, unequal masses are
    probably real, so ``"auto"`` fades the correction out. ``codes`` is -1 for an unlabelled row.
    """
    free = (codes < 0).astype(F.dtype)
    if not balance or not free.any():
        return F
    counts = np.bincount(codes[codes >= 0], minlength=F.shape[1])
    labels_per_class = float(counts.mean())
    strength = HALF_FADED / (HALF_FADED + labels_per_class) if balance == "auto" else 1.0
    tiny = np.finfo(F.dtype).eps
    mass = np.maximum(free @ F / free.sum(), tiny)
    balanced = F * ((counts > 0) * (mass.mean() / mass) ** strength)
    return balanced / np.maximum(column_sums(balanced.T), tiny)[:, None]  # one-hot rows are back


def held_out_scores(
    parts: Sequence[tuple[Matrix, np.ndarray]], codes: np.ndarray, n_classes: int, lambda1: float
) -> tuple[np.ndarray, np.ndarray]:
    """Score some labelled rows by ridge regression on the other labelled rows, for each modality.

    F is no use for judging a modality, since it has seen every label.

    Parameters
    ----------
    parts : sequence of K pairs
        Each modality's features (η, d), and the positions of those rows.

    Returns
    -------
    rows : array of shape (m,)
    scores : array of shape (m, K, C), NaN where the row lacks the modality
    """
    tested = trained = np.flatnonzero(codes >= 0)
    if len(tested) > LEAVE_ONE_OUT_ROWS:
        shuffled = np.random.default_rng(0).permutation(tested)[:LARGEST_SPLIT]
        tested, trained = map(np.sort, np.split(shuffled, [min(len(tested) // 4, 2000)]))
    is_tested, is_trained = np.zeros((2, len(codes)), dtype=bool)
    is_tested[tested] = is_trained[trained] = True
    scores = np.full((len(tested), len(parts), n_classes), np.nan)
    for k, (X, rows) in enumerate(parts):
        train, test = np.flatnonzero(is_trained[rows]), np.flatnonzero(is_tested[rows])
        if len(train) < 2:
            continue
        Y = np.eye(n_classes, dtype=X.dtype)[codes[rows[train]]]
        if tested is trained:
            predicted = _leave_one_out(X, train, Y, len(rows) * lambda1)
        else:
            W, b = Ridge(X[train]).fit(Y, lambda1 * len(rows) / len(train), tol=1e-2)
            predicted = X[test] @ W + b
        scores[np.searchsorted(tested, rows[test]), k] = predicted
    return tested, scores


def _leave_one_out(X: Matrix, train: np.ndarray, Y: np.ndarray, penalty: float) -> np.ndarray:
    """Each row's prediction from the others is y - (G⁻¹y) / diag(G⁻¹), for the dual matrix G."""
    A = X[train].astype(float)
    # Centre on all rows, not the labelled ones: leaving a row out would shift that mean against it.
    mean = column_sums(X).astype(float) / X.shape[0]
    along = A @ mean
    gram = dense(A @ A.T) - along - along[:, None] + mean @ mean
    inverse = np.linalg.inv(gram + max(penalty, 1e-10 * np.trace(gram)) * np.eye(len(train)))
    return Y - inverse @ (Y - Y.mean(axis=0)) / np.diag(inverse)[:, None]


def modality_weights(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Weigh each modality by how far its held-out accuracy lies above chance. See chapter 5.

    ``scores`` is (m, K, C) as from `held_out_scores`, and ``codes`` holds those m rows' classes.
    Five imaginary rows of average skill keep a few labels from deciding too much. The best
    modality gets 1.
    """
    _, K, C = scores.shape
    gained, possible = np.zeros((2, K))
    for k in range(K):
        if (scored := ~np.isnan(scores[:, k, 0])).any():
            predicted, truth = scores[scored, k].argmax(axis=1), codes[scored]
            chance = np.bincount(predicted, minlength=C) @ np.bincount(truth, minlength=C)
            chance = chance / len(truth)  # right answers expected if the two were unrelated
            gained[k], possible[k] = (
                max(np.sum(predicted == truth) - chance, 0),
                len(truth) - chance,
            )
    average = (gained.sum() + 1) / (possible.sum() + 2)
    weights = (gained + 5 * average) / (possible + 5)
    return weights / weights.max()
