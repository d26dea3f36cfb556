"""Input as people bring it, and the refusals, for all three estimators."""

import datetime
import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from references import load
from samples import ESTIMATORS, answers, fit_any
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError

import kernsmooth
from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor

estimators = pytest.mark.parametrize("kind", ESTIMATORS)
WHOLE = np.random.default_rng(0).integers(0, 200, (20_000, 2)).astype(float)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def mapped(X, path):
    np.save(path / "rows.npy", X)
    return np.load(path / "rows.npy", mmap_mode="r")


FORMS = {
    "list": lambda X, _: X.tolist(),
    "integers": lambda X, _: X.astype(np.int16),
    "float32": lambda X, _: X.astype(np.float32),
    "big-endian": lambda X, _: X.astype(">f8"),
    "objects": lambda X, _: X.astype(object),
    "pandas": lambda X, _: pd.DataFrame(X).add_prefix("c"),
    "nullable": lambda X, _: pd.DataFrame(X).astype("Int64"),
    "polars": lambda X, _: pl.DataFrame(X),
    "categories": lambda X, _: pd.DataFrame(X).astype("category"),
    "arrow": lambda X, _: pa.table(list(X.T), names=list("ab"[: X.shape[1]])),
    "xarray": lambda X, _: xr.DataArray(X),
    "fortran": lambda X, _: np.asfortranarray(X),
    "strided": lambda X, _: np.repeat(X[::-1], 2, axis=0)[::-2],
    "unmasked": lambda X, _: np.ma.masked_invalid(X),
    "read-only": lambda X, _: read_only(X),
    "mapped": mapped,
}


@estimators
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_result(kind, form, tmp_path):
    X = WHOLE[:, :1] if kind is AsymmetricKDE else WHOLE
    given, y, weights = FORMS[form](X, tmp_path), WHOLE[:, 1], WHOLE[:, 1] % 3
    expected = answers(kind(bandwidth=5).fit(X, y, weights), X)
    model = kind(bandwidth=5).fit(given, y.astype(int).tolist(), pd.Series(weights, dtype="Int8"))
    assert_array_equal(answers(model, given), expected)


@estimators
@pytest.mark.parametrize("bandwidth", [5.0, "auto"])
@pytest.mark.parametrize("n_rows", [64, 20_000])
def test_the_callers_arrays_are_neither_altered_nor_kept(kind, bandwidth, n_rows):
    arrays = WHOLE[:n_rows, :1].copy(), WHOLE[:n_rows, 1].copy(), WHOLE[:n_rows, 1] + 1
    copies, widths = [array.copy() for array in arrays], np.array([bandwidth])
    model = kind(bandwidth=bandwidth if bandwidth == "auto" else widths).fit(*arrays)
    expected = answers(clone(model).fit(*copies), copies[0][:50])
    for array, copy in zip(arrays, copies, strict=True):
        assert_array_equal(array, copy)
        array[:] = 7
    widths[:] = 1
    assert_array_equal(answers(model, copies[0][:50]), expected)


