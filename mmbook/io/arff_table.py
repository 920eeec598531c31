"""Parse an ARFF file into one matrix with a column for each attribute."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import arff
import numpy as np
from scipy import sparse

from mmbook.io.limits import Budget

_TYPE_LAST = r"(?i)^(@attribute +(?:'.*'|\".*\"|\S+) +)"
# Header forms that Weka reads and liac-arff refuses, or misreads: it would round an integer
# attribute's 1.5 down to 1.
_RESPELLINGS = [
    (re.compile(r"(?i)^(@attribute +(?:'[^']*'|\"[^\"]*\"|[^\s{'\"]+))\{"), r"\1 {"),
    (re.compile(_TYPE_LAST + r"(?:integer|real|numeric)(?: *[\[(%].*)?$"), r"\1numeric"),
    (re.compile(_TYPE_LAST + r"date\b.*$"), r"\1string"),
    (re.compile(r"\} *%[^}]*$"), "}"),
]


@dataclass
class Attribute:
    """One ARFF column: numeric, text, or nominal with its list of values."""

    name: str
    values: list[str] | None = None
    is_text: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether each stored code is the value itself: a number, or a nominal {0, 1, ...}."""
        values = self.values or []
        return not self.is_text and values == [str(code) for code in range(len(values))]


@dataclass
class Table:
    """An ARFF file. `codes` holds numbers, positions in a nominal's list, and NaN for ``?``."""

    relation: str
    attributes: list[Attribute]
    codes: Any  # (N, attributes), CSC if the file is sparse


def read_table(path: Path, budget: Budget) -> Table:
    """Read dense or sparse ARFF. Text attributes get a column of zeros."""
    budget.check(2 * path.stat().st_size, "its text")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    lines = [line.strip() for line in text.split("\n")]
    start = next((i + 1 for i, line in enumerate(lines) if line[:5].lower() == "@data"), None)
    if start is None:
        raise ValueError("it has no @data line, so it is not an ARFF file in UTF-8.")
    lines[:start] = [_respell(line, number) for number, line in enumerate(lines[:start], start=1)]
    rows = [line for line in lines[start:] if line and line[0] != "%"]
    if not rows:
        raise ValueError("it has no rows after @data.")
    is_sparse = all(row[0] == "{" for row in rows)

    decoder = arff.ArffDecoder()
    try:
        form = arff.LOD_GEN if is_sparse else arff.DENSE_GEN
        parsed = decoder.decode(lines, encode_nominal=True, return_type=form)
        attributes = [
            Attribute(name, kind if isinstance(kind, list) else None, kind == "STRING")
            for name, kind in parsed["attributes"]
        ]
        shape = len(rows), len(attributes)
        budget.spend_on_matrix(shape, len(text) // 2 if is_sparse else shape[0] * shape[1])
        if is_sparse:
            codes = _sparse_codes(parsed["data"], attributes)
        elif (codes := _plain_codes(rows, attributes)) is None:
            codes = _dense_codes(parsed["data"], attributes, len(rows))
    except (arff.ArffException, IndexError, TypeError) as error:
        # Rows are parsed lazily, and the library's errors for them carry no line number.
        number = decoder._current_line
        problem = _PROBLEMS.get(type(error).__name__, "is not valid ARFF")
        raise ValueError(f"line {number} {problem}: {lines[number - 1][:80]!r}.") from error
    return Table(parsed["relation"], attributes, codes)


_PROBLEMS = {
    "BadAttributeName": "repeats an attribute's name",
    "BadAttributeType": "declares a type other than numeric, nominal, string or date",
    "BadDataFormat": "does not have one value for each attribute",
    "BadNominalValue": "has a value that its attribute does not declare",
    "BadNumericalValue": "has text in a numeric attribute",
}


def _respell(line: str, number: int) -> str:
    line = line.replace("\t", " ")
    if line.startswith("@"):
        for pattern, replacement in _RESPELLINGS:
            line = pattern.sub(replacement, line)
        # An unclosed list would send the library's regular expression into endless backtracking.
        unclosed = line.count("{") > line.count("}") or re.search(r"\s\{.*,.*[^}]$", line)
        if (" " not in line and not line.lower().startswith("@data")) or unclosed:
            raise ValueError(f"line {number} is not valid ARFF: {line[:80]!r}.")
    return line


def _plain_codes(rows: list[str], attributes: list[Attribute]) -> np.ndarray | None:
    """Rows of bare numbers, read by NumPy several times faster; None if they are anything else."""
    if not all(attribute.is_plain for attribute in attributes):
        return None
    try:
        codes = np.loadtxt(
            (row.replace("?", "nan") for row in rows), delimiter=",", comments=None, ndmin=2
        )
    except ValueError:
        return None
    if codes.shape[1] != len(attributes):
        return None
    for column, attribute in zip(codes.T, attributes, strict=True):
        if (
            attribute.values
            and not np.isin(column[~np.isnan(column)], range(len(attribute.values))).all()
        ):
            return None
    return codes


def _dense_codes(rows: Iterable[list[Any]], attributes: list[Attribute], n_rows: int) -> np.ndarray:
    codes = np.zeros((n_rows, len(attributes)))
    text = [j for j, attribute in enumerate(attributes) if attribute.is_text]
    for i, row in enumerate(rows):
        for j in text:
            row[j] = 0
        codes[i] = row  # None becomes NaN
    return codes


def _sparse_codes(rows: Iterable[dict[int, Any]], attributes: list[Attribute]) -> sparse.csc_array:
    text = [j for j, attribute in enumerate(attributes) if attribute.is_text]
    columns, values, starts = array("i"), array("d"), array("i", [0])
    for row in rows:
        for j in text:
            row.pop(j, None)
        columns.extend(row)
        values.extend([np.nan if value is None else value for value in row.values()])
        starts.append(len(columns))
    shape = len(starts) - 1, len(attributes)
    return sparse.csr_array((values, columns, starts), shape=shape).tocsc()
