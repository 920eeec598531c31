import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose, assert_array_equal

from mmbook import Views
from mmbook.plotting import ABSENT, BLUE, plot_missingness, plot_reliability

PRESENT = np.array([[0, 1], [1, 1], [1, 0], [1, 1]], dtype=bool)


def coloured(ax):
    return ~np.isclose(ax.images[0].get_array().data, to_rgb(ABSENT)).all(axis=2)


def test_missingness_shows_the_mask_sorted_or_not():
    X = Views({"a": np.ones((4, 1)), "b": np.ones((4, 2))}, present=PRESENT)
    assert_array_equal(coloured(plot_missingness(X, sort=False)), PRESENT.T)
    ax = plot_missingness(X, [0, -1, 2, 1])
    assert_array_equal(coloured(ax), [[1, 1, 1, 0], [1, 1, 0, 1], [1, 0, 1, 1]])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a (3)", "b (3)", "labelled (3)"]


def test_missingness_matches_labels_by_id_and_keeps_names_as_text():
    X = Views({r"cost in $\x or $": pd.DataFrame({"x": [1, 2, 3]}, index=list("abc"))})
    ax = plot_missingness(X, pd.Series({"c": "yes"}), sort=False)
    assert_array_equal(coloured(ax)[1], [0, 0, 1])
    ax.figure.draw_without_rendering()  # would raise if the name were read as maths


def test_missingness_averages_many_rows():
    present = np.arange(8000)[:, None] % 4 == 0
    ax = plot_missingness(Views([np.ones((8000, 1))], present=present), sort=False)
    blend = 0.25 * np.array(to_rgb(BLUE)) + 0.75 * np.array(to_rgb(ABSENT))
    assert_allclose(ax.images[0].get_array(), np.tile(blend, (1, 2000, 1)))
    assert ax.get_xlim() == (0, 8000)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["a", "b", "b", "b", None], None),
        ([0, 1, 1, 1, -1], [0, 1]),
        ([-1, 1, 1, 1, np.nan], [-1, 1]),
        ([7, 3, 3, 3, -1], [7, 3]),
    ],
)
def test_reliability_of_the_top_class_by_hand(y, classes):
    probabilities = [[0.6, 0.4], [0.7, 0.3], [0.1, 0.9], [0.0, 1.0], [0.5, 0.5]]
    curve = plot_reliability(y, probabilities, classes, n_bins=2).lines[-1]
    assert_allclose(curve.get_xydata(), [[0.65, 0.5], [0.95, 1.0]])


def test_reliability_pools_known_labels_and_overlays():
    Y, probabilities = [[-1, 1], [np.nan, 1], [1, np.nan]], [[0.1, 0.8], [0.9, 0.6], [0.3, 0.0]]
    ax = plot_reliability(Y, probabilities, n_bins=2, label="first")
    assert_allclose(ax.lines[-1].get_xydata(), [[0.2, 0.5], [0.7, 1.0]])
    plot_reliability(Y, probabilities, label="second", ax=ax)
    assert [text.get_text() for text in ax.get_legend().texts] == ["first", "second"]
    assert len(ax.lines) == 3


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [([0], None, "does not fit"), ([0, 0], None, "Pass classes="), ([-1, -1], [0, 1], "no labels")],
)
def test_reliability_refuses_what_does_not_match(y, classes, message):
    with pytest.raises(ValueError, match=message):
        plot_reliability(y, [[0.5, 0.5], [0.2, 0.8]], classes)