def with_value(value, n_rows):
    X = WHOLE[:n_rows, :1].copy()
    X[n_rows // 2 + 1] = value
    return X


DIGITS = ["1", "2", "3"]
BAD_ROWS = {
    "NaN": (with_value(np.nan, 50), "NaN"),
    "NaN among many": (with_value(np.nan, 20_000), "NaN"),
    "infinity among many": (with_value(-np.inf, 20_000), "infinity"),
    "missing": (pd.DataFrame({0: [1, None, 3]}, dtype="Int64"), "NaN"),
    "masked": (np.ma.masked_equal([[1.0], [2.0]], 2), "masked"),
    "1-D": (WHOLE[:9, 0], "Reshape"),
    "empty": (np.empty((0, 1)), "0 sample"),
    "text": ([["1"], ["2"]], "text"),
    "text column": (pd.DataFrame({0: ["a", "b"]}), "text"),
    "bytes": (np.array([[b"1"], [b"2"]], object), "text"),
    "pandas categories": (pd.DataFrame({0: pd.Categorical(DIGITS)}), "text"),
    "Arrow digits": (pa.table({"a": DIGITS}), "text"),
    "Arrow dictionary": (pa.table({"a": pa.array(DIGITS).dictionary_encode()}), "text"),
    "Arrow batch": (pa.record_batch({"a": DIGITS}), "text"),
    "Arrow in pandas": (pd.DataFrame({0: DIGITS}, dtype=pd.ArrowDtype(pa.string())), "text"),
    "polars categories": (pl.DataFrame({"a": DIGITS}, {"a": pl.Categorical}), "text"),
    "polars enumeration": (pl.DataFrame({"a": DIGITS}, {"a": pl.Enum(DIGITS)}), "text"),
    "xarray digits": (xr.DataArray(np.array(DIGITS)[:, None]), "text"),
    "times of day": (pl.DataFrame({"t": [datetime.time(9), datetime.time(10)]}), "midnight"),
    "complex": (np.ones((3, 1), complex), "Complex"),
}


@estimators
@pytest.mark.parametrize("bandwidth", [5.0, "auto"])
@pytest.mark.parametrize("name", BAD_ROWS)
def test_bad_rows_are_refused_and_change_nothing(kind, bandwidth, name):
    rows, message = BAD_ROWS[name]
    model = fit_any(kind(bandwidth=bandwidth), WHOLE[:1000, :1])
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(rows, np.zeros(len(rows)))
    with pytest.raises((ValueError, TypeError), match=message):
        answers(model, rows)
    assert pickle.dumps(model) == before


@estimators
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "negative"),
        ([0, 0, 0], "zero"),
        ([1, np.nan, 1], "NaN"),
        ([1, np.inf, 1], "infinity"),
        ([1, 1], "one value per row"),
        ([[1, 1]] * 3, "one value per row"),
    ],
)
def test_bad_weights(kind, weights, message):
    with pytest.raises(ValueError, match=message):
        kind().fit([[0], [1], [2]], [0, 1, 0], weights)


BAD_SHARED = [
    *(({"bandwidth": h}, "positive and finite") for h in (0, -1, np.nan, np.inf, None, True)),
    ({"bandwidth": [1, [2, 3]]}, "positive and finite"),
    ({"bandwidth": [1, 2, 3]}, "one for each feature"),
    ({"bandwidth": "wide"}, "one of .*'auto'"),
    ({"bandwidth_adjust": 0}, "bandwidth_adjust"),
    ({"bandwidth": 1e300, "bandwidth_adjust": 1e300}, "bandwidth"),
    ({"bandwidth": 1e-320}, "bandwidth"),
    ({"kernel": "normal"}, "one of 'gaussian', 'epanechnikov'"),
    ({"weighting": "frequency"}, "one of 'auto', 'counts', 'relative'"),
    ({"binning": "fast"}, "one of 'auto', 'exact'"),
]
BAD_BINNED = [
    ({"bins_per_bandwidth": -1}, "bins_per_bandwidth"),
    ({"bins_per_bandwidth": 0.5}, "Raise bins_per_bandwidth"),
    ({"bins_per_bandwidth": 1e9}, "Lower bins_per_bandwidth"),
    ({"correction": "none"}, "one of 'moments'"),
    ({"period": -1}, "period"),
    ({"period": [1, 2, 3]}, "period"),
]
BAD_DENSITY = [
    ({"bounds": (1, 0)}, "low below high"),
    ({"bounds": "range"}, "'data'"),
    ({"bounds": [(0, 1)] * 3}, "one such pair for each"),
    ({"bounds": (50, None)}, "outside bounds"),
    ({"bounds": (0, 200), "period": 200}, "both bounds and a period"),
    ({"boundary": "linear"}, "there are none"),
    ({"boundary": "clip"}, "one of 'reflect', 'linear'"),
    ({"bounds": "data", "boundary": "linear", "whiten": True}, "boundary='reflect'"),
    ({"bandwidth": 1.0, "whiten": True}, "numeric"),
    ({"whiten": True, "period": 200}, "period"),
    ({"bandwidth": [[1, 2], [2, 1]]}, "positive definite"),
    ({"bandwidth": [[1, 0.5], [0, 1]]}, "symmetric"),
    ({"bandwidth": np.eye(3)}, r"shape \(2, 2\)"),
    ({"bandwidth": np.eye(2), "kernel": "tophat"}, "kernel='gaussian'"),
]
BAD_REGRESSION = [({"degree": degree}, "degree must be") for degree in (-1, 4, 1.5, "1")]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [(kind, *case) for kind in ESTIMATORS for case in BAD_SHARED]
    + [(BinnedKDE, *case) for case in BAD_BINNED + BAD_DENSITY]
    + [(BinnedLocalLinearRegressor, *case) for case in BAD_BINNED + BAD_REGRESSION],
)
def test_bad_options_are_refused_and_change_nothing(kind, options, message):
    model = fit_any(kind(), WHOLE[:100, :1])
    before = answers(model, WHOLE[:9, :1])
    with pytest.raises(ValueError, match=message):
        fit_any(model.set_params(**options), WHOLE[:100])
    assert_array_equal(answers(model, WHOLE[:9, :1]), before)


