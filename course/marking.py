"""Mark one submission: the student's cells, followed by the instructor's tests."""

import copy
import re
from dataclasses import dataclass, field

from nbformat import NotebookNode, v4
from nbgrader.utils import is_locked, is_solution

from course.assignments import grade_id, is_hand_marked, is_hidden, is_test, is_tools, points
from course.running import Failure, run_cells
from course.submissions import Submission

HIDDEN_ADVICE = "Not passed. Read the task again, with an eye on its special cases."


@dataclass(frozen=True)
class Mark:
    """The result of one test cell."""

    task: str
    hidden: bool
    earned: float
    available: float
    comment: str

    @property
    def label(self) -> str:
        """For example "Task 1, hidden tests"."""
        kind = "hidden tests" if self.hidden else "visible check"
        return f"{self.task.replace('task', 'Task ')}, {kind}"


@dataclass
class Result:
    """Everything known about a submission that was run."""

    marks: list[Mark]
    hand_available: float
    needs_reading: bool  # whether the student wrote anything to mark by hand
    marking_copy: NotebookNode
    errors: list[str] = field(default_factory=list)  # from the student's own cells


def mark(
    submission: Submission, source: NotebookNode, released: NotebookNode, seed: int, timeout: int
) -> Result:
    """Run a submission against the tests of ``source``, adding to its flags on the way.

    Tests always come from ``source``, so editing or deleting them gains nothing. Hidden tests
    run last and their output is dropped, so nothing that is reported has seen their inputs.
    """
    given = {grade_id(cell): cell for cell in released.cells}
    work = _restore(submission, given)
    own_code = [cell for cell in work if cell.cell_type == "code"]

    fixed = [copy.deepcopy(c) for c in source.cells if c.cell_type == "code" and is_locked(c)]
    setup = [cell for cell in fixed if not is_test(cell)]
    tests = [cell for cell in fixed if is_test(cell)]
    order = [
        *own_code,
        *(v4.new_code_cell(cell.source) for cell in setup),  # the student may reuse its names
        *(cell for cell in tests if not is_hidden(cell)),
        v4.new_code_cell(f"os.environ['MMBOOK_COURSE_SEED'] = '{seed}'"),
        *(cell for cell in tests if is_hidden(cell)),
    ]
    failures = run_cells(setup, order, timeout)
    for failure in failures.values():
        if failure.kind != "error":
            submission.flags[failure.kind] = failure.message

    return Result(
        marks=[_mark_test(cell, failures.get(cell.id)) for cell in tests],
        hand_available=sum(points(cell) for cell in source.cells if is_hand_marked(cell)),
        needs_reading=_needs_reading(work, given),
        marking_copy=_marking_copy(setup, work, source),
        errors=[
            f"{_first_line(cell)}: {failures[cell.id].message}"
            for cell in own_code
            if cell.id in failures and not failures[cell.id].message.startswith("NotImplemented")
        ],
    )


def _restore(submission: Submission, given: dict[str, NotebookNode]) -> list[NotebookNode]:
    """The submission without its locked code cells, flagging what was changed or removed."""
    work, changed = [], []
    for cell in submission.cells:
        original = given.get(cell.metadata.submitted_id)
        if original is None or original.cell_type != "code" or not is_locked(original):
            work.append(cell)
        elif cell.source.split() != original.source.split():
            changed.append(cell.metadata.submitted_id)
            if not is_test(original) and not is_tools(original):
                work.append(cell)  # an import added to the set-up cell is still needed
    kept = {cell.metadata.submitted_id for cell in submission.cells}
    changed += [
        name
        for name, cell in given.items()
        if name not in kept and cell.cell_type == "code" and is_locked(cell)
    ]
    lost = [name for name, cell in given.items() if name not in kept and is_solution(cell)]
    notes = [
        f"{what}: {', '.join(names)}."
        for what, names in [
            ("Locked cells that were changed or deleted, and have been restored", changed),
            ("Answer cells that were deleted or replaced", lost),
        ]
        if names
    ]
    if notes:
        submission.flags["edited"] = " ".join(notes)
    return work


def _mark_test(cell: NotebookNode, failure: Failure | None) -> Mark:
    """All of a test's marks or none. The text of a hidden test's error is never passed on."""
    if failure is None:
        comment = "Passed."
    elif failure.message.startswith("NotImplementedError"):
        comment = "Not attempted."
    elif is_hidden(cell) and failure.kind == "error":
        comment = HIDDEN_ADVICE
    else:
        comment = failure.message.removeprefix("AssertionError: ")
    task = re.search(r"task\d+", grade_id(cell))
    earned = 0 if failure else points(cell)
    return Mark(task[0] if task else grade_id(cell), is_hidden(cell), earned, points(cell), comment)


def _needs_reading(work: list[NotebookNode], given: dict[str, NotebookNode]) -> bool:
    """Whether anything is new apart from the code that the tests mark."""
    printed = {cell.source.strip() for cell in given.values()} | {""}
    tested = {
        name for name, cell in given.items() if is_solution(cell) and not is_hand_marked(cell)
    }
    return any(
        cell.source.strip() not in printed and cell.metadata.submitted_id not in tested
        for cell in work
    )


def _marking_copy(
    setup: list[NotebookNode], work: list[NotebookNode], source: NotebookNode
) -> NotebookNode:
    """The student's cells with fresh outputs, and the model answer under each written one."""
    models = {
        grade_id(cell): v4.new_markdown_cell(
            f"---\n**Model answer ({points(cell):g} marks)**\n\n{cell.source}\n\n---"
        )
        for cell in source.cells
        if is_hand_marked(cell) and cell.cell_type == "markdown"
    }
    cells = list(setup)
    for cell in work:
        cells.append(cell)
        if cell.metadata.submitted_id in models:
            cells.append(models.pop(cell.metadata.submitted_id))
    notebook = v4.new_notebook(metadata=source.metadata)
    notebook.cells = [*cells, *models.values()]
    return notebook


def _first_line(cell: NotebookNode) -> str:
    return repr(cell.source.strip().partition("\n")[0][:60])
