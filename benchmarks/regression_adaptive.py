"""Adaptive bandwidths for the regressor: speed as jobs, and the curve study when run as a script.

    python benchmarks/regression_adaptive.py [n_samples]

prints the mean squared error over that of the best fixed local line, or for a line and for pure
noise over that of the default; then how often 95% bands hold the smoother's expectation. Errors are
averaged over the samples before they are divided.
"""

import sys

import numpy as np
from harness import Job
from scipy.interpolate import CubicSpline

from kernsmooth import BinnedLocalLinearRegressor

CURVES = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "bump": lambda x: np.sin(8 * x - 4) + 2 * np.exp(-256 * (x - 0.5) ** 2),
    "Doppler": lambda x: 3 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    "jumps": lambda x: (4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x)) / 3,
    "ringing": lambda x: 3 * np.exp(-12 * x) * np.cos(30 * x),
    "hinge": lambda x: 6 * np.maximum(x - 0.6, 0),
    "peak": lambda x: 3 / (1 + ((x - 0.3) / 0.01) ** 2),
}
PLAIN_CURVES = {"line": lambda x: 2 * x, "pure noise": np.zeros_like}
SIZES = (500, 5000, 100_000)
GRID = (np.arange(1000)[:, None] + 0.5) / 1000


def noisy(curve, n_rows, seed):
    rng = np.random.default_rng([n_rows, seed])
    x = rng.random(n_rows)
    return x[:, None], curve(x) + 0.4 * rng.normal(size=n_rows)


def error(X, y, truth, **parameters):
    fit = BinnedLocalLinearRegressor(**parameters).fit(X, y).predict(GRID)
    return np.mean((fit - truth) ** 2)


def jobs():
    X, y = noisy(CURVES["bump"], 10**6, 0)
    for name, queries in (("1e3", GRID), ("1e6", X)):
        yield Job(
            f"adaptive regression, n = 1e6, {name} predictions",
            lambda at=queries: (
                BinnedLocalLinearRegressor(bandwidth="adaptive").fit(X, y).predict(at)
            ),
            lambda at=queries: BinnedLocalLinearRegressor().fit(X, y).predict(at),
            '"auto"',
            1 / 3,
        )


def best_fixed_error(samples, truth):
    """Searched within a factor of three of the default."""
    start = np.log(BinnedLocalLinearRegressor().fit(*samples[0]).bandwidth_[0])
    logs = start + np.linspace(-1.1, 1.1, 7)
    errors = [np.mean([error(*s, truth, bandwidth=h) for s in samples]) for h in np.exp(logs)]
    return np.exp(CubicSpline(logs, np.log(errors))(np.linspace(logs[0], logs[-1], 99)).min())


def error_ratio(name, n_rows, n_samples):
    curve = (CURVES | PLAIN_CURVES)[name]
    samples, truth = [noisy(curve, n_rows, seed) for seed in range(n_samples)], curve(GRID[:, 0])
    ours = np.mean([error(*sample, truth, bandwidth="adaptive") for sample in samples])
    if name in CURVES:
        return ours / best_fixed_error(samples, truth)
    return ours / np.mean([error(*sample, truth) for sample in samples])


def coverage(samples, **parameters):
    """The share of bands that hold the mean of the other samples' fits."""
    models = [BinnedLocalLinearRegressor(**parameters).fit(*sample) for sample in samples]
    fits = np.array([model.predict(GRID[::5]) for model in models])
    low, high = np.array([model.predict_interval(GRID[::5]).T for model in models]).swapaxes(0, 1)
    others = (fits.sum(axis=0) - fits) / (len(fits) - 1)
    return np.mean((low <= others) & (others <= high))


def print_table(columns, rows):
    """`rows` yields a label and its values. The values are returned."""
    print("\n| Case |", " | ".join(map(str, columns)), "|\n|---|" + "--:|" * len(columns))
    table = []
    for label, values in rows:
        print(f"| {label} |", " | ".join(f"{value:.3f}" for value in values), "|", flush=True)
        table.append(values)
    return np.array(table)


def print_summary(ratios):
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.3f}; worst {ratios.max():.3f}")


def study(n_samples=20):
    def errors(names):
        return ((name, [error_ratio(name, n, n_samples) for n in SIZES]) for name in names)

    def covered(curve, n_rows):
        return coverage([noisy(curve, n_rows, seed) for seed in range(100)], bandwidth="adaptive")

    print_summary(print_table(SIZES, errors(CURVES)))
    print_table(SIZES, errors(PLAIN_CURVES))
    curves = (CURVES | PLAIN_CURVES).items()
    print_table(SIZES[:2], ((name, [covered(f, n) for n in SIZES[:2]]) for name, f in curves))


if __name__ == "__main__":
    study(*map(int, sys.argv[1:]))
