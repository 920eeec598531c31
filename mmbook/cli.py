"""The ``mmbook`` command: options in, public functions called, text out.

Each command imports what it needs when it runs, so that ``--help`` answers at once.
"""

import io
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}
app = typer.Typer(help="Learn from several tables with gaps and few labels.", **_PLAIN)
data_app = typer.Typer(help="Manage the cache of downloaded data sets.", **_PLAIN)
app.add_typer(data_app, name="data")

PER_TABLE = "Options marked [NAME=] apply to every table, or to one: --sheet genes=Sheet2."
TABLE_OPTIONS = ("id", "duplicates", "sheet", "header", "delimiter", "decimal", "encoding")


def _many(metavar: str, help: str, *flags: str) -> Any:
    return Option(*flags, metavar=metavar, help=help, show_default=False)


Many = list[str] | None
View = Annotated[list[str], _many("NAME=FILE", "One modality's table. Repeat for each.")]
Turned = Annotated[Many, _many("NAME", "This table has one sample in each column. Repeatable.")]
Drop = Annotated[Many, _many("NAME", "Leave out this column or row. Repeatable.")]
Id = Annotated[Many, _many("[NAME=]COLUMN", "The id column, if not the first.", "--id")]
Duplicates = Annotated[Many, _many("[NAME=]first|mean", "What to keep of repeated ids or names.")]
Sheet = Annotated[Many, _many("[NAME=]SHEET", "The sheet, if several hold tables.", "--sheet")]
Header = Annotated[Many, _many("[NAME=]ROW", "The row of column names, if it is not detected.")]
Delimiter = Annotated[Many, _many("[NAME=]CHAR", "The field separator, if it is not detected.")]
Decimal = Annotated[Many, _many("[NAME=]MARK", "The decimal mark, if it is ambiguous.")]
Encoding = Annotated[Many, _many("[NAME=]CODEC", "The text encoding, if not UTF-8.")]


