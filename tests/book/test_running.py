"""Saving a notebook with book/execute.py, then checking it with nbval."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from book.chapters import ROOT
from book.execute import execute

pytestmark = pytest.mark.slow

SLIDER = """\
import matplotlib.pyplot as plt
from mmbook.plotting import slider
answer = 42
slider(lambda y: plt.subplots()[1].plot([0, y])[0].axes, [1, 2], label="y", alt="A line.")"""


def write(path, *cells):
    nbformat.write(new_notebook(cells=list(cells)), path)
    return path


def solution(code):
    return new_markdown_cell(
        f"<details><summary>Solution</summary>\n\n```python\n{code}\n```\n\n</details>"
    )


def nbval(folder, **environment):
    """Run nbval as `make test` does, on an empty data cache, and return what it printed."""
    for name in ("conftest.py", "nbval.cfg"):
        shutil.copy(ROOT / "notebooks" / name, folder)
    settings = {"PYTHONPATH": str(ROOT), "MMBOOK_DATA": str(folder), "MMBOOK_REQUIRE_DATA": ""}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rfEs"],
        cwd=folder,
        env={**os.environ, **settings, **environment},
        capture_output=True,
        text=True,
    ).stdout


def test_a_saved_notebook_passes_until_an_output_or_a_solution_is_wrong(tmp_path):
    cells = [new_code_cell(SLIDER), new_code_cell("print(answer)")]
    path = write(tmp_path / "a.ipynb", *cells, solution("assert answer == 42"), solution("1 / 0"))
    execute(path)
    notebook = nbformat.read(path, 4)
    assert "widget" not in path.read_text("utf-8")
    assert notebook.cells[0].metadata == {}
    assert set(notebook.cells[0].outputs[0].data) == {"text/html", "image/png", "text/plain"}

    notebook.cells[1].outputs[0].text = "41\n"
    nbformat.write(notebook, path)
    report = nbval(tmp_path)
    assert "2 failed, 2 passed" in report
    assert "FAILED a.ipynb::Cell 1" in report
    assert "FAILED a.ipynb::Solution code 2" in report


def test_a_failed_run_leaves_the_file_alone(tmp_path):
    path = write(tmp_path / "a.ipynb", new_code_cell("1 / 0"))
    before = path.read_bytes()
    with pytest.raises(CellExecutionError):
        execute(path)
    assert path.read_bytes() == before


def test_missing_data_is_a_skip_unless_it_is_required(tmp_path):
    write(tmp_path / "a.ipynb", new_code_cell("# Needs downloaded data: digits, cora\n1 / 0"))
    skipped, required = nbval(tmp_path), nbval(tmp_path, MMBOOK_REQUIRE_DATA="1")
    assert "1 skipped" in skipped
    assert "1 error" in required
    assert all("`mmbook data fetch cora`" in report for report in (skipped, required))
