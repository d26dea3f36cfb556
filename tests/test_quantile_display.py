"""The plot of quantile curves."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

from kernsmooth import BinnedKDE, ConditionalKDE
from kernsmooth.plotting import QuantileDisplay

AGES = pd.DataFrame({"age": np.random.default_rng(0).uniform(1, 18, 800)})
MASSES = (AGES.age * np.random.default_rng(1).lognormal(1, 0.2, 800)).rename("mass")
MODEL = ConditionalKDE().fit(AGES, MASSES)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_curves_are_the_models_and_are_named():
    display = QuantileDisplay.from_estimator(MODEL, AGES, MASSES, [0.025, 0.5], color="k", lw=3)
    for line, level in zip(display.lines_, [0.025, 0.5], strict=True):
        x, y = line.get_data()
        assert_allclose(y, MODEL.predict(pd.DataFrame({"age": x}), level))
        assert (line.get_color(), line.get_linewidth()) == ("k", 3)
    assert [text.get_text() for text in display.ax_.get_legend().texts] == ["50%", "2.5%"]
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("age", "mass")
    assert len(display.scatter_.get_offsets()) == 800


def test_without_rows_the_curves_span_the_data_or_the_period():
    display = QuantileDisplay.from_estimator(MODEL, legend=False, yscale="log")
    assert_allclose(display.grid[[0, -1]], [AGES.age.min(), AGES.age.max()])
    assert display.ax_.get_legend() is display.scatter_ is None
    assert display.ax_.get_yscale() == "log"
    periodic = ConditionalKDE(period=24).fit(AGES, MASSES)
    assert_allclose(QuantileDisplay.from_estimator(periodic).grid[[0, -1]], [0, 24])


def test_dates_make_a_date_axis():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=800)})
    display = QuantileDisplay.from_estimator(ConditionalKDE().fit(days, MASSES), days, MASSES)
    assert display.lines_[0].get_xdata()[0] == np.datetime64("2020-01-01")


def test_what_cannot_be_drawn_is_refused_by_name():
    with pytest.raises(TypeError, match="'colour'"):
        QuantileDisplay.from_estimator(MODEL, colour="k")
    with pytest.raises(TypeError, match="Pass a fitted ConditionalKDE"):
        QuantileDisplay.from_estimator(BinnedKDE().fit(AGES))
    with pytest.raises(ValueError, match="Pass both"):
        QuantileDisplay.from_estimator(MODEL, y=MASSES)
    with pytest.raises(ValueError, match="at most 1 feature"):
        QuantileDisplay.from_estimator(ConditionalKDE().fit(AGES.assign(m=MASSES), AGES.age))
    with pytest.raises(ValueError, match="at least one level"):
        QuantileDisplay.from_estimator(MODEL, quantiles=[])
