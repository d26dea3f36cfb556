"""BinnedLocalLinearRegressor beside the fastest peers."""

import peers
from harness import Job
from peers import BANDWIDTHS, noisy_curve, normal
from sklearn.neighbors import KernelDensity

from kernsmooth import BinnedLocalLinearRegressor


def fitted(X, y):
    return BinnedLocalLinearRegressor(bandwidth=BANDWIDTHS[X.shape[1]]).fit(X, y)


def grid():
    X = normal(10**7)
    y = noisy_curve(X)
    return Job(
        "Regression fit and grid, n = 1e7",
        lambda: fitted(X, y).evaluate_grid(),
        lambda: peers.locpoly(X[:, 0], y, BANDWIDTHS[1]),
        "`locpoly`",
        2,
        peers.grid_errors(BANDWIDTHS[1], X, y),
    )


def search(size, target):
    X = normal(int(float(size)))
    y = noisy_curve(X)
    return Job(
        f"Regression search, 20 x 5, n = {size}",
        lambda: peers.search(BinnedLocalLinearRegressor(), X, y),
        lambda: peers.search(peers.WrappedLocpoly(), X, y),
        "wrapped `locpoly`",
        target,
        peers.search_errors(X, y),
    )


def single_row():
    X = normal(1000)
    model, peer = fitted(X, noisy_curve(X)), KernelDensity(bandwidth=BANDWIDTHS[1]).fit(X)
    calls = (lambda: model.predict(X[:1]), lambda: peer.score_samples(X[:1]))
    return Job("one-row predict, n = 1e3", *calls, "KernelDensity", 1)


def jobs():
    yield grid()
    yield from map(search, ("1e3", "1e4", "1e5", "1e6"), (2, 2, 2.5, 2.5))
    yield single_row()
