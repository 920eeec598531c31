import pytest

from mmbook.plotting import draw_codisp, draw_slim


@pytest.mark.parametrize(
    ("draw", "part", "kept", "faded"),
    [
        (draw_slim, "regression", "Features", "Similarities"),
        (draw_slim, "consistency", "Similarities", "Features"),
        (draw_codisp, "mapping", "$x^1$", "common head"),
        (draw_codisp, "orthogonal", "common head", "LSTM"),
        (draw_codisp, "chain", "LSTM", "$x^1$"),
    ],
)
def test_highlight_fades_the_other_parts(draw, part, kept, faded):
    strength = {text.get_text(): text.get_alpha() for text in draw(part).texts}
    assert strength[faded] < strength[kept] == 1


@pytest.mark.parametrize("draw", [draw_slim, draw_codisp])
def test_every_word_is_inside_the_figure(draw):
    ax = draw()
    ax.figure.draw_without_rendering()
    for text in ax.texts:
        assert ax.figure.bbox.count_contains(text.get_window_extent().corners()) == 4, text
    with pytest.raises(ValueError, match="highlight must be"):
        draw("everything")
