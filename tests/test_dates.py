"""Dates and durations count in seconds, whatever their library, unit and zone."""

import datetime
import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from samples import ESTIMATORS, answers
from sklearn.model_selection import GridSearchCV, KFold

from kernsmooth import (
    AsymmetricKDE,
    BinnedKDE,
    BinnedLocalLinearRegressor,
    ConditionalKDE,
    DensityOutlierDetector,
)
from kernsmooth._estimators.validation import check_table, feature_kinds

pytestmark = pytest.mark.filterwarnings("ignore:X .* feature names")
estimators = pytest.mark.parametrize("kind", ESTIMATORS)

DAY = 86_400
RNG = np.random.default_rng(0)
DAYS = RNG.integers(18_000, 18_400, 600)
SECONDS = DAYS[:, None] * float(DAY)
DATES, SPANS = DAYS.astype("M8[D]"), DAYS.astype("m8[D]")
Y = np.sin(DAYS / 30) + RNG.normal(size=len(DAYS)) / 5
STAMPS = pd.Series(DATES.astype("M8[ms]"), name="t")
ZONED = STAMPS.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
GAPS = pd.Series(SPANS.astype("m8[ns]"), name="t")

DATE_FORMS = {
    **{unit: DATES.astype(f"M8[{unit}]")[:, None] for unit in ("D", "h", "12h", "s", "10ms", "ns")},
    "big-endian": DATES.astype(">M8[us]")[:, None],
    "rows of NumPy's": list(DATES.astype("M8[ns]")[:, None]),
    "Python dates": DATES[:, None].tolist(),
    "Python datetimes": [[stamp.to_pydatetime()] for stamp in ZONED],
    "Timestamps": ZONED.to_frame().to_numpy(),
    "pandas": STAMPS.to_frame(),
    "pandas zoned": ZONED.to_frame(),
    "pandas categories": STAMPS.astype("category").to_frame(),
    "pandas zoned categories": ZONED.astype("category").to_frame(),
    "pandas periods": STAMPS.dt.to_period("D").to_frame(),
    "pandas objects": STAMPS.dt.date.to_frame(),
    "pandas on Arrow": ZONED.convert_dtypes(dtype_backend="pyarrow").to_frame(),
    "pandas on Arrow days": STAMPS.astype("date32[pyarrow]").to_frame(),
    "polars days": pl.DataFrame({"t": DATES}),
    "polars zoned": pl.from_pandas(ZONED.to_frame()),
    "Arrow days": pa.table({"t": DATES}),
    "Arrow zoned": pa.table({"t": ZONED}),
    "Arrow dictionary": pa.table({"t": pa.array(STAMPS).dictionary_encode()}),
    "xarray": xr.DataArray(DATES.astype("M8[ns]")[:, None]),
}
DURATION_FORMS = {
    "days": SPANS[:, None],
    "Python": SPANS[:, None].tolist(),
    "pandas": GAPS.to_frame(),
    "pandas categories": GAPS.astype("category").to_frame(),
    "pandas on Arrow": GAPS.astype("duration[us][pyarrow]").to_frame(),
    "polars": pl.from_pandas(GAPS.to_frame()),
    "Arrow": pa.table({"t": GAPS}),
}
FORMS = [("date", name) for name in DATE_FORMS] + [("duration", name) for name in DURATION_FORMS]
MIXED = pd.DataFrame({"when": ZONED, "size": Y, "wait": GAPS / 1000})
MIXED_SECONDS = np.column_stack([SECONDS, Y, SECONDS / 1000])


@pytest.mark.parametrize(("feature_kind", "name"), FORMS)
def test_every_form_counts_in_seconds(feature_kind, name):
    X = (DATE_FORMS if feature_kind == "date" else DURATION_FORMS)[name]
    expected = BinnedKDE().fit(SECONDS).pdf(SECONDS)
    model = BinnedKDE().fit(X)
    assert feature_kinds(pickle.loads(pickle.dumps(model))) == (feature_kind,)
    assert_array_equal(model.pdf(X), expected)
    assert_array_equal(model.pdf(SECONDS), expected)


def test_every_unit_rounds_alike_on_both_sides_of_1970():
    ticks = RNG.integers(-(10**12), 2 * 10**12, (100_000, 1))
    seconds = [check_table(ticks.astype("M8[ms]").astype(f"M8[{u}]")) for u in ("ms", "us", "ns")]
    assert_allclose(seconds[0], ticks / 1000, rtol=1e-15)
    assert_array_equal(seconds[1:], seconds[:2])
    assert check_table(np.array([["1600-01"]], "M8[M]")) == -11_676_096_000


