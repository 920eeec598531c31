"""Find out whose work a folder holds, and for which assignment."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode, v4

from course.assignments import grade_id

MAX_MEGABYTES = 50


@dataclass
class Submission:
    """One line of the mark sheet: a notebook that was handed in, or should have been."""

    student: str
    assignment: str = ""
    file: Path | None = None  # relative to the folder of submissions
    cells: list[NotebookNode] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)  # status word -> explanation


def read_cells(path: Path) -> list[NotebookNode]:
    """The text, type and id of each cell. Outputs and all other metadata are left behind."""
    if path.stat().st_size > MAX_MEGABYTES * 1e6:
        raise ValueError(f"it is larger than {MAX_MEGABYTES} MB")
    cells = []
    try:
        for stored in json.loads(path.read_bytes())["cells"]:
            new_cell = v4.new_code_cell if stored["cell_type"] == "code" else v4.new_markdown_cell
            name = stored.get("metadata", {}).get("nbgrader", {}).get("grade_id", stored.get("id"))
            # The round trip replaces broken characters, which could not be sent to a kernel.
            cell = new_cell("".join(stored["source"]).encode(errors="replace").decode())
            cell.metadata["submitted_id"] = str(name)
            cells.append(cell)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("it is damaged, or is not a Jupyter notebook") from error
    return cells


def find_submissions(
    folder: Path,
    released: Mapping[str, NotebookNode],
    expected: list[str],
    roster: Iterable[str] = (),
) -> list[Submission]:
    """List what each student handed in, and what they did not.

    Parameters
    ----------
    folder : Path
        Holds a notebook or a folder for each student.
    released : mapping of str to notebook
        The student version of every assignment.
    expected : list of str
        The assignments that were due. If empty, those that anyone handed in.
    roster : iterable of str
        Students to list even if the folder holds nothing of theirs.
    """
    submissions = []
    other_files: dict[str, list[str]] = {student: [] for student in roster}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if any(part.startswith(".") or part == "__MACOSX" for part in relative.parts):
            continue
        if path.is_dir():
            if student := _student_name(relative.parts, released):
                other_files.setdefault(student, [])
            continue
        stem, is_notebook, _ = path.name.replace(".IPYNB", ".ipynb").partition(".ipynb")
        stem = stem if is_notebook else path.stem
        student = _student_name([*relative.parent.parts, stem], released) or stem
        other_files.setdefault(student, [])
        if is_notebook:
            submissions.append(_open(Submission(student, file=relative), folder, released))
        else:
            other_files[student].append(path.name)

    if not submissions:
        raise ValueError(f"{folder} holds no notebooks. Unpack any zip files first.")
    due = expected or sorted({each.assignment for each in submissions} - {""})
    for each in submissions:
        if not each.assignment and len(due) == 1:
            each.assignment = due[0]
        if each.assignment and each.assignment not in due:
            each.flags["skipped"] = "This assignment was not asked for."

    counts = Counter((each.student, each.assignment) for each in submissions)
    for each in submissions:
        if each.assignment and counts[each.student, each.assignment] > 1:
            each.flags["duplicate"] = "Several notebooks were handed in for this assignment."
    for student, files in other_files.items():
        found = f" Found only: {', '.join(files[:5])}." if files else ""
        submissions += [
            Submission(student, name, flags={"missing": f"No notebook was handed in.{found}"})
            for name in due
            if not counts[student, name]
        ]
    return sorted(submissions, key=lambda each: (each.student.casefold(), each.assignment))


def _student_name(parts: Iterable[str], assignments: Iterable[str]) -> str:
    """The first part of a path that is more than the name of an assignment."""
    either = "|".join(f"{name}|{name.partition('_')[0]}" for name in assignments)
    assignment = re.compile(rf"(^|[ _-]+)({either})($|[ _-]+)")
    return next(filter(None, (assignment.sub(" ", part).strip() for part in parts)), "")


def _open(submission: Submission, folder: Path, released: Mapping[str, NotebookNode]) -> Submission:
    """Read the notebook and recognise its assignment: by its cells, failing that by its path."""
    file = str(submission.file)
    submission.assignment = next((name for name in released if name in file), "")
    try:
        cells = read_cells(folder / file)
    except (OSError, ValueError) as error:
        submission.flags["unreadable"] = f"The file cannot be read: {error}."
        return submission

    seen = {cell.metadata.submitted_id for cell in cells} | {cell.source for cell in cells}
    overlap = Counter(
        {
            name: sum(grade_id(cell) in seen or cell.source in seen for cell in notebook.cells)
            for name, notebook in released.items()
        }
    )
    (best, most), (_, next_most) = overlap.most_common(2)
    if most > next_most:
        submission.assignment = best
    if submission.assignment and cells:
        submission.cells = cells
    else:
        submission.flags["unreadable"] = "The notebook holds none of an assignment's cells."
    return submission
