"""Training until the held-out rows stop improving (chapter 11)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from mmbook.codisp.network import Losses
from mmbook.codisp.training import Trainer

Split = tuple[np.ndarray, np.ndarray]  # one member's training rows and held-out rows

MIN_HELD_OUT, MAX_HELD_OUT = 10, 10_000
PROGRESS = 2e-3  # the share of the first epoch's score by which it must fall to count


@dataclass
class Run:
    """The state of a training run (chapter 11)."""

    history: dict[str, np.ndarray]
    best_epoch: int
    weights: dict[str, np.ndarray]  #: of the best epoch
    converged: bool = True


def hold_out(Y: np.ndarray, rows: np.ndarray, fraction: float, rng: np.random.Generator) -> Split:
    """Set a share of ``rows`` aside, but never a label's last positive example (chapter 11)."""
    size = min(round(fraction * len(rows)), MAX_HELD_OUT)
    rows = rng.permutation(rows)
    needed = np.zeros(len(rows), dtype=bool)
    needed[(Y[rows] == 1).argmax(axis=0)] = True
    held = np.flatnonzero(~needed)[::-1][:size]
    if len(held) < MIN_HELD_OUT:
        return rows, rows[:0]
    return np.delete(rows, held), rows[held]


def brier_score(Y: np.ndarray, proba: np.ndarray) -> float:
    """The mean squared error of the probabilities on the known labels (chapter 11)."""
    return float(np.nanmean(np.square(proba - Y), dtype=float))


def run_epochs(
    trainer: Trainer,
    splits: list[Split],
    max_epochs: int,
    early_stopping: bool = True,
    patience: int | None = None,
    verbose: bool = False,
    after_epoch: Callable[[Run], object] | None = None,
) -> Run:
    """Train member m on ``splits[m]``, and keep the epoch that suits them all best (chapter 11).

    The score pools the members' held-out rows. If there are none, training rows stand in.
    """
    training, held = [split[0] for split in splits], [split[1] for split in splits]
    validates = all(map(len, held))
    watched = [rows[:MAX_HELD_OUT] for rows in (held if validates else training)]
    truth = trainer.Y[np.concatenate(watched)]
    if patience is None:
        patience = min(max(math.ceil(300 * trainer.batch_size / len(training[0])), 3), 50)

    records: list[dict[str, float]] = []
    best, best_epoch, weights = math.inf, 0, {}
    to_beat, margin, last_progress = math.inf, 0.0, 0
    with tqdm(total=max_epochs, desc="CoDiSP", unit=" epochs", disable=not verbose) as bar:
        for epoch in range(1, max_epochs + 1):
            record = dict(zip(("loss", *Losses._fields[1:]), trainer.epoch(training), strict=True))
            score = brier_score(truth, trainer.predict(watched)) if early_stopping else 0.0
            if not math.isfinite(record["loss"] + score):
                raise ValueError(
                    f"Training diverged in epoch {epoch}. Lower learning_rate, or scale the inputs."
                )
            if validates and early_stopping:
                record["validation"] = score
            records.append(record)
            margin = PROGRESS * score if epoch == 1 else margin
            if score < to_beat or not early_stopping:
                to_beat, last_progress = score - margin, epoch
            if early_stopping and score < best:
                best, best_epoch, weights = score, epoch, trainer.weights()
            bar.set_postfix(record, refresh=False)
            bar.update()
            if after_epoch is not None:
                after_epoch(Run(_columns(records), best_epoch or epoch, trainer.weights()))
            if epoch - last_progress >= patience:
                return Run(_columns(records), best_epoch, weights)
    if early_stopping:
        return Run(_columns(records), best_epoch, weights, converged=False)
    return Run(_columns(records), max_epochs, trainer.weights())


def _columns(records: list[dict[str, float]]) -> dict[str, np.ndarray]:
    return {name: np.array([record[name] for record in records]) for name in records[0]}