@estimators
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.from_pandas,
        pa.table,
        pa.record_batch,
        np.asarray,
        lambda X: X.to_numpy().tolist(),
    ],
    ids=["pandas", "polars", "Arrow", "Arrow batch", "objects", "lists"],
)
def test_mixed_columns_and_bandwidths(kind, form):
    expected = kind(bandwidth=[9 * DAY, 0.5, 3600]).fit(MIXED_SECONDS, Y)
    model = kind(bandwidth=[pd.Timedelta(days=9), 0.5, np.timedelta64(1, "h")]).fit(form(MIXED), Y)
    assert feature_kinds(model) == ("date", "number", "duration")
    assert_array_equal(model.bandwidth_, expected.bandwidth_)
    assert_array_equal(answers(model, form(MIXED[:50])), answers(expected, MIXED_SECONDS[:50]))


@pytest.mark.parametrize("dtype", ["bool", "boolean", "bool[pyarrow]", "Int8", "category"])
def test_any_numbers_may_stand_beside_dates(dtype):
    frame = pd.DataFrame({"t": STAMPS, "flag": pd.Series(Y > 0).astype(dtype)})
    assert_array_equal(check_table(frame), np.column_stack([SECONDS, Y > 0]))
    model = BinnedKDE(bandwidth=[DAY, 1]).fit(dd.from_pandas(frame, npartitions=2))
    assert feature_kinds(model) == ("date", "number")


def test_numpy_scalars_in_a_list_keep_their_own_kinds():
    assert_array_equal(check_table([[np.timedelta64(1, "D"), 2]]), [[DAY, 2]])


@estimators
@pytest.mark.parametrize(
    "X",
    [
        da.from_array(DATES[:, None], chunks=200),
        dd.from_pandas(ZONED.to_frame(), npartitions=3),
        dd.from_pandas(ZONED.astype("category").to_frame(), npartitions=3),
        dd.from_pandas(DATE_FORMS["pandas on Arrow days"], npartitions=3),
    ],
    ids=["array", "frame", "categories", "Arrow"],
)
def test_dask(kind, X):
    model = kind(bandwidth=datetime.timedelta(9)).fit(X, Y)
    expected = answers(kind(bandwidth=9 * DAY).fit(SECONDS, Y), SECONDS)
    assert feature_kinds(model) == ("date",)
    assert_allclose(answers(model, X), expected, atol=1e-4)


def test_a_mixed_dask_frame_and_further_batches():
    lazy = dd.from_pandas(MIXED[:400], npartitions=2)
    model = BinnedKDE(bandwidth=[datetime.timedelta(9), 1, 3600]).fit(lazy)
    model.partial_fit(MIXED[400:500]).partial_fit(dd.from_pandas(MIXED[500:], npartitions=1))
    expected = BinnedKDE(bandwidth=[9 * DAY, 1, 3600]).fit(MIXED_SECONDS).pdf(MIXED_SECONDS)
    assert_allclose(model.pdf(MIXED), expected, rtol=1e-3)


@pytest.mark.parametrize("kind", [BinnedKDE, BinnedLocalLinearRegressor])
@pytest.mark.parametrize(
    "week", [datetime.timedelta(7), np.timedelta64(1, "W"), pd.to_timedelta(["7D"])], ids=str
)
def test_a_period_may_be_a_duration(kind, week):
    expected = answers(kind(period=7 * DAY).fit(SECONDS, Y), SECONDS)
    assert_array_equal(answers(kind(period=week).fit(ZONED.to_frame(), Y), SECONDS), expected)


@pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
@pytest.mark.parametrize(
    "ends",
    [
        (ZONED.min(), ZONED.max()),
        [(DATES.min().item(), SECONDS.max())],
        np.array([DATES.min(), DATES.max()], "M8[ns]"),
        pd.DatetimeIndex([ZONED.min(), ZONED.max()]),
    ],
    ids=["Timestamps", "a date and seconds", "array", "index"],
)
def test_bounds_and_limits_may_be_dates(kind, ends):
    expected = kind(bounds=(SECONDS.min(), SECONDS.max())).fit(SECONDS)
    assert_array_equal(kind(bounds=ends).fit(DATES[:, None]).pdf(SECONDS), expected.pdf(SECONDS))
    (axis,), _ = kind().fit(DATES[:, None]).evaluate_grid(2, ends)
    assert_array_equal(axis, [SECONDS.min(), SECONDS.max()])


