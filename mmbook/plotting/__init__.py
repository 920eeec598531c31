"""The book's figure style, its sliders, and one-call plots of data and fitted models."""

from mmbook.plotting.display import show, slider
from mmbook.plotting.style import (
    ABSENT,
    BLACK,
    BLUE,
    COLOURS,
    DIVERGING,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    use_style,
)

__all__ = [
    "ABSENT",
    "BLACK",
    "BLUE",
    "COLOURS",
    "DIVERGING",
    "GREEN",
    "GREY",
    "ORANGE",
    "PURPLE",
    "RED",
    "SKY",
    "show",
    "slider",
    "use_style",
]
