"""Print the largest errors against the exact sum, on the awkward data that the tests use."""

import sys
from pathlib import Path

import numpy as np
from sklearn.base import clone

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import naive
from samples import BANDWIDTHS, SHAPES, curve, integrated_error, queries_around

N_ROWS = 100_000


def exact(model, *data):
    return clone(model).set_params(binning="exact").fit(*data)


def gaussian_errors(shape, n_features):
    rng, h = np.random.default_rng(0), BANDWIDTHS[n_features]
    X = SHAPES[shape](rng, (N_ROWS, n_features))
    queries, model = queries_around(rng, X, h, 300), BinnedKDE(bandwidth=h).fit(X)
    logs = exact(model, X).score_samples(queries)
    errors = np.abs(model.score_samples(queries) - logs) / np.maximum(1, logs.max() - logs)
    is_near = naive.distance_to_rows(X, queries, h) <= 4
    y, queries = (
        curve(X) + rng.normal(size=N_ROWS) / 3,
        np.vstack([X[:20], queries_around(rng, X, h, 60, 2)]),
    )
    fits, supported = naive.local_fit(X, y, queries, h)
    misses = np.abs(BinnedLocalLinearRegressor(bandwidth=h).fit(X, y).predict(queries) - fits)
    return errors[is_near].max(), errors[~is_near].max(), misses[supported].max() / y.std()


def kernel_error(kernel, X, bandwidth):
    return integrated_error(BinnedKDE(bandwidth=bandwidth, kernel=kernel).fit(X), X, 4000)


def print_row(name, values):
    print("|", name, "|", " | ".join(f"{value:.0e}" for value in values), "|", flush=True)


if __name__ == "__main__":
    print("| | 1 feature | 2 | 3 |\n|---|--:|--:|--:|")
    worst = np.max([[gaussian_errors(shape, d) for d in (1, 2, 3)] for shape in SHAPES], axis=0)
    for name, values in zip(["Density, near", "Density, far", "Regression"], worst.T, strict=True):
        print_row(name, values)
    rng = np.random.default_rng(1)
    cases = [(rng.lognormal(size=(N_ROWS, d)) / 2, 0.15 * d) for d in (1, 2, 3)]
    for kernel in naive.KERNELS[1:]:
        print_row(f"`{kernel}`", [kernel_error(kernel, *case) for case in cases])
    ties = [(rng.integers(2, size=(N_ROWS, d)) * 1.37, 1.0) for d in (1, 2, 3)]
    print_row("`tophat`, ties", [kernel_error("tophat", *case) for case in ties])
