"""The asymmetric estimators as their formulas read, in plain NumPy and SciPy."""

import numpy as np
from scipy import stats

PROFILES = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "exponential": lambda u: np.exp(-u),
    "epanechnikov": lambda u: (1 - u**2) * (u < 1),
    "biweight": lambda u: (1 - u**2) ** 2 * (u < 1),
    "triweight": lambda u: (1 - u**2) ** 3 * (u < 1),
    "tophat": lambda u: 1.0 * (u < 1),
    "linear": lambda u: (1 - u) * (u < 1),
    "cosine": lambda u: np.cos(np.pi / 2 * u) * (u < 1),
}


def patil_radii(x, rows, weights, method, bandwidth):
    """|x - z| / (h s), with a row for each x and a column for each z."""
    values, index = np.unique(rows, return_inverse=True)
    merged = np.bincount(index, weights)
    cumulative, total = np.cumsum(merged), merged.sum()
    own = (cumulative - merged + (merged + 1) / 2) / (total + 1)
    if method == "sample_point":
        p = own[index]
    elif method == "stepwise":
        below = np.append(0, cumulative)[np.searchsorted(values, x, side="right")]
        p = (below[:, None] + 1) / (total + 2)
    else:
        p = np.interp(x, values, own)[:, None]
    distances = x[:, None] - rows
    return np.abs(distances) / (2 * bandwidth * np.where(distances >= 0, 1 - p, p))


def kernel_matrix(x, rows, weights, method, bandwidth, kernel="gaussian", bounds=None):
    """Each row's kernel at each x, up to one constant."""
    if method == "gamma":
        low = 0 if bounds is None else bounds[0]
        return stats.gamma.pdf(rows - low, (x[:, None] - low) / bandwidth + 1, scale=bandwidth)
    if method == "beta":
        low, high = bounds or (0, 1)
        shapes = (x[:, None] - low) / bandwidth + 1, (high - x[:, None]) / bandwidth + 1
        return stats.beta.pdf(rows, *shapes, low, high - low)
    return PROFILES[kernel](patil_radii(x, rows, weights, method, bandwidth))


def quadrature(edges, order=12):
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def kernel_ends(rows, weights, method, bandwidth):
    """Where each row's radius reaches 1, by bisection."""
    ends = []
    for side in (-1, 1):
        inside, outside = rows, rows + side * 2 * bandwidth
        for _ in range(55):
            middle = (inside + outside) / 2
            is_inside = np.diag(patil_radii(middle, rows, weights, method, bandwidth)) < 1
            inside, outside = np.where(is_inside, [middle, outside], [inside, middle])
        ends.append(inside)
    return np.concatenate(ends)


def row_masses(rows, weights, method, bandwidth, kernel="gaussian", bounds=None):
    """The integral of each row's kernel, on panels that shrink towards every row and bound."""
    low, high = bounds or {"gamma": (0, None), "beta": (0, 1)}.get(method, (None, None))
    low = rows.min() - 80 * bandwidth if low is None else low
    high = 3 * rows.max() - 2 * low + 80 * bandwidth if high is None else high
    ladder = bandwidth * 2.0 ** np.arange(-12, 7)
    edges = [np.add.outer(np.r_[low, high, np.unique(rows)], np.r_[0, ladder, -ladder]).ravel()]
    if kernel not in ("gaussian", "exponential"):
        edges.append(kernel_ends(rows, weights, method, bandwidth))
    x, widths = quadrature(np.unique(np.concatenate(edges).clip(low, high)))
    return widths @ kernel_matrix(x, rows, weights, method, bandwidth, kernel, bounds)


def density(queries, X, weights, method, bandwidth, kernel="gaussian", bounds=None):
    """The normalised product estimate at queries inside the bounds. Weights are counts."""
    terms, masses = 1.0, 1.0
    for x, rows in zip(queries.T, X.T, strict=True):
        terms = terms * kernel_matrix(x, rows, weights, method, bandwidth, kernel, bounds)
        masses = masses * row_masses(rows, weights, method, bandwidth, kernel, bounds)
    return terms @ weights / (masses @ weights)
