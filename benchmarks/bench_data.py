"""Metrics, readers, loaders and model files, each against what a user would otherwise write."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import arff
import joblib
import numpy as np
from scipy import io, sparse
from sklearn import metrics as sklearn_metrics

import mmbook
from benchmarks.timing import best_time
from mmbook import datasets, metrics
from mmbook.io import read_dataset


def run() -> Iterator[dict[str, Any]]:
    yield from _metrics()
    with tempfile.TemporaryDirectory() as folder:
        yield from _arff(Path(folder))
        yield from _matlab(Path(folder))
        yield from _model_files(Path(folder))
    yield from _loaders()


def _row(task: str, ours: Callable[[], object], peers: dict[str, Any]) -> dict[str, Any]:
    """Time ours against the fastest of the peers. All of this work runs on one thread."""
    times = {name: best_time(peer, threads=(1,)) for name, peer in peers.items()}
    peer = min(times, key=times.__getitem__, default=None)
    seconds = best_time(ours, threads=(1,))
    theirs = None if peer is None else times[peer]
    return {"task": task, "ours": seconds, "peer": peer, "theirs": theirs, "target": None}


def _metrics() -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(0)
    Y, scores = rng.integers(2, size=(15_000, 50)), rng.random((15_000, 50))
    predicted = (scores > 0.5).astype(int)

    def plain() -> None:
        sklearn_metrics.hamming_loss(Y, predicted)
        sklearn_metrics.label_ranking_loss(Y, scores)
        sklearn_metrics.accuracy_score(Y, predicted)
        for average in ("macro", "samples", "micro"):
            sklearn_metrics.f1_score(Y, predicted, average=average, zero_division=0)

    ours = partial(metrics.multilabel_scores, Y, predicted, scores)
    yield _row("Six metrics, 15,000 rows × 50 labels", ours, {"scikit-learn": plain})


def _arff(folder: Path) -> Iterator[dict[str, Any]]:
    def write(name: str, table: Any, width: int) -> Path:
        kinds = ["NUMERIC"] * width + [["0", "1"]] * 6
        attributes = [(f"a{j}", kind) for j, kind in enumerate(kinds)]
        text = arff.dumps({"relation": "made: -C -6", "attributes": attributes, "data": table})
        (folder / name).write_text(text)
        return folder / name

    X, Y = datasets.make_multilabel(2400, [300], 6, random_state=0)
    path = write("dense.arff", np.hstack([X["view0"].round(6), Y.astype(object)]).tolist(), 300)
    peers = {
        "liac-arff": lambda: np.array(arff.loads(path.read_text())["data"], dtype=float),
        "scipy.io.arff": lambda: io.arff.loadarff(path),
    }
    yield _row("Read dense ARFF, 2,400 × 306", partial(read_dataset, path), peers)

    X, Y = datasets.make_multilabel(10_000, [2000], 6, density=0.02, random_state=0)
    path = write("sparse.arff", sparse.hstack([X["view0"], Y], dtype=int).tocsr().tocoo(), 2000)

    def plain() -> Any:
        values, *places = arff.loads(path.read_text(), True, arff.COO)["data"]
        return sparse.csr_array((values, places))

    yield _row(
        "Read sparse ARFF, 10,000 × 2,006", partial(read_dataset, path), {"liac-arff": plain}
    )


def _matlab(folder: Path) -> Iterator[dict[str, Any]]:
    X, y = datasets.make_multiclass(10_000, (100, 200, 300), random_state=0)
    path = folder / "views.mat"
    io.savemat(path, {name: X[name] for name in X.names} | {"y": y}, do_compression=True)
    peers = {"scipy.io.loadmat": partial(io.loadmat, path)}
    yield _row("Read MATLAB v7, 10,000 × 600", partial(read_dataset, path), peers)


def _model_files(folder: Path) -> Iterator[dict[str, Any]]:
    X, y = datasets.make_multiclass(2000, [60_000] * 3, 10, density=0.001, random_state=0)
    model = mmbook.SLIM().fit(X, np.where(np.arange(len(y)) < 600, y, -1))
    ours, theirs = folder / "model", folder / "model.joblib"
    size = "SLIM with 180,000 features"
    yield _row(
        f"Save {size}", partial(model.save, ours), {"joblib": partial(joblib.dump, model, theirs)}
    )
    yield _row(f"Load {size}", partial(mmbook.load, ours), {"joblib": partial(joblib.load, theirs)})


def _loaders() -> Iterator[dict[str, Any]]:
    from river.datasets import Yeast

    yield _row("Load Yeast", partial(datasets.load, "yeast"), {"river": lambda: list(Yeast())})
    if all(map(datasets.is_cached, datasets.NAMES)):
        yield _row(
            f"Load all {len(datasets.NAMES)} data sets",
            lambda: [datasets.load(name) for name in datasets.NAMES],
            {},
        )
