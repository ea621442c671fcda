"""A slider needs no kernel, and a colour bar hides no value."""

import base64
import html
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

from pde_nn import Grid
from pde_nn.lessons import Slider, panels, show_field


def draw(height):
    panels("", width=1, height=1)[0].axhline(height, color=str(height))


def test_a_slider_holds_every_picture_and_shows_the_first_without_a_script():
    figures = plt.get_fignums()
    slider = Slider(draw, "a<b", [0.1, 0.5, 0.9], start=0.5)
    page = slider._repr_html_()
    handler = html.unescape(re.search(r'oninput="([^"]*)"', page)[1])
    pictures = [base64.b64decode(each) for each in re.findall(r'base64,([^"]*)', handler)]
    shown = base64.b64decode(re.search(r'<img src="data:image/png;base64,([^"]*)', page)[1])

    assert len(set(pictures)) == 3
    assert shown == pictures[1] == slider._repr_png_()
    assert "a<b" not in page
    assert plt.get_fignums() == figures


@pytest.mark.parametrize(
    ("drawing", "start", "message"),
    [(draw, 0.3, "cannot start at 0.3. Choose one of 0.1, 0.5"), (abs, 0.1, "made no figure")],
)
def test_a_slider_refuses(drawing, start, message):
    with pytest.raises(ValueError, match=message):
        Slider(drawing, "a", [0.1, 0.5], start)


@pytest.mark.parametrize(
    ("limits", "span", "arrows"),
    [(None, (0, 1.45), "neither"), ((0, 0.8), (0, 0.8), "max"), ((0.2, 0.8), (0.2, 0.8), "both")],
)
def test_a_colour_bar_spans_the_values_or_shows_that_it_does_not(limits, span, arrows):
    (ax,) = panels("")
    show_field(
        ax, Grid((0, 1), (0, 1), 4), np.linspace(0, 1.45, 16).reshape(4, 4), limits, label="G"
    )
    plt.close()
    assert ax.images[0].get_clim() == span
    assert ax.images[0].colorbar.extend == arrows


def test_a_slider_starts_at_a_value_that_rounding_has_moved():
    assert "a = 0.3" in repr(Slider(draw, "a", np.arange(0, 0.5, 0.1), start=0.3))
