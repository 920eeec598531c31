"""The LSTM over the modal sequence, and the heads that R chains together (chapter 10).

Shapes are named as in `mmbook.codisp.layers`; T is the number of steps and d_h the hidden size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmbook.codisp.layers import uniform


class ModalLSTM(nn.Module):
    """Read the modal sequence one vector at a time: Section 3.2.3 (chapter 10).

    This is ``nn.LSTM`` with a member axis and a single bias. The four blocks of columns in each
    parameter are the input gate, the forget gate, the output gate and the candidate.

    Attributes
    ----------
    input_weight : parameter of shape (M, d, 4 d_h)
    hidden_weight : parameter of shape (M, d_h, 4 d_h)
    bias : parameter of shape (M, 1, 4 d_h)
    """

    def __init__(
        self,
        embedding_dim: int,
        hidden_dim: int,
        n_members: int = 1,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.hidden_dim = hidden_dim
        self.input_weight, self.hidden_weight, self.bias = (
            nn.Parameter(uniform((n_members, rows, 4 * hidden_dim), hidden_dim, generator))
            for rows in (embedding_dim, hidden_dim, 1)
        )

    def forward(self, sequence: Tensor) -> list[Tensor]:
        """Turn the sequence, (M, T, B, d), into the states h^0, ..., h^(T-1), each (M, B, d_h).

        The paper's stacked H^t is ``torch.cat(states[: t + 1], dim=2)``.
        """
        # The inputs do not depend on the state, so one product serves every step.
        from_inputs = self.bias.baddbmm(sequence.flatten(1, 2), self.input_weight)
        states: list[Tensor] = []
        cell = None  # the first step starts from zeros, whose terms are left out
        for sums in from_inputs.chunk(sequence.shape[1], dim=1):
            if states:
                sums = sums.baddbmm(states[-1], self.hidden_weight)
            gates, candidate = sums.split_with_sizes([3 * self.hidden_dim, self.hidden_dim], dim=2)
            write, keep, read = gates.sigmoid().chunk(3, dim=2)
            update = write * candidate.tanh()
            cell = update if cell is None else keep * cell + update
            states.append(read * cell.tanh())
        return states


class LabelChain(nn.Module):
    """Predict the labels at each step from H^t and the step before: Eq. 6 (chapter 10).

    The logits of step t are H^t W^t + F^(t-1) R + b^t, and F^t is their sigmoid. Since
    H^t W^t = Σ_{s ≤ t} h^s W^t_s, each state can add its share to all the later steps in one
    product, and H^t is never built. The weights are stored that way; `head` gives W^t and b^t.

    Parameters
    ----------
    hidden_dim, n_labels, n_steps, n_members : int
        d_h, L, T and M.
    use_correlation : bool, default=True
        False holds R at zero, so that no step sees the prediction before it.
    generator : torch.Generator, optional
        Source of the initial weights.

    Attributes
    ----------
    weights : T parameters
        ``weights[s]``, of shape (M, d_h, (T - s) L), is W^s_s, ..., W^(T-1)_s side by side.
    bias : parameter of shape (M, 1, T L)
        Every b^t, side by side.
    correlation : parameter of shape (M, L, L)
        R, which starts at zero. ``R[k, j]`` is the effect of label k on label j.
    """

    def __init__(
        self,
        hidden_dim: int,
        n_labels: int,
        n_steps: int,
        n_members: int = 1,
        use_correlation: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.n_labels = n_labels
        self.weights = nn.ParameterList(
            uniform((n_members, hidden_dim, steps * n_labels), n_steps * hidden_dim, generator)
            for steps in range(n_steps, 0, -1)
        )
        self.bias = nn.Parameter(torch.zeros(n_members, 1, n_steps * n_labels))
        self.correlation = nn.Parameter(
            torch.zeros(n_members, n_labels, n_labels), requires_grad=use_correlation
        )

    def forward(self, states: Sequence[Tensor]) -> Tensor:
        """Turn T states, each (M, B, d_h), into the logits of every step, (M, T, B, L)."""
        L, R = self.n_labels, self.correlation
        logits: list[Tensor] = []
        later: Tensor = self.bias  # what is known so far of this step's and later steps' logits
        for state, weight in zip(states, self.weights.parameters(), strict=True):
            later = later.baddbmm(state, weight)
            current, later = later.split_with_sizes([L, later.shape[2] - L], dim=2)
            logits.append(current.baddbmm(logits[-1].sigmoid(), R) if logits else current)
        return torch.stack(logits, dim=1)

    def head(self, t: int) -> tuple[Tensor, Tensor]:
        """Return the paper's W^t, (M, (t + 1) d_h, L), and b^t, (M, 1, L)."""
        blocks = [self.weights[s].split(self.n_labels, dim=2)[t - s] for s in range(t + 1)]
        return torch.cat(blocks, dim=1), self.bias.split(self.n_labels, dim=2)[t]
