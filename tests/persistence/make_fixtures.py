"""Save one small model of each kind with its predictions, for test_compatibility.py.

Run ``python tests/persistence/make_fixtures.py`` once for each release that changes what a model
stores. Earlier folders stay as they are: they stand for the files that users already have.
"""

import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np

import mmbook
from mmbook.datasets import make_multiclass, make_multilabel
from mmbook.preprocessing import hide_labels, make_incomplete


def main(folder: Path) -> None:
    widths = {"text": 5, "image": 3}
    X, y = make_multiclass(80, widths, signal=3, random_state=0)
    X_multi, Y = make_multilabel(80, widths, 3, signal=3, random_state=0)
    X, X_multi = (make_incomplete(views, 0.4, random_state=0) for views in (X, X_multi))
    y = hide_labels(y, 0.6, random_state=0)
    small = {"embedding_dim": 4, "hidden_dim": 4, "max_epochs": 60, "random_state": 0}
    cases = [
        (mmbook.SLIM(), X, y),
        (mmbook.SLIMCV(), X, y),
        (mmbook.SLIMClustering(3, random_state=0), X, None),
        (mmbook.CoDiSP(**small), X_multi, Y),
        (mmbook.CoDiSPCV(**small), X_multi, Y),
    ]
    fitted = [
        (model.fit(views[:60], None if labels is None else labels[:60]), views[60:])
        for model, views, labels in cases
    ]
    folder.mkdir(parents=True)  # never overwrites a version
    for model, new in fitted:
        name = type(model).__name__
        model.save(folder / f"{name}.mmbook")
        methods = [method for method in ("predict", "predict_proba") if hasattr(model, method)]
        # The rows are kept too, so that the test does not depend on a random generator.
        rows = {view: new[view] for view in new.names}
        np.savez(folder / f"{name}.npz", **rows, **{m: getattr(model, m)(new) for m in methods})


if __name__ == "__main__":
    default = Path(__file__).parent / "saved" / version("mmbook")
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else default)
