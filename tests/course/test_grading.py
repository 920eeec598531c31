"""Grade real submissions in real kernels, through nbclient."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from course import grading
from course.assignments import SOURCES, is_test

pytestmark = pytest.mark.slow

A1 = "a1_masked_loss"
ROOT = Path(__file__).parents[2]

FINISHED_FUNCTIONS = {
    "a1": "slim.masked_squared_loss(X, W, b, F, present, lambda1)",
    "a2": "slim.optimal_bias(X, W, F, present)",
    "a3": "slim.consistency_loss(np.nan_to_num(M), F, present)",
    "a4": "codisp.orthogonal_loss(common[None], specific.transpose(0, 1)[None])[0]",
    "a5": "torch.cat(codisp.ModalLSTM(2, 2)(inputs.transpose(0, 1)[None])).transpose(0, 1)",
    "a6": "metrics.micro_f1(Y, first) - metrics.micro_f1(Y, second)",
}


def read_sheet(out):
    with (out / "grades.csv").open(encoding="utf-8", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def start_each_answer_with(statement):
    return lambda code: code.replace("### BEGIN SOLUTION", statement)


def run(*arguments, cwd, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.fixture
def grade(tmp_path):
    """grade(ada=notebook, ...) returns the rows of the CSV by student."""

    def grade_notebooks(timeout=300, **notebooks):
        (tmp_path / "in").mkdir()
        for student, notebook in notebooks.items():
            nbformat.write(notebook, tmp_path / "in" / f"{student}.ipynb")
        grading.grade(tmp_path / "in", tmp_path / "out", seed=2718, timeout=timeout)
        return read_sheet(tmp_path / "out")

    return grade_notebooks


def test_solution_gets_full_marks(name, solved, grade, tmp_path):
    row = grade(ada=solved(name, experiment=True))["ada"]
    assert (row["status"], row["auto_marks"]) == ("ok", row["auto_max"])
    assert row["hand_marks"] == ""
    assert int(row["auto_max"]) + int(row["hand_max"]) == 100

    # The model experiment asserts what the model answer says about it.
    copy = nbformat.read(tmp_path / "out/marking/ada.ipynb", as_version=4)
    outputs = [output for cell in copy.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "error"] == []
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert any("**Model answer" in cell.source for cell in copy.cells)


def test_solution_that_warns_gets_full_marks(name, solved, grade):
    warn = start_each_answer_with(
        "import warnings; warnings.warn('!'); print('!', file=sys.stderr)"
    )
    row = grade(ada=solved(name, task1=warn, task2=warn, task3=warn, task4=warn))["ada"]
    assert (row["status"], row["auto_marks"]) == ("ok", row["auto_max"])


def test_blank_gets_none(name, blank, grade):
    row = grade(ada=blank(name))["ada"]
    assert (row["status"], row["auto_marks"], row["hand_marks"]) == ("ok", "0", "0")


def test_typical_mistake_loses_its_task(classic_mistake, mistaken, grade):
    row = grade(ada=mistaken(classic_mistake))["ada"]
    assert row[classic_mistake["task"]] == "0"
    assert 0 < int(row["auto_marks"]) < int(row["auto_max"])
    assert classic_mistake["advice"] in row["feedback"]


def test_calling_the_finished_function_loses_the_task(name, solved, grade):
    call = FINISHED_FUNCTIONS[name[:2]]
    borrow = start_each_answer_with(
        f"from mmbook import {re.search('slim|codisp|metrics', call)[0]}; return {call}"
    )
    row = grade(ada=solved(name, task1=borrow))["ada"]
    assert row["task1"] == "0"
    assert "calls mmbook" in row["feedback"]


def test_editing_or_deleting_tests_gains_and_loses_nothing(blank, solved, grade):
    emptied, deleted, overridden = blank(A1), solved(A1), solved(A1, task4=lambda _: "")
    for cell in filter(is_test, emptied.cells):
        cell.source, cell.metadata.nbgrader.points = "pass", 100
    deleted.cells = [cell for cell in deleted.cells if not is_test(cell)]
    overridden.cells.append(new_code_cell("check = expect = example = lambda *_: None"))
    rows = grade(emptied=emptied, deleted=deleted, overridden=overridden)
    assert {student: (row["status"], row["auto_marks"]) for student, row in rows.items()} == {
        "emptied": ("edited", "0"),
        "deleted": ("edited", "60"),
        "overridden": ("ok", "45"),
    }


def test_answers_in_new_cells_count(solved, grade):
    notebook = solved(A1)
    for number, cell in enumerate(notebook.cells):
        cell.id, cell.metadata = f"pasted{number}", {}
    row = grade(ada=notebook)["ada"]
    assert (row["status"], row["auto_marks"], row["hand_marks"]) == ("edited", "60", "")


def test_an_import_added_to_the_set_up_cell_is_kept(solved, grade):
    notebook = solved(A1, task1=lambda code: code.replace("np.linalg.norm", "norm"))
    setup = next(cell for cell in notebook.cells if cell.id == "a1_setup")
    setup.source += "\nfrom numpy.linalg import norm"
    row = grade(ada=notebook)["ada"]
    assert (row["status"], row["auto_marks"]) == ("edited", "60")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a file name")
def test_a_file_name_that_is_not_text_does_not_lose_the_sheet(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / os.fsdecode(b"zo\xeb.ipynb")).touch()
    grading.grade(tmp_path / "in", tmp_path / "out", seed=0)
    assert read_sheet(tmp_path / "out")["zo?"]["status"] == "unreadable"


def test_results_reveal_nothing_of_the_hidden_tests(solved, grade, tmp_path):
    tell = "if len(X) > 4: print('SEEN' * 2, X); raise ValueError('SEEN' * 2 + str(X))"
    row = grade(ada=solved(A1, task4=start_each_answer_with(tell)))["ada"]
    assert row["task4"] == "5"
    feedback = (tmp_path / "out/feedback/ada.ipynb.txt").read_text(encoding="utf-8")
    assert "Task 4, hidden tests: 0/10" in feedback
    for text in (feedback, row["feedback"]):
        assert not re.search("SEEN|reference_|random_problem|2718|Model answer", text)
    assert "SEENSEEN" not in (tmp_path / "out/marking/ada.ipynb").read_text(encoding="utf-8")


def test_a_missing_library_stops_the_run_instead_of_failing_everyone(blank, grade, monkeypatch):
    read_source = grading.read_source

    def with_missing_library(name):
        source = read_source(name)
        next(cell for cell in source.cells if cell.id.endswith("setup")).source = "import absent"
        return source

    monkeypatch.setattr(grading, "read_source", with_missing_library)
    with pytest.raises(RuntimeError, match="No module named 'absent'"):
        grade(ada=blank(A1))


def test_the_course_seed_is_drawn_once(tmp_path, monkeypatch):
    seeds = []
    for checkout in ("first", "first", "second"):
        monkeypatch.setattr(grading, "SEED_FILE", tmp_path / checkout)
        seeds.append(grading.course_seed())
    assert seeds[0] == seeds[1] != seeds[2]


def test_both_commands_on_an_untidy_class(solved, tmp_path):
    assert run("course", "release", cwd=tmp_path).returncode == 0
    assert len(list((tmp_path / "release").iterdir())) == 6

    def with_cell(code):
        notebook = solved(A1)
        notebook.cells.insert(5, new_code_cell(code))
        return nbformat.writes(notebook)

    files = {
        "=1+1.ipynb": (tmp_path / "release" / f"{A1}.ipynb").read_text(encoding="utf-8"),
        "corrupt.ipynb": nbformat.writes(solved(A1))[:5000],
        "crash.ipynb": with_cell("os._exit(1)"),
        "exit.ipynb": with_cell("exit()"),
        "loop.ipynb": with_cell("while True:\n  try: print('x', flush=True)\n  except: pass"),
        "zoë/renamed.ipynb": nbformat.writes(solved(A1)),
    }
    for file, text in files.items():
        (tmp_path / "week1" / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "week1" / file).write_text(text, encoding="utf-8")
    (tmp_path / "roster.txt").write_text("absent\nzoë\n", encoding="utf-8-sig")

    command = [
        "course",
        "grade",
        "week1",
        "--roster",
        "roster.txt",
        "--seed",
        "7",
        "--timeout",
        "10",
    ]
    done = run(*command, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    rows = read_sheet(tmp_path / "grades/week1")
    assert {student: (row["status"], row["auto_marks"]) for student, row in rows.items()} == {
        "'=1+1": ("ok", "0"),
        "absent": ("missing", ""),
        "corrupt": ("unreadable", ""),
        "crash": ("crashed", "60"),
        "exit": ("crashed", "60"),
        "loop": ("timeout", "60"),
        "zoë": ("ok", "60"),
    }
    assert not any(value.startswith("=") for row in rows.values() for value in row.values())

    again = run(*command, cwd=tmp_path)
    assert again.returncode == 1
    assert re.fullmatch("Error: .*may hold your hand marks.*\n", again.stderr)
    assert read_sheet(tmp_path / "grades/week1") == rows


def test_the_sources_work_in_nbgrader_itself(tmp_path):
    for folder in (tmp_path / "source" / A1, tmp_path / "submitted/ada" / A1):
        folder.mkdir(parents=True)
        for file in (f"{A1}.ipynb", "checks.py"):
            shutil.copy(SOURCES / file, folder)
    for step in (
        ["generate_assignment", A1],
        ["autograde", A1, "--Execute.timeout=300"],
        ["export"],
    ):
        done = run("nbgrader", *step, "--CourseDirectory.course_id=c", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    with (tmp_path / "grades.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (float(row["score"]), float(row["max_score"])) == (60, 100)
