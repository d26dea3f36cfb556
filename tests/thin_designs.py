"""Designs whose rows lie, in some direction, far closer together than the bins are wide.

Each gives X, y, a bandwidth, and the rows at which a fit is hardest.
"""

import numpy as np


def time_stamps(rng, n_rows):
    start, duration = 1.7e9 + rng.uniform(0, 3e7, n_rows), rng.gamma(3, 300, n_rows)
    X, y = np.column_stack([start, start + duration]), duration / 100 + rng.normal(size=n_rows)
    return X, y, 2e6, X[:12]


def bid_and_ask(rng, n_rows):
    bid, spread = 100 + 10 * rng.normal(size=n_rows), rng.gamma(2, 0.01, n_rows)
    X = np.column_stack([bid, bid + spread])
    return X, 50 * spread + 0.3 * rng.normal(size=n_rows), 3.0, X[:12]


def rounded_copy(rng, n_rows):
    x = rng.normal(size=n_rows) + 5
    X = np.column_stack([x, x.astype(np.float32)])
    return X, np.sin(2 * x) + 0.3 * rng.normal(size=n_rows), 0.3, X[:12]


def narrow_cluster(n_features):
    def design(rng, n_rows):
        X, inner = rng.normal(size=(n_rows, n_features)), rng.random((1500, n_features))
        y = np.sin(X).sum(axis=1) + 0.3 * rng.normal(size=n_rows)
        X[-1500:], y[-1500:] = 20 + 1e-3 * inner, y[-1500:] / 10 + 4 * inner.sum(axis=1)
        return X, y, 0.3 if n_features < 3 else 0.6, X[-12:]

    return design


def three_scales(rng, n_rows):
    normal, scales = rng.normal(size=(n_rows, 3)), rng.choice([1e-3, 1, 1e3], (n_rows, 1))
    X = normal * scales
    return X, normal.sum(axis=1) + 0.3 * rng.normal(size=n_rows), 0.5, X[scales[:, 0] < 2][:12]


def near_the_axes(rng, n_rows):
    X = rng.lognormal(size=(n_rows, 2))
    y = np.sin(2 * X).sum(axis=1) + 0.5 * rng.normal(size=n_rows)
    return X, y, 0.5, X[X.max(axis=1) < 8][np.argsort(X[X.max(axis=1) < 8].min(axis=1))[:12]]


def wide_kernel(rng, n_rows):
    X = rng.random((n_rows, 2))
    return X, np.sin(4 * X.sum(axis=1)) + 0.3 * rng.normal(size=n_rows), 1000.0, X[:12]


def parabola(rng, n_rows):
    x, off = rng.uniform(-2, 2, n_rows), rng.normal(size=n_rows)
    X = np.column_stack([x, x**2 + 1e-3 * off])
    return X, off + np.sin(x) + 0.3 * rng.normal(size=n_rows), 0.1, X[:12]


DESIGNS = {
    "time stamps": time_stamps,
    "bid and ask": bid_and_ask,
    "rounded copy": rounded_copy,
    **{f"narrow cluster in {count}": narrow_cluster(count) for count in (1, 2, 3)},
    "three scales": three_scales,
    "near the axes": near_the_axes,
    "wide kernel": wide_kernel,
    "parabola": parabola,
}
