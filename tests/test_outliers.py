"""The outlier detector flags the share asked for, and the right rows."""

import pickle
import pickletools

import joblib
import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from kernsmooth import AsymmetricKDE, BinnedKDE
from kernsmooth import DensityOutlierDetector as Detector
from kernsmooth._core.outliers import row_keys


def clustered(rng, n_rows, n_features):
    """Three clusters of unlike widths, with correlated features in unlike units."""
    groups = rng.integers(3, size=(n_rows, 1))
    noise = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    return (12 * groups + noise * 0.5**groups) * np.geomspace(1e-3, 1e3, n_features)


def share_flagged(labels):
    return np.mean(labels == -1)


X = clustered(np.random.default_rng(0), 400, 2)


@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@parametrize_with_checks([Detector(), Detector(estimator=BinnedKDE(bandwidth=1.0))])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("error")
def test_feature_names():
    check_dataframe_column_names_consistency("DensityOutlierDetector", Detector())


@pytest.mark.parametrize("n_features", [1, 2, 3, 6, 20])
def test_the_share_asked_for_is_flagged_among_old_and_new_rows(n_features):
    rng = np.random.default_rng(n_features)
    detector = Detector()
    assert share_flagged(detector.fit_predict(clustered(rng, 2000, n_features))) == 0.05
    new = detector.predict(clustered(rng, 5000, n_features))
    assert share_flagged(new) == pytest.approx(0.05, abs=0.015)


@pytest.mark.parametrize(("n_rows", "n_features"), [(40, 1), (60, 2), (100, 10)])
def test_small_samples_flag_that_share_on_average(n_rows, n_features):
    rng, shares = np.random.default_rng(0), []
    for _ in range(60):
        detector = Detector(contamination=0.1)
        assert share_flagged(detector.fit_predict(clustered(rng, n_rows, n_features))) == 0.1
        shares.append(share_flagged(detector.predict(clustered(rng, 300, n_features))))
    assert np.mean(shares) == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("n_rows", [50, 5000])
def test_scores_are_plain_sums_without_the_row_itself(n_rows):
    rows = np.random.default_rng(0).standard_t(3, (n_rows, 1))
    detector = Detector(estimator=BinnedKDE(bandwidth=0.3)).fit(rows)
    chosen = [0, 1, rows.argmin(), rows.argmax()]
    left_out = [naive.log_density(np.delete(rows, i, 0), rows[[i]], 0.3)[0] for i in chosen]
    new = naive.log_density(rows, rows[chosen] + 1e-6, 0.3)
    scores = detector.score_samples(np.vstack([rows[chosen], rows[chosen] + 1e-6]))
    assert_allclose(scores, [*left_out, *new], rtol=2e-3)


def test_a_pipeline_knows_its_training_rows_despite_rounding():
    rows = np.random.default_rng(0).normal(size=(200, 8))
    pipeline = make_pipeline(PCA(6, svd_solver="full"), Detector())
    labels = pipeline.fit_predict(rows)
    assert not np.array_equal(
        pipeline[0].transform(rows), PCA(6, svd_solver="full").fit_transform(rows)
    )
    assert share_flagged(labels) == 0.05
    assert_array_equal(pipeline.predict(rows), labels)


def test_units_and_origins_do_not_matter():
    moved = Detector().fit(X * [1e9, 1e-9] + [5e7, 0]).decision_function(X * [1e9, 1e-9] + [5e7, 0])
    assert_allclose(moved, Detector().fit(X).decision_function(X), rtol=1e-2, atol=1e-2)


def test_a_gross_error_hides_no_broken_correlation():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 1)) + 0.1 * rng.normal(size=(1000, 4))
    rows[:3] = [1e9, 0, 0, 0], [1, -1, 1, 1], [0, 0, 0, 1.5]
    labels = Detector(contamination=0.003).fit_predict(rows)
    assert np.flatnonzero(labels == -1).tolist() == [0, 1, 2]


def test_a_small_group_cannot_vouch_for_itself():
    rng = np.random.default_rng(0)
    rows = np.vstack([2.5 + 0.05 * rng.normal(size=(5, 6)), rng.normal(size=(1000, 6))])
    assert (Detector(contamination=0.02).fit_predict(rows)[:5] == -1).all()


