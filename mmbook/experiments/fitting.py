"""Seeding any estimator, and reading back what it chose."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy in which each ``random_state`` left at None, at any depth, is `seed`."""
    unset = {
        name: seed
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return clone(estimator).set_params(**unset)


def chosen_settings(model: Any) -> str:
    """What a fitted model picked for itself, such as ``"lambda1=0.001 lambda2=0.1"``."""
    model = model[-1] if isinstance(model, Pipeline) else model
    chosen = getattr(model, "best_params_", None) or {
        name: getattr(model, f"{name}_")
        for name in ("lambda1", "lambda2", "best_epoch")
        if hasattr(model, f"{name}_")
    }
    return " ".join(
        f"{name.rpartition('__')[2]}={f'{value:.3g}' if isinstance(value, float) else value}"
        for name, value in chosen.items()
    )
