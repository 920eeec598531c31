"""The one figure style of the book."""

from pathlib import Path

import matplotlib as mpl
import matplotlib.style
from matplotlib.rcsetup import cycler

# The Okabe-Ito colours, which stay distinct under the common kinds of colour blindness.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#222222"
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK)

GREY = "#8C8C8C"  # baselines and guide lines
ABSENT = "#E3E3E3"  # what was not measured
DIVERGING = "RdBu_r"  # the colour map for signed values


def use_style() -> None:
    """Give every later Matplotlib figure the book's fonts, sizes and colour-blind-safe colours.

    Each chapter calls this in its first cell, starting with Chapter 1.
    """
    matplotlib.style.use(Path(__file__).with_name("book.mplstyle"))
    mpl.rcParams["axes.prop_cycle"] = cycler(color=COLOURS)
