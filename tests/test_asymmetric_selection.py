"""AsymmetricKDE's "auto" bandwidth, on shapes that no rule suits and on data as people hold it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from kernsmooth import AsymmetricKDE

METHODS = ["continuous", "stepwise", "sample_point", "gamma", "beta"]
MIXTURES = {  # of equal parts, between 0 and 1
    "two groups": [stats.norm(0.2, 0.03), stats.norm(0.8, 0.03)],
    "seven peaks": [stats.norm(k / 8, 0.015) for k in range(1, 8)],
    "steep": [stats.beta(1, 12)],
    "two scales": [stats.beta(2, 3), stats.norm(0.6, 0.004)],
}


def draw(laws, n_rows, seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(n_rows, np.full(len(laws), 1 / len(laws)))
    parts = [law.rvs(count, rng) for law, count in zip(laws, counts, strict=True)]
    return rng.permutation(np.concatenate(parts))[:, None]


def bandwidth(method, X, weights=None, **options):
    return AsymmetricKDE(method=method, **options).fit(X, sample_weight=weights).bandwidth_


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", MIXTURES)
@pytest.mark.parametrize("n_rows", [600, 10_000])
def test_the_absolute_error_is_near_the_best(method, name, n_rows):
    laws, x = MIXTURES[name], (np.arange(1500) + 0.5) / 1500
    truth = np.mean([law.pdf(x) for law in laws], axis=0)
    samples = [draw(laws, n_rows, seed) for seed in range(2)]

    def error(bandwidth):
        model = AsymmetricKDE(method=method, bandwidth=bandwidth)
        return sum(np.maximum(truth - model.fit(X).pdf(x[:, None]), 0).mean() for X in samples)

    tried = bandwidth(method, samples[0]) * np.geomspace(1 / 8, 8, 9)
    assert error("auto") < 1.15 * min(map(error, tried))


@pytest.mark.parametrize("method", METHODS)
def test_each_of_several_features_gets_its_own_scale(method):
    X = np.hstack([draw(MIXTURES["seven peaks"], 5000, 0), draw([stats.beta(3, 3)], 5000, 1)])
    joint, alone = bandwidth(method, X), np.ravel([bandwidth(method, x[:, None]) for x in X.T])
    assert joint[1] > 2 * joint[0]
    assert joint[0] > alone[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_dependence_that_no_margin_shows_is_kept(method):
    law = stats.multivariate_normal(cov=[[1, 0.95], [0.95, 1]])
    scores, at = law.rvs(4000, 0), law.rvs(1000, 1)
    truth = law.pdf(at) / stats.norm.pdf(at).prod(axis=1)

    def error(bandwidth):
        model = AsymmetricKDE(method=method, bandwidth=bandwidth).fit(stats.norm.cdf(scores))
        return np.maximum(1 - model.pdf(stats.norm.cdf(at)) / truth, 0).mean()

    assert error("auto") < 1.2 * min(map(error, np.geomspace(1e-3, 0.1, 9)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("decimals", [4, 12])
def test_survey_weights_are_no_counts(method, n_features, decimals):
    rng = np.random.default_rng(0)
    X = (rng.lognormal(0, 0.6, (2000, n_features)) / 20).round(decimals)
    weights = rng.integers(100, 3000, 2000)
    auto, relative = (
        AsymmetricKDE(method=method, weighting=weighting).fit(X, sample_weight=weights)
        for weighting in ("auto", "relative")
    )
    assert auto.n_effective_ == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert_allclose(auto.bandwidth_, relative.bandwidth_, rtol=0.1)
    declared = AsymmetricKDE(method=method, weighting="counts").fit(X, sample_weight=weights)
    assert declared.n_effective_ == weights.sum()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_features", [1, 2])
def test_copies_add_no_information(method, n_features):
    X = np.random.default_rng(1).beta(2, 5, (700, n_features))
    assert_allclose(bandwidth(method, X.repeat(5, axis=0)), bandwidth(method, X), rtol=0.2)


@pytest.mark.parametrize("method", METHODS)
def test_a_frequency_table_keeps_its_size(method):
    X = np.random.default_rng(2).beta(3, 5, (50_000, 1)).round(2)
    values, counts = np.unique(X, return_counts=True)
    table = AsymmetricKDE(method=method).fit(values[:, None], sample_weight=counts)
    assert table.n_effective_ == 50_000
    assert_allclose(table.bandwidth_, bandwidth(method, X))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [0.0, 1e-9])
@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_an_atom_does_not_set_the_bandwidth(method, width, n_rows):
    rng = np.random.default_rng(3)
    rest = rng.beta(3, 3, (n_rows, 1))
    X = np.vstack([rest, width * rng.random((4 * n_rows, 1))])
    assert_allclose(bandwidth(method, X), bandwidth(method, rest), rtol=0.3)


@pytest.mark.parametrize("method", METHODS)
def test_a_flag_keeps_its_groups_apart(method):
    rng = np.random.default_rng(4)
    flags = rng.integers(2, size=4000)
    X = np.column_stack([flags, 0.5 * flags + rng.beta(4, 4, 4000) / 2])
    model = AsymmetricKDE(method=method).fit(X)
    draws = model.sample(4000, random_state=0)
    assert (np.abs(draws[:, 0] - draws[:, 0].round().clip(0, 1)) < 0.4).mean() > 0.99
    assert ((draws[:, 0] > 0.5) == (draws[:, 1] > 0.5)).mean() > 0.98


@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.filterwarnings("error")
def test_extreme_values_and_weights_get_a_bandwidth(method):
    rng = np.random.default_rng(5)
    some = rng.random(1000)
    for rows in ([0.2, 0.7], [*some, 1e307], 10 ** (200 * some - 100), [0] * 5000 + [*some[:3]]):
        X = np.c_[rows]
        for weights in (None, 10 ** rng.uniform(-200, 0, len(X))):
            model = AsymmetricKDE(method=method).fit(X, sample_weight=weights)
            assert np.isfinite(model.score_samples(X[:50])).all()


@pytest.mark.parametrize("method", METHODS[:3])
def test_two_rows_are_no_spikes(method):
    assert bandwidth(method, [[0.0], [1.0]]) > 0.1
