"""BinnedLocalLinearRegressor beside the fastest peers."""

import fastlpr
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
        "regression fit and grid, n = 1e7",
        lambda: fitted(X, y).evaluate_grid(),
        lambda: peers.locpoly(X[:, 0], y, BANDWIDTHS[1]),
        "locpoly",
        2,
        peers.grid_errors(BANDWIDTHS[1], X, y),
    )


def search():
    X = normal(10**6)
    y = noisy_curve(X)
    return Job(
        "regression search, 20 x 5, n = 1e6",
        lambda: peers.search(BinnedLocalLinearRegressor(), X, y),
        lambda: peers.search(peers.WrappedLocpoly(), X, y),
        "wrapped locpoly",
        2.5,
        peers.search_errors(X, y),
    )


def two_features():
    X, queries, h = normal(10**6, 2), normal(10**5, 2, seed=3), BANDWIDTHS[2]
    y = noisy_curve(X)

    def peer():
        options = {"order": 1, "N": [256, 256], "calc_dof": False}
        return fastlpr.fastlpr_predict(fastlpr.cv_fastlpr(X, y, [[h, h]], options), queries).ravel()

    return Job(
        "regression, 2 features, n = 1e6, 1e5 predictions",
        lambda: fitted(X, y).predict(queries),
        peer,
        "fastlpr",
        50,
        lambda *fits: tuple(peers.error_at(queries, fit, h, X, y) for fit in fits),
    )


def single_row():
    X = normal(1000)
    model, peer = fitted(X, noisy_curve(X)), KernelDensity(bandwidth=BANDWIDTHS[1]).fit(X)
    calls = (lambda: model.predict(X[:1]), lambda: peer.score_samples(X[:1]))
    return Job("one-row predict, n = 1e3", *calls, "KernelDensity", 1)


def jobs():
    yield grid()
    yield search()
    yield two_features()
    yield single_row()
