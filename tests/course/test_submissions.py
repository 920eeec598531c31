"""Recognising students and assignments in a folder, before anything is run."""

import json

import nbformat
import pytest

from course import submissions
from course.assignments import assignment_names

A1, A2 = "a1_masked_loss", "a2_closed_form"


@pytest.fixture
def find(tmp_path, blank):
    """find({path: text or notebook}) lists (student, assignment, status) for such a folder."""

    def run(files, expected=(), roster=()):
        for file, content in files.items():
            path = tmp_path / file
            path.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else nbformat.writes(content)
            path.write_text(text, encoding="utf-8")
        released = {name: blank(name) for name in assignment_names()}
        found = submissions.find_submissions(tmp_path, released, list(expected), roster)
        return [(each.student, each.assignment, "+".join(each.flags)) for each in found]

    return run


@pytest.mark.parametrize(
    ("file", "student"),
    [
        ("ada.ipynb", "ada"),
        ("ada.l@uni.ipynb", "ada.l@uni"),
        ("ada_a1_masked_loss.ipynb", "ada"),
        ("a1-Zoë Ng.IPYNB", "Zoë Ng"),
        ("anna1.ipynb", "anna1"),
        ("ada.ipynb.txt", "ada"),
        ("ada/final (2).ipynb", "ada"),
        ("ada/a1_masked_loss/a1_masked_loss.ipynb", "ada"),
        ("a1/ada.ipynb", "ada"),
        ("ada/a2_closed_form.ipynb", "ada"),
    ],
)
def test_the_path_names_the_student_and_the_cells_the_assignment(find, blank, file, student):
    assert find({file: blank(A1)}) == [(student, A1, "")]


def test_a_notebook_without_metadata_is_recognised_by_its_text(find, blank):
    cells = [{"cell_type": cell.cell_type, "source": cell.source} for cell in blank(A2).cells]
    assert find({"ada.ipynb": "\ufeff" + json.dumps({"cells": cells})}) == [("ada", A2, "")]


def test_clutter_is_ignored(find, blank):
    clutter = ["ada/.ipynb_checkpoints/x.ipynb", "__MACOSX/ada/x.ipynb", ".DS_Store", "ada/a.png"]
    assert find({"ada/x.ipynb": blank(A1)} | dict.fromkeys(clutter, "")) == [("ada", A1, "")]


def test_missing_work_is_listed(find, blank, tmp_path):
    (tmp_path / "bo").mkdir()
    found = find({"ada.ipynb": blank(A1), "cy.pdf": ""}, roster=["ada", "di"])
    assert found == [("ada", A1, ""), *((who, A1, "missing") for who in ("bo", "cy", "di"))]


def test_two_attempts_are_both_kept(find, blank):
    found = find({"ada/old.ipynb": blank(A1), "ada/new.ipynb": blank(A1)})
    assert found == [("ada", A1, "duplicate")] * 2


def test_the_wrong_assignment_does_not_stand_in_for_the_right_one(find, blank):
    found = find({"ada.ipynb": blank(A2)}, expected=[A1])
    assert found == [("ada", A1, "missing"), ("ada", A2, "skipped")]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "<html>",
        '{"cells": [{"cell_ty',
        "[]",
        '{"cells": [3]}',
        '{"cells": []}',
        '{"cells": [{"cell_type": "code", "source": 3}]}',
        '{"cells": [{"cell_type": "code", "source": "print(1)"}]}',
        pytest.param("[" * 100_000, id="nested"),
    ],
)
def test_a_damaged_or_foreign_file_is_flagged(find, blank, text):
    assert find({"ada.ipynb": blank(A1), "bo.ipynb": text})[1] == ("bo", A1, "unreadable")


def test_a_huge_file_is_refused(find, blank, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_MEGABYTES", 0.001)
    assert find({"ada.ipynb": blank(A1)}, expected=[A1]) == [("ada", A1, "unreadable")]


def test_a_folder_without_notebooks_is_an_error(find):
    with pytest.raises(ValueError, match="Unpack any zip"):
        find({"all.zip": ""})
