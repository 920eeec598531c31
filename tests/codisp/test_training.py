"""The random masks, the inputs, and the choice of epoch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from mmbook.codisp import CoDiSPNetwork, codisp_loss
from mmbook.codisp.inputs import Batches, ModalityScaling
from mmbook.codisp.stopping import hold_out
from mmbook.codisp.training import Trainer, automatic_rate, drop_modalities, dropout_mask


@pytest.mark.parametrize("rate", [0, 0.4, 0.9])
def test_dropout_mask_drops_its_share_and_keeps_the_mean(rate):
    mask = dropout_mask((3, 333, 101), rate, np.random.default_rng(0))
    assert np.mean(mask == 0) == pytest.approx(rate, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("rate", [0.3, 1])
def test_modality_dropout_adds_no_modality_and_leaves_one(rate):
    rng = np.random.default_rng(0)
    present = rng.random((2, 2000, 6)) < 0.7
    kept = drop_modalities(present, rate, rng)
    assert not (kept & ~present).any()
    assert_array_equal(kept.any(axis=2), present.any(axis=2))
    expected = 0.7 * present.sum() if rate < 1 else present.any(axis=2).sum()
    assert kept.sum() == pytest.approx(expected, rel=0.02)


def test_automatic_rate_ignores_a_modality_that_no_row_has():
    present = np.tile([True, True, False], (10, 1))
    assert automatic_rate(present) == 0
    present[0, 0] = False
    assert automatic_rate(present) == pytest.approx(0.1)


def make_trainer(problem, n_members, **settings):
    X, Y = problem
    scalings = [ModalityScaling.fit(X[name], "standard") for name in X.names]
    network = CoDiSPNetwork(X.widths, 3, 6, 4, n_members, generator=torch.Generator())
    batches = Batches(X, scalings, torch.device("cpu"))
    return Trainer(network, batches, Y.astype(np.float32), np.random.default_rng(0), **settings)


def test_steps_equal_ordinary_adam(problem):
    trainer, other = (make_trainer(problem, 2, dropout=0) for _ in range(2))
    adam = torch.optim.Adam(other.network.parameters(), lr=3e-3)
    for rows in np.arange(120).reshape(3, 2, 20):
        trainer.step(rows)
        adam.zero_grad()
        outputs = other.network(*other.batches.take(rows))
        codisp_loss(outputs, torch.tensor(other.Y[rows])).total.sum().backward()
        adam.step()
    torch.testing.assert_close(trainer.network.state_dict(), other.network.state_dict())


def test_a_member_learns_nothing_from_another_members_rows(problem):
    X, Y = problem
    flipped = np.vstack([Y[:100], 1 - Y[100:]])
    trainers = [make_trainer((X, labels), 2, input_noise=0.5) for labels in (Y, flipped)]
    for trainer in trainers:
        trainer.epoch([np.arange(100), np.arange(100, 230)])
    for one, other in zip(*(trainer.weights().values() for trainer in trainers), strict=True):
        assert_array_equal(one[0], other[0])
        assert not np.array_equal(one[1], other[1])


def test_corruption_swaps_its_share_within_columns_and_scales_its_noise(problem):
    swapping, noisy = (
        make_trainer(problem, 1, input_swap=0.25),
        make_trainer(problem, 1, input_noise=2),
    )
    x, _ = swapping.batches.take(np.arange(300)[None])
    swapped = swapping.corrupt(x)
    assert (swapped != x).float().mean() == pytest.approx(0.25, abs=0.03)
    assert all(torch.isin(swapped[..., j], x[..., j]).all() for j in range(9))
    assert (noisy.corrupt(x) - x).std() / x.std() == pytest.approx(2, rel=0.05)


def test_hold_out_keeps_a_labels_only_positive_for_training():
    Y = np.eye(200)[:, :20]
    train, held = hold_out(Y, np.arange(200), 0.5, np.random.default_rng(0))
    assert len(held) == 100
    assert sorted([*train, *held]) == list(range(200))
    assert held.min() >= 20


def test_rank_scaling_makes_a_skewed_column_normal_and_keeps_its_order():
    X = np.sort(np.random.default_rng(0).lognormal(sigma=2, size=(2000, 1)), axis=0)
    scaled = ModalityScaling.fit(X, "rank").transform(X)[:, 0]
    assert (np.diff(scaled) >= 0).all()
    normal = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    assert_allclose(3 * scaled[100:-100], normal[100:-100], atol=0.05)


def test_a_rare_word_is_not_blown_up():
    X = np.zeros((1000, 2))
    X[0, 0], X[::2, 1] = 1, 1
    rare, common = ModalityScaling.fit(X, "standard").transform(X)[0]
    assert rare < 2 * common
