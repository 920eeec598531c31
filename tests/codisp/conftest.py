"""A small problem whose labels depend on all three modalities."""

import numpy as np
import pytest

from mmbook import Views


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    a, b, c = (rng.normal(size=(300, width)) for width in (4, 3, 2))
    Y = np.column_stack([a[:, 0] > 0, b[:, 0] > 0.5, a[:, 1] + c[:, 0] > 0]).astype(int)
    return Views({"a": a, "b": b, "c": c}), Y
