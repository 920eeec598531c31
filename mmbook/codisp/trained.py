"""A trained network as plain arrays, and prediction from it in chunks (chapter 11)."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import torch

from mmbook.codisp.inputs import Batches, ModalityScaling
from mmbook.codisp.network import CoDiSPNetwork, Outputs
from mmbook.views import Views


def choose_device(name: Any) -> torch.device:
    """Resolve ``"auto"`` to a CUDA GPU if there is one, and refuse a device that is not here."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"device={name!r} cannot be used; try 'auto' or 'cpu'. {reason}") from None


def chunk_rows(width: int) -> int:
    """How many rows to predict at once: few enough to stay in cache, and no more than a batch
    of very wide ones."""
    return min(max(2**19 // width, 64), 512)


@dataclass
class TrainedNetwork:
    """All that prediction needs, in a form that can be saved (chapter 11).

    Attributes
    ----------
    architecture : dict
        The arguments of `CoDiSPNetwork`.
    weights : dict of arrays
        Its ``state_dict``.
    scalings : list of ModalityScaling
    """

    architecture: dict[str, Any]
    weights: dict[str, np.ndarray] = field(repr=False)
    scalings: list[ModalityScaling] = field(repr=False)

    def module(self, device: Any = "cpu") -> CoDiSPNetwork:
        """Return the PyTorch module. It is built once, which keeps one-row predictions quick."""
        built = vars(self).setdefault("_built", {})
        if device not in built:
            network = CoDiSPNetwork(**self.architecture, generator=torch.Generator()).float()
            network.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})
            built[device] = network.requires_grad_(False).to(device)
        return built[device]

    def outputs(self, X: Views, device: torch.device) -> Iterator[tuple[slice, Outputs]]:
        """Run every member on X, yielding each chunk's rows and what the network made of them."""
        network, size = self.module(device), chunk_rows(X.shape[1])
        for start in range(0, len(X), size):
            rows = slice(start, start + size)
            chunk = X[rows] if len(X) > size else X
            x, present = Batches(chunk, self.scalings, device).take(np.arange(len(chunk))[None])
            shape = (self.architecture["n_members"], -1, -1)
            yield rows, network(x.expand(shape), None if present is None else present.expand(shape))

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}
