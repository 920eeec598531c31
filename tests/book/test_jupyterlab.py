"""One chapter's slider in a real JupyterLab: as shipped, running, and as a student saves it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from book.chapters import ROOT
from mmbook.plotting.display import WIDGET_MIME_TYPE

pytestmark = pytest.mark.slow

CHAPTER = ROOT / "notebooks" / "02_masked_loss.ipynb"


@pytest.fixture
def lab(tmp_path):
    """The address of a copy of the chapter, in a JupyterLab that has settings of its own."""
    for path in (CHAPTER, ROOT / "book/lab_config.py"):
        (tmp_path / path.parent.name).mkdir()
        shutil.copy(path, tmp_path / path.parent.name)
    settings = tmp_path / "config/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name.lower()) for name in ("CONFIG", "DATA")}
    environment = {**os.environ, **folders, "JUPYTER_TOKEN": secrets.token_hex()}
    options = [
        "--config=book/lab_config.py",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            announcement = tmp_path / f"data/runtime/jpserver-{server.pid}.json"
            deadline = time.monotonic() + 120
            while not (announcement.exists() and announcement.stat().st_size):
                assert server.poll() is None, "JupyterLab stopped"
                assert time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.2)
            found = json.loads(announcement.read_text())
            yield f"{found['url']}lab/tree/notebooks/{CHAPTER.name}?token={found['token']}"
        finally:
            server.terminate()


def test_slider_is_live_when_run_and_never_saved_as_a_dead_widget(page, lab, tmp_path):
    page.goto(lab)
    page.locator(".mmbook-slider img").first.wait_for()
    expect(page.locator(".jp-OutputArea", has_text="widget")).to_have_count(0)

    page.get_by_text("| Idle").wait_for()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    widget = page.locator(".widget-vbox:has(.widget-slider)").first
    widget.wait_for(timeout=300_000)

    image, handle = widget.locator("img"), widget.locator(".noUi-handle")
    before = image.get_attribute("src")
    handle.press("ArrowRight" if float(handle.get_attribute("aria-valuenow")) == 0 else "ArrowLeft")
    # The kernel swaps the picture, once it has finished the cells below.
    expect(image).not_to_have_attribute("src", before, timeout=300_000)
    assert image.evaluate("async image => (await image.decode(), image.naturalWidth)") > 0

    page.get_by_role("menuitem", name="File", exact=True).click()
    with page.expect_response(lambda r: r.request.method == "PUT" and "/api/contents/" in r.url):
        page.locator(".lm-Menu [data-command='docmanager:save']").click()
    saved = (tmp_path / "notebooks" / CHAPTER.name).read_text("utf-8")
    assert saved != CHAPTER.read_text("utf-8")
    assert "mmbook-slider" in saved
    assert WIDGET_MIME_TYPE not in saved
