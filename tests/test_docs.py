"""The examples in the README and the reference pages run, also from an installed package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def example(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)
    assert blocks
    return "\n".join(blocks)


def accuracy(printed):
    return float(re.search(r"accuracy on new rows: ([\d.]+)", printed)[1])


def test_the_readme_example(capsys):
    assert len(example("README.md").splitlines()) <= 10
    exec(example("README.md"), {})
    assert accuracy(capsys.readouterr().out) > 0.6


@pytest.mark.parametrize("page", ["book/inputs.md", "book/slim.md"])
def test_reference_examples(page):
    exec(example(page), {})


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_example_from_an_installed_package(source, tmp_path):
    def run(*command, **options):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(
        ROOT / "mmbook", project / "mmbook", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", project)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    else:
        git = ("git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
            run(*git, *step)
        requirement = f"git+{project.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, requirement)

    def files(folder):
        paths = (folder / "mmbook").rglob("*.*")
        return {path.relative_to(folder) for path in paths if path.suffix != ".pyc"}

    assert files(site) == files(project)
    script = example("README.md") + "import mmbook; print(mmbook.__file__)"
    printed = run(sys.executable, "-c", script, env={**os.environ, "PYTHONPATH": str(site)})
    assert accuracy(printed) > 0.6
    assert str(site) in printed
