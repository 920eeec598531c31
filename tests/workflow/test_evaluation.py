from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mmbook import LabelledKFold, Views
from mmbook.workflow import evaluate, format_scores


class Sign(BaseEstimator):
    """Predicts from the sign of the first modality, and records the ids that it is shown."""

    calls: ClassVar[list] = []

    def fit(self, X, y):
        self.seen_, self.n_labels_ = set(X.index), y.shape[1:]
        return self

    def predict_proba(self, X):
        return (X[X.names[0]] > 0).astype(float)

    def predict(self, X):
        self.calls.append((self.seen_, set(X.index)))
        positive = self.predict_proba(X)
        return positive if self.n_labels_ else np.where(positive[:, 0], "1", "-1")


@pytest.fixture
def data():
    Sign.calls.clear()
    rng = np.random.default_rng(0)
    y = np.where(rng.random(100) < 0.3, 1, -1)
    a, b = (y[:, None] * signal + rng.normal(size=(100, 2)) for signal in (0.8, 0))
    b[60:] = np.nan
    return Views({"a": a, "b": b}), y


def test_scores_equal_those_computed_directly(data):
    X, y = data
    scores = evaluate(X, pd.Series(y), Sign())
    a, b = np.sign(X["a"][:, 0]), np.sign(X["b"][:60, 0])
    assert scores["rows"].tolist() == [100, 100, 100, 100, 60]
    assert scores.loc["Sign", "accuracy"] == pytest.approx(np.mean(a == y))
    assert scores.loc["Sign", "balanced accuracy"] == pytest.approx(balanced_accuracy_score(y, a))
    assert scores.loc["most common class", "accuracy"] == pytest.approx(np.mean(y == -1))
    assert scores.loc["b alone", "accuracy"] == pytest.approx(np.mean(b == y[:60]))
    assert scores.loc["b alone", "all modalities"] == pytest.approx(np.mean((a == y)[:60]))


def test_the_baseline_is_scikit_learns_logistic_regression(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    expected = cross_val_predict(pipeline, X["a"], y, cv=LabelledKFold(unlabelled=None)) == y
    scores = evaluate(X.select(["a"]), pd.Series(y), Sign())
    assert scores.loc["logistic regression", "accuracy"] == pytest.approx(expected.mean())


def test_scored_rows_are_never_trained_on_and_unlabelled_rows_always(data):
    X, y = data
    evaluate(X.select(["a"]), pd.Series(y).where(np.arange(100) >= 20), Sign())
    assert len(Sign.calls) == 5
    for seen, scored in Sign.calls:
        assert not seen & scored
        assert seen >= set(range(20))
    assert set().union(*(scored for _, scored in Sign.calls)) == set(range(20, 100))


def test_large_data_is_sampled_and_says_so(data):
    X, y = data
    scores = evaluate(X, pd.Series(y), Sign(), max_rows=50, enough=20)
    assert scores.loc["Sign", "rows"] == 20
    assert "a sample of 50 rows, 2 of 5 folds" in format_scores(scores)


def test_several_targets_are_scored_on_their_known_cells(data):
    X, y = data
    labels = pd.DataFrame({"u": np.where(y > 0, "yes", "no"), "v": X["a"][:, 0] > 0}, dtype=object)
    labels.iloc[:30, 1] = None
    known = labels.notna().to_numpy()
    true = np.column_stack([y > 0, X["a"][:, 0] > 0])
    expected = f1_score(true[known], (X["a"] > 0)[known])
    assert evaluate(X, labels, Sign()).loc["Sign", "micro-F1"] == pytest.approx(expected)


def test_a_model_that_loses_is_told_so(data):
    X, y = data
    assert "does not beat" in format_scores(evaluate(X, pd.Series(-y), Sign()))
