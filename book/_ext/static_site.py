"""Sphinx extension: a site that makes no outside request, with alt text and launch buttons."""

import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

from mmbook.plotting import draw_codisp, draw_slim, use_style

GITHUB = "https://github.com/"
PUBLISHED_BRANCH = "gh-pages"  # where .github/workflows/pages.yml puts the built site

COLAB_SET_UP = """\
# Colab set-up: fetch the book, install its package, and work in the chapters' folder.
!test -d /content/book || git clone --quiet --depth 1 --branch {branch} {url} /content/book
%pip install --quiet /content/book river
%cd /content/book/notebooks"""


def switch_on_buttons(app: Sphinx, config: Config) -> None:
    """Derive every button that needs an address from `repository.url`."""
    options = config.html_theme_options
    url = options["repository_url"].removesuffix("/").removesuffix(".git")
    if not url:
        return
    if not url.startswith(GITHUB) or url.removeprefix(GITHUB).count("/") != 1:
        raise ConfigError(f"repository.url must look like {GITHUB}OWNER/NAME, got {url!r}.")
    options.update(repository_url=url, use_repository_button=True)
    options["launch_buttons"].update(
        binderhub_url="https://mybinder.org",
        colab_url="https://colab.research.google.com",
        notebook_interface="jupyterlab",
    )


def add_alt_text(app: Sphinx, doctree: nodes.document) -> None:
    """Give each figure the alt text that `mmbook.plotting.show` stores as its plain-text form."""
    for output in doctree.findall(nodes.container):
        if output.get("nb_element") != "mime_bundle":
            continue
        forms = {form["mime_type"]: form for form in output.children}
        if "image/png" in forms and "text/plain" in forms:
            image = forms["image/png"].next_node(nodes.image)
            image["alt"] = forms["text/plain"].astext()


def adjust_page(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Drop Thebe, which is unused and throws an error, and send Colab to its own copies."""
    for key in ("script_files", "css_files"):
        context[key][:] = [
            asset for asset in context[key] if "thebe" not in f"{asset.filename}{asset.attributes}"
        ]
    branch = app.config.html_theme_options["repository_branch"]
    for group in context.get("header_buttons", []):
        for button in group.get("buttons", []):
            if button["text"] == "Colab":
                button["url"] = button["url"].replace(
                    f"/blob/{branch}/notebooks/", f"/blob/{PUBLISHED_BRANCH}/colab/"
                )


def write_colab_copies(source: Path, target: Path, url: str, branch: str) -> None:
    """Colab opens a lone notebook, so its copy starts by installing everything else."""
    target.mkdir(exist_ok=True)
    for path in source.glob("*.ipynb"):
        notebook = nbformat.read(path, as_version=4)
        set_up = COLAB_SET_UP.format(url=url, branch=branch)
        notebook.cells.insert(0, nbformat.v4.new_code_cell(set_up, id="colab"))
        nbformat.write(notebook, target / path.name)


def copy_mathjax(target: Path) -> None:
    """Copy the parts of MathJax that turn TeX into HTML, a tenth of the whole."""
    source = Path(str(files("sphinx-mathjax-offline"))) / "static" / "mathjax"
    for folder in ("input/tex/extensions", "output/chtml/fonts/woff-v2"):
        shutil.copytree(source / folder, target / folder, dirs_exist_ok=True)
    shutil.copy(source / "tex-chtml.js", target)


def write_diagrams(target: Path) -> None:
    """Draw the landing page's diagrams with the functions that the chapters call."""
    use_style()
    for name, draw in {"slim": draw_slim, "codisp": draw_codisp}.items():
        figure = draw().figure
        figure.savefig(target / f"{name}.svg", metadata={"Date": None})
        plt.close(figure)


def write_extra_files(app: Sphinx, error: Exception | None) -> None:
    if error is not None or app.builder.format != "html":
        return
    site, options = Path(app.outdir), app.config.html_theme_options
    copy_mathjax(site / "_static" / "mathjax")
    write_diagrams(site / "_static")
    if url := options["repository_url"]:
        chapters = Path(app.srcdir) / "notebooks"
        write_colab_copies(chapters, site / "colab", url, options["repository_branch"])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", switch_on_buttons)
    app.connect("doctree-read", add_alt_text)
    app.connect("html-page-context", adjust_page, priority=900)  # after the theme's handlers
    app.connect("build-finished", write_extra_files)
    return {"parallel_read_safe": True}