def test_counts_are_repeats():
    counts = np.random.default_rng(0).integers(0, 4, len(X))
    repeated = Detector().fit(X.repeat(counts, axis=0))
    matrix = Detector().fit(X, None, counts).estimator_.bandwidth_matrix_
    assert_allclose(matrix, repeated.estimator_.bandwidth_matrix_, rtol=1e-3)
    weighted = Detector(estimator=BinnedKDE(bandwidth=matrix, weighting="counts"))
    margins = weighted.fit(X, None, counts).decision_function(X)
    assert_allclose(margins, repeated.decision_function(X), atol=1e-2)


def test_whole_survey_weights_do_not_let_a_row_vouch_for_itself():
    rng = np.random.default_rng(0)
    detector = Detector().fit(clustered(rng, 2000, 6), sample_weight=rng.integers(100, 3000, 2000))
    assert share_flagged(detector.predict(clustered(rng, 5000, 6))) == pytest.approx(
        0.05, abs=0.015
    )


def test_contamination_is_a_share_of_relative_weights():
    weights = np.random.default_rng(0).random(len(X))
    labels = Detector(contamination=0.2).fit_predict(X, sample_weight=weights)
    assert np.average(labels == -1, weights=weights) == pytest.approx(0.2, abs=0.005)
    assert_array_equal(
        Detector(contamination=0.2).fit_predict(X, sample_weight=weights / 8e9), labels
    )


def test_rows_of_zero_density_are_always_flagged():
    rows = np.array([[0.0], [0.1], [0.3], [5], [9]])
    density = BinnedKDE(kernel="epanechnikov", bandwidth=1.0, bounds=(0, None))
    detector = Detector(estimator=density)
    assert detector.fit_predict(rows).tolist() == [1, 1, 1, -1, -1]
    assert detector.predict([[-0.01], [0.2], [3]]).tolist() == [-1, 1, -1]
    assert detector.fit_predict(100 * rows).tolist() == [-1] * 5
    assert not hasattr(density, "n_features_in_")


def test_dates_and_a_density_with_durations():
    days = pd.date_range("2024-01-01 09:00", periods=100).to_series()
    frame = pd.DataFrame({"login": days + pd.to_timedelta(X[:100, 0] * 1e3, "min")})
    frame.iloc[7] -= pd.Timedelta(hours=6)
    density = BinnedKDE(period=pd.Timedelta(days=1), bandwidth=pd.Timedelta(minutes=20))
    assert Detector(estimator=density).fit(frame).score_samples(frame).argmin() == 7
    late = frame[:1] + pd.Timedelta(days=400)
    assert Detector().fit(frame).predict(late).tolist() == [-1]


def test_a_stored_detector_is_plain_data_and_answers_alike(tmp_path):
    detector, queries = Detector().fit(X), np.vstack([X, X * 1.01])
    stored = pickle.dumps(detector, protocol=3)
    named = {name for op, name, _ in pickletools.genops(stored) if op.name == "GLOBAL"}
    ours = {name for name in named if not name.startswith("numpy")}
    assert ours == {"kernsmooth DensityOutlierDetector", "kernsmooth BinnedKDE"}
    joblib.dump(detector, tmp_path / "detector")
    for copy in pickle.loads(stored), joblib.load(tmp_path / "detector", mmap_mode="r"):
        assert_array_equal(copy.decision_function(queries), detector.decision_function(queries))


def test_the_keys_that_stored_detectors_hold_never_change():
    keys = row_keys(np.array([[-0.0, 1.5], [-3.25, 1e9]]), np.array([0.5, 2.0]))
    assert keys.tolist() == [2859165318624230810, 1618683331387497634]


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"contamination": 0}, X, "contamination"),
        ({"contamination": "auto"}, X, "contamination"),
        ({"estimator": AsymmetricKDE()}, X, "BinnedKDE"),
        ({"estimator": BinnedKDE(bounds=(0, 1))}, X, "bounds"),
        ({}, X[:1], "1 sample"),
        ({}, X[:, :1] * np.nan, "NaN"),
    ],
)
def test_a_refused_fit_loses_nothing(options, rows, message):
    detector = Detector().fit(X)
    before = detector.decision_function(X)
    with pytest.raises((ValueError, TypeError), match=message):
        detector.set_params(**options).fit(rows)
    assert_array_equal(detector.decision_function(X), before)
