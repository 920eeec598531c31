"""Read the nbgrader sources, and make the student versions from them."""

import copy
from collections.abc import Iterable
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors
from nbgrader.utils import is_grade, is_solution

from mmbook.persistence import atomic_write

SOURCES = Path(__file__).resolve().parents[1] / "notebooks" / "assignments"

# What `nbgrader generate_assignment` does, less the steps that need its database.
RELEASE_STEPS = (
    preprocessors.LockCells,
    preprocessors.ClearSolutions,
    preprocessors.ClearHiddenTests,
    preprocessors.ClearOutput,
    preprocessors.ComputeChecksums,
    preprocessors.CheckCellMetadata,
)


def assignment_names() -> list[str]:
    """The names of all assignments, in teaching order."""
    return sorted(path.stem for path in SOURCES.glob("*.ipynb"))


def select_assignments(wanted: Iterable[str]) -> list[str]:
    """Expand names such as ``a1`` to ``a1_masked_loss``."""
    names = assignment_names()
    known = {name.partition("_")[0]: name for name in names} | {name: name for name in names}
    if unknown := sorted(set(wanted) - set(known)):
        raise ValueError(f"No assignment is called {unknown[0]!r}. Choose from {', '.join(names)}.")
    return sorted({known[name] for name in wanted})


def read_source(name: str) -> NotebookNode:
    """The instructor's notebook, with ``checks.py`` copied in so that it runs from any folder."""
    notebook = nbformat.read(SOURCES / f"{name}.ipynb", as_version=4)
    for cell in notebook.cells:
        if is_tools(cell):
            cell.source = (SOURCES / "checks.py").read_text(encoding="utf-8").strip()
            cell.metadata["jupyter"] = {"source_hidden": True}
    return notebook


def student_version(source: NotebookNode) -> NotebookNode:
    """A copy of ``source`` without solutions, model answers or hidden tests."""
    notebook = copy.deepcopy(source)
    for step in RELEASE_STEPS:
        notebook, _ = step().preprocess(notebook, {})
    return notebook


def release(names: Iterable[str], out: Path, force: bool = False) -> list[Path]:
    """Write the student versions into ``out``; a changed file is replaced only by ``force``."""
    if out.resolve() == SOURCES:
        raise ValueError(f"{out} holds the sources. Choose another folder with --out.")
    contents = {
        out / f"{name}.ipynb": nbformat.writes(student_version(read_source(name))).encode()
        for name in names
    }
    for path, content in contents.items():
        if not force and path.exists() and path.read_bytes() != content:
            raise FileExistsError(
                f"{path} differs from the student version and may hold someone's work. "
                "Choose another folder with --out, or replace it with --force."
            )
    out.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)
    return list(contents)


def grade_id(cell: NotebookNode) -> str:
    """The cell's nbgrader id, or the Jupyter id, which the sources keep equal to it."""
    return str(cell.metadata.get("nbgrader", {}).get("grade_id", cell.get("id", "")))


def points(cell: NotebookNode) -> float:
    """The marks that a test or a hand-marked answer is worth."""
    return cell.metadata.nbgrader.points


def is_tools(cell: NotebookNode) -> bool:
    """Whether this is the cell that stands for ``checks.py``."""
    return grade_id(cell).endswith("_tools")


def is_test(cell: NotebookNode) -> bool:
    """Whether the cell is marked automatically."""
    return is_grade(cell) and not is_solution(cell)


def is_hidden(cell: NotebookNode) -> bool:
    """Whether the cell holds tests that students must not see."""
    return is_test(cell) and "BEGIN HIDDEN TESTS" in cell.source


def is_hand_marked(cell: NotebookNode) -> bool:
    """Whether the cell is an answer that a person marks."""
    return is_grade(cell) and is_solution(cell)
