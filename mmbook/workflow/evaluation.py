"""A cross-validated score, beside simple baselines and each modality alone."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm.auto import tqdm

from mmbook.model_selection import LabelledKFold
from mmbook.preprocessing import FillAndConcatenate
from mmbook.views import Views
from mmbook.workflow.models import (
    as_classes,
    as_target,
    choose_estimator,
    decode,
    encode,
    target_classes,
)


def evaluate(
    X: Views,
    labels: pd.Series | pd.DataFrame,
    estimator: Any = None,
    folds: int = 5,
    max_rows: int = 5_000,
    enough: int = 400,
    progress: bool = False,
) -> pd.DataFrame:
    """Cross-validate a model, two baselines and the model on each modality alone (Chapter 14).

    The scored rows are held out whole. Scaling and the search for settings are repeated inside
    each fold, and never see those rows' features or labels.

    Parameters
    ----------
    X, labels, estimator
        As in :func:`fit_model`.
    folds : int
    max_rows : int
        Larger data is sampled down to this many rows, at least half of them labelled if there are
        that many. The score then tends to understate a model fitted to all rows.
    enough : int
        No further fold is run once this many rows have been scored.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        One row for each model: the number of ``rows`` scored, ``accuracy``, its ``standard error``
        over those rows, ``balanced accuracy`` and, for several targets, ``micro-F1``. With several
        targets the accuracies are means over the targets. A modality alone is scored on the rows
        that have it, and ``all modalities`` is the full model's accuracy on those same rows.
    """
    labels = as_classes(X, labels)
    targets = target_classes(labels)
    estimator = choose_estimator(X, labels) if estimator is None else estimator
    rows = _sample(labels.notna().any(axis=1).to_numpy(), max_rows)
    sampled = "a sample of " if len(rows) < len(X) else ""
    X, labels = X[rows], labels.iloc[rows]
    model, name = partial(_model, estimator, targets), type(estimator).__name__
    contenders: dict[str, tuple[Callable[..., np.ndarray], Views]] = {
        name: (model, X),
        "most common class": (_most_common, X),
        "logistic regression": (_logistic, X),
    }
    if len(X.names) > 1:
        contenders |= {f"{view} alone": (model, X.select([view])) for view in X.names}

    folds = min(folds, int(labels.notna().any(axis=1).sum()))
    splits = list(LabelledKFold(folds, unlabelled=None).split(X, labels.to_numpy()))
    splits = splits[: np.searchsorted(np.cumsum([len(test) for _, test in splits]), enough) + 1]
    predicted = {key: np.full(labels.shape, None) for key in contenders}
    runs = [(key, *split) for split in splits for key in contenders]
    for key, train, test in tqdm(runs, "Cross-validating", disable=not progress, leave=False):
        method, views = contenders[key]
        usable = views.present.sum(axis=1) > 0
        train, test = train[usable[train]], test[usable[test]]
        if len(test) and labels.iloc[train].nunique().max() > 1:
            predicted[key][test] = method(views[train], labels.iloc[train], views[test])

    scores = {key: _scores(labels, guesses, targets) for key, guesses in predicted.items()}
    for key in list(contenders)[3:]:
        same_rows = np.where(pd.notna(predicted[key]), predicted[name], np.nan)
        scores[key]["all modalities"] = _scores(labels, same_rows, targets).get("accuracy", np.nan)
    table = pd.DataFrame(list(scores.values()), list(scores))
    table.attrs["method"] = f"{sampled}{len(X):,} rows, {len(splits)} of {folds} folds"
    return table


def format_scores(scores: pd.DataFrame) -> str:
    """The table that :func:`evaluate` returns, as text to print (Chapter 14)."""
    lines = [
        f"Cross-validated on {scores.attrs['method']}:",
        scores.to_string(float_format="{:.3f}".format, na_rep=""),
    ]
    if "all modalities" in scores:
        lines.append("The last column is the full model's accuracy on the rows of that line.")
    if (scores["rows"] == 0).any():
        lines.append("A line with no rows had too few labels to be scored.")
    measure = "micro-F1" if "micro-F1" in scores else "balanced accuracy"
    if measure in scores and scores[measure].iloc[0] <= scores[measure].iloc[1:3].max():
        best = scores[measure].iloc[1:3].idxmax()
        lines.append(f"Note: in {measure} the model does not beat the baseline '{best}'.")
    return "\n".join(lines)


def _sample(labelled: np.ndarray, max_rows: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    known, unknown = (rng.permutation(np.flatnonzero(mask)) for mask in (labelled, ~labelled))
    known = known[: max(max_rows // 2, round(max_rows * labelled.mean()))]
    return np.sort(np.concatenate([known, unknown[: max_rows - len(known)]]))


# The contenders: each learns from X and its labels, and returns (n_new, n_targets) classes.


def _model(
    estimator: Any, targets: dict[str, list[str]], X: Views, labels: pd.DataFrame, new: Views
) -> np.ndarray:
    model = clone(estimator).fit(X, as_target(labels, targets))
    if len(targets) == 1:
        return model.predict(new)[:, None]
    return decode(model.predict(new) > 0, model.predict_proba(new), targets).to_numpy()


def _most_common(X: Views, labels: pd.DataFrame, new: Views) -> np.ndarray:
    return np.tile(labels.mode().iloc[0].to_numpy(object), (len(new), 1))


def _logistic(X: Views, labels: pd.DataFrame, new: Views) -> np.ndarray:
    """Fill gaps with means, standardise, and fit each target on its labelled rows."""
    centre = not any(map(X.is_sparse, X.names))
    prepare = make_pipeline(FillAndConcatenate(), StandardScaler(with_mean=centre))
    features, new_features = prepare.fit_transform(X), prepare.transform(new)
    predicted = _most_common(X, labels, new)
    for j, (_, y) in enumerate(labels.items()):
        if y.nunique() > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fitted = LogisticRegression().fit(features[y.notna().to_numpy()], y.dropna())
            predicted[:, j] = fitted.predict(new_features)
    return predicted


def _scores(
    labels: pd.DataFrame, predicted: np.ndarray, targets: dict[str, list[str]]
) -> dict[str, float]:
    """Score the cells that have both a label and a prediction."""
    guesses = pd.DataFrame(predicted, labels.index, labels.columns, dtype=object)
    scored = labels.notna() & guesses.notna()
    right = (labels == guesses).astype(float).where(scored)
    scores = {"rows": scored.any(axis=1).sum()}
    if scores["rows"]:
        recalls = pd.Series([right[name].groupby(labels[name]).mean().mean() for name in labels])
        scores["accuracy"] = right.mean().mean()
        scores["standard error"] = right.mean(axis=1).sem()
        scores["balanced accuracy"] = recalls.mean()
    if scores["rows"] and len(targets) > 1:
        true, said = (encode(frame.where(scored), targets) for frame in (labels, guesses))
        scores["micro-F1"] = 2 * np.nansum(true * said) / max(np.nansum(true + said), 1)
    return scores
