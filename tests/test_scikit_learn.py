"""The estimators among scikit-learn's tools."""

import pickle

import naive
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from references import for_entries
from samples import ESTIMATORS, Z, answers, curve
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor, least_squares_score

X = np.random.default_rng(0).normal(size=(6000, 1))


@pytest.mark.filterwarnings("ignore:No bandwidth can be selected")
@parametrize_with_checks([BinnedKDE(), BinnedLocalLinearRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_feature_names(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())
    model = kind(bandwidth=0.1).fit(pd.DataFrame({"a": X[:, 0]}), curve(X)).fit(X, curve(X))
    assert not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_search_in_a_pipeline(kind):
    pipeline = make_pipeline(StandardScaler(), kind())
    name = f"{pipeline.steps[-1][0]}__bandwidth"
    y = curve(X) + np.random.default_rng(1).normal(size=len(X))
    scoring = least_squares_score if kind is AsymmetricKDE else None  # its tails are very thin
    search = GridSearchCV(pipeline, {name: [1e-3, 0.2, 50]}, scoring=scoring, cv=3)
    search.fit(X * 1000, y)
    assert search.best_params_[name] == 0.2
    assert_array_equal(answers(pickle.loads(pickle.dumps(search)), X), answers(search, X))


def test_weights_are_routed_to_fit_and_score():
    weights, rows = np.random.default_rng(2).random(len(X)), np.arange(len(X))
    with sklearn.config_context(enable_metadata_routing=True):
        model = BinnedKDE().set_fit_request(sample_weight=True)
        model = pickle.loads(pickle.dumps(model.set_score_request(sample_weight=True)))
        search = GridSearchCV(model, {"bandwidth": [0.2]}, cv=[(rows[100:], rows[:100])], n_jobs=2)
        score = search.fit(X, sample_weight=weights).best_score_
    exact = naive.log_density(X[100:], X[:100], 0.2, weights=weights[100:])
    assert score == pytest.approx(exact @ weights[:100], rel=1e-6)


def test_scores_rank_even_where_the_density_is_zero():
    rows, bandwidths = np.append(Z[::2], 50)[:, None], [0.01, 0.1, 1, 3]
    search = GridSearchCV(BinnedKDE(kernel="epanechnikov"), {"bandwidth": bandwidths}).fit(rows)
    scores = search.cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()
    assert len(set(scores)) == 4
    assert BinnedKDE(bandwidth=1).fit([[0]]).score([[100]]) < -5000  # finite values stand


@for_entries("bw_nrd0")
def test_robust_rule_is_rs(entry, data):
    assert_allclose(BinnedKDE(bandwidth="robust").fit(data).bandwidth_, entry["value"], rtol=1e-12)


@pytest.mark.parametrize(("rule", "factor"), [("scott", 1), ("silverman", (4 / 5) ** (1 / 7))])
def test_rules_follow_each_features_spread(rule, factor):
    rows = X.reshape(-1, 3) * [1, 10, 100]
    expected = factor * rows.std(axis=0, ddof=1) * len(rows) ** (-1 / 7)
    assert_allclose(
        BinnedKDE(bandwidth=rule, bandwidth_adjust=2).fit(rows).bandwidth_, 2 * expected
    )
