"""Figures and sliders that work in a live notebook, in a saved one and in static HTML."""

import base64
import html
import io
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

MAX_FRAMES = 25
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"

_SCREEN_DPI = 96
_PIXEL_RATIO = 1.5  # image pixels per screen pixel: sharp text at a modest file size

# An inline handler needs no script file, so it also runs in a trusted notebook with no kernel.
_SWAP_FRAME = (
    "const box = this.closest('.mmbook-slider'), image = box.querySelector('img'), "
    "frame = box.querySelectorAll('[data-src]')[this.value].dataset; "
    "image.src = frame.src; image.alt = frame.alt; "
    "box.querySelector('output').textContent = frame.text; "
    "this.setAttribute('aria-valuetext', frame.text);"
)


class _Frame(NamedTuple):
    """A rendered figure."""

    png: str  # base64
    width: int  # in screen pixels
    alt: str

    @property
    def source(self) -> str:
        return f"data:image/png;base64,{self.png}"

    @property
    def tag(self) -> str:
        return (
            f'<img src="{self.source}" alt="{html.escape(self.alt)}" width="{self.width}" '
            'style="max-width: 100%; height: auto">'
        )


def show(figure: Figure | Axes, *, alt: str) -> None:
    """Show a figure in a notebook as a small PNG with alternative text, and close it.

    Every figure from Chapter 1 on is shown this way. Needs IPython.

    Parameters
    ----------
    figure : Figure or Axes
        What to show. An Axes stands for the whole figure that holds it.
    alt : str
        What the figure shows, for a reader who cannot see it.
    """
    _display(_render(figure, alt), {})


def slider(
    draw: Callable[[Any], Figure | Axes],
    values: Iterable[Any],
    *,
    label: str,
    alt: str,
    start: Any = None,
) -> None:
    """Show a figure with a slider that moves through the values of one parameter.

    Each value is drawn once, straight away. A running notebook shows the frames through an
    ipywidget, a web page through a plain range input, and any other viewer shows the starting
    frame. Chapter 1 has the first example. Needs IPython and ipywidgets.

    Parameters
    ----------
    draw : callable
        ``draw(value)`` makes a new figure and returns it, or one of its Axes.
    values : iterable
        From 2 to 25 numbers or strings, in the order of the slider.
    label : str
        The parameter's name, as plain text.
    alt : str
        What the figure shows and how it changes, for a reader who cannot see it.
    start : optional
        The value shown at first. By default, the first of `values`.
    """
    values = list(values)
    if not 2 <= len(values) <= MAX_FRAMES:
        raise ValueError(f"A slider takes 2 to {MAX_FRAMES} values, got {len(values)}.")
    if start is not None and start not in values:
        raise ValueError(f"start={start!r} is not one of the slider's values.")
    position = 0 if start is None else values.index(start)

    texts = [_as_text(value) for value in values]
    frames = [_render(draw(value), alt) for value in values]
    frames = [
        frame._replace(alt=f"{frame.alt} ({label}: {text})")
        for frame, text in zip(frames, texts, strict=True)
    ]
    richer = {
        WIDGET_MIME_TYPE: _live_slider(frames, texts, label, position),
        "text/html": _static_slider(frames, texts, label, position),
    }
    _display(frames[position], richer)


def drop_widgets(notebook: dict[str, Any]) -> None:
    """Leave each slider of a notebook with its stored frames: a widget dies with its kernel."""
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            if "image/png" in output.get("data", {}):
                output["data"].pop(WIDGET_MIME_TYPE, None)


def _as_text(value: Any) -> str:
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    return f"{float(value):.4g}" if is_fraction else str(value)


def _render(drawn: Figure | Axes, alt: str) -> _Frame:
    """Turn a figure into a 256-colour PNG, a third of the size of a full-colour one."""
    figure = drawn.get_figure(root=True) if isinstance(drawn, Axes) else drawn
    if not isinstance(figure, Figure):
        raise TypeError(f"Expected a Matplotlib Figure or Axes, got {type(drawn).__name__}.")
    plt.close(figure)  # or the notebook would show it a second time
    if not alt.strip():
        raise ValueError("alt must say what the figure shows.")

    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(
        full, format="png", dpi=_SCREEN_DPI * _PIXEL_RATIO, pil_kwargs={"compress_level": 0}
    )
    image = Image.open(full).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(small, format="png")
    png = base64.b64encode(small.getvalue()).decode("ascii")
    return _Frame(png, round(image.width / _PIXEL_RATIO), " ".join(alt.split()))


def _display(frame: _Frame, richer: dict[str, Any]) -> None:
    """Send one output in several forms, of which each viewer picks the best it knows."""
    from IPython.display import display

    display(
        {**richer, "image/png": frame.png, "text/plain": frame.alt},
        metadata={"image/png": {"width": frame.width, "alt": frame.alt}},
        raw=True,
    )


def _live_slider(
    frames: list[_Frame], texts: list[str], label: str, position: int
) -> dict[str, Any]:
    import ipywidgets

    control = ipywidgets.SelectionSlider(
        options=[(text, index) for index, text in enumerate(texts)],
        value=position,
        description=label,
        style={"description_width": "initial"},
        layout={"width": "30em", "max_width": "95%"},
    )
    picture = ipywidgets.HTML(frames[position].tag)
    ipywidgets.dlink((control, "value"), (picture, "value"), lambda index: frames[index].tag)
    box = ipywidgets.VBox([control, picture])
    return {"model_id": box.model_id, "version_major": 2, "version_minor": 0}


def _static_slider(frames: list[_Frame], texts: list[str], label: str, position: int) -> str:
    stored = "".join(
        f'<span hidden data-text="{html.escape(text)}" data-alt="{html.escape(frame.alt)}" '
        f'data-src="{frame.source}"></span>\n'
        for frame, text in zip(frames, texts, strict=True)
    )
    text = html.escape(texts[position])
    return (
        '<div class="mmbook-slider tex2jax_ignore mathjax_ignore">\n'
        f'<div><label>{html.escape(label)} <input type="range" min="0" max="{len(frames) - 1}" '
        f'value="{position}" aria-valuetext="{text}" autocomplete="off" oninput="{_SWAP_FRAME}">'
        f"</label> <output>{text}</output></div>\n{frames[position].tag}\n{stored}</div>"
    )