@pytest.mark.parametrize("n_rows", [50, 20_000])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_responses(n_rows, value):
    model, X = BinnedLocalLinearRegressor(bandwidth=5), WHOLE[:n_rows, :1]
    with pytest.raises(ValueError, match="y contains NaN or infinity"):
        model.fit(X, with_value(value, n_rows)[:, 0])
    with pytest.raises(ValueError, match="one value per row"):
        model.fit(X, X[1:, 0])


def test_counts_below_one_row_select_nothing():
    with pytest.raises(ValueError, match="less than one row"):
        BinnedKDE(weighting="counts").fit(WHOLE[:300], sample_weight=np.full(300, 0.003))


def test_limits_of_binning_and_degree():
    X = np.random.default_rng(1).normal(size=(20_000, 30))
    with pytest.raises(ValueError, match="at most 3 features"):
        BinnedKDE(binning="linear").fit(X[:, :4])
    with pytest.raises(ValueError, match="too large a grid"):
        BinnedKDE(binning="linear", bandwidth=1e-4).fit(X[:, :3])
    with pytest.raises(ValueError, match="Lower the degree"):
        BinnedLocalLinearRegressor(degree=3).fit(X, X[:, 0])


@estimators
def test_bad_queries(kind):
    with pytest.raises(NotFittedError):
        kind().evaluate_grid()
    model = fit_any(kind(), WHOLE[:100])
    for arguments, message in [((10_001,), "1e8"), ((1,), "n_points"), ((9, (1, 0)), "limits")]:
        with pytest.raises(ValueError, match=message):
            model.evaluate_grid(*arguments)
    with pytest.raises(ValueError, match="expecting 2 features"):
        answers(model, WHOLE[:9, :1])


@pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
def test_bad_density_queries(kind):
    one, two = kind().fit(WHOLE[:100, :1]), kind().fit(WHOLE[:100])
    for call, argument, message in [
        (two.cdf, WHOLE[:9], "one feature"),
        (two.ppf, 0.5, "one feature"),
        (one.ppf, 1.5, "from 0 to 1"),
        (one.ppf, [np.nan], "from 0 to 1"),
        (one.density_threshold, 95, "between 0 and 1"),
        (one.sample, -1, "n_samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(argument)


@estimators
def test_a_constant_feature_is_named_and_falls_back(kind):
    frame = pd.DataFrame({"varies": WHOLE[:50, 0], "stuck": 3.0})
    with pytest.warns(UserWarning, match="'stuck'"):
        assert kind().fit(frame, WHOLE[:50, 1]).bandwidth_[1] == 1
    with pytest.warns(UserWarning, match="'x0'"):
        assert np.isfinite(answers(kind().fit([[3]], [1]), [[3.5]]))


@estimators
@pytest.mark.parametrize("copies", [1, 200])
def test_weights_mean_what_they_should(kind, copies):
    X = np.tile(load("faithful", "waiting"), (copies, 1))
    values, counts = np.unique(X, return_counts=True)
    queries, plain = values[:, None] + 0.3, kind().fit(X, np.sin(X[:, 0] / 9))
    outlier = np.append(X, 1e6)[:, None]
    for rows, weights in [
        (values[:, None], counts),
        (X, np.full(len(X), 1 / len(X))),
        (X, np.full(len(X), 1.5e-250)),
        (outlier, np.append(np.ones(len(X)), 0)),
    ]:
        model = kind().fit(rows, np.sin(rows[:, 0] / 9), weights)
        assert model.n_effective_ == pytest.approx(len(X))
        assert_allclose(model.bandwidth_, plain.bandwidth_, rtol=1e-3)
        assert_allclose(answers(model, queries), answers(plain, queries), atol=2e-3)
    assert kind(weighting="relative").fit(X[:2], [0, 1], [1, 3]).n_effective_ == 1.6


@pytest.mark.parametrize(
    "column",
    [pa.array(DIGITS), pa.chunked_array([DIGITS]), pl.Series(DIGITS, dtype=pl.Categorical)],
    ids=lambda column: type(column).__name__,
)
def test_digits_are_neither_responses_nor_weights(column):
    with pytest.raises(ValueError, match="y holds text"):
        BinnedLocalLinearRegressor().fit(WHOLE[:3], column)
    with pytest.raises(ValueError, match="sample_weight holds text"):
        BinnedKDE().fit(WHOLE[:3], sample_weight=column)


@estimators
@pytest.mark.parametrize("is_chunked", [False, True])
def test_every_argument_may_be_a_data_array(kind, is_chunked):
    arrays = WHOLE[:900, :1], WHOLE[:900, 1], WHOLE[:900, 1] % 3
    given = [xr.DataArray(a).chunk(300) if is_chunked else xr.DataArray(a) for a in arrays]
    expected = answers(kind(bandwidth=5).fit(*arrays), arrays[0])
    assert_allclose(answers(kind(bandwidth=5).fit(*given), given[0]), expected, rtol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
def test_one_feature_is_queried_with_scalars_and_vectors(kind):
    model, shares = kind().fit(pd.DataFrame({"a": WHOLE[:300, 0]})), [0.1, 0.5, 0.9]
    values = model.ppf(shares)
    expected = model.pdf(pd.DataFrame({"a": values}))
    for form in (np.array, list, pd.Series, pl.Series, pa.array, xr.DataArray):
        assert_allclose(model.cdf(form(values)), shares)
        assert_array_equal(model.pdf(form(values)), expected)
    height, share = model.pdf(float(values[1])), model.cdf(model.ppf(0.5))
    assert isinstance(height, float) and isinstance(share, float)
    assert (height, share) == (expected[1], pytest.approx(0.5))
    with pytest.raises(ValueError, match="Reshape"):
        kind().fit(WHOLE[:300]).pdf([1.0, 2.0])


@pytest.mark.parametrize("kind", [BinnedKDE, AsymmetricKDE])
def test_scipys_layout_is_warned_of(kind):
    for rows in (WHOLE[:500].T, WHOLE[:50, :1].T.tolist(), WHOLE[:300].reshape(6, 100)):
        with pytest.warns(UserWarning, match=r"X\.T"):
            kind(bandwidth=5).fit(rows)
    with warnings.catch_warnings(action="error"):
        kind(bandwidth=5).fit(WHOLE[:4].reshape(1, 8)).fit(WHOLE[:300].reshape(20, 30))


@estimators
@pytest.mark.parametrize("bandwidth", [5.0, [5.0]])
def test_parameters_and_clones_are_scikit_learns(kind, bandwidth):
    class Derived(kind):
        def __init__(self, bandwidth, inner=None, **options):
            super().__init__(bandwidth=bandwidth, **options)
            self.inner = inner

    plain = kind(bandwidth=bandwidth)
    for model in (plain, fit_any(clone(plain), WHOLE[:9, :1]), Derived(bandwidth, inner=plain)):
        for deep in (False, True):
            assert model.get_params(deep) == BaseEstimator.get_params(model, deep)
        copy = clone(model)
        assert repr(copy) == repr(model) and not hasattr(copy, "n_effective_")
        assert (copy.bandwidth is model.bandwidth) == isinstance(bandwidth, float)


def test_showing_a_regressor_computes_no_degrees_of_freedom(monkeypatch):
    model = fit_any(BinnedLocalLinearRegressor(), WHOLE[:300])
    assert model.effective_dof_ > 1
    monkeypatch.setattr(type(model), "effective_dof_", property(lambda _: pytest.fail("computed")))
    assert {"bandwidth_", "predict"} <= set(dir(model))
    assert "cv_results_" not in dict(inspect.getmembers(model))
    assert "BinnedLocalLinearRegressor" in model._repr_html_()


@pytest.mark.parametrize("name", kernsmooth.__all__)
def test_the_source_of_each_public_name_is_found(name):
    public = getattr(kernsmooth, name)
    assert inspect.getsource(public).startswith((f"class {name}(", f"def {name}("))
    if inspect.isclass(public):
        assert "def fit(" in inspect.getsource(public)
        assert f"ckernsmooth\n{name}\n".encode() in pickle.dumps(public(), protocol=2)


def test_a_backward_grid_and_several_coverages_are_refused():
    model = BinnedLocalLinearRegressor(bandwidth=1.0).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="both ends"):
        model.evaluate_grid(limits=(100, None))
    with pytest.raises(ValueError, match="one number"):
        model.predict_interval([[0]], [0.9, 0.95])