@app.command(epilog=f"{PER_TABLE} The label sheet's name is 'labels'.")
def fit(
    context: typer.Context,
    view: View,
    labels: Annotated[Path, Option(metavar="FILE", help="The label sheet; gaps are allowed.")],
    target: Annotated[list[str], _many("COLUMN", "The column to predict. Repeat for several.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to save the model.")],
    folds: Annotated[int, Option(min=0, help="Folds of cross-validation; 0 skips it.")] = 5,
    search: Annotated[
        bool | None, Option(help="Search for settings. By default yes, unless the data is large.")
    ] = None,
    allow: Annotated[Many, _many("FEATURE", "Keep a feature that looks like a leak.")] = None,
    spellings: Annotated[
        Literal["merge", "keep"] | None, Option(help="For labels that differ only by case.")
    ] = None,
    samples_in_columns: Turned = None,
    drop: Drop = None,
    id: Id = None,
    duplicates: Duplicates = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> None:
    """Join tables, cross-validate, and save a model.

    One target uses SLIM; several use CoDiSP.
    """
    files = _view_files(view)
    if "labels" in files:
        raise ValueError("'labels' is the label sheet's name. Give that --view another")
    if folds == 1:
        raise ValueError("--folds must be 2 or more, or 0 to skip cross-validation")
    options = _table_options(context.params, [*files, "labels"])
    options["labels"]["drop"] = [name for name in drop or () if name not in target]
    _check_output(out, [*files.values(), labels])
    from mmbook.io.tables import read_labels, read_table

    known = read_labels(labels, target, spellings, **options["labels"])
    tables = {name: read_table(path, **options[name]) for name, path in files.items()}
    dropped = {name for table in [*tables.values(), known] for name in table.attrs["dropped"]}
    if unknown := [name for name in drop or () if name not in dropped]:
        raise ValueError(f"--drop: no table has a column or row named exactly {unknown[0]!r}")
    from mmbook import workflow

    X, y = workflow.join_tables(tables, known)
    workflow.check_leaks(X, y, allow or ())
    print(workflow.join_report(tables, known), end="\n\n", flush=True)
    del tables
    estimator = workflow.choose_estimator(X, y, search)
    if folds:
        scores = workflow.evaluate(X, y, estimator, folds, progress=sys.stderr.isatty())
        print(workflow.format_scores(scores), end="\n\n", flush=True)
    model = workflow.fit_model(X, y, estimator)
    model.save(out)
    print(f"Saved {type(model).__name__}, fitted to all {len(X):,} rows, as {out}")


@app.command(epilog=PER_TABLE)
def predict(
    context: typer.Context,
    model: Annotated[Path, Argument(help="A file that `mmbook fit` or `save` wrote.")],
    view: View,
    out: Annotated[Path, Option(metavar="FILE", help="A .csv, .tsv, .xlsx or .parquet file.")],
    samples_in_columns: Turned = None,
    drop: Drop = None,
    id: Id = None,
    duplicates: Duplicates = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> None:
    """Predict from any subset of a model's modalities.

    Features are matched by name, and other columns are ignored.
    """
    files = _view_files(view)
    options = _table_options(context.params, list(files))
    _check_output(out, [*files.values(), model])
    from mmbook import load, workflow
    from mmbook.io.tables import write_table

    fitted = load(model)
    tables = {
        name: workflow.read_modality(fitted, name, path, **options[name])
        for name, path in files.items()
    }
    table = workflow.predict_table(fitted, tables)
    write_table(table, out)
    counts = table["n_modalities"].value_counts().sort_index(ascending=False)
    used = ", ".join(f"{k} for {rows:,} rows" for k, rows in counts.items())
    print(f"Wrote {len(table):,} predictions to {out}. Modalities used: {used}")


@app.command()
def inspect(
    context: typer.Context,
    file: Annotated[Path, Argument(help="A table, a .mat or .arff data set, or a model.")],
    samples_in_columns: Annotated[
        bool, Option("--samples-in-columns", help="The table has one sample in each column.")
    ] = False,
    drop: Drop = None,
    id: Id = None,
    duplicates: Duplicates = None,
    sheet: Sheet = None,
    header: Header = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
) -> None:
    """Describe data or a saved model."""
    options = _table_options({**context.params, "samples_in_columns": ()}, [file.stem])[file.stem]
    from mmbook.workflow import describe_file

    print(describe_file(file, **options | {"samples_in_columns": samples_in_columns}))


@app.command(context_settings={"allow_extra_args": True})  # the b c of --dataset a b c
def reproduce(
    context: typer.Context,
    paper: Annotated[Literal["slim", "codisp"], Argument(help="Whose protocol to run.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for slim.csv or codisp.csv.")],
    dataset: Annotated[Many, _many("NAME ...", "Only these data sets.")] = None,
    repeats: Annotated[int | None, Option(min=1, help="Splits or folds for each method.")] = None,
    jobs: Annotated[int, Option(help="Processes; -1 is one for each core.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    study: Annotated[Many, _many("NAME", "Only this study, such as tables. Repeatable.")] = None,
    method: Annotated[Many, _many("NAME", "Only this method. Repeatable.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Run finished runs again.")] = False,
) -> None:
    """Run a paper's protocol, one CSV row for each run.

    An interrupted command resumes where it stopped.
    """
    from mmbook import experiments

    names = [*(dataset or ()), *context.args] or None
    runs = experiments.reproduce(
        paper, out, names, repeats, jobs, scheduler, study, method, overwrite
    )
    print(f"{len(runs):,} runs are in {out / f'{paper}.csv'}")


@data_app.command("list")
def list_data() -> None:
    """List the data sets, and say which are cached."""
    from mmbook import datasets

    table = datasets.list_datasets().rename_axis(None)
    lines = table.drop(columns="summary").to_string().splitlines()
    for line, summary in zip(lines, ["", *table["summary"]], strict=True):
        print(f"{line}  {summary}".rstrip())
    print(f"\nCache: {datasets.cache_dir()}")


@data_app.command()
def fetch(names: Annotated[Many, Argument(help="Data sets; by default all.")] = None) -> None:
    """Download data sets into the cache, for work without a network."""
    from mmbook import datasets

    for name in names or datasets.NAMES:
        files = datasets.fetch(name)
        print(f"{name}: {', '.join(files) or 'needs no download'}", flush=True)
    print(f"Cache: {datasets.cache_dir()}")


def _view_files(views: Iterable[str]) -> dict[str, Path]:
    files = {}
    for view in views:
        name, _, path = view.partition("=") if "=" in view else (Path(view).stem, "", view)
        if not name or not path or name in files:
            raise ValueError(f"--view {view}: write NAME=FILE, with a new name for each modality")
        files[name] = Path(path).expanduser()
    return files


def _table_options(given: dict[str, Any], names: list[str]) -> dict[str, dict[str, Any]]:
    """Each table's keyword arguments. NAME=VALUE overrides a bare VALUE."""
    turned = given["samples_in_columns"] or ()
    if unknown := [name for name in turned if name not in names]:
        raise ValueError(f"--samples-in-columns takes one of {names}, not {unknown[0]!r}")
    tables: dict[str, dict[str, Any]] = {
        n: {"samples_in_columns": n in turned, "drop": given["drop"] or ()} for n in names
    }
    for option in TABLE_OPTIONS:
        for text in given[option] or ():
            name, named, value = text.partition("=")
            if named and name in tables:
                tables[name][option] = value
                continue
            for name, table in tables.items():
                if not (option == "id" and name in turned):  # its ids are its header
                    table.setdefault(option, text)
    for table in tables.values():
        if "header" in table:
            if not table["header"].isdecimal():
                raise ValueError(f"--header takes a row number, not {table['header']!r}")
            table["header"] = int(table["header"])
    return tables


def _check_output(out: Path, inputs: Iterable[Path]) -> None:
    """Fail before the work, not after it."""
    out = out.expanduser()
    if out.is_dir():
        raise ValueError(f"--out {out} is a folder; name a file")
    if not out.parent.is_dir():
        raise ValueError(f"--out {out}: there is no folder {out.parent}")
    if out.exists() and any(out.samefile(path.expanduser()) for path in inputs):
        raise ValueError(f"--out {out} is also an input, and would be overwritten")


def _say(kind: str, message: object) -> None:
    print(f"mmbook: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)


def main(args: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status. A failure prints one line."""
    args = sys.argv[1:] if args is None else args
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the console lacks must not fail
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(record=True) as caught:
            status = app(args or ["--help"], prog_name="mmbook", standalone_mode=False)
    except Exception as error:
        if os.environ.get("MMBOOK_DEBUG"):
            raise
        if isinstance(error, typer.TyperException):
            _say("error", f"{error.format_message()} See --help.")
            return error.exit_code
        if isinstance(error, OSError) and error.filename:
            _say("error", f"{error.filename}: {error.strerror}")
        else:
            _say("error", error if isinstance(error, ValueError | OSError) else repr(error))
        return 1
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _say("warning", message)
    return status or 0


if __name__ == "__main__":
    sys.exit(main())
