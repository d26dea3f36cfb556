"""Milliseconds for every public method, over sizes and numbers of features.

Usage: python benchmarks/sweep.py [estimator name ...]
"""

import sys
from functools import partial

import numpy as np
from harness import best_time
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor

QUERIES = ["score_samples", "predict", "predict_interval", "gradient", "loo_score_samples", "cdf"]
MOST_PAIRS = 2e8  # of rows and queries, where sums are exact


def calls(kind, n_rows, n_features):
    """Names and calls, on skewed data at the default bandwidth."""
    rng = np.random.default_rng(n_features)
    X = rng.gamma(3, size=(n_rows, n_features))
    y = np.sin(X[:, 0]) + rng.normal(size=n_rows)
    yield "fit, auto", lambda: kind().fit(X, y)
    model = kind(bandwidth=kind().fit(X, y).bandwidth_).fit(X, y)
    yield "fit", lambda: clone(model).fit(X, y)
    yield "fit in a Pipeline", lambda: make_pipeline(clone(model)).fit(X, y)
    is_exact = n_features > (1 if kind is AsymmetricKDE else 3)
    if not is_exact or n_rows**2 <= MOST_PAIRS:
        search = GridSearchCV(model, {"bandwidth_adjust": [1, 2]}, cv=2)
        yield "search, 2 x 2", lambda: search.fit(X, y)
    n_queries = int(min(10**6, MOST_PAIRS // n_rows if is_exact else np.inf))
    queries = X[rng.integers(n_rows, size=n_queries)]
    for name in QUERIES:
        if hasattr(model, name) and (name != "cdf" or n_features == 1):
            yield f"{name}, 1", partial(getattr(model, name), queries[:1])
            yield f"{name}, {n_queries:.0e}", partial(getattr(model, name), queries)
    if not is_exact:
        yield "evaluate_grid", model.evaluate_grid
    if hasattr(model, "sample"):
        yield "sample, 1e+06", partial(model.sample, 10**6)
        if not is_exact:
            yield "density_threshold", partial(model.density_threshold, 0.9)
        if n_features == 1:
            yield "ppf, 1e+06", partial(model.ppf, rng.random(10**6))
    elif not is_exact:
        yield "fit and effective_dof_", lambda: clone(model).fit(X, y).effective_dof_
    if hasattr(model, "partial_fit"):
        yield "partial_fit, 100", lambda: model.partial_fit(X[:100], y[:100])
        yield "merge", lambda: clone(model).fit(X[:9], y[:9]).merge(model)


if __name__ == "__main__":
    for kind in (BinnedKDE, BinnedLocalLinearRegressor, AsymmetricKDE):
        for n_features in (
            (1, 2, 3, 8) if kind.__name__ in (sys.argv[1:] or [kind.__name__]) else ()
        ):
            for n_rows in (10**2, 10**4, 10**6, 10**7):
                if kind is AsymmetricKDE and n_features > 1 and n_rows > 10**4:
                    continue  # its exact constant takes about 10 microseconds a value
                times = (
                    f"{name}: {1e3 * best_time(call, 0.05)[0]:.3g}"
                    for name, call in calls(kind, n_rows, n_features)
                )
                print(
                    f"{kind.__name__}, {n_features}-D, n = {n_rows:.0e} |",
                    " | ".join(times),
                    flush=True,
                )
