"""Stored models. The files in `data/stored` must open in every later release: never remake them."""

import io
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import DATA
from samples import REGRESSION_TOLERANCE, answers, curve
from sklearn.base import clone

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor

X = np.random.default_rng(0).gamma(3, size=(40_000, 2))
MODELS = [
    (BinnedKDE(), 1),
    (BinnedKDE(bandwidth=0.2, kernel="cosine", bounds=(0, None), boundary="linear"), 1),
    (BinnedKDE(bandwidth="scott", whiten=True), 2),
    (BinnedKDE(bandwidth=0.3, period=[None, 5]), 2),
    (BinnedLocalLinearRegressor(bandwidth="gcv"), 1),
    (BinnedLocalLinearRegressor(bandwidth=0.3, degree=2), 2),
    (AsymmetricKDE(), 1),
]
models = pytest.mark.parametrize(("model", "n_features"), MODELS, ids=str)


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "kernsmooth" or module.startswith("numpy"), (module, name)
        return super().find_class(module, name)


@models
def test_a_pickle_is_plain_and_gives_the_same_answers(model, n_features):
    rows = X[:, :n_features]
    stored = pickle.dumps(model.fit(rows, curve(rows)))
    expected = answers(model, rows[:500] * 2)
    assert pickle.dumps(model) == stored  # nothing that queries build is stored
    loaded = PlainUnpickler(io.BytesIO(stored)).load()
    assert repr(loaded) == repr(model)
    assert_array_equal(loaded.bandwidth_, model.bandwidth_)
    assert_array_equal(answers(loaded.set_params(kernel="tophat"), rows[:500] * 2), expected)


@models
def test_a_memory_mapped_model_works(model, n_features, tmp_path):
    rows = X[:, :n_features]
    joblib.dump(model.fit(rows, curve(rows)), tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(answers(loaded, rows[:500]), answers(model, rows[:500]))
    if hasattr(loaded, "partial_fit"):
        assert loaded.partial_fit(rows[:10], curve(rows[:10])).n_effective_ == len(X) + 10


def test_a_newer_format_is_refused():
    state = BinnedKDE().fit(X[:50]).__getstate__()
    with pytest.raises(ValueError, match="Upgrade kernsmooth"):
        BinnedKDE().__setstate__(state | {"format_version": state["format_version"] + 1})


def test_ten_million_rows_pickle_to_a_megabyte():
    model = BinnedKDE().fit(np.random.default_rng(1).normal(size=(10**7, 1)))
    assert len(pickle.dumps(model)) <= 10**6


@pytest.mark.parametrize("path", sorted(DATA.glob("stored/*.pickle")), ids=lambda path: path.stem)
def test_models_of_every_released_format_still_open(path):
    model, queries, expected = pickle.loads(path.read_bytes())
    # Format 1 had no power sums, and where a plane slopes they move answers within the promise.
    tolerance = 1e-4 if path.stem == "format1_plane_regressor" else 1e-5
    assert_allclose(answers(model, np.array(queries)), expected, rtol=1e-5, atol=tolerance)


def rows_of_stored_regressors(seed, n_rows, n_features, slope):
    rng = np.random.default_rng(seed)
    rows = rng.random((n_rows, n_features))
    return rows, np.sin(4 * rows).sum(axis=1) + rng.normal(size=n_rows) / 5 + slope * rows[:, 0]


@pytest.mark.parametrize("way", ["partial_fit", "merge", "be merged"])
@pytest.mark.parametrize(("name", "slope"), [("plane", 0), ("steep", 500), ("selected", 0)])
def test_a_format_1_regressor_takes_further_rows(name, slope, way):
    model, queries, _ = pickle.loads(
        (DATA / f"stored/format1_{name}_regressor.pickle").read_bytes()
    )
    first = rows_of_stored_regressors(0, 40_000, model.n_features_in_, slope)
    later = rows_of_stored_regressors(1, 40_000, model.n_features_in_, slope + 1)
    if way == "partial_fit":
        model.partial_fit(*later)
    else:
        other = clone(model).fit(*later)
        model = model.merge(other) if way == "merge" else other.merge(model)
    model = pickle.loads(pickle.dumps(model))
    exact = clone(model).set_params(bandwidth=model.bandwidth_, binning="exact")
    exact.fit(*map(np.concatenate, zip(first, later, strict=True)))
    (fit, std), (exact_fit, exact_std) = (m.predict(queries, True) for m in (model, exact))
    assert_allclose(fit, exact_fit, rtol=0, atol=REGRESSION_TOLERANCE[model.n_features_in_])
    assert_allclose(std, exact_std, rtol=0.02)
