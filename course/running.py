"""Run cells in a fresh kernel, surviving those that hang or crash. This is not a sandbox."""

import logging
import os
import tempfile
from dataclasses import dataclass
from subprocess import DEVNULL
from typing import Any

from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4

SETUP_SECONDS = 300  # importing PyTorch from a cold disk is not the student's fault
MAX_OUTPUT_CHARACTERS = 2_000_000  # kept for each cell
_SILENT = logging.Logger(__name__, logging.CRITICAL)  # failures go to the mark sheet instead


@dataclass(frozen=True)
class Failure:
    """Why a cell did not finish."""

    kind: str  # "error", "timeout" or "crashed"
    message: str


class _Client(NotebookClient):
    """Keeps the kernel's verdict on the last cell, and only so much of its output."""

    reply: dict[str, Any]
    characters = 0

    def on_cell_executed(self, execute_reply: dict[str, Any], **_: Any) -> None:
        self.reply = execute_reply["content"]

    def process_message(self, msg: dict[str, Any], cell: NotebookNode, cell_index: int) -> Any:
        if msg["msg_type"] in {"stream", "display_data", "execute_result"}:
            self.characters += len(str(msg))
            if self.characters > MAX_OUTPUT_CHARACTERS:
                return None
        return super().process_message(msg, cell, cell_index)

    def run(self, index: int, timeout: int) -> Failure | None:
        """Run one cell. Only an exception fails it: nbgrader would also fail it for a warning."""
        self.timeout, self.characters, self.reply = timeout, 0, {"status": "ok"}
        try:
            self.execute_cell(self.nb.cells[index], index, store_history=False)
        except CellTimeoutError:
            return Failure("timeout", f"Stopped after {timeout} s. Is there an endless loop?")
        except DeadKernelError:
            return Failure("crashed", "Python crashed, perhaps for want of memory.")
        if any(item["source"] == "ask_exit" for item in self.reply.get("payload", [])):
            return Failure("crashed", "The cell told Python to exit.")
        if self.reply["status"] == "ok":
            return None
        return Failure("error", f"{self.reply.get('ename')}: {self.reply.get('evalue', '')}"[:600])


def run_cells(
    setup: list[NotebookNode], cells: list[NotebookNode], timeout: int
) -> dict[str, Failure]:
    """Run ``setup`` and then ``cells`` in an empty folder; return the failures by cell id.

    Outputs are stored in the cells. After a cell hangs or kills the kernel, the run starts again
    without it, so that one bad answer does not take the others' marks with it.
    """
    notebook = v4.new_notebook()
    notebook.cells = setup + cells
    environment = {key: value for key, value in os.environ.items() if key != "MMBOOK_COURSE_SEED"}
    fatal: dict[str, Failure] = {}
    while True:
        errors = {}
        client = _Client(
            notebook,
            kernel_name="python3",
            allow_errors=True,
            record_timing=False,
            shutdown_kernel="immediate",
            startup_timeout=SETUP_SECONDS,
            log=_SILENT,
        )
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            client.setup_kernel(cwd=folder, env=environment, stdout=DEVNULL, stderr=DEVNULL),
        ):
            for index in range(len(setup)):
                if failure := client.run(index, SETUP_SECONDS):
                    raise RuntimeError(f"The assignment cannot start here. {failure.message}")
            for index, cell in enumerate(cells, start=len(setup)):
                failure = None if cell.id in fatal else client.run(index, timeout)
                if failure and failure.kind != "error":
                    fatal[cell.id] = failure
                    break
                if failure:
                    errors[cell.id] = failure
            else:
                return errors | fatal
