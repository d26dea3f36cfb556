"""Milliseconds for every public method, and the peak megabytes of a fit, over sizes and features.

Usage: python benchmarks/sweep.py [model name ...] [n_rows ...]
"""

import sys
import tracemalloc
from functools import partial

import numpy as np
from harness import best_time
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from kernsmooth import AsymmetricKDE, BinnedKDE, ConditionalKDE, DensityOutlierDetector
from kernsmooth import BinnedLocalLinearRegressor as Regressor

MODELS = {
    "density": BinnedKDE(),
    "adaptive_density": BinnedKDE(bandwidth="adaptive"),
    "regression": Regressor(),
    "adaptive_regression": Regressor(bandwidth="adaptive"),
    "bisquare": Regressor(loss="bisquare"),
    "poisson": Regressor(loss="poisson"),
    "asymmetric": AsymmetricKDE(),
    "conditional": ConditionalKDE(),
    "detector": DensityOutlierDetector(),
}
QUERIES = ["score_samples", "predict", "predict_interval", "gradient", "loo_score_samples"]
MOST_PAIRS = 2e8  # of rows and queries, where every row is summed


def calls(model, X, y):
    """Names and calls, for a fitted model."""
    n_rows, n_features = X.shape
    is_direct = n_features > (1 if isinstance(model, AsymmetricKDE) else 3)
    yield "fit", lambda: clone(model).fit(X, y)
    if hasattr(model, "bandwidth_adjust") and (not is_direct or n_rows**2 <= MOST_PAIRS):
        search = GridSearchCV(model, {"bandwidth_adjust": [1, 2]}, cv=2)
        yield "search, 2 x 2", lambda: search.fit(X, y)
    n_queries = int(min(10**5, MOST_PAIRS // n_rows if is_direct else np.inf))
    queries = X[np.random.default_rng(0).integers(n_rows, size=n_queries)]
    for name in filter(partial(hasattr, model), QUERIES):
        yield f"{name}, 1", partial(getattr(model, name), queries[:1])
        yield f"{name}, {n_queries:.0e}", partial(getattr(model, name), queries)
    if hasattr(model, "evaluate_grid") and not is_direct:
        yield "evaluate_grid", model.evaluate_grid
    if hasattr(model, "density_threshold"):
        yield "sample, 1e+05", partial(model.sample, 10**5)
        if not is_direct:
            yield "density_threshold", partial(model.density_threshold, 0.9)
        if n_features == 1:
            yield "cdf", partial(model.cdf, queries)
            yield "ppf", partial(model.ppf, np.linspace(0, 1, n_queries))
    if isinstance(model, ConditionalKDE):
        yield "cdf", partial(model.cdf, queries, np.resize(y, n_queries))
    if hasattr(model, "partial_fit"):
        yield "partial_fit, 100", lambda: model.partial_fit(X[:100], y[:100])


def peak_megabytes(model, X, y):
    tracemalloc.start()
    clone(model).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def print_row(name, n_features, n_rows):
    rng = np.random.default_rng(n_features)
    X = rng.gamma(3, size=(n_rows, n_features))
    y = rng.poisson(2 + np.sin(X[:, 0])).astype(float)
    model = clone(MODELS[name]).fit(X, y)
    cells = [f"peak MB: {peak_megabytes(model, X, y):.3g}"]
    cells += [
        f"{job}: {1e3 * best_time(call, seconds=0.02)[0]:.3g}" for job, call in calls(model, X, y)
    ]
    print(f"{name}, {n_features}-D, n = {n_rows:.0e} |", " | ".join(cells), flush=True)


if __name__ == "__main__":
    sizes = [int(float(word)) for word in sys.argv[1:] if word not in MODELS]
    for name in [word for word in sys.argv[1:] if word in MODELS] or MODELS:
        for n_features in (1, 2, 3) if name == "adaptive_regression" else (1, 2, 3, 8):
            for n_rows in sizes or (10**2, 10**4, 10**5, 10**6):
                print_row(name, n_features, n_rows)
