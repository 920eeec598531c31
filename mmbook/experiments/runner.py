"""Run experiments in parallel and keep their rows in a CSV that survives being killed."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from scipy import sparse
from sklearn.utils import check_scalar
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mmbook.persistence import atomic_write
from mmbook.views import Views

Row = dict[str, Any]
Key = tuple[Any, ...]

# Thread limits and warning filters belong to a process, so its runs take turns.
_ONE_RUN_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Experiment:
    """One measurement, to be repeated with the seeds 0 to ``repeats - 1``.

    Attributes
    ----------
    dataset : str
        Name of `data`, for the results.
    data : tuple
        ``(X, y)``.
    methods : tuple of str
        Names of the rows that one run gives. There are several where they share the work.
    measure : callable
        ``measure(X, y, seed, **conditions)`` returns one dict of scores for each method.
    conditions : dict
        Settings of the protocol. They become columns of the results.
    repeats : int
    """

    dataset: str
    data: tuple[Views, np.ndarray]
    methods: tuple[str, ...]
    measure: Callable[..., list[Row]]
    conditions: dict[str, Any]
    repeats: int

    def __post_init__(self) -> None:
        check_scalar(self.repeats, "repeats", Integral, min_val=1)
        for name in (self.dataset, *self.methods):
            # A spreadsheet would run a name such as "=1+1".
            if not (isinstance(name, str) and name[:1].isalnum()):
                raise ValueError(
                    f"A name must be text that starts with a letter or digit: {name!r}."
                )

    def cells(self) -> list[Key]:
        """What sets this experiment's rows apart from those of others: all but the seed."""
        return [(self.dataset, method, *self.conditions.values()) for method in self.methods]

    def fingerprint(self) -> str:
        """Digest of the data, the estimator's parameters, the protocol and mmbook's version."""
        X, y = self.data
        values = [sparse.find(X.observed(name)) for name in X.names]  # however they are stored
        parts = (X.names, X.widths, X.present, values, y, self.measure, self.conditions)
        return joblib.hash((*parts, version("mmbook")))[:8]


def run_experiments(
    experiments: Sequence[Experiment],
    out: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> pd.DataFrame:
    """Do the runs that the CSV `out` lacks, and return the rows of `experiments`, sorted.

    `reproduce` describes the other parameters.
    """
    if not isinstance(jobs, Integral) or jobs == 0:
        raise ValueError(f"jobs must be a positive number, or -1 for all cores, got {jobs!r}.")
    if not experiments:
        raise ValueError("There is nothing to run: no method was chosen that suits the data.")
    path = None if out is None else Path(out).expanduser()
    key_columns = ["dataset", "method", *experiments[0].conditions, "seed"]
    fingerprints: dict[Key, str] = {}
    for experiment in experiments if path else ():
        fingerprints.update(dict.fromkeys(experiment.cells(), experiment.fingerprint()))
    runs = [(each, seed) for each in experiments for seed in range(each.repeats)]

    with ExitStack() as stack:
        rows: dict[Key, Row] = {}
        if path:
            stack.enter_context(_only_writer(path))
            rows = _reusable(_read(path, key_columns), fingerprints, overwrite, path)
        if scheduler is not None:
            stack.enter_context(_dask(scheduler))
        pending = [
            (experiment, seed)
            for experiment, seed in runs
            if any((*cell, seed) not in rows for cell in experiment.cells())
        ]
        parallel = joblib.Parallel(
            jobs if scheduler is None else -1, batch_size=1, return_as="generator_unordered"
        )
        results = parallel(joblib.delayed(_run)(*run) for run in pending) if pending else ()
        done = len(runs) - len(pending)
        for result in tqdm(
            results, total=len(runs), initial=done, unit="run", disable=not progress
        ):
            for row in result:
                key = tuple(row[column] for column in key_columns)
                rows[key] = row | {"fingerprint": fingerprints[key[:-1]]} if path else row
            if path:
                with atomic_write(path) as temporary:
                    _table(rows).to_csv(temporary, index=False, lineterminator="\n")

    wanted = [(*cell, seed) for experiment, seed in runs for cell in experiment.cells()]
    return _table({key: rows[key] for key in wanted}).drop(columns="fingerprint", errors="ignore")


def _run(experiment: Experiment, seed: int) -> list[Row]:
    """One run, on one thread, so that its rounding does not depend on the number of jobs."""
    with _ONE_RUN_AT_A_TIME, _one_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.thread_time()
        try:
            scores = experiment.measure(*experiment.data, seed, **experiment.conditions)
        except Exception as error:
            error.add_note(f"In {experiment.methods[0]} on {experiment.dataset}, seed {seed}.")
            raise
        seconds = (time.thread_time() - start) / len(scores)
    return [
        {"dataset": experiment.dataset, "method": method, **experiment.conditions, "seed": seed}
        | {name: round(x, 4) if isinstance(x, float) else x for name, x in row.items()}
        | {"warnings": " ".join(sorted({each.category.__name__ for each in caught}))}
        | {"seconds": round(seconds, 3)}
        for method, row in zip(experiment.methods, scores, strict=True)
    ]


def _table(rows: dict[Key, Row]) -> pd.DataFrame:
    return pd.DataFrame([rows[key] for key in sorted(rows)])


def _read(path: Path, key_columns: list[str]) -> dict[Key, Row]:
    if not path.exists():
        return {}
    text = dict.fromkeys(["dataset", "method", "fingerprint"], str)
    try:
        table = pd.read_csv(path, dtype=text, keep_default_na=False)
        keys = table[[*key_columns, "fingerprint"]].itertuples(index=False)
    except (KeyError, ValueError) as error:
        raise ValueError(f"{path} does not hold results of this protocol; move it.") from error
    return {key[:-1]: row for key, row in zip(keys, table.to_dict("records"), strict=True)}


def _reusable(
    rows: dict[Key, Row], fingerprints: dict[Key, str], overwrite: bool, path: Path
) -> dict[Key, Row]:
    """The rows to keep. Those of other experiments are always kept."""
    if overwrite:
        return {key: row for key, row in rows.items() if key[:-1] not in fingerprints}
    for key, row in rows.items():
        if row["fingerprint"] != fingerprints.get(key[:-1], row["fingerprint"]):
            raise ValueError(
                f"{path} holds runs of {row['method']} on {row['dataset']} with other settings, "
                "data or versions. Write somewhere else, or ask to overwrite them."
            )
    return rows


@contextmanager
def _only_writer(path: Path) -> Iterator[None]:
    """Two writers would drop each other's rows. The lock dies with its process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire(timeout=0)
    except Timeout:
        raise OSError(f"Another process is writing {path}.") from None
    with lock:
        yield


@contextmanager
def _one_thread() -> Iterator[None]:
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):  # keeps a thread count of its own
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        stack.enter_context(threadpool_limits(1))
        # Otherwise an estimator's own joblib tasks would queue on Dask behind the waiting runs.
        stack.enter_context(joblib.parallel_config(backend="sequential"))
        yield


@contextmanager
def _dask(scheduler: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: pip install 'dask[distributed]'.") from error
    with Client(scheduler), joblib.parallel_config(backend="dask"):
        yield
