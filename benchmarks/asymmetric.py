"""AsymmetricKDE beside one sort of its data, statsmodels' kernels, and its own queries."""

from functools import partial

import numpy as np
from harness import Job
from statsmodels.nonparametric.kernels_asymmetric import pdf_kernel_asym

from kernsmooth import AsymmetricKDE

METHODS = ["continuous", "stepwise", "sample_point", "gamma", "beta"]


def rows(method, n_rows, seed):
    rng = np.random.default_rng(seed)
    draw = {"gamma": rng.exponential, "beta": partial(rng.beta, 2, 5)}.get(method, rng.normal)
    return draw(size=(n_rows, 1))


def beside_sorting(method):
    X, queries = rows(method, 10**6, 0), rows(method, 10**5, 1)
    chosen = AsymmetricKDE(method=method).fit(X).bandwidth_
    for name, bandwidth, most_sorts in [('`"auto"`', "auto", 6), ("a number", chosen, 3)]:
        model = AsymmetricKDE(method=method, bandwidth=bandwidth)
        yield Job(
            f"`{method}` with {name}: fit 1e6 rows, score 1e5",
            lambda model=model: model.fit(X).score_samples(queries),
            lambda: np.sort(X[:, 0]),
            "`np.sort`",
            1 / most_sorts,
        )


def beside_statsmodels(method, bandwidth=0.01):
    X, queries = rows(method, 10**5, 0), rows(method, 10**4, 1)

    def ours(binning="auto"):
        return (
            AsymmetricKDE(method=method, bandwidth=bandwidth, binning=binning).fit(X).pdf(queries)
        )

    def errors(our_density, peer_density):
        exact = ours("exact")
        peer_density = peer_density * exact.sum() / peer_density.sum()  # it is not normalised
        return tuple(
            np.abs(each - exact).max() / exact.max() for each in (our_density, peer_density)
        )

    return Job(
        f"`{method}`: fit 1e5 rows, score 1e4",
        ours,
        lambda: pdf_kernel_asym(queries[:, 0], X[:, 0], bandwidth, method, batch_size=2000),
        "statsmodels",
        500,
        errors,
    )


def beside_scoring(method):
    model, queries = (
        AsymmetricKDE(method=method).fit(rows(method, 10**6, 0)),
        rows(method, 10**6, 1),
    )
    shares = np.random.default_rng(2).random(10**6)
    score = partial(model.score_samples, queries)
    for name, query in [("cdf", partial(model.cdf, queries)), ("ppf", partial(model.ppf, shares))]:
        yield Job(f"`{method}`: `{name}` of 1e6", query, score, "its `score_samples`", 1 / 4)


def jobs():
    for method in METHODS:
        yield from beside_sorting(method)
    yield from map(beside_statsmodels, ["gamma", "beta"])
    for method in ("continuous", "gamma"):
        yield from beside_scoring(method)
