import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mmbook import SLIM, CoDiSP, Views, load
from mmbook.io import write_table
from mmbook.workflow import (
    choose_estimator,
    describe_model,
    fit_model,
    predict_table,
    read_modality,
)


@pytest.fixture(scope="module")
def data():
    """Three well separated groups."""
    group = np.arange(90) % 3
    ids = [f"p{i}" for i in range(90)]
    features = np.eye(3)[group] + np.random.default_rng(0).normal(0, 0.05, (90, 3))
    frame = pd.DataFrame(features, ids)
    return Views({"a": frame, "b": frame[30:]}), pd.Series(group, ids)


@pytest.mark.parametrize(
    ("shape", "n_targets", "search", "expected"),
    [
        ((10, 5_000), 1, None, "SLIMCV"),
        ((400_000, 1), 1, None, "SLIM"),
        ((10, 5), 1, False, "SLIM"),
        ((10, 5), 2, None, "CoDiSPCV"),
        ((10, 5_000), 2, None, "CoDiSP"),
        ((50_000, 1), 2, None, "CoDiSP"),
        ((50_000, 1), 2, True, "CoDiSPCV"),
    ],
)
def test_settings_are_searched_unless_the_data_is_large(shape, n_targets, search, expected):
    labels = pd.DataFrame(np.ones((shape[0], n_targets)))
    assert type(choose_estimator(Views([np.ones(shape)]), labels, search)).__name__ == expected


def test_minus_one_is_a_class(data):
    X, group = data
    labels = (group - 1).where(np.arange(90) < 60)[::-1].rename("y")
    table = predict_table(fit_model(X, labels), X)
    probabilities = ["probability_-1", "probability_0", "probability_1"]
    assert table.columns.tolist() == ["prediction", *probabilities, "n_modalities"]
    assert table["prediction"].tolist() == (group - 1).astype(str).tolist()
    assert table["n_modalities"].tolist() == [1] * 30 + [2] * 60
    assert_allclose(table[probabilities].sum(axis=1), 1)


def test_several_targets_come_back_in_their_own_words(data, tmp_path):
    X, group = data
    labels = pd.DataFrame(
        {
            "stage": group.map({0: "I", 1: "II", 2: "III"}),
            "marker": group.map({0: "+", 1: "-", 2: "-"}),
            "sex": group.map({0: "f", 1: "m", 2: "f"}),
            "never": "0",
        }
    )
    net = CoDiSP(max_epochs=60, learning_rate=0.01, early_stopping=False, random_state=0)
    partly = labels.mask(np.random.default_rng(0).random(labels.shape) < 0.2)
    fit_model(X, partly, net).save(tmp_path / "model")
    model = load(tmp_path / "model")
    table = predict_table(model, X)
    for name in labels:
        assert table[f"prediction_{name}"].tolist() == labels[name].tolist()
    assert table["prediction"][:3].tolist() == ["stage=I; marker", "stage=II; sex=m", "stage=III"]
    assert "Target 'stage': 'I', 'II', 'III'" in describe_model(model)


def test_a_model_fitted_in_python_keeps_its_label_and_column_names(data, tmp_path):
    X, group = data
    Y = pd.DataFrame({"first": group == 0, "last": group == 2})
    model = CoDiSP(max_epochs=2, early_stopping=False, random_state=0).fit(X, Y)
    write_table(pd.DataFrame(X["a"], X.index).iloc[:, ::-1], tmp_path / "a.csv")
    table = predict_table(model, {"a": read_modality(model, "a", tmp_path / "a.csv")})
    expected = model.predict_proba(X.select(["a"]))
    assert_allclose(table[["probability_first", "probability_last"]], expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [(np.arange(90) / 7, "90 different values"), ("a", "only one class"), (None, "no label")],
)
def test_a_target_that_is_no_set_of_classes_is_refused(data, values, message):
    X, _ = data
    with pytest.raises(ValueError, match=message):
        fit_model(X, pd.Series(values, X.index, name="y", dtype=object), SLIM())
