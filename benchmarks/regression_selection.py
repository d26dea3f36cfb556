"""The regressor's selectors beside R's `dpill`: speed as jobs, and error when run as a script.

    python benchmarks/regression_selection.py [n_rows [n_samples [selector ...]]]

prints each selector's mean squared error over that of the best fixed bandwidth. Errors are at
points drawn from the design, and are averaged over the samples before they are divided.
"""

import itertools
import sys
import warnings

import numpy as np
from harness import Job
from r2py_kernsmooth import dpill
from scipy.interpolate import CubicSpline

from kernsmooth import BinnedLocalLinearRegressor

CURVES = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "parabola": lambda x: 2 * x**2,
    "wiggly": lambda x: np.sin(10 * np.pi * x),
    "bump": lambda x: 4 * x + 2 * np.exp(-256 * (x - 0.4) ** 2),
    "chirp": lambda x: 2 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.25)),
}
DESIGNS = {"uniform": lambda rng, n: rng.random(n), "skewed": lambda rng, n: rng.beta(2, 5, n)}
NOISES = {"even": lambda x: 0.3, "rising": lambda x: 0.1 + 0.6 * x}
SELECTORS = ("auto", "direct_plugin", "least_squares_cv", "gcv", "aicc", "dpill")
LOG_BANDWIDTHS = np.linspace(np.log(0.003), np.log(0.6), 12)


def jobs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=10**6)
    y = np.sin(3 * x) + 0.5 * rng.normal(size=len(x))
    yield Job(
        "BinnedLocalLinearRegressor(), n = 1e6",
        lambda: BinnedLocalLinearRegressor().fit(x[:, None], y),
        lambda: dpill(x, y),
        "dpill",
        15,
    )


def selected(name, x, y):
    """NaN where `dpill` fails."""
    if name != "dpill":
        return BinnedLocalLinearRegressor(bandwidth=name).fit(x[:, None], y).bandwidth_[0]
    with warnings.catch_warnings(action="ignore"):
        try:
            return float(dpill(x, y))
        except (ValueError, ArithmeticError):
            return np.nan


def error_ratios(curve, design, noise, names, n_rows, n_samples, seed):
    rng, errors, chosen = np.random.default_rng(seed), [], []
    for _ in range(n_samples):
        x, queries = design(rng, n_rows), design(rng, 1000)
        y = curve(x) + noise(x) * rng.normal(size=n_rows)
        fits = [
            BinnedLocalLinearRegressor(bandwidth=h).fit(x[:, None], y).predict(queries[:, None])
            for h in np.exp(LOG_BANDWIDTHS)
        ]
        log_error = CubicSpline(LOG_BANDWIDTHS, np.log(((fits - curve(queries)) ** 2).mean(axis=1)))
        logs = np.log([selected(name, x, y) for name in names]).clip(*LOG_BANDWIDTHS[[0, -1]])
        errors.append(log_error(np.linspace(*LOG_BANDWIDTHS[[0, -1]], 300)))
        chosen.append(log_error(logs))
    return np.nanmean(np.exp(chosen), axis=0) / np.exp(errors).mean(axis=0).min()


def study(n_rows=2000, n_samples=30, names=SELECTORS):
    ratios = []
    print("| Case |", " | ".join(names), "|\n|---|" + "--:|" * len(names))

    def show(label, values):
        print(f"| {label} |", " | ".join(f"{value:.3f}" for value in values), "|", flush=True)

    for seed, (curve, design, noise) in enumerate(itertools.product(CURVES, DESIGNS, NOISES)):
        case = CURVES[curve], DESIGNS[design], NOISES[noise]
        ratios.append(error_ratios(*case, names, n_rows, n_samples, seed))
        show(f"{curve}, {design} design, {noise} noise", ratios[-1])
    show("Geometric mean", np.exp(np.log(ratios).mean(axis=0)))
    show("Worst", np.max(ratios, axis=0))


if __name__ == "__main__":
    study(*map(int, sys.argv[1:3]), names=sys.argv[3:] or SELECTORS)
