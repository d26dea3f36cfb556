"""BinnedKDE beside the fastest peers."""

import numpy as np
import peers
from harness import Job
from KDEpy import FFTKDE
from peers import BANDWIDTHS, normal
from sklearn.neighbors import KernelDensity

from kernsmooth import BinnedKDE


def fitted(X, **options):
    return BinnedKDE(**{"bandwidth": BANDWIDTHS[X.shape[1]]} | options).fit(X)


def search(size, target):
    X = normal(int(float(size)))
    calls = (lambda m=model: peers.search(m, X) for model in (BinnedKDE(), peers.WrappedBkde()))
    name = f"Density search, 20 x 5, n = {size}"
    return Job(name, *calls, "wrapped `bkde`", target, peers.search_errors(X))


def grid(name, X, peer, peer_name, target):
    errors = peers.grid_errors(BANDWIDTHS[X.shape[1]], X)
    return Job(name, lambda: fitted(X).evaluate_grid(), lambda: peer(X), peer_name, target, errors)


def bkde(X):
    return peers.bkde(X[:, 0], BANDWIDTHS[1])


def bkde2d(X):
    result = peers.kernsmooth_r.bkde2D(X, np.full(2, BANDWIDTHS[2]), gridsize=(256, 256))
    return (result["x1"], result["x2"]), result["fhat"]


def fft_kde(X):
    points, values = FFTKDE(bw=BANDWIDTHS[3]).fit(X).evaluate(64)
    return tuple(points[:: 64 ** (2 - axis), axis][:64] for axis in range(3)), values


def log_errors(X, queries):
    h = BANDWIDTHS[X.shape[1]]
    return lambda *logs: tuple(peers.error_at(queries, np.exp(log), h, X) for log in logs)


def scoring():
    X, queries = normal(10**6), normal(10**6, seed=3)
    model, ((axis,), values) = fitted(X), bkde(X)
    values = np.maximum(values, 1e-300)
    return Job(
        "score_samples, 1e6 points",
        lambda: model.score_samples(queries),
        lambda: np.log(np.interp(queries[:, 0], axis, values)),
        "log of np.interp",
        15,
        log_errors(X, queries),
    )


def single_row():
    X = normal(1000)
    model, peer = fitted(X), KernelDensity(bandwidth=BANDWIDTHS[1]).fit(X)
    calls = (lambda model=model: model.score_samples(X[:1]) for model in (model, peer))
    return Job("one-row score_samples, n = 1e3", *calls, "KernelDensity", 1)


def derived():
    X, shares = normal(10**6), np.random.default_rng(4).random(10**6)
    model, peer = fitted(X), KernelDensity(bandwidth=BANDWIDTHS[1]).fit(X)
    for name, given in {"cdf": X, "ppf": shares, "gradient": X, "loo_score_samples": X}.items():
        yield Job(
            f"{name}, 1e6 points",
            lambda name=name, given=given: getattr(model, name)(given),
            lambda: model.score_samples(X),
            "our score_samples",
            1 / 4,
        )
    draws = (lambda model=model: model.sample(10**6) for model in (model, peer))
    yield Job("sample(10**6)", *draws, "KernelDensity", 1)


def options():
    one, two = normal(10**6), normal(10**6, 2)
    for name, X, option in [
        ("bounds", one, {"bounds": (-6, 6)}),
        ("a period", one, {"period": 6.0}),
        ("a full matrix", two, {"bandwidth": [[0.01, 0.006], [0.006, 0.01]]}),
    ]:
        yield Job(
            f"fit with {name}, n = 1e6",
            lambda X=X, option=option: fitted(X, **option),
            lambda X=X: fitted(X),
            "our plain fit",
            1 / 4,
        )


def jobs():
    yield from map(search, ("1e3", "1e4", "1e5", "1e6"), (1, 1.2, 2.5, 4))
    X = normal(10**7)
    yield grid("Density fit and grid, n = 1e7", X, bkde, "`bkde`", 3)
    yield grid("The same, sorted", np.sort(X, axis=0), bkde, "`bkde`", 2)
    yield scoring()
    yield grid("2 features, n = 1e6, 256^2 grid", normal(10**6, 2), bkde2d, "bkde2D", 2)
    yield grid("3 features, n = 1e6, 64^3 grid", normal(10**6, 3), fft_kde, "FFTKDE", 10)
    yield single_row()
    yield from derived()
    yield from options()
