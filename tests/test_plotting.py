"""The displays draw what the models hold."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor
from kernsmooth.plotting import BandwidthDisplay, DensityDisplay, SmootherDisplay

matplotlib.use("agg")
FRAME = pd.DataFrame(np.random.default_rng(0).lognormal(size=(5000, 2)), columns=["size", "cost"])
SIZE = FRAME[["size"]]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
def test_a_curve_leaves_out_an_outlier(kind):
    rows, ax = pd.concat([SIZE, SIZE[:1] + 1e5]), plt.subplots()[1]
    model = kind(bandwidth=0.2).fit(rows)
    display = DensityDisplay.from_estimator(model, ax=ax, color="red")
    x, y = display.line_.get_data()
    assert (display.ax_, display.figure_, ax.get_xlabel()) == (ax, ax.figure, "size")
    assert 5 < x.max() < 30
    assert_allclose(y, model.pdf(pd.DataFrame({"size": x})))


def test_contours_are_labelled_by_their_mass():
    model = BinnedKDE(bandwidth=0.3).fit(FRAME)
    display = DensityDisplay.from_estimator(model, FRAME, coverages=[0.5, 0.9])
    assert_allclose(display.contour_.levels, model.density_threshold([0.9, 0.5]))
    assert {text.get_text() for text in display.ax_.texts} == {"50%", "90%"}
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("size", "cost")


@pytest.mark.filterwarnings("error")
def test_smoother_shows_fit_band_and_data():
    model = BinnedLocalLinearRegressor(bandwidth=0.5).fit(SIZE, FRAME.cost)
    display = SmootherDisplay.from_estimator(model, SIZE, FRAME.cost, kind="prediction")
    grid = pd.DataFrame({"size": display.line_.get_xdata()})
    assert_allclose(display.line_.get_ydata(), model.predict(grid))
    assert_allclose(display.band, model.predict_interval(grid, kind="prediction"))
    assert len(display.scatter_.get_offsets()) == 3000
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("size", "cost")
    assert SmootherDisplay.from_estimator(model, coverage=None).band_ is None


def test_bandwidth_curves():
    pipeline = make_pipeline(StandardScaler(), BinnedKDE())
    search = GridSearchCV(pipeline, {"binnedkde__bandwidth": [1, 0.1, "scott", 0.3]}).fit(SIZE)
    x, y = BandwidthDisplay.from_estimator(search).line_.get_data()
    assert_allclose(x, [0.1, 0.3, 1])
    assert_allclose(y, search.cv_results_["mean_test_score"][[1, 3, 0]])
    assert DensityDisplay.from_estimator(search).line_.get_ydata().max() > 0
    model = BinnedKDE(bandwidth="least_squares_cv").fit(SIZE)
    display = BandwidthDisplay.from_estimator(model)
    assert display.best_.get_xdata()[0] == pytest.approx(model.bandwidth_[0], rel=0.1)
    assert "size" in display.ax_.get_xlabel()


def test_refusals():
    with pytest.raises(ValueError, match="at most 2 feature"):
        DensityDisplay.from_estimator(BinnedKDE(bandwidth=1).fit(np.eye(3)))
    with pytest.raises(TypeError, match="BinnedLocalLinearRegressor"):
        SmootherDisplay.from_estimator(BinnedKDE().fit(SIZE))
    with pytest.raises(ValueError, match="no cv_results_"):
        BandwidthDisplay.from_estimator(BinnedKDE(bandwidth=1).fit(SIZE))


def test_periodic_rows_are_wrapped_and_features_are_checked():
    hours = np.linspace(-3, 3, 50)[:, None]
    model = BinnedLocalLinearRegressor(bandwidth=1.0, period=24).fit(hours, hours[:, 0])
    display = SmootherDisplay.from_estimator(model, hours, hours[:, 0])
    assert display.data[0].min() >= 0 and display.grid[-1] == 24
    with pytest.raises(ValueError, match="features"):
        DensityDisplay.from_estimator(BinnedKDE(bandwidth=1.0).fit(hours * [1, 2]), hours)


def test_a_search_over_matrices():
    search = GridSearchCV(BinnedKDE(), {"bandwidth": [np.eye(2) / 4, np.eye(2) * 4]}, cv=2)
    search.fit(np.random.default_rng(0).normal(size=(20, 2)))
    assert BandwidthDisplay.from_estimator(search, feature=1).bandwidths.tolist() == [0.5, 2]
