import base64
import io

import ipywidgets
import matplotlib.pyplot as plt
import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image

from mmbook.plotting import COLOURS, show, slider, use_style
from mmbook.plotting.display import WIDGET_MIME_TYPE


@pytest.fixture
def shown(monkeypatch):
    """The outputs that a notebook would receive."""
    outputs = []
    monkeypatch.setattr("IPython.display.display", lambda data, **_: outputs.append(data))
    return outputs


def grey_square(level):
    return plt.figure(figsize=(0.5, 0.5), facecolor=str(level))


def pixels(encoded):
    png = base64.b64decode(encoded.rpartition(",")[2])
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)


def test_show_sends_a_faithful_smaller_picture_once(shown):
    use_style()
    figure, ax = plt.subplots()
    ax.plot(np.random.default_rng(0).normal(size=(20, 4)))
    assert [line.get_color() for line in ax.lines] == list(COLOURS[:4])
    full = io.BytesIO()
    figure.savefig(full, dpi=144)

    show(ax, alt="Four\n    lines.")
    (output,) = shown
    assert output["text/plain"] == "Four lines."
    assert np.abs(pixels(output["image/png"]) - Image.open(full).convert("RGB")).max() < 20
    assert len(base64.b64decode(output["image/png"])) < len(full.getvalue()) / 2
    assert not plt.get_fignums()


def test_slider_holds_each_frame_and_starts_where_told(shown):
    slider(grey_square, np.array([0, 0.2, 1]), label="level", alt="A square.", start=0.2)
    (output,) = shown
    page = BeautifulSoup(output["text/html"], "html.parser")
    frames = page.select("[data-src]")
    assert [pixels(frame["data-src"]).mean() for frame in frames] == [0, 51, 255]
    assert [frame["data-text"] for frame in frames] == ["0", "0.2", "1"]
    assert pixels(page.img["src"]).mean() == pixels(output["image/png"]).mean() == 51
    assert (page.input["value"], page.img["alt"]) == ("1", "A square. (level: 0.2)")
    assert not plt.get_fignums()


def test_moving_the_widget_swaps_its_picture(shown):
    slider(grey_square, [0, 1], label="level", alt="A square.")
    model = "IPY_MODEL_" + shown[0][WIDGET_MIME_TYPE]["model_id"]
    control, picture = ipywidgets.widget_serialization["from_json"](model, None).children
    for index, level in [(1, 255), (0, 0)]:
        control.index = index
        assert pixels(BeautifulSoup(picture.value, "html.parser").img["src"]).mean() == level


def test_markup_in_a_label_value_or_alt_stays_text(shown):
    text = '"><b>bold</b> & more'
    slider(lambda _: grey_square(0), [text, "plain"], label=text, alt=text)
    page = BeautifulSoup(shown[0]["text/html"], "html.parser")
    assert page.b is None
    assert page.output.text == page.label.text.strip() == text
    assert page.img["alt"] == f"{text} ({text}: {text})"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"values": [0]}, ValueError, "2 to 25 values"),
        ({"values": range(26)}, ValueError, "2 to 25 values"),
        ({"start": 0.5}, ValueError, "not one of"),
        ({"alt": " "}, ValueError, "alt must say"),
        ({"draw": lambda _: None}, TypeError, "Figure or Axes, got NoneType"),
    ],
)
def test_bad_sliders_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        slider(**{"draw": grey_square, "values": [0, 1], "label": "a", "alt": "b", **arguments})
