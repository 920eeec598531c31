"""The table readers against pandas, and whole commands from start to finish."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import best_time
from mmbook.datasets import make_multiclass
from mmbook.io import read_table, write_table


def random_table(n_rows: int, n_columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(n_rows, n_columns)).round(4)
    values[rng.random(values.shape) < 0.02] = np.nan
    ids = pd.Index([f"p{i}" for i in range(n_rows)], name="id")
    return pd.DataFrame(values, ids).add_prefix("x")


def readers(folder: Path) -> Iterator[dict]:
    """pandas is told the dialect and checks nothing; the faster of its engines is reported."""
    cases = [
        ("CSV", (100_000, 50), {}),
        ("CSV with decimal commas", (100_000, 50), {"sep": ";", "decimal": ","}),
        ("CSV", (200, 20_000), {}),
        ("Excel", (5_000, 100), {}),
    ]
    for kind, shape, dialect in cases:
        table = random_table(*shape)
        if kind == "Excel":
            path, peer, engines = folder / "table.xlsx", pd.read_excel, ["calamine"]
            write_table(table, path)
        else:
            path, peer, engines = folder / "table.csv", pd.read_csv, ["c", "pyarrow"]
            table.to_csv(path, **dialect)
        np.testing.assert_array_equal(read_table(path), table)
        theirs = min(
            best_time(partial(peer, path, index_col=0, engine=engine, **dialect), 2, threads=(2,))
            for engine in engines
        )
        yield {
            "task": f"Read {kind}, {shape[0]:,} × {shape[1]:,}",
            "ours": best_time(partial(read_table, path), 2, threads=(2,)),
            "peer": f"pandas.{peer.__name__}",
            "theirs": theirs,
            "target": None,
        }


def write_study(folder: Path, n_rows: int, width: int) -> None:
    """Two tables that each lack a fifth of the rows, and labels for a tenth, or for 150."""
    X, y = make_multiclass(n_rows=n_rows, widths=(width, width), n_classes=3, random_state=0)
    ids, gap = pd.Index([f"p{i}" for i in range(n_rows)], name="id"), n_rows // 5
    for name, view, rows in zip("ab", X.names, (slice(gap, None), slice(-gap)), strict=True):
        table = pd.DataFrame(X[view].round(4), ids).add_prefix(name)
        write_table(table[rows], folder / f"{name}.csv")
    labels = pd.DataFrame({"y": y, "z": y == 0}, ids)
    write_table(labels.sample(max(150, n_rows // 10), random_state=0), folder / "labels.csv")


def commands(folder: Path) -> Iterator[dict]:
    def timed(task: str, arguments: str) -> dict:
        command = [sys.executable, "-m", "mmbook.cli", *arguments.split()]
        call = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        seconds = best_time(call, repeats=1, threads=(2,))
        return {"task": task, "ours": seconds, "peer": None, "theirs": None, "target": None}

    views = "--view a.csv --view b.csv"
    yield timed("mmbook --help", "--help")
    for n_rows, width in [(200, 100), (100_000, 25)]:
        write_study(folder, n_rows, width)
        size = f"{n_rows:,} rows, 2 tables of {width} features"
        yield timed(
            f"mmbook fit, {size}", f"fit {views} --labels labels.csv --target y --out model"
        )
        yield timed(f"mmbook predict, {size}", f"predict model {views} --out predictions.csv")


def run() -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        yield from readers(Path(folder))
        yield from commands(Path(folder))
