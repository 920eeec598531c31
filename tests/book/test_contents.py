"""The table of contents and the API pages leave nothing out."""

import pkgutil
import re

import pytest

import mmbook
from book._ext.api_links import catalogue, chapters_named_in, find_entry
from book.chapters import CHAPTERS, ROOT, pages

# What the public modules are made from, and the command line, which has a page of its own.
NOT_IN_THE_API = {"__main__", "base", "cli", "labels", "matrices", "scaling"}


def test_every_chapter_and_page_is_in_the_contents():
    files = [*CHAPTERS, *ROOT.glob("book/*.md"), *ROOT.glob("book/api/*.md")]
    assert sorted(pages()) == sorted(f.relative_to(ROOT).with_suffix("").as_posix() for f in files)
    assert [int(path.name[:2]) for path in CHAPTERS] == list(range(1, 15))


def test_every_public_module_has_an_api_page():
    modules = {module.name for module in pkgutil.iter_modules(mmbook.__path__)}
    public = {name for name in modules if not name.startswith("_")} - NOT_IN_THE_API
    assert {entry.module.split(".")[1] for entry in catalogue(ROOT)} == public


def test_every_api_entry_has_a_docstring_and_a_chapter():
    assert not [entry.path for entry in catalogue(ROOT) if not entry.value.__doc__]
    assert not [entry.path for entry in catalogue(ROOT) if not entry.chapters]


def test_links_name_entries_as_python_does():
    entries = catalogue(ROOT)
    for name in mmbook.__all__:
        assert find_entry(entries, name).value is getattr(mmbook, name)
    assert find_entry(entries, "datasets.load").value is mmbook.datasets.load
    assert find_entry(entries, "no_such_name") is None


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Eq. 8 (Chapter 3), with 5 folds", {3}),
        ("chapters 3 and\n    6", {3, 6}),
        ("Chapters 1, 2 and 9 to 11; Chapter 14", {1, 2, 9, 10, 11, 14}),
        ("Eq. 5 of the paper", set()),
    ],
)
def test_chapter_numbers_are_read_from_docstrings(text, numbers):
    assert chapters_named_in(text) == numbers


def test_colab_opens_the_branch_that_the_workflow_writes():
    from book._ext.static_site import PUBLISHED_BRANCH

    workflow = (ROOT / ".github/workflows/pages.yml").read_text("utf-8")
    assert re.findall(r"--branch (\S+)", workflow) == [PUBLISHED_BRANCH]
