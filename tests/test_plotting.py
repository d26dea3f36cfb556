"""The displays draw what the models hold."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose
from scipy import integrate
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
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


def legend_of(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def marks_of(display):
    return {text.get_gid(): text.get_text() for text in display.ax_.texts}


@pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
def test_a_curve_leaves_out_an_outlier(kind):
    rows, ax = pd.concat([SIZE, SIZE[:1] + 1e5]), plt.subplots()[1]
    model = kind(bandwidth=0.2).fit(rows)
    display = DensityDisplay.from_estimator(model, ax=ax, color="red")
    x, y = display.line_.get_data()
    assert (display.ax_, display.figure_, ax.get_xlabel()) == (ax, ax.figure, "size")
    assert 5 < x.max() < 30
    share, _, end = marks_of(display)["right"].split()
    assert float(share[:-1]) / 100 == pytest.approx((rows["size"] > x.max()).mean(), rel=0.15)
    assert float(end) == pytest.approx(x.max(), rel=0.01)
    assert_allclose(y, model.pdf(pd.DataFrame({"size": x})))


def test_contours_are_labelled_by_their_mass():
    model = BinnedKDE(bandwidth=0.3).fit(FRAME)
    display = DensityDisplay.from_estimator(model, FRAME, coverages=[0.5, 0.9])
    assert_allclose(display.contour_.levels, model.density_threshold([0.9, 0.5]))
    assert_allclose(display.regions_.levels[:-1], display.contour_.levels)
    assert legend_of(display) == ["50%", "90%"]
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


def test_a_halving_search_marks_its_winner():
    grid = {"bandwidth": np.geomspace(0.005, 3, 18)}
    search = HalvingGridSearchCV(BinnedKDE(), grid, cv=2, random_state=0).fit(SIZE)
    display, results = BandwidthDisplay.from_estimator(search), search.cv_results_
    assert results["mean_test_score"].argmax() != search.best_index_
    assert display.best_.get_xdata()[0] == search.best_params_["bandwidth"]
    assert [len(line.get_xdata()) for line in display.lines_] == search.n_candidates_


def test_a_selector_that_wins_a_search_is_marked():
    search = GridSearchCV(BinnedKDE(), {"bandwidth": [30, 100, "scott"]}, cv=2).fit(SIZE)
    marked = BandwidthDisplay.from_estimator(search).best_.get_xdata()[0]
    assert marked == search.best_estimator_.bandwidth_[0] < 1


@pytest.mark.parametrize("xscale", ["log", "symlog"])
def test_logarithmic_axes_show_a_heavy_tail(xscale):
    X = np.random.default_rng(0).pareto(1, (5000, 1))
    model = BinnedKDE(bandwidth=0.1).fit(X)
    display = DensityDisplay.from_estimator(model, xscale=xscale, yscale="log")
    x, y = display.line_.get_data()
    assert (display.ax_.get_xscale(), display.ax_.get_yscale()) == (xscale, "log")
    assert x.max() > X.max() and np.diff(x[(x > 0.1) & (x < 2)]).max() < 0.05
    assert_allclose(y, model.pdf(x[:, None]))
    lone_peak = model.pdf([[X.max()]])[0]
    assert lone_peak / 1e4 < display.ax_.get_ylim()[0] < lone_peak / 10 < y[x > X.max() - 1].max()


@pytest.mark.parametrize("n_features", [1, 2])
def test_narrow_far_apart_clusters_are_resolved(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, n_features)) + 1000 * rng.integers(3, size=(2000, 1))
    display = DensityDisplay.from_estimator(BinnedKDE(bandwidth=0.4).fit(X))
    peaks = [display.values[np.abs(display.axes[0] - x) < 5].max() for x in (0, 1000, 2000)]
    assert_allclose(peaks, (2 * np.pi * 1.16) ** (-n_features / 2) / 3, rtol=0.25)


def test_a_curve_shades_its_densest_region_and_shows_its_rows():
    model = BinnedKDE(bandwidth=0.3).fit(SIZE[:50])
    display = DensityDisplay.from_estimator(model, SIZE[:50], coverages=[0.5], fill=False)
    shade, rug = display.ax_.collections
    x = shade.get_paths()[0].vertices[:, 0]
    assert np.ptp(model.cdf(pd.DataFrame({"size": [x.min(), x.max()]}))) == pytest.approx(0.5, 0.01)
    assert len(rug.get_segments()) == 50 and legend_of(display) == ["50%"]


def test_a_heat_map_holds_the_density():
    model = BinnedKDE(bandwidth=0.3).fit(FRAME)
    limits = [(0, 5), (0, 3)]
    display = DensityDisplay.from_estimator(model, heatmap=True, n_points=(40, 30), limits=limits)
    axes, values = model.evaluate_grid((40, 30), limits)
    assert_allclose(display.mesh_.get_array(), values.T, rtol=1e-2, atol=1e-6)
    assert display.colorbar_.ax.get_ylabel() == "Density"
    inside = integrate.trapezoid(integrate.trapezoid(values, axes[1]), axes[0])
    outside = [float(mark.split("%")[0]) / 100 for mark in marks_of(display).values()]
    assert len(outside) == 4 and sum(outside) == pytest.approx(1 - inside, rel=0.15)


def test_overlaid_regions_keep_their_colours_names_and_room():
    first = DensityDisplay.from_estimator(
        BinnedKDE().fit(FRAME[:200]), coverages=[0.5], label="a", colors="red", fill=False
    )
    second = DensityDisplay.from_estimator(
        BinnedKDE().fit(FRAME[:200] + 50), coverages=[0.5], label="b", ax=first.ax_
    )
    assert not hasattr(first, "regions_")
    assert_allclose(first.contour_.get_edgecolor(), [[1, 0, 0, 1]])
    assert legend_of(second) == ["a: 50%", "b: 50%"]
    assert first.ax_.get_xlim()[0] < 1 and first.ax_.get_xlim()[1] > 52


def test_a_surface_is_blank_far_from_the_rows():
    X = np.random.default_rng(0).random((6000, 2)) * [1, 2]
    X = X[(X[:, 0] < 0.5) | (X[:, 1] < 1)]
    model = BinnedLocalLinearRegressor(bandwidth=0.05).fit(X, pd.Series(X @ [1, -3]))
    display = SmootherDisplay.from_estimator(model, n_points=(20, 30))
    (x, y), shown = np.meshgrid(*display.grid), display.mesh_.get_array()
    assert shown.mask[(x > 0.7) & (y > 1.2)].all() and not shown.mask[(x < 0.5) | (y < 1)].any()
    assert_allclose(shown.compressed(), (x - 3 * y)[~shown.mask], atol=1e-2)
    assert display.colorbar_.ax.get_ylabel() == "Fitted y"


def test_a_wild_response_is_left_out_and_marked():
    x = np.linspace(0, 6, 200)[:, None]
    y = np.sin(x[:, 0])
    model = BinnedLocalLinearRegressor(bandwidth=0.3).fit(x, y)
    display = SmootherDisplay.from_estimator(model, x, np.where(np.arange(200) == 7, 99, y))
    assert display.ax_.get_ylim()[1] < 2 and marks_of(display)["top"].startswith("0.5% above")


def test_dates_label_their_axis():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900), "cost": FRAME.cost[:900]})
    smoother = BinnedLocalLinearRegressor().fit(days[["day"]], days.cost)
    limits = pd.Timestamp("2020-06-01"), None
    displays = [
        SmootherDisplay.from_estimator(smoother, days[["day"]], days.cost, limits=limits),
        SmootherDisplay.from_estimator(BinnedLocalLinearRegressor().fit(days, days.cost), days),
        DensityDisplay.from_estimator(BinnedKDE().fit(days[["day"]]), days[["day"]]),
        DensityDisplay.from_estimator(BinnedKDE().fit(days), days),
        DensityDisplay.from_estimator(BinnedKDE().fit(days), heatmap=True),
    ]
    for display in displays:
        display.figure_.canvas.draw()
        assert "2021" in [label.get_text() for label in display.ax_.get_xticklabels()]
    assert displays[0].line_.get_xdata()[0] == np.datetime64("2020-06-01")
    assert marks_of(displays[0])["left"] == "17% before 2020-06-01"
    weekly = BinnedKDE(period=7 * 86_400, bandwidth=40_000).fit(days[["day"]])
    assert DensityDisplay.from_estimator(weekly).line_.get_xdata()[-1] == 7 * 86_400


@pytest.mark.parametrize(
    ("display", "n_features", "keywords", "message"),
    [
        (DensityDisplay, 1, {"filled": True}, "'filled'.*Did you mean 'fill'"),
        (DensityDisplay, 2, {"filled": True}, "'filled'.*Did you mean 'fill'"),
        (DensityDisplay, 2, {"levels": 5}, "'levels'.*'coverages'"),
        (DensityDisplay, 1, {"log_scale": True}, "'log_scale'.*'xscale'"),
        (DensityDisplay, 1, {"heatmap": True}, "'heatmap'"),
        (DensityDisplay, 2, {"heatmap": True, "linewidths": 2}, "'linewidths'"),
        (DensityDisplay, 2, {"cmap": "Reds", "colors": "k"}, "'colors' and 'cmap'"),
        (SmootherDisplay, 1, {"cmap": "Reds"}, "'cmap'"),
        (SmootherDisplay, 2, {"coverage": 0.9}, "'coverage'"),
        (SmootherDisplay, 2, {"color": "k"}, "'color'"),
    ],
)
def test_a_keyword_that_would_do_nothing_is_refused_by_name(display, n_features, keywords, message):
    kind = BinnedKDE if display is DensityDisplay else BinnedLocalLinearRegressor
    model = kind(bandwidth=1.0).fit(FRAME.iloc[:30, :n_features], FRAME.cost[:30])
    with pytest.raises(TypeError, match=message):
        display.from_estimator(model, n_points=8, **keywords)
    assert not plt.get_fignums()


@pytest.mark.parametrize("n_features", [1, 2])
def test_one_row_can_be_drawn(n_features):
    X = np.ones((1, n_features))
    density = DensityDisplay.from_estimator(BinnedKDE(bandwidth=1.0).fit(X), X)
    assert density.values.max() == pytest.approx((2 * np.pi) ** (-n_features / 2), rel=1e-3)
    model = BinnedLocalLinearRegressor(bandwidth=1.0).fit(X, [3.0])
    assert_allclose(SmootherDisplay.from_estimator(model, X, [3.0], n_points=4).fit, 3)
