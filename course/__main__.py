"""The instructor's two commands. Each imports what it needs, so that --help answers at once."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Release and grade the book's assignments. The teaching guide explains both.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Assignments = Annotated[
    list[str] | None,
    Option(
        "--assignment", "-a", metavar="NAME", help="Only this one, such as a1. May be repeated."
    ),
]


@app.command()
def release(
    assignment: Assignments = None,
    out: Annotated[Path, Option(help="Folder for the student versions.")] = Path("release"),
    force: Annotated[bool, Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write student versions, without solutions or hidden tests."""
    from course import assignments

    names = assignments.select_assignments(assignment or assignments.assignment_names())
    for path in assignments.release(names, out, force):
        print(path)


@app.command()
def grade(
    submissions: Annotated[
        Path,
        Argument(exists=True, file_okay=False, help="A notebook or a folder for each student."),
    ],
    assignment: Assignments = None,
    out: Annotated[
        Path | None, Option(help="Folder for the results.", show_default="grades/SUBMISSIONS")
    ] = None,
    roster: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="Text file with one student a line.")
    ] = None,
    seed: Annotated[
        int | None,
        Option(
            min=0,
            envvar="MMBOOK_COURSE_SEED",
            help="Seed of the hidden tests.",
            show_default="drawn once and kept in course/seed.txt",
        ),
    ] = None,
    timeout: Annotated[
        int | None, Option(min=1, help="Seconds a cell.", show_default="30; capstone 300")
    ] = None,
) -> None:
    """Grade submissions to a CSV. They run with your permissions, in no sandbox."""
    from course import grading
    from course.assignments import select_assignments

    out = out or Path("grades") / submissions.resolve().name
    names = roster.read_text(encoding="utf-8-sig").splitlines() if roster else []
    sheet = grading.grade(
        submissions,
        out,
        grading.course_seed() if seed is None else seed,
        select_assignments(assignment or []),
        [name.strip() for name in names if name.strip()],
        timeout,
    )
    counts = ", ".join(f"{count} {status}" for status, count in Counter(sheet["status"]).items())
    print(f"Wrote {out / 'grades.csv'}: {counts}.")


def main() -> None:
    """Run the command line, reporting a failure in one line."""
    try:
        app(prog_name="python -m course")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error}. Install the course's libraries: pip install -e '.[course]'")
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
