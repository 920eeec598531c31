"""scikit-learn's multi-label learners, on the concatenated and standardised modalities."""

from typing import Any

from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from mmbook.matrices import dense
from mmbook.preprocessing import FillAndConcatenate


def multi_label_baselines() -> dict[str, Pipeline]:
    """Binary relevance, classifier chains, extra trees and an MLP, by name (Chapter 12).

    Each is an unfitted pipeline that takes `Views`. Micro-F1 on a fifth of the training rows
    picks its regularisation, and it is then fitted on all of them.
    """
    logistic = LogisticRegression(solver="newton-cholesky")
    strengths = {"estimator__C": [0.01, 0.1, 1.0, 10.0]}
    return {
        "binary relevance": _tuned(OneVsRestClassifier(logistic), strengths),
        "classifier chain": _tuned(ClassifierChain(logistic), strengths),
        "extra trees": _tuned(ExtraTreesClassifier(), {"max_features": ["sqrt", 0.2]}),
        # A fixed number of epochs, so that the weight penalty alone limits the fit.
        "MLP": _tuned(MLPClassifier((128,), max_iter=100), {"alpha": [0.01, 0.3, 3.0]}),
    }


def _tuned(classifier: Any, grid: dict[str, list[Any]]) -> Pipeline:
    holdout = ShuffleSplit(1, test_size=0.2, random_state=0)
    search = GridSearchCV(classifier, grid, scoring="f1_micro", cv=holdout, error_score="raise")
    return make_pipeline(FillAndConcatenate(), FunctionTransformer(dense), StandardScaler(), search)
