"""What the one-call plots share."""

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.axis import Axis


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 3.4) -> Axes:
    """The caller's Axes, or one in a new figure of this size in inches."""
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def name_ticks(axis: Axis, names: Iterable[Any], **style: Any) -> None:
    """Put a name at each of 0, 1, 2 and so on. Dollar signs in a name stay text, not maths."""
    texts = [str(name) for name in names]
    axis.set_ticks(range(len(texts)), texts, parse_math=False, **style)
