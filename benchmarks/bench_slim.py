"""SLIM through its public ``fit``: against the paper's algorithm and scikit-learn, and at scale."""

import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.semi_supervised import SelfTrainingClassifier

from benchmarks.literal_slim import literal_slim
from benchmarks.timing import best_time
from mmbook import SLIM, SLIMCV, LabelledKFold, Views, datasets
from mmbook.experiments import slim_split
from mmbook.matrices import dense, spread_rows
from mmbook.preprocessing import FillAndConcatenate, hide_labels
from mmbook.slim import PAPER_GRID

LARGE = {
    "1,000,000 rows × 3 dense modalities of 100": {"n_rows": 1_000_000, "widths": (100,) * 3},
    "200,000 rows × 3 sparse modalities of 60,000": {
        "n_rows": 200_000,
        "widths": (60_000,) * 3,
        "density": 50 / 60_000,
    },
}


def scaled(model, X):
    """The features that ``model`` sees, so that a peer gets the same."""
    parts = zip(X.names, X.present.T, model.scalings_, strict=True)
    return Views({n: spread_rows(s.transform(X.observed(n)), p) for n, p, s in parts}, X.present)


def compare_fits(name, split):
    X, y = split.X_train, split.y_train
    model = SLIM()
    ours = best_time(lambda: model.fit(X, y), repeats=5)
    accuracy = model.score(split.X_test, split.y_test)
    train, test = scaled(model, X), scaled(model, split.X_test)

    matrices, values = [np.nan_to_num(dense(train[n])) for n in X.names], []
    problem = matrices, X.present, y, model.lambda1_, model.lambda2_
    yield {
        "task": f"SLIM fit, {name}",
        "ours": ours,
        "peer": "the paper's algorithm, 150 steps",
        "theirs": best_time(lambda: values.append(literal_slim(*problem)[1]), repeats=1),
        "target": 100,
        "note": f"objective {model.objective_[-1]:.7f} against {values[-1]:.7f}",
    }
    # Mean-filled rows are dense; zero-filled ones stay sparse, which is the peer at its fastest.
    for fill, store, target in [("mean", dense, 10), ("zero", sparse.csr_matrix, None)]:
        filler = FillAndConcatenate(fill).fit(train)
        rows = store(filler.transform(train))
        peer = SelfTrainingClassifier(LogisticRegression(C=10, max_iter=1000))
        theirs = best_time(lambda peer=peer, rows=rows: peer.fit(rows, y), repeats=1)
        their_accuracy = peer.score(store(filler.transform(test)), split.y_test)
        yield {
            "task": f"SLIM fit, {name}",
            "ours": ours,
            "peer": f"self-trained logistic regression, {fill}-filled",
            "theirs": theirs,
            "target": target,
            "note": f"accuracy {accuracy:.3f} against {their_accuracy:.3f}",
        }


def compare_searches(name, split):
    X, y, folds = split.X_train, split.y_train, LabelledKFold(5)
    searches = SLIMCV("paper", cv=folds), GridSearchCV(SLIM(), PAPER_GRID, cv=folds)
    with warnings.catch_warnings(action="ignore"):  # the grid's corners need not converge
        ours, theirs = (best_time(lambda s=s: s.fit(X, y), 1, threads=(1,)) for s in searches)
    accuracies = [search.score(split.X_test, split.y_test) for search in searches]
    yield {
        "task": f"SLIMCV, the paper's 11×11 grid, {name}",
        "ours": ours,
        "peer": "GridSearchCV(SLIM())",
        "theirs": theirs,
        "target": 5,
        "note": "one core each; accuracy {:.3f} against {:.3f}".format(*accuracies),
    }
    plain, search = (best_time(lambda m=m: m.fit(X, y), 2, (1,)) for m in (SLIM(), SLIMCV()))
    note = f"{search / plain:.0f} plain fits (target: at most 30)"
    yield {"task": f"SLIMCV, default search, {name}", "ours": search, "note": note}


def time_scale(name, shape):
    X, truth = datasets.make_multiclass(n_classes=5, random_state=0, **shape)
    matrices, y = [X[modality] for modality in X.names], hide_labels(truth, 0.1, 0)
    present = np.random.default_rng(0).random(X.present.shape) < 0.6
    present[~present.any(axis=1), 0] = True
    model, tenth = SLIM(), len(X) // 10
    small = [matrix[:tenth] for matrix in matrices]
    seconds_small = best_time(lambda: model.fit(Views(small, present[:tenth]), y[:tenth]), 2)
    seconds = best_time(lambda: model.fit(Views(matrices, present), y), 1)

    tracemalloc.start()
    model.fit(Views(matrices, present), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = sum(
        m.data.nbytes + m.indices.nbytes if sparse.issparse(m) else m.nbytes for m in matrices
    )
    X = Views(matrices, present)
    parts = [
        (X.observed(n), model.label_matrix_[p]) for n, p in zip(X.names, present.T, strict=True)
    ]
    bare = best_time(lambda: [A @ (A.T @ F) for A, F in parts])
    yield {
        "task": f"SLIM fit, {name}",
        "ours": seconds,
        "note": f"{seconds / seconds_small:.1f}× the time of a tenth of the rows "
        f"(target: at most 13); working memory {peak / size:.2f}× the input (under 2); "
        f"{model.n_iter_} iterates, {seconds / bare:.0f} bare passes in all",
    }
    for rows, repeats in [(X[:1], 100), (X, 1)]:
        seconds = best_time(lambda rows=rows: model.predict(rows), repeats)
        yield {"task": f"SLIM predict, {len(rows):,} of those rows", "ours": seconds}
    yield {"task": "Views of those rows", "ours": best_time(lambda: Views(matrices, present), 1)}
    yield {
        "task": "Views, every other row",
        "ours": best_time(lambda: X[np.arange(0, len(X), 2)], 1),
    }


def time_imports():
    def start(code):
        return best_time(lambda: subprocess.run([sys.executable, "-c", code], check=True), 3, (1,))

    yield {"task": "Start Python and `import mmbook`", "ours": start("import mmbook")}
    yield {
        "task": "Start Python and import `SLIM`",
        "ours": start("from mmbook import SLIM"),
        "peer": "import `LogisticRegression`",
        "theirs": start("from sklearn.linear_model import LogisticRegression"),
    }


def run():
    yield from time_imports()
    if datasets.is_cached("cora"):
        split = slim_split(*datasets.load("cora"), seed=0)
        yield from compare_fits("Cora", split)
        yield from compare_searches("Cora", split)
    yield from compare_searches("digits", slim_split(*datasets.load("digits"), seed=0))
    for name, shape in LARGE.items():
        yield from time_scale(name, shape)
