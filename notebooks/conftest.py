"""Make `pytest --nbval` run each chapter's solutions too, and skip chapters that lack data."""

import os
from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell
from nbval.plugin import IPyNbCell, IPyNbFile

from book.chapters import needed_downloads, solution_code
from mmbook import datasets

collect_ignore = ["assignments"]  # tests/course runs these


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if not (isinstance(collector, IPyNbFile) and report.passed):
        return report

    option = collector.config.option
    option.nbval_sanitize_with = option.nbval_sanitize_with or Path(__file__).with_name("nbval.cfg")

    # Solutions follow the last cell in the same kernel, so they see the chapter's names.
    for number, code in enumerate(solution_code(collector.nb), start=1):
        report.result.append(
            IPyNbCell.from_parent(
                collector,
                name=f"Solution code {number}",
                cell_num=len(report.result),
                cell=new_code_cell(code),
                options=defaultdict(bool),  # no stored output to compare: it must not raise
            )
        )

    missing = [name for name in needed_downloads(collector.nb) if not datasets.is_cached(name)]
    if missing:
        reason = f"needs downloaded data: run `mmbook data fetch {' '.join(missing)}`"
        collector.add_marker(pytest.mark.skip(reason=reason))
        if os.environ.get("MMBOOK_REQUIRE_DATA"):
            report.outcome, report.longrepr = "failed", reason
    return report
