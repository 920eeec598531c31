"""Algorithm 1: mini-batch Adam on Eq. 8, for every member at once (chapter 11)."""

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.adamw import adamw

from mmbook.codisp.inputs import Batches
from mmbook.codisp.network import CoDiSPNetwork, codisp_loss
from mmbook.codisp.trained import chunk_rows

AVERAGED_STEPS = 100  # how far back the running average of the weights reaches


def coin_flips(shape: tuple[int, ...], chance: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a mask that is True with probability ``chance`` (chapter 11).

    Cutting each 64-bit random number into four is many times faster than ``nn.Dropout`` on a CPU.
    """
    size = math.prod(shape)
    draws = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
    return draws.reshape(shape) < int(chance * 2**16)


def dropout_mask(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a mask that is 0 with probability ``rate`` and otherwise 1 / (1 - rate) (chapter 11)."""
    return ~coin_flips(shape, rate, rng) * np.float32(1 / (1 - rate))


def drop_modalities(present: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Switch off each entry of the (..., K) mask with probability ``rate`` (chapter 13).

    A row that would lose all its modalities keeps one of them.
    """
    draws = rng.random(present.shape) * present
    return present & (draws >= np.minimum(rate, draws.max(axis=-1, keepdims=True)))


def automatic_rate(present: np.ndarray) -> float:
    """The share of rows that lack a modality which other rows have, up to 0.4 (chapter 13)."""
    return min(float(np.mean((present != present.any(axis=0)).any(axis=1))), 0.4)


def as_one_vector(parameters: list[nn.Parameter]) -> Tensor:
    """Make the parameters views of one vector, so that one operation can update them all."""
    vector = parameters_to_vector(parameters).detach()
    vector_to_parameters(vector, parameters)
    return vector


class Adam:
    """PyTorch's fused AdamW on one vector. ``torch.optim.AdamW`` takes the same steps, but first
    spends a second or two importing the compiler.
    """

    def __init__(self, vector: Tensor, learning_rate: float, weight_decay: float) -> None:
        self.vector, self.count = vector, vector.new_zeros(())
        self.mean, self.mean_square = torch.zeros_like(vector), torch.zeros_like(vector)
        self.settings: dict[str, Any] = {
            **{"lr": learning_rate, "weight_decay": weight_decay, "beta1": 0.9, "beta2": 0.999},
            **{"eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True},
        }

    def step(self, gradient: Tensor) -> None:
        """Move the vector, in place."""
        moments = [self.mean], [self.mean_square]
        adamw([self.vector], [gradient], *moments, [], [self.count], **self.settings)


@dataclass
class Trainer:
    """Trains the members of one network, each on its own rows (chapter 11).

    ``Y`` has shape (N, L), with NaN for an unknown label. The numbers are those of `CoDiSP`.
    All randomness comes from ``rng``, on the CPU, so every device sees the same draws.
    """

    network: CoDiSPNetwork
    batches: Batches
    Y: np.ndarray
    rng: np.random.Generator
    alpha: float = 0.1
    beta: float = 100.0
    dropout: float = 0.4
    batch_size: int = 64
    learning_rate: float = 3e-3
    weight_decay: float = 0.0
    input_noise: float = 0.0
    input_swap: float = 0.0
    modality_dropout: float = 0.0
    average_weights: bool = True

    def __post_init__(self) -> None:
        self.parameters = [p for p in self.network.parameters() if p.requires_grad]
        self.vector = as_one_vector(self.parameters)
        self.optimiser = Adam(self.vector, self.learning_rate, self.weight_decay)
        self.predictor = self.network
        if self.average_weights:
            self.predictor = deepcopy(self.network)
            self.average = as_one_vector(
                [p for p in self.predictor.parameters() if p.requires_grad]
            )
        spread = np.concatenate([scaling.spread for scaling in self.batches.scalings])
        self.spread = self.batches.tensor(spread.astype(np.float32))
        self.noise_source = torch.Generator().manual_seed(int(self.rng.integers(2**63)))
        self.n_steps = 0

    def epoch(self, rows: list[np.ndarray]) -> list[float]:
        """Take member m once through ``rows[m]``; return the four `Losses`, averaged per row."""
        length = max(map(len, rows))  # a member with fewer rows sees some of them twice
        order = np.array([np.resize(self.rng.permutation(own), length) for own in rows])
        terms = []
        for start in range(0, length, self.batch_size):
            terms += self.step(order[:, start : start + self.batch_size])
        return (torch.stack(terms).view(-1, 4, len(rows)).sum(dim=(0, 2)) / order.size).tolist()

    @torch.enable_grad()
    def step(self, rows: np.ndarray) -> list[Tensor]:
        """Update the weights on one batch of (M, B) row numbers, and return its `Losses`."""
        tensor, network = self.batches.tensor, self.network
        x, present = self.batches.take(rows)
        x = self.corrupt(x)
        if self.modality_dropout:
            available = self.batches.X.present[rows]
            present = tensor(drop_modalities(available, self.modality_dropout, self.rng))
        shape = (len(rows), network.n_steps, rows.shape[1], network.embedding_dim)
        mask = tensor(dropout_mask(shape, self.dropout, self.rng))
        losses = codisp_loss(network(x, present, mask), tensor(self.Y[rows]), self.alpha, self.beta)

        # Members share no weight, so the gradient of their sum is each one's own gradient.
        gradients = torch.autograd.grad(losses.total.sum(), self.parameters, materialize_grads=True)
        self.optimiser.step(torch.cat([gradient.flatten() for gradient in gradients]))
        self.n_steps += 1
        if self.average_weights:
            share = max(1 / AVERAGED_STEPS, 8 / (self.n_steps + 7))  # forget the start quickly
            self.average.lerp_(self.vector, share)
        return [loss.detach() for loss in losses]

    def corrupt(self, x: Tensor) -> Tensor:
        """Swap some cells for those of the row before, then add Gaussian noise (chapter 13)."""
        if self.input_swap:
            swapped = self.batches.tensor(coin_flips(x.shape, self.input_swap, self.rng))
            x = x.lerp(x.roll(1, dims=1), swapped * self.spread.sign())  # not the presence columns
        if self.input_noise:
            noise = torch.randn(x.shape, generator=self.noise_source, dtype=x.dtype)
            x = x.addcmul(noise.to(x.device), self.input_noise * self.spread)
        return x

    @torch.no_grad()
    def predict(self, rows: list[np.ndarray]) -> np.ndarray:
        """Return member m's final probabilities for ``rows[m]``, one member after another."""
        length, size = max(map(len, rows)), chunk_rows(self.batches.X.shape[1] * len(rows))
        padded = np.array([np.resize(own, length) for own in rows])
        chunks = (self.batches.take(padded[:, i : i + size]) for i in range(0, length, size))
        logits = torch.cat(
            [self.predictor(*chunk).step_logits[:, -1].clone() for chunk in chunks], 1
        )
        proba = logits.sigmoid().cpu().numpy()
        return np.concatenate([part[: len(own)] for part, own in zip(proba, rows, strict=True)])

    def weights(self) -> dict[str, np.ndarray]:
        """Copy out the weights that `predict` uses."""
        return {name: w.cpu().numpy().copy() for name, w in self.predictor.state_dict().items()}
