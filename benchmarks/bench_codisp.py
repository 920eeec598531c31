"""CoDiSP against Algorithm 1 in ordinary batched PyTorch, and the cost of predicting.

Both sides scale their inputs, and take the same number of steps with the same layer sizes and
batch size. Ours is timed through the public ``fit``.
"""

import numpy as np

from benchmarks.plain_codisp import fit_plain
from benchmarks.timing import best_time
from mmbook import CoDiSP, datasets

MSRA = {"n_rows": 15_000, "widths": (256, 225, 64, 144, 75, 128, 7), "n_labels": 50}
SCENE = {"n_rows": 2407, "widths": (49,) * 6, "n_labels": 6}


def compare_training(name, X, Y, epochs):
    model = CoDiSP(max_epochs=epochs, early_stopping=False, device="cpu", random_state=0)
    blocks = [X[modality] for modality in X.names]
    theirs = best_time(lambda: fit_plain(blocks, Y, model.embedding_dim, model.hidden_dim, epochs))
    for members, label, target in [(1, "one network", 2), (10, "per network, of ten", 4)]:
        model.set_params(n_members=members)
        yield {
            "task": f"CoDiSP fit, {name}, {epochs * -(-len(Y) // 64)} steps: {label}",
            "ours": best_time(lambda: model.fit(X, Y)) / members,
            "peer": "Algorithm 1 in plain PyTorch",
            "theirs": theirs,
            "target": target,
        }


def time_prediction():
    X, Y = datasets.make_multilabel(
        n_rows=1_000_000, widths=(24, 79), n_labels=14, dtype=np.float32, random_state=0
    )
    model = CoDiSP(max_epochs=1, early_stopping=False, device="cpu").fit(X[:2000], Y[:2000])
    for label, rows, repeats in [("one row", X[:1], 100), ("1,000,000 rows", X, 1)]:
        yield {
            "task": f"CoDiSP predict, Yeast's shape: {label}",
            "ours": best_time(lambda rows=rows: model.predict(rows), repeats),
            "peer": None,
            "theirs": None,
            "target": None,
        }


def run():
    if datasets.is_cached("scene"):
        yield from compare_training("Scene", *datasets.load("scene"), epochs=6)
    else:
        X, Y = datasets.make_multilabel(**SCENE, random_state=0)
        yield from compare_training("Scene's shape", X, Y, epochs=6)
    X, Y = datasets.make_multilabel(**MSRA, random_state=0)
    yield from compare_training("MSRA's shape", X, Y, epochs=2)
    yield from time_prediction()
