"""Compare `SLIMClustering` with iMML's NEMO, PIMVC and EEIMVC on the same masks (chapter 13).

mmbook does not depend on iMML. Put it in a folder of its own, where it can change no installed
version, and run this from the root of the repository::

    pip install --no-deps --target ../imml-packages imml==0.6.0 control cvxpy
    PYTHONPATH=../imml-packages python -m benchmarks.compare_clustering

That takes about ten minutes and writes book/results/beyond_clustering.csv, a row per run.
``seconds`` is the shorter wall time with one thread and with two, preprocessing included. With
``--cpu-time`` it is the CPU time of one run on one thread, for a machine that is busy.

The peers get SLIM's scaling, and text reduced to 20 latent dimensions with rows of length 1. NEMO
runs with its default neighbourhood and with 20 neighbours; PIMVC's penalty suits the scaling. These
settings, like `SLIMClustering`'s, were chosen on other data sets.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.timing import best_time
from mmbook import SLIMClustering, Views, datasets
from mmbook.matrices import spread_rows
from mmbook.metrics import purity
from mmbook.preprocessing import make_incomplete
from mmbook.scaling import Scaling

Method = Callable[[Views, int, int], np.ndarray]  # (X, n_clusters, seed) -> each row's cluster

RATIOS = {"mfeat": (0.1, 0.5, 0.9), "3sources": (None,), "cora": (0.1, 0.5, 0.9)}  # None: own gaps
ABLATIONS: dict[str, dict[str, Any]] = {
    "no Eq. 5": {"tol": 1.0},  # met at once, so F stays at the spectral start
    "no neighbour features": {"n_neighbours": None},
    "no relabelling": {"n_rounds": 0},
    "lambda2 = 0.7": {"lambda2": 0.7},
}


def ours(X: Views, n_clusters: int, seed: int, **settings: Any) -> np.ndarray:
    """Cluster with `SLIMClustering`."""
    return SLIMClustering(n_clusters, random_state=seed, **settings).fit_predict(X)


def peer(estimator: Any, X: Views, n_clusters: int, seed: int, **settings: Any) -> np.ndarray:
    """Cluster with one of iMML's estimators, which read dense arrays with NaN in absent rows."""
    arrays, rng = [], np.random.default_rng(seed)
    for name, present in zip(X.names, X.present.T, strict=True):
        observed = X.observed(name)
        features = Scaling.fit(observed, "tfidf").transform(observed)
        if sparse.issparse(features):
            features = normalize(TruncatedSVD(20, random_state=seed).fit_transform(features))
        # PIMVC refuses a modality with fewer columns than clusters: pad it with faint noise.
        padding = rng.normal(0, 1e-3, (len(features), max(n_clusters - features.shape[1], 0)))
        arrays.append(spread_rows(np.hstack([features, padding]), present))
    return estimator(n_clusters, random_state=seed, **settings).fit_predict(arrays)


def methods() -> Iterator[tuple[str, str, Method]]:
    """Each method's kind, name and function."""
    from imml.cluster import EEIMVC, NEMO, PIMVC

    yield "ours", "SLIMClustering", ours
    for name, settings in ABLATIONS.items():
        yield "ablation", name, partial(ours, **settings)
    yield "peer", "NEMO", partial(peer, NEMO)
    yield "peer", "NEMO, 20 neighbours", partial(peer, NEMO, num_neighbors=20)
    yield "peer", "PIMVC", partial(peer, PIMVC, lamb=10)
    yield "peer", "EEIMVC", partial(peer, EEIMVC)


def timed(function: Callable[[], np.ndarray], cpu_time: bool) -> tuple[np.ndarray, float]:
    """The function's result on one thread, and its time in seconds."""
    if cpu_time:
        with threadpool_limits(1):
            start = time.process_time()
            return function(), time.process_time() - start
    results: list[np.ndarray] = []
    seconds = best_time(lambda: results.append(function()), repeats=1)
    return results[0], seconds


def runs(seeds: range, cpu_time: bool) -> Iterator[dict[str, Any]]:
    """Yield a row for each data set, incomplete ratio, seed and method."""
    for dataset, ratios in RATIOS.items():
        complete, y = datasets.load(dataset)
        n_clusters = len(np.unique(y))
        for ratio in ratios:
            for seed in seeds:
                X = complete if ratio is None else make_incomplete(complete, ratio, seed)
                for kind, name, method in methods():
                    labels, seconds = timed(partial(method, X, n_clusters, seed), cpu_time)
                    yield {
                        "dataset": dataset,
                        "ratio": 1 - X.present.all(axis=1).mean(),
                        "seed": seed,
                        "kind": kind,
                        "method": name,
                        "nmi": normalized_mutual_info_score(y, labels),
                        "purity": purity(y, labels),
                        "seconds": seconds,
                        "clock": "cpu" if cpu_time else "wall",
                    }


def main() -> None:
    """Run the comparison, save it, and print the means."""
    parser = argparse.ArgumentParser(description="Compare SLIMClustering with iMML's clusterers.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true")
    parser.add_argument("--out", type=Path, default="book/results/beyond_clustering.csv")
    options = parser.parse_args()
    results = pd.DataFrame(tqdm(runs(range(options.seeds), options.cpu_time), unit=" runs")).round(
        4
    )
    results.to_csv(options.out, index=False)
    for column in ("nmi", "seconds"):
        means = results.pivot_table(column, "method", "dataset")
        print(column, means.assign(mean=means.mean(axis=1)).round(3), sep="\n")


if __name__ == "__main__":
    main()
