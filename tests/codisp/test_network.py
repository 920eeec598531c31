"""The batched network against Algorithm 1 written out one example at a time."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from benchmarks.plain_codisp import PlainCoDiSP
from mmbook.codisp import CoDiSPNetwork, codisp_loss, label_loss, orthogonal_loss


def random_network(widths, n_labels, n_members=1, seed=0, **switches):
    source = torch.Generator().manual_seed(seed)
    network = CoDiSPNetwork(widths, n_labels, 5, 3, n_members, generator=source, **switches)
    for parameter in network.double().parameters():  # biases and R start at zero
        parameter.data.normal_(std=0.5, generator=source)
    return network, source


def algorithm_1(network, m, x, present, y, mask, alpha, beta):
    """Member m's predictions and loss for one example, straight from the equations."""
    U, b = [weight[m] for weight in network.mapping.weights], network.mapping.bias[m, :, 0]
    parts = [
        part if there else torch.zeros_like(part)
        for part, there in zip(x.split(network.mapping.widths), present, strict=True)
    ]
    c = (torch.cat(parts) @ U[0] + b[0]).relu()
    s = [(part @ U[k + 1] + b[k + 1]).relu() * present[k] for k, part in enumerate(parts)]

    def cross_entropy(p):
        pairs = [(p_j, y_j) for p_j, y_j in zip(p, y, strict=True) if not y_j.isnan()]
        return -sum(y_j * p_j.log() + (1 - y_j) * (1 - p_j).log() for p_j, y_j in pairs)

    common = (c @ network.common_head.weight[m] + network.common_head.bias[m, 0]).sigmoid()
    loss = alpha * sum((c @ s_k) ** 2 for s_k in s) + beta * cross_entropy(common)
    lstm, h = network.lstm, torch.zeros(3, dtype=x.dtype)
    cell, stacked, F = h, [], []
    for t, vector in enumerate([c, *s] if network.use_common else s):
        sums = vector * mask[t] @ lstm.input_weight[m] + h @ lstm.hidden_weight[m] + lstm.bias[m, 0]
        i, f, o, g = sums.chunk(4)
        cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
        h = o.sigmoid() * cell.tanh()
        stacked.append(h)
        W, bias = network.chain.head(t)
        logits = torch.cat(stacked) @ W[m] + bias[m, 0]
        F.append((logits + F[-1] @ network.chain.correlation[m] if t else logits).sigmoid())
        loss = loss + cross_entropy(F[-1])
    return torch.stack(F), loss


@given(
    widths=st.lists(st.integers(1, 4), min_size=1, max_size=3),
    n_labels=st.integers(1, 3),
    n_members=st.integers(1, 2),
    use_common=st.booleans(),
    gaps=st.sampled_from([0, 0.4]),
    seed=st.integers(0, 99),
)
def test_equals_a_loop_over_examples(widths, n_labels, n_members, use_common, gaps, seed):
    network, source = random_network(widths, n_labels, n_members, seed, use_common=use_common)

    def draw(*shape):
        return torch.rand(n_members, *shape, generator=source, dtype=torch.float64)

    x, present = draw(3, sum(widths)) - 0.5, draw(3, len(widths)) >= gaps
    x[~present.repeat_interleave(torch.tensor(widths), dim=2)] = torch.nan
    Y = draw(3, n_labels).round().masked_fill(draw(3, n_labels) < gaps, torch.nan)
    mask = draw(network.n_steps, 3, 5).round() * 2
    outputs = network(x, present if gaps else None, mask)
    total = codisp_loss(outputs, Y, 0.3, 7).total

    expected = torch.zeros_like(total)
    for m in range(n_members):
        for i in range(3):
            F, loss = algorithm_1(
                network, m, x[m, i], present[m, i], Y[m, i], mask[m, :, i], 0.3, 7
            )
            assert_close(outputs.step_logits[m, :, i].sigmoid(), F)
            expected[m] += loss
    assert_close(total, expected)
    ours, theirs = (
        torch.autograd.grad(loss.sum(), list(network.parameters()), materialize_grads=True)
        for loss in (total, expected)
    )
    assert_close(ours, theirs)


def as_plain(network, m):
    """Member m's weights, under the names and in the layout of the stock PyTorch layers."""

    def gates(weight):
        i, f, o, g = weight[m].chunk(4, dim=1)
        return torch.cat([i, f, g, o], dim=1).T

    mapping, lstm = network.mapping, network.lstm
    names = ["common", *(f"specific.{k}" for k in range(len(mapping.widths)))]
    layers = {name: (mapping.weights[k], mapping.bias[:, k]) for k, name in enumerate(names)}
    layers["common_head"] = network.common_head.weight, network.common_head.bias
    layers |= {f"heads.{t}": network.chain.head(t) for t in range(network.n_steps)}
    return {
        **{f"{name}.weight": W[m].T for name, (W, _) in layers.items()},
        **{f"{name}.bias": b[m, 0] for name, (_, b) in layers.items()},
        "cell.weight_ih": gates(lstm.input_weight),
        "cell.weight_hh": gates(lstm.hidden_weight),
        "cell.bias_ih": gates(lstm.bias)[:, 0],
        "R": network.chain.correlation[m],
    }


@pytest.mark.parametrize("n_members", [1, 3])
def test_same_loss_and_gradients_as_the_benchmark_reference(n_members):
    widths, m = [3, 2, 4], n_members - 1
    network, source = random_network(widths, 4, n_members)
    x = torch.randn(n_members, 8, 9, generator=source, dtype=torch.float64)
    Y = torch.randint(2, (n_members, 8, 4), generator=source).double()
    plain = PlainCoDiSP(widths, 4, 5, 3, dropout=0).double()
    plain.load_state_dict(as_plain(network, m) | {"cell.bias_hh": torch.zeros(12)})

    theirs, ours = plain.loss(x[m].split(widths, dim=1), Y[m]), codisp_loss(network(x), Y).total
    assert_close(ours[m], theirs)
    (theirs + ours.sum()).backward()
    for parameter in network.parameters():
        parameter.data = parameter.grad
    for name, gradient in as_plain(network, m).items():
        assert_close(gradient, plain.get_parameter(name).grad)


def test_orthogonal_loss_sees_the_angle():
    common = torch.tensor([[[1.0, 2.0]]])
    assert orthogonal_loss(common, torch.tensor([[[[2.0, -1.0]]]])) == 0
    assert orthogonal_loss(common, torch.tensor([[[[2.0, 1.0]], [[1.0, 0.0]]]])) == 4**2 + 1**2


def test_label_loss_skips_unknown_labels_and_survives_large_logits():
    logits, Y = torch.tensor([[[0.0, 5.0, -200.0]]]), torch.tensor([[[1.0, torch.nan, 1.0]]])
    assert label_loss(logits, Y).item() == pytest.approx(math.log(2) + 200)
