"""What each of SLIM's extensions adds, for chapter 13: ``python -m benchmarks.ablate_slim``.

It writes book/results/beyond_slim.csv, a row for each run, and beyond_slim_calibration.csv, a row
for each confidence bin. The splits are the paper's, with 30% of the training rows labelled, and
with 2 and 5 labels a class. At 30% the ten sets' baselines are in slim.csv, on the same splits.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from mmbook import SLIM, SLIMCV, Views, datasets
from mmbook.experiments import SLIM_DATASETS, Split, baselines, slim_split

RESULTS = Path(__file__).parents[1] / "book" / "results"
STEPS = {
    "plain rule": SLIM(balance=False, fusion="sum"),
    "SLIM, 1 round": SLIM(n_rounds=1),
    "SLIM, 4 rounds": SLIM(n_rounds=4),
    "SLIM, tf-idf and kernel": SLIM(scale="tfidf", kernel="rbf"),
}
BASELINES = {
    "logistic": baselines.FilledLogistic(),
    "ridge": baselines.ModalityRidge(),
    "label spreading": baselines.FilledLabelSpreading(),
    "self-training": baselines.FilledSelfTraining(),
}


def with_noise(X: Views, seed: int) -> Views:
    """X and one more modality, of pure noise, which every row has."""
    noise = np.random.default_rng([seed, len(X)]).normal(size=(len(X), 100))
    present = np.column_stack([X.present, np.ones(len(X), dtype=bool)])
    return Views({**{name: X[name] for name in X.names}, "noise": noise}, present)


def measure(estimators: dict[str, Any], split: Split) -> Iterator[dict[str, Any]]:
    """Fit each estimator in place, and score it on the test rows."""
    for method, model in estimators.items():
        start = time.process_time()
        model.fit(split.X_train, split.y_train)
        seconds = time.process_time() - start
        accuracy = model.score(split.X_test, split.y_test)
        yield {"method": method, "accuracy": accuracy, "seconds": seconds}
        if isinstance(model, SLIMCV):
            accuracy = model.best_estimator_.score(split.X_test, split.y_test)
            yield {"method": f"{method}, best setting only", "accuracy": accuracy}


def confidences(models: dict[str, Any], split: Split) -> Iterator[pd.DataFrame]:
    """Each test row's top probability, and whether that class is right."""
    X = split.X_test
    rows = np.where(X.present.sum(axis=1) == 1, "one modality", "several")
    for method, model in models.items():
        right = model.predict(X) == split.y_test
        raw = softmax(model.decision_function(X), axis=1)
        for name, proba in ((method, model.predict_proba(X)), (f"{method}, plain softmax", raw)):
            top = proba.max(axis=1)
            tenth = np.minimum(top * 10, 9).astype(int)
            yield pd.DataFrame(
                {"method": name, "rows": rows, "bin": tenth, "confidence": top, "accuracy": right}
            )


def run(labelled: float, repeats: int, names: list[str]) -> tuple[list[dict], list[pd.DataFrame]]:
    runs, bins = [], []
    for name in names:
        X, y = datasets.load(name)
        for seed in range(repeats):
            split = slim_split(X, y, seed, labelled=labelled)
            ours = {"SLIM": SLIM(), "SLIMCV": SLIMCV()}
            rows = list(measure(ours, split))
            if labelled < 1:
                rows += measure(STEPS, split)
                bins += [part.assign(dataset=name) for part in confidences(ours, split)]
            if seed < 10 and (labelled > 1 or name not in SLIM_DATASETS):
                rows += measure(BASELINES, split)
            if seed < 10 and labelled < 1:
                noisy = split._replace(
                    X_train=with_noise(split.X_train, seed), X_test=with_noise(split.X_test, seed)
                )
                rows += measure({f"{method} + noise": ours[method] for method in ours}, noisy)
            runs += [{"dataset": name, "labelled": labelled, "seed": seed, **row} for row in rows]
        means = pd.DataFrame(runs).groupby(["dataset", "method"]).accuracy.mean()[name]
        print(name, labelled, means.round(3).to_dict(), flush=True)
    return runs, bins


def main() -> None:
    names = [*SLIM_DATASETS, "mfeat"]
    runs, bins = run(0.3, 30, names)
    grouped = pd.concat(bins).groupby(["dataset", "method", "rows", "bin"])
    calibration = grouped.mean().assign(count=grouped.size()).round(4)
    calibration.to_csv(RESULTS / "beyond_slim_calibration.csv")
    for labelled in (2, 5):
        runs += run(labelled, 10, names)[0]
    pd.DataFrame(runs).round(4).to_csv(RESULTS / "beyond_slim.csv", index=False)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
