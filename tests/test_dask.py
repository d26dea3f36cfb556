"""Fitting to Dask collections, on a real cluster."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from samples import assert_matches_plain_sum, curve
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor

pytestmark = pytest.mark.xdist_group("dask")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120_000, 2))
Y = curve(X[:, :1]) + RNG.normal(size=len(X))
WEIGHTS = RNG.random(len(X)) * (np.arange(len(X)) >= 10_000)  # a whole partition has none


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def test_arrays_on_a_cluster(cluster):
    with dask.config.set(scheduler=cluster):
        rows = da.from_array(X[:, :1], chunks=7000)
        numeric = BinnedKDE(bandwidth=0.05).fit(rows, sample_weight=WEIGHTS)
        selected = BinnedKDE().fit(rows)
    assert cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 30
    assert_matches_plain_sum(numeric, X[:, :1], X[:30, :1] * 2, WEIGHTS)
    assert_matches_plain_sum(selected, X[:, :1], X[:30, :1] * 2)
    assert_allclose(selected.bandwidth_, BinnedKDE().fit(X[:, :1]).bandwidth_, rtol=0.02)


def test_search_under_the_dask_backend(cluster):
    search = GridSearchCV(BinnedKDE(), {"bandwidth": [0.01, 0.2, 2]}, cv=2, n_jobs=2)
    expected = clone(search).set_params(n_jobs=1).fit(X[:3000, :1]).cv_results_["mean_test_score"]
    with joblib.parallel_config("dask", client=cluster):
        assert_allclose(search.fit(X[:3000, :1]).cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize("bandwidth", [0.1, "auto"])
def test_frames_with_empty_partitions(bandwidth):
    frame = pd.DataFrame({"hour": X[:, 0], "delay": Y, "weight": WEIGHTS}).sort_values("hour")
    lazy = dd.from_pandas(frame, npartitions=12, sort=False)
    lazy, frame = lazy[lazy.hour > -1], frame[frame.hour > -1]
    model = BinnedLocalLinearRegressor(bandwidth=bandwidth)
    model.fit(lazy[["hour"]], lazy.delay, lazy.weight)
    plain = clone(model).fit(frame[["hour"]], frame.delay, frame.weight)
    assert list(model.feature_names_in_) == ["hour"]
    assert_allclose(model.bandwidth_, plain.bandwidth_, rtol=0.02)
    plain.set_params(bandwidth=model.bandwidth_).fit(frame[["hour"]], frame.delay, frame.weight)
    assert_allclose(
        model.predict(frame[["hour"]][:-99:999]),
        plain.predict(frame[["hour"]][:-99:999]),
        atol=1e-4,
    )


def test_unaligned_and_unknown_chunks():
    rows = da.from_array(X, chunks=(25_000, 1))
    rows, kept = rows[rows[:, 0] > -2], X[:, 0] > -2
    model = BinnedLocalLinearRegressor(bandwidth=0.2).fit(rows, da.from_array(Y[kept], chunks=9999))
    plain = clone(model).fit(X[kept], Y[kept])
    assert_allclose(model.predict(X[:50] / 2), plain.predict(X[:50] / 2), atol=1e-3)


def test_far_apart_clusters_get_a_fine_enough_summary():
    rows = X[:, :1] + 1e6 * (X[:, 1:] > 0)
    model = BinnedKDE().fit(da.from_array(rows, chunks=30_000))
    assert_allclose(model.bandwidth_, BinnedKDE().fit(rows).bandwidth_, rtol=0.02)


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (np.r_[X[:99, 0], np.nan][:, None], None, "NaN"),
        (X[:100, 0], None, "2D"),
        (X[:100, :1], np.ones(99), "one value per row"),
        (X[:100, :1], np.zeros(100), "zero"),
    ],
)
def test_bad_collections_are_refused(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        BinnedKDE(bandwidth=1).fit(da.from_array(rows, chunks=30), sample_weight=weights)


def test_importing_kernsmooth_imports_no_extra():
    code = "import sys, kernsmooth; assert not {'dask', 'matplotlib'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_later_batches_are_not_gathered_and_keep_their_names(monkeypatch):
    frame = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=3)
    model = BinnedKDE(bandwidth=0.2).fit(frame)
    for method in (model.partial_fit, model.score):
        with pytest.raises(ValueError, match="feature names"):
            method(frame[["b", "a"]])
    monkeypatch.setattr(type(frame), "compute", None)
    assert model.partial_fit(frame).n_effective_ == 2 * len(X)


def test_as_many_chunks_of_other_lengths():
    frame = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]), npartitions=3)
    model = BinnedLocalLinearRegressor(bandwidth=0.2).fit(frame, da.from_array(Y, chunks=50_000))
    assert model.n_effective_ == len(X)


TABLE = pd.DataFrame({"x": X[:6000, 0], "key": RNG.integers(40, size=6000), "unused": "text"})
TABLE = TABLE.assign(y=np.sin(2 * TABLE.x), weight=1.5 + (TABLE.x > 0))
LOOKUP = pd.DataFrame({"key": np.arange(40), "size": np.arange(40) / 2})
STEPS = {
    "read": lambda frame: frame,
    "filter": lambda frame: frame[frame.key >= 0],
    "set_index": lambda frame: frame.set_index("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(LOOKUP, npartitions=4), broadcast=False),
    "shuffle": lambda frame: frame.shuffle("key"),
    "sort_values": lambda frame: frame.sort_values("key"),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("files"), dd.from_pandas(TABLE, npartitions=6)
    frame.to_parquet(folder / "parquet")
    frame.to_csv(folder / "part*.csv", index=False)
    return folder


def assert_fits_the_table(*arguments, bandwidth=0.1):
    model = BinnedLocalLinearRegressor(bandwidth=bandwidth)
    plain = clone(model).fit(*(TABLE[["x"]], TABLE.y, TABLE.weight)[: len(arguments)])
    queries = TABLE[["x"]][:50] / 2
    got = model.fit(*arguments).predict(queries, return_std=True)
    assert_allclose(got, plain.predict(queries, return_std=True), atol=1e-4)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    ("source", "on_cluster"), [("parquet", False), ("csv", False), ("parquet", True)]
)
def test_rows_keep_their_responses_and_weights(cluster, files, step, source, on_cluster):
    frame = dd.read_csv(files / "*.csv") if source == "csv" else dd.read_parquet(files / source)
    with dask.config.set(scheduler=cluster if on_cluster else "threads"):
        frame, bandwidth = STEPS[step](frame), "auto" if on_cluster else 0.1
        assert_fits_the_table(frame[["x"]], frame.y * 1, frame.weight, bandwidth=bandwidth)


def test_only_the_columns_in_use_are_read(files):
    widest = []
    frame = dd.read_parquet(files / "parquet").shuffle("key")

    def note_columns(key, result, *_):
        widest.extend(result.columns if isinstance(result, pd.DataFrame) else ())

    with dask.callbacks.Callback(posttask=note_columns):
        assert_fits_the_table(frame[["x"]], frame.y)
    assert "x" in widest
    assert not {"unused", "weight"} & set(widest)


def test_columns_from_separate_reads(files):
    wide = dd.read_parquet(files / "parquet")
    narrow = dd.read_parquet(files / "parquet", columns=["y", "weight"])
    assert_fits_the_table(wide[["x"]], narrow.y, wide.weight.repartition(npartitions=2))


@pytest.mark.parametrize(
    "container", [list, pl.Series, pa.array, lambda y: y.astype("Float64"), np.asarray]
)
def test_responses_in_memory(files, container):
    assert_fits_the_table(dd.read_parquet(files / "parquet")[["x"]], container(TABLE.y))


def test_arrays_from_separate_shuffles_are_reported():
    frame = dd.from_pandas(TABLE, npartitions=3).shuffle("key")
    with pytest.warns(UserWarning, match="separate shuffles"):
        BinnedLocalLinearRegressor(bandwidth=1).fit(frame[["x"]].values, frame.y.values)
