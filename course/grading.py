"""Grade a folder of submissions to a mark sheet, feedback and copies to mark by hand."""

import secrets
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path

import nbformat
import pandas as pd

from course.assignments import assignment_names, read_source, student_version
from course.marking import Result, mark
from course.submissions import Submission, find_submissions
from mmbook.io import write_table

SEED_FILE = Path(__file__).with_name("seed.txt")  # ignored by git
DEFAULT_TIMEOUT = 30  # seconds a cell, unless the assignment's metadata allows more
COLUMNS = ["student", "assignment", "status", "auto_marks", "auto_max", "hand_marks", "hand_max"]


def course_seed() -> int:
    """This checkout's secret seed, drawn on first use and kept so that regrading repeats."""
    if not SEED_FILE.exists():
        SEED_FILE.write_text(f"{secrets.randbits(32)}\n")
    return int(SEED_FILE.read_text())


def grade(
    folder: Path,
    out: Path,
    seed: int,
    assignments: Iterable[str] = (),
    roster: Iterable[str] = (),
    timeout: int | None = None,
    progress: Callable[[str], object] = print,
) -> pd.DataFrame:
    """Run every submission in ``folder``, write the results into ``out``, and return the sheet."""
    if (out / "grades.csv").exists():
        raise FileExistsError(
            f"{out / 'grades.csv'} exists and may hold your hand marks. "
            "Choose another folder with --out, or delete it."
        )
    if out.resolve().is_relative_to(folder.resolve()):
        raise ValueError(f"The results would land inside {folder}. Choose another --out.")
    sources = {name: read_source(name) for name in assignment_names()}
    released = {name: student_version(source) for name, source in sources.items()}
    submissions = find_submissions(folder, released, list(assignments), roster)
    out.mkdir(parents=True, exist_ok=True)
    (out / "seed.txt").write_text(f"{seed}\n")

    rows = []
    for number, submission in enumerate(submissions, start=1):
        result = None
        if submission.cells and "skipped" not in submission.flags:
            source = sources[submission.assignment]
            seconds = timeout or source.metadata.get("course", {}).get("timeout", DEFAULT_TIMEOUT)
            result = mark(submission, source, released[submission.assignment], seed, seconds)
        if submission.file:
            _write_files(submission, result, out)
        row = _row(submission, result)
        rows.append(row)
        score = f", {row['auto_marks']}/{row['auto_max']}" if result else ""
        progress(
            f"[{number}/{len(submissions)}] {submission.student!r} "
            f"{submission.assignment}: {row['status']}{score}"
        )

    sheet = pd.DataFrame(rows, dtype=object)
    tasks = sorted(name for name in sheet if name.startswith("task"))
    sheet = sheet.reindex(columns=[*COLUMNS, *tasks, "file", "feedback"])
    write_table(sheet.set_index("student"), out / "grades.csv")
    return sheet


def _row(submission: Submission, result: Result | None) -> dict[str, object]:
    """A line of the sheet. Work that could not be run gets empty marks, never a silent zero."""
    row: dict[str, object] = {
        "student": submission.student,
        "assignment": submission.assignment,
        "status": "+".join(submission.flags) or "ok",
        "file": submission.file.as_posix() if submission.file else "",
    }
    notes = list(submission.flags.values())
    if result:
        row["auto_marks"] = sum(each.earned for each in result.marks)
        row["auto_max"] = sum(each.available for each in result.marks)
        row["hand_marks"] = None if result.needs_reading else 0
        row["hand_max"] = result.hand_available
        for task, group in groupby(result.marks, key=lambda each: each.task):
            marks = list(group)
            row[task] = sum(each.earned for each in marks)
            if failed := [each for each in marks if each.earned < each.available]:
                notes.append(f"{failed[0].label}: {failed[0].comment}")
    row["feedback"] = " ".join(" ".join(notes).split()) or "All tests passed."
    # Unpacking a zip file can leave names that are not valid text.
    for column in ("student", "file", "feedback"):
        row[column] = str(row[column]).encode(errors="replace").decode()
    return row


def _feedback(submission: Submission, result: Result | None) -> str:
    """Plain text that is safe to send to the student."""
    lines = [f"Feedback for {submission.student} on {submission.assignment or submission.file}", ""]
    lines += [f"Note: {note}\n" for note in submission.flags.values()]
    if result:
        lines += [
            f"{each.label}: {each.earned}/{each.available}. {each.comment}" for each in result.marks
        ]
        earned = sum(each.earned for each in result.marks)
        available = sum(each.available for each in result.marks)
        lines += ["", f"Automatic marks: {earned}/{available}."]
        lines.append(f"A further {result.hand_available} marks are awarded by hand.")
        if result.errors:
            lines += ["", "These cells of yours did not run to the end:", *result.errors]
    return "\n".join(lines) + "\n"


def _write_files(submission: Submission, result: Result | None, out: Path) -> None:
    """Mirror the submission's path, so that two students' files never collide."""
    texts = {out / "feedback" / f"{submission.file}.txt": _feedback(submission, result)}
    if result:
        copy = Path(f"{submission.file}")
        name = copy if copy.suffix == ".ipynb" else f"{copy}.ipynb"
        texts[out / "marking" / name] = nbformat.writes(result.marking_copy)
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
