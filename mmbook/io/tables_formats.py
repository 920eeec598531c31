"""From a CSV, Excel or Parquet file to its column names and cells, with nothing interpreted yet."""

import csv
import re
import zipfile
import zlib
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

MAX_BYTES = 2_000_000_000  # of a file, and of its contents once unpacked
MAX_CELLS = 100_000_000
MAX_EXCEL_CELLS = 20_000_000  # each passes through a Python object
MAX_COLUMNS = 200_000

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls")
PARQUET_SUFFIXES = (".parquet", ".pq")
DELIMITERS = ",;\t|"
HEAD_ROWS = 40  # the header is looked for among this many rows


def read_cells(
    path: Path, sheet: str | None, header: int | None, delimiter: str | None, encoding: str
) -> tuple[pa.Table, str | None]:
    """Return the cells below the header, named by it, and the delimiter if the file is text."""
    _check_limit(path.stat().st_size, MAX_BYTES, "bytes")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _read_parquet(path), None
    if path.suffix.lower() in EXCEL_SUFFIXES:
        return _read_excel(path, sheet, header), None
    try:
        return _read_text(path, header, delimiter, encoding)
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding} text. Tables are read from CSV, TSV, Excel and Parquet files; "
            "name any other encoding, such as --encoding cp1252 or --encoding utf-16"
        ) from None


def _check_limit(count: float, limit: int, unit: str) -> None:
    if count > limit:
        raise ValueError(f"it has about {count:,.0f} {unit}, and the limit is {limit:,}")


def _find_header(rows: Sequence[Sequence[Any]], header: int | None) -> int:
    """Position of the first row that fills most columns: titles and comments fill few."""
    if header is not None:
        if not 1 <= header <= len(rows):
            raise ValueError(f"--header counts rows from 1, and there is no row {header}")
        return header - 1
    filled = [
        {j for j, cell in enumerate(row) if cell is not None and str(cell).strip()} for row in rows
    ]
    if not any(filled):
        raise ValueError("it is empty")
    first = min(set().union(*filled))  # the id column, which often has no name
    counts = [len(columns - {first}) for columns in filled]
    if max(counts) == 0:
        raise ValueError("it has one column only. If its fields are not split, give --delimiter")
    return next(i for i, count in enumerate(counts) if count >= max(counts) / 2)


def _detect_delimiter(lines: list[str]) -> str:
    from clevercsv import Detector

    def shorten(line: str) -> str:
        # Detection is slow, and the first 20 fields of each line are evidence enough.
        return min((mark.join(line.split(mark, 20)[:20]) for mark in DELIMITERS), key=len)

    lines = [shorten(line[:4000].rstrip("\r\n")) for line in lines if line.strip()]
    dialect = Detector().detect("\n".join(lines), delimiters=DELIMITERS) if lines else None
    if dialect is None and lines:
        raise ValueError("the character between its fields is not clear. Give it with --delimiter")
    return (dialect and dialect.delimiter) or ","


