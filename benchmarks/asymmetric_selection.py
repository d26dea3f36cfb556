"""The absolute error of AsymmetricKDE's "auto" bandwidth, over that of the best fixed one.

Usage: python benchmarks/asymmetric_selection.py [method ...]

This study sets the constants of `kernsmooth/_core/asymmetric/risk.py`.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from kernsmooth import AsymmetricKDE

N, B = stats.norm, stats.beta
SIZES = {200: 8, 2_000: 4, 20_000: 2, 200_000: 1}  # rows: samples
# Each density is a list of (share, distribution).
ON_THE_LINE = {
    "normal": [(1, N())],
    "student": [(1, stats.t(2))],
    "two groups": [(0.5, N(-3, 0.3)), (0.5, N(3, 0.3))],
    "kurtotic": [(2 / 3, N()), (1 / 3, N(0, 0.1))],
    "claw": [(0.5, N())] + [(0.1, N(k / 2 - 1, 0.1)) for k in range(5)],
    "comb": [(2 ** (5 - k) / 63, N((65 - 96 / 2**k) / 21, 32 / 63 / 2**k)) for k in range(6)],
}
POSITIVE = {
    "exponential": [(1, stats.expon())],
    "gamma": [(1, stats.gamma(3))],
    "lognormal": [(1, stats.lognorm(1))],
    "pole": [(1, stats.gamma(0.6))],
    "pareto": [(1, stats.lomax(1.5))],
    "two scales": [(0.5, stats.expon()), (0.5, stats.gamma(400, scale=0.01))],
    "three humps": [(1 / 3, stats.lognorm(0.15, scale=s)) for s in (1, 2, 5)],
}
IN_THE_UNIT_INTERVAL = {
    "hump": [(1, B(2, 5))],
    "slope": [(1, B(1, 3))],
    "bowl": [(1, B(0.7, 0.7))],
    "box": [(1, stats.uniform(0.2, 0.5))],
    "five peaks": [(0.2, B(30 * k, 30 * (6 - k))) for k in range(1, 6)],
    "spike": [(0.8, B(2, 2)), (0.2, B(600, 300))],
}
PATIL = ON_THE_LINE | POSITIVE | IN_THE_UNIT_INTERVAL
DENSITIES = {
    "continuous": PATIL,
    "stepwise": PATIL,
    "sample_point": PATIL,
    "gamma": POSITIVE | IN_THE_UNIT_INTERVAL,
    "beta": IN_THE_UNIT_INTERVAL,
}
JOINT = [
    ("normal", "two groups"),
    ("exponential", "lognormal"),
    ("hump", "five peaks"),
    ("hump", "slope", "spike"),
]


def draw(parts, n_rows, seed):
    rng = np.random.default_rng([n_rows, seed])
    counts = rng.multinomial(n_rows, [share for share, _ in parts])
    return np.concatenate([law.rvs(k, rng) for (_, law), k in zip(parts, counts, strict=True)])


def absolute_error(parts, n_points=2000):
    """A function of a model: twice the mass that it lacks, as both densities have unit mass."""
    counts = [round(share * n_points) for share, _ in parts]
    x = np.concatenate(
        [law.ppf((np.arange(k) + 0.5) / k) for (_, law), k in zip(parts, counts, strict=True)]
    )
    truth = sum(share * law.pdf(x) for share, law in parts)
    return lambda model: 2 * np.maximum(1 - model.pdf(x[:, None]) / truth, 0).mean()


def ratio(method, name, n_rows):
    parts = PATIL[name]
    samples = [draw(parts, n_rows, seed)[:, None] for seed in range(SIZES[n_rows])]
    error = absolute_error(parts)

    def mean_error(bandwidth):
        model = AsymmetricKDE(method=method, bandwidth=bandwidth)
        return np.mean([error(model.fit(X)) for X in samples])

    chosen = AsymmetricKDE(method=method).fit(samples[0]).bandwidth_[0]
    octaves = np.arange(-2, 2.1, 1 / 3) * (2 if method in ("gamma", "beta") else 1)
    return mean_error("auto") / min(map(mean_error, chosen * 2**octaves))


def joint_ratio(method, names, n_rows):
    """For independent features. The best bandwidth is sought one feature at a time."""
    rng, features = np.random.default_rng(0), [PATIL[name] for name in names]
    X, points = (
        np.column_stack([rng.permutation(draw(parts, n, k)) for k, parts in enumerate(features)])
        for n in (n_rows, 1999)
    )
    margins = zip(features, points.T, strict=True)
    truth = np.prod([sum(s * law.pdf(x) for s, law in parts) for parts, x in margins], axis=0)

    def error(bandwidth):
        model = AsymmetricKDE(method=method, bandwidth=bandwidth).fit(X)
        return 2 * np.maximum(1 - model.pdf(points) / truth, 0).mean()

    best = AsymmetricKDE(method=method).fit(X).bandwidth_
    for axis in np.tile(np.eye(len(names)), (2, 1)):
        best = min((best * 2 ** (octaves * axis) for octaves in (-1, -0.4, 0, 0.4, 1)), key=error)
    return error("auto") / error(best)


def show(title, ratio_of, cases, sizes):
    table = pd.DataFrame({n: {str(case): ratio_of(case, n) for case in cases} for n in sizes})
    mean, worst = stats.gmean(table, axis=None), table.max(axis=None)
    print(f"{table.round(2)}\n{title}: geometric mean {mean:.3f}, worst {worst:.2f}\n")


if __name__ == "__main__":
    for method in sys.argv[1:] or DENSITIES:
        show(method, partial(ratio, method), DENSITIES[method], SIZES)
        joint = [names for names in JOINT if set(names) <= set(DENSITIES[method])]
        show(f"{method}, several features", partial(joint_ratio, method), joint, (1_000, 20_000))
