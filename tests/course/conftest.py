"""Build submissions as students would: by filling in a student version."""

import copy
import functools
import tomllib
from pathlib import Path

import pytest

from course.assignments import assignment_names, read_source, student_version

MISTAKES = [
    {"assignment": assignment, **mistake}
    for assignment, mistakes in tomllib.loads(
        Path(__file__).with_name("mistakes.toml").read_text(encoding="utf-8")
    ).items()
    for mistake in mistakes
]
CLASSIC = {"no mask", "dividing by N", "the printed Eq. 10", "the outer product", "R transposed"}


def pytest_generate_tests(metafunc):
    """`name` is each assignment, `mistake` each mistake, `classic_mistake` one of each kind."""
    classics = {(m["assignment"], m["name"]): m for m in MISTAKES[::-1] if m["name"] in CLASSIC}
    assert {kind for _, kind in classics} == CLASSIC
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", assignment_names())
    for fixture, cases in {"mistake": MISTAKES, "classic_mistake": [*classics.values()]}.items():
        if fixture in metafunc.fixturenames:
            ids = [f"{m['assignment'][:2]}-{m['task']}-{m['name']}" for m in cases]
            metafunc.parametrize(fixture, cases, ids=ids)


@pytest.fixture(scope="session")
def source_of():
    return functools.cache(read_source)


@pytest.fixture(scope="session")
def blank(source_of):
    """blank(name) is a fresh student version."""
    released = functools.cache(lambda name: student_version(source_of(name)))
    return lambda name: copy.deepcopy(released(name))


@pytest.fixture(scope="session")
def solved(source_of, blank):
    """solved(name, task1=edit) holds the model solutions, with `edit` applied to that of task 1.

    The experiment is left out unless asked for, as it takes longer than all the tests.
    """

    def build(name, experiment=False, **edits):
        notebook = blank(name)
        for cell, model in zip(notebook.cells, source_of(name).cells, strict=True):
            role = model.metadata.get("nbgrader", {})
            if role.get("solution"):
                cell.source = edits.get(cell.id[3:], str)(model.source)
            is_experiment = not role or (role["solution"] and role["grade"])
            if cell.cell_type == "code" and is_experiment and not experiment:
                cell.source = ""
        return notebook

    return build


@pytest.fixture(scope="session")
def mistaken(solved):
    """mistaken(mistake) is a solution with one entry of mistakes.toml made in it."""

    def build(mistake):
        def edit(code):
            assert code.count(mistake["old"]) == 1
            return code.replace(mistake["old"], mistake["new"])

        return solved(mistake["assignment"], **{mistake["task"]: edit})

    return build