def _read_text(
    path: Path, header: int | None, delimiter: str | None, encoding: str
) -> tuple[pa.Table, str]:
    """CleverCSV finds the delimiter, the first rows give the layout, and Arrow reads the rest."""
    with path.open(encoding=encoding, newline="") as file:
        lines = file.readlines(100_000)[: HEAD_ROWS + (header or 0)]
        lines += islice(file, 2 if len(lines) < HEAD_ROWS else 0)  # very long lines
    if not any(line.strip("\ufeff\r\n ") for line in lines):
        raise ValueError("it is empty")
    if "\0" in lines[0]:
        raise UnicodeError
    lines[0] = lines[0].removeprefix("\ufeff")
    delimiter = delimiter or _detect_delimiter(lines[(header or 1) - 1 :])
    if len(delimiter) != 1:
        raise ValueError(f"--delimiter must be one character, not {delimiter!r}")
    width = max(line.count(delimiter) for line in lines) + 1
    _check_limit(width, MAX_COLUMNS, "columns")
    longest = max(map(len, lines[len(lines) // 2 :]))
    _check_limit(width * path.stat().st_size / longest, MAX_CELLS, "cells")

    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows, line_numbers = zip(*((row, reader.line_num) for row in reader), strict=True)
    except csv.Error as error:
        raise ValueError(f"it is not a table, or a quotation mark is not closed: {error}") from None
    top = _find_header(rows, header)
    names, below = rows[top], [row for row in rows[top + 1 :] if len(row) > 1]
    if not below:
        raise ValueError("it has a header and no rows")
    if all(len(row) == len(names) + 1 for row in below):
        # R leaves the id column out of the header; other programs end each row with a delimiter.
        names = ["", *names] if any(row[-1] for row in below) else [*names, ""]

    uneven = []

    def skip_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" {delimiter}") or (row.text[0] == "#" and row.actual_columns == 1):
            return "skip"
        uneven.append(row)
        return "error"

    keys = [str(j) for j in range(len(names))]
    try:
        cells = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(
                skip_rows=line_numbers[top],
                column_names=keys,
                encoding=encoding,
                block_size=max(2**22, 2**12 * len(keys)),  # some hundreds of rows at least
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip_row
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if uneven:
            raise ValueError(
                f"the row that starts {uneven[0].text[:30]!r} has {uneven[0].actual_columns} "
                f"fields, but the header (row {top + 1}) has {len(names)}. Mend the row, or give "
                "--header or --delimiter"
            ) from None
        raise UnicodeError if "UTF8" in str(error) else error from None
    if len(cells) and cells.column(-1)[-1].as_py().endswith(("\n", "\r")):
        raise ValueError(f"a quotation mark in the column {names[-1]!r} is not closed")
    return cells.rename_columns(names), delimiter


def _check_workbook_size(path: Path) -> None:
    """A sheet is loaded as a full rectangle, which two far-apart cells can make enormous."""
    with zipfile.ZipFile(path) as archive:
        _check_limit(
            sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unzipped"
        )
        for part in archive.namelist():
            xml = archive.read(part)
            if b"sheetData" not in xml:
                continue
            columns = set(re.findall(rb"r=[\"']([A-Za-z]+)[0-9]", xml))  # the AB of r="AB12"
            letters = max(columns, key=lambda name: (len(name), name), default=b"").upper()
            width = sum((c - 64) * 26**power for power, c in enumerate(letters[::-1]))
            height = max(map(int, set(re.findall(rb"r=[\"'][A-Za-z]+([0-9]+)", xml))), default=0)
            _check_limit(width * height, MAX_EXCEL_CELLS, "cells in one sheet")


def _read_excel(path: Path, sheet: str | None, header: int | None) -> pa.Table:
    try:
        if zipfile.is_zipfile(path):
            _check_workbook_size(path)
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise ValueError(f"it has no sheet {sheet!r}, only {book.sheet_names}")
            visible = [
                s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
            ]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in (visible if sheet is None else [sheet])
            ]
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"it is not a readable Excel workbook: {error}") from None
    tables = [s for s in sheets if s.width > 1 and s.height > 1]  # not empty, and not notes
    if not tables:
        raise ValueError("it has no sheet with a header and rows")
    if len(tables) > 1:
        raise ValueError(
            f"its sheets {[s.name for s in tables]} hold tables. Pick one with --sheet"
        )
    rows = tables[0].to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    top = _find_header(rows[: HEAD_ROWS + (header or 0)], header)
    columns = list(zip(*rows[top:], strict=True))
    return pa.Table.from_arrays(
        [_excel_column(column[1:]) for column in columns],
        [_excel_text(column[0]) for column in columns],
    )


def _excel_column(cells: Sequence[Any]) -> pa.Array:
    if set(map(type, cells)) <= {float, type(None)}:
        return pa.array(cells, pa.float64())
    return pa.array(map(_excel_text, cells), pa.string())


def _excel_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else cell.value if isinstance(cell, CellError) else str(cell)


def _read_parquet(path: Path) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            about = file.metadata
            groups = [about.row_group(i) for i in range(about.num_row_groups)]
            _check_limit(about.num_columns, MAX_COLUMNS, "columns")
            _check_limit(about.num_rows * about.num_columns, MAX_CELLS, "cells")
            _check_limit(sum(g.total_byte_size for g in groups), MAX_BYTES, "bytes unpacked")
            cells = file.read()
    except pa.ArrowException as error:
        raise ValueError(f"it is not a readable Parquet file: {error}") from None
    # pandas stores its index last, or only describes it when it is a range.
    for index in reversed((cells.schema.pandas_metadata or {}).get("index_columns", [])):
        if isinstance(index, str):
            name = "" if index.startswith("__index_level_") else index
            cells = cells.drop_columns(index).add_column(0, name, cells[index])
        elif index["name"] is not None:
            ids = range(index["start"], index["stop"], index["step"])[: len(cells)]
            cells = cells.add_column(0, str(index["name"]), pa.array(ids))
    return cells