def test_limits_of_mixed_features():
    limits = [(np.datetime64("2020"), None), (0, 1), (datetime.timedelta(0), datetime.timedelta(1))]
    axes, _ = BinnedLocalLinearRegressor().fit(MIXED, Y).evaluate_grid(2, limits)
    assert_array_equal(axes, [[1_577_836_800, SECONDS.max()], [0, 1], [0, DAY]])


def test_one_date_or_a_series_of_them_is_a_query():
    model = BinnedKDE().fit(STAMPS.to_frame())
    expected = model.cdf(SECONDS)
    for dates in (DATES, ZONED, pd.DatetimeIndex(ZONED), pl.Series(DATES), list(ZONED)):
        assert_array_equal(model.cdf(dates), expected)
    assert model.cdf(ZONED[0]) == model.cdf(DATES[0]) == model.cdf(DATES[0].item()) == expected[0]


def test_a_conditional_density_and_a_detector():
    def answers_of(X, span):
        conditional = ConditionalKDE(period=span).fit(X, Y)
        detector = DensityOutlierDetector(estimator=BinnedKDE(bandwidth=span)).fit(X)
        conditional, detector = pickle.loads(pickle.dumps((conditional, detector)))
        return conditional.predict(X), detector.decision_function(X)

    expected = answers_of(SECONDS, 188 * DAY)
    assert_array_equal(answers_of(ZONED.to_frame(), datetime.timedelta(188)), expected)


def test_a_search_over_durations():
    grid = {"bandwidth": pd.to_timedelta(["1h", "8D", "300D"]).tolist()}
    search = GridSearchCV(BinnedLocalLinearRegressor(), grid, cv=KFold(3)).fit(ZONED.to_frame(), Y)
    assert search.best_estimator_.bandwidth_ == 8 * DAY


@estimators
@pytest.mark.parametrize(
    "X",
    [
        np.array([["2020"], ["NaT"]], "M8[ns]"),
        pd.DataFrame({"t": [ZONED[0], pd.NaT]}),
        pd.DataFrame({"t": [ZONED[0], pd.NaT]}, dtype="category"),
        pd.DataFrame({"t": [STAMPS[0], None]}, dtype="timestamp[s][pyarrow]"),
        pd.DataFrame({"t": [DATES[0].item(), None]}, dtype="date32[pyarrow]"),
        pl.DataFrame({"t": [DATES[0].item(), None]}),
        pa.table({"t": [DATES[0].item(), None]}),
        [[DATES[0].item()], [None]],
        [[pd.NaT], [pd.NaT]],
    ],
    ids=lambda X: type(X).__name__,
)
def test_a_missing_date_is_refused_like_nan(kind, X):
    model = kind().fit(DATES[:, None], Y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, [0, 1])
    with pytest.raises(ValueError, match="NaN"):
        answers(model, X)
    assert pickle.dumps(model) == before


@estimators
def test_numbers_in_an_unknown_unit_never_meet_dates(kind):
    model = kind().fit(DATES[:, None], Y)
    with pytest.raises(TypeError, match="a duration for feature 'x0', which was given as dates"):
        answers(model, SPANS[:, None])
    model.fit(SECONDS / DAY, Y)
    with pytest.raises(TypeError, match="given as numbers"):
        answers(model, DATES[:, None])
    with pytest.raises(TypeError, match="limits has a date"):
        model.evaluate_grid(9, (DATES.min(), None))
    with pytest.raises(TypeError, match="'size', which holds numbers"):
        kind(bandwidth=np.timedelta64(9, "D")).fit(MIXED, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": DATES[0]}, "not dates"),
        ({"bandwidth": -SPANS[0]}, "positive"),
        ({"bandwidth": pd.NaT}, "bandwidth"),
        ({"bandwidth": SPANS[:1, None]}, "squared seconds"),
        ({"period": np.timedelta64(1, "Y")}, "no fixed length"),
        ({"bounds": (SPANS[0], None)}, "bounds has a duration"),
        ({"bounds": (pd.NaT, None)}, "bounds"),
        ({"bounds": ("2019", None)}, "text"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BinnedKDE(**options).fit(DATES[:, None])


def test_other_refusals():
    with pytest.raises(TypeError, match="only X may"):
        BinnedLocalLinearRegressor().fit(SECONDS, GAPS)
    with pytest.raises(TypeError, match="one type"):
        BinnedKDE().fit([[datetime.date(2020, 1, 1)], [3.0]])
    with pytest.raises(ValueError, match="kinds of features"):
        BinnedKDE().fit(DATES[:, None]).merge(BinnedKDE().fit(SECONDS))
