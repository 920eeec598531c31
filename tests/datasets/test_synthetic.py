import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score

from mmbook.datasets import make_multiclass, make_multilabel

both_makers = pytest.mark.parametrize("make", [make_multiclass, make_multilabel])
both_storages = pytest.mark.parametrize("density", [None, 0.1])


@both_makers
@both_storages
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shape_type_and_seed(make, density, dtype):
    settings = {"density": density, "dtype": dtype, "random_state": 3}
    (X, y), (again, y_again) = (make(50, {"a": 1, "b": 200}, 4, **settings) for _ in range(2))
    assert (X.names, X.widths, len(y)) == (("a", "b"), (1, 200), 50)
    assert X["b"].dtype == dtype
    assert sparse.issparse(X["b"]) == (density is not None)
    assert abs(X["b"] - again["b"]).sum() == 0
    assert_array_equal(y, y_again)
    if density:
        assert X["b"].nnz == pytest.approx(density * 50 * 200, rel=0.1)


@both_makers
@both_storages
def test_signal_can_be_learnt_and_noise_cannot(make, density):
    X, y = make(2000, (150, 150), 3, signal=(2, 0), density=density, random_state=0)
    target = y == 0 if y.ndim == 1 else y[:, 0]
    areas = []
    for name in X.names:
        model = RidgeClassifier().fit(X[name][:1000], target[:1000])
        areas.append(roc_auc_score(target[1000:], model.decision_function(X[name][1000:])))
    assert areas[0] > 0.75
    assert areas[1] == pytest.approx(0.5, abs=0.06)


def test_class_sizes_follow_the_weights():
    _, y = make_multiclass(100, weights=[7, 2, 1], random_state=0)
    assert np.bincount(y).tolist() == [70, 20, 10]


def test_labels_are_correlated_and_as_frequent_as_asked():
    _, Y = make_multilabel(4000, [2], 8, labels_per_row=2, random_state=0)
    assert Y.sum(axis=1).mean() == pytest.approx(2, abs=0.1)
    assert np.abs(np.corrcoef(Y.T) - np.eye(8)).max() > 0.25


@pytest.mark.parametrize(
    "bad",
    [
        {"n_rows": 0},
        {"widths": (3, 0)},
        {"signal": (1, 2, 3)},
        {"weights": (1, 2)},
        {"density": 2},
        {"dtype": int},
    ],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_multiclass(**bad)
