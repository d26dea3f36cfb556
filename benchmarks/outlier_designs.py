"""Data with known outliers. Each design gives its ordinary rows and its odd ones."""

from pathlib import Path

import numpy as np
from sklearn import datasets

SHARE = 0.03


def scattered(rng, rows, count):
    """Uniform in a box a little larger than the bulk's."""
    low, high = np.quantile(rows, [0.005, 0.995], axis=0)
    return rng.uniform(low - (high - low) / 5, high + (high - low) / 5, (count, rows.shape[1]))


def mismatched(rng, rows, count):
    """Each value is ordinary, but they come from different rows. With one feature, `scattered`."""
    if rows.shape[1] == 1:
        return scattered(rng, rows, count)
    return np.column_stack([rng.choice(column, count) for column in rows.T])


def normal(rng, n, d, count):
    return rng.normal(size=(n, d)), 2.5 * rng.normal(size=(count, d))


def correlated(rng, n, d, count):
    rows = 3 * rng.normal(size=(n, 1)) + rng.normal(size=(n, d))
    return rows, mismatched(rng, rows, count)


def clusters(rng, n, d, count):
    """Of unlike widths, each with outliers at a few of its own widths."""
    centres, widths = rng.uniform(-15, 15, (5, d)), np.geomspace(0.15, 1.5, 5)[:, None]
    groups = rng.integers(5, size=n + count)
    offsets = rng.normal(size=(n + count, d)) * np.repeat([1, 3], [n, count])[:, None]
    return np.split(centres[groups] + widths[groups] * offsets, [n])


def far_apart(rng, n, d, count):
    """Two populations, which differ greatly in half of the features."""
    step = 300.0 * (np.arange(d) < (d + 1) // 2)
    return [rows + step * rng.integers(2, size=(len(rows), 1)) for rows in normal(rng, n, d, count)]


def curved(rng, n, d, count):
    angles = rng.uniform(0, 2 * np.pi, (n, 1)) * (1 + np.arange(d) // 2)
    rows = np.cos(angles + np.pi / 2 * np.arange(d)) + 0.1 * rng.normal(size=(n, d))
    return rows, scattered(rng, rows, count)


def skewed(rng, n, d, count):
    rows = np.exp(0.6 * rng.normal(size=(n, 1)) + 0.4 * rng.normal(size=(n, d)))
    return rows, np.exp(1.5 * rng.normal(size=(count, d)))


def heavy_tailed(rng, n, d, count):
    rows = rng.standard_t(3, (n, d))
    return rows, scattered(rng, rows, count)


def one_wrong_value(rng, n, d, count):
    rows, odd = rng.normal(size=(n, d)), rng.normal(size=(count, d))
    odd[np.arange(count), rng.integers(d, size=count)] = rng.uniform(3, 6, count)
    return rows, odd


def small_groups(rng, n, d, count):
    """Outliers come ten at a time, and can vouch for each other."""
    directions = rng.normal(size=(count // 10 + 1, d))
    centres = (np.sqrt(d) + 2) * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    odd = centres[np.arange(count) // 10] + 0.1 * rng.normal(size=(count, d))
    return rng.normal(size=(n, d)), odd


def counts_and_flags(rng, n, d, count):
    level = rng.normal(size=(n, 1))
    rows = level + 0.4 * rng.normal(size=(n, d))
    rows[:, ::3] = rng.poisson(np.exp(1 + rows[:, ::3] / 2))
    rows[:, 2::3] = rows[:, 2::3] > 0.5
    odd = mismatched(rng, rows, count)
    odd[:, 0] = rng.integers(20, size=count)
    return rows, odd


def gross_errors(rng, n, d, count):
    """A few values a thousand times too large, among subtler outliers."""
    rows, odd = correlated(rng, n, d, count)
    odd[np.arange(count // 5), rng.integers(d, size=count // 5)] *= 1000
    return rows, odd


DESIGNS = [
    *(normal, correlated, clusters, far_apart, curved, skewed, heavy_tailed),
    *(one_wrong_value, small_groups, counts_and_flags, gross_errors),
]


def labelled(rows, odd):
    return np.vstack([rows, odd]), np.arange(len(rows) + len(odd)) >= len(rows)


def simulated(design, n_rows, n_features, seed):
    """Rows, with each feature in units of its own, and whether each is an outlier."""
    rng, count = np.random.default_rng([seed, n_features]), round(SHARE * n_rows)
    X, is_odd = labelled(*design(rng, n_rows - count, n_features, count))
    return X * 10 ** rng.uniform(-2, 2, n_features), is_odd


def real(seed):
    """Real rows, with a few of another class or with mismatched values as the outliers."""
    rng = np.random.default_rng(seed)
    path = Path(__file__).parents[1] / "examples/flights.csv.gz"
    flights = rng.choice(np.loadtxt(path, delimiter=",", skiprows=1), 5000, replace=False)
    yield "flights, 3 features", *labelled(flights, mismatched(rng, flights, 150))
    for name, n_features in [
        ("iris", 4),
        ("wine", 6),
        ("wine", 13),
        ("breast_cancer", 6),
        ("breast_cancer", 20),
    ]:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        is_other = y == (2 if name == "iris" else 0)
        odd = rng.choice(X[is_other], round(0.05 * (~is_other).sum()), replace=False)
        rows, is_odd = labelled(X[~is_other], odd)
        yield f"{name.replace('_', ' ')}, {n_features} features", rows[:, :n_features], is_odd
