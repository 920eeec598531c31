"""JupyterLab's settings for the book: jupyter lab --config=book/lab_config.py"""

from pathlib import Path

from mmbook.plotting.display import drop_widgets


def before_saving(model: dict, **_: object) -> None:
    if model["type"] == "notebook":
        drop_widgets(model["content"])


config = get_config()  # noqa: F821 (Jupyter provides it)
config.ServerApp.root_dir = str(Path(__file__).resolve().parents[1])  # chapters link to ../book
config.LabApp.default_url = "/lab/tree/notebooks"
config.ContentsManager.pre_save_hook = before_saving
