"""The regressor's selection criteria in plain NumPy, for a few hundred rows."""

import naive
import numpy as np


def smoother_matrix(X, bandwidth, degree=1, kernel="gaussian", coefficient=0):
    return np.array([naive.smoother(X, x, bandwidth, degree, kernel)[0][coefficient] for x in X])


def score(name, X, y, bandwidth, degree=1, kernel="gaussian"):
    """As in `cv_results_`: higher is better."""
    matrix, n = smoother_matrix(X, bandwidth, degree, kernel), len(y)
    residuals, dof = y - matrix @ y, np.trace(matrix)
    if name == "least_squares_cv":
        return -np.mean((residuals / (1 - matrix.diagonal())) ** 2)
    if name == "gcv":
        return -np.mean(residuals**2) / (1 - dof / n) ** 2
    return -np.log(np.mean(residuals**2)) - (1 + dof / n) / (1 - (dof + 2) / n)


def blocked_quartics(x, y, n_blocks):
    """The residual sum of squares, and the sum of second times fourth derivatives."""
    error = product = 0.0
    for rows in np.split(np.arange(len(x)), len(x) // n_blocks * np.arange(1, n_blocks)):
        quartic = np.polynomial.Polynomial.fit(x[rows], y[rows], 4)
        error += ((y[rows] - quartic(x[rows])) ** 2).sum()
        product += (quartic.deriv(2)(x[rows]) * quartic.deriv(4)(x[rows])).sum()
    return error, product


def direct_plugin(x, y):
    """Ruppert, Sheather and Wand (1995), section 4, with 1% trimmed from each end."""
    cut = len(x) // 100
    kept = np.argsort(x, kind="stable")[cut : len(x) - cut]
    x, y, n, length = x[kept], y[kept], len(kept), np.ptp(x[kept])
    fits = np.array([blocked_quartics(x, y, k + 1) for k in range(max(min(n // 20, 5), 1))])
    sizes = 5 * np.arange(1, len(fits) + 1)
    best = np.argmin(fits[:, 0] / fits[-1, 0] * (n - sizes[-1]) + 2 * sizes)
    noise, product = fits[best, 0] / (n - sizes[best]), fits[best, 1]
    constant = (3 / 8 if product < 0 else 15 / 16) / np.sqrt(np.pi)
    pilot = (constant * noise * length / abs(product)) ** (1 / 7)
    second = 2 * smoother_matrix(x[:, None], pilot, 3, coefficient=2) @ y / pilot**2
    curvature = (second[np.abs((x - x[0]) / length - 0.5) < 0.45] ** 2).sum()
    constant = 4 * (0.5 + 2 * np.sqrt(2) - 4 / 3 * np.sqrt(3)) / np.sqrt(2 * np.pi)
    matrix = smoother_matrix(x[:, None], (constant * noise**2 * length / curvature**2) ** (1 / 9))
    noise = ((y - matrix @ y) ** 2).sum() / (n - 2 * np.trace(matrix) + (matrix**2).sum())
    return (noise * length / (2 * np.sqrt(np.pi) * curvature)) ** (1 / 5)
