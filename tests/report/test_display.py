import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import dataworth
from dataworth.base.methods import METHODS
from dataworth.base.words import number, percent
from dataworth.display.plots import plot_curves
from dataworth.display.style import to_png

NAMES = ["<b>x</b>", r"$\frac{$", "costs $5 to $6", r"back\$lash $", "北京", "two\nlines"]


def valued(**options):
    X = np.random.default_rng(0).normal(size=(120, 2))
    y = X.sum(axis=1)
    return dataworth.value(Ridge(), X[:60], y[:60], X[60:], y[60:], **options)


@pytest.mark.filterwarnings("error")
def test_any_name_can_label_a_chart_and_global_settings_stay():
    before = matplotlib.rcParams.copy()
    result = valued(groups=NAMES * 10, method="exact")
    figure = result.plot()
    assert to_png(figure).startswith(b"\x89PNG")
    assert sorted(bar.get_width() for bar in figure.axes[0].patches) == sorted(result.values)
    assert "R²" in figure.axes[0].get_xlabel()
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_a_notebook_shows_names_as_text():
    html = valued(groups=NAMES * 10, method="exact")._repr_html_()
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "not converged" not in html


def test_a_stopped_result_says_so_in_a_notebook():
    result = valued(max_fits=100, precision=0.001)
    assert "not converged" in result._repr_html_()
    assert "50 more" in result._repr_html_()
    figure = result.plot()
    assert "not converged" in figure.get_suptitle()
    assert figure._repr_png_().startswith(b"\x89PNG")
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), np.sort(result.values))


def test_numbers_are_written_for_readers():
    written = map(number, [0.000123456, -12345.6, 1e-17, None, float("inf")])
    assert list(written) == ["0.000123", "−12,346", "0", "–", "–"]
    assert percent(-0.0001) == "0%"


def test_every_method_gets_a_curve_of_its_own_beside_random():
    orders = [*(one.title for name, one in METHODS.items() if name != "auto"), "Suspects", "Random"]
    curves = pd.DataFrame({"order": orders, "share": 0.0, "score": 0.5})
    lines = plot_curves(curves, "Title", "x", "y").axes[0].lines
    assert [line.get_label() for line in lines] == orders
    assert len({line.get_marker() for line in lines}) == len(orders)
