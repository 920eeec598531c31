"""Models saved by each release still load and predict the same. make_fixtures.py writes them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mmbook

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("name", ["SLIM", "SLIMCV", "SLIMClustering", "CoDiSP", "CoDiSPCV"])
def test_saved_models_predict_as_they_did(name):
    releases = sorted(SAVED.glob("*/"))
    assert releases, "run python tests/persistence/make_fixtures.py"
    for release in releases:
        model = mmbook.load(release / f"{name}.mmbook")
        with np.load(release / f"{name}.npz") as file:
            expected = dict(file)
        X = mmbook.Views({view: expected[view] for view in ("image", "text")})

        assert type(model) is getattr(mmbook, name)
        assert model.get_params().keys() == type(model)().get_params().keys()
        assert_array_equal(model.predict(X), expected["predict"])
        if "predict_proba" in expected:
            assert_allclose(model.predict_proba(X), expected["predict_proba"], atol=1e-5)
