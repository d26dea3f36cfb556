"""The regressor's other losses in plain NumPy: every query is solved from all the rows."""

import itertools

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

# The link, the mean, the variance and the cumulant.
FAMILIES = {
    "log_loss": (logit, expit, lambda e: expit(e) * expit(-e), lambda e: np.logaddexp(0, e)),
    "poisson": (np.log, np.exp, np.exp, np.exp),
}


def gaussian(radius):
    return np.exp(-(radius**2 - radius.min() ** 2) / 2)


def _design(offsets, degree):
    orders = range(degree + 1)
    axes = range(offsets.shape[1])
    terms = (t for order in orders for t in itertools.combinations_with_replacement(axes, order))
    return np.column_stack([offsets[:, list(term)].prod(axis=1) for term in terms])


def _maximum(design, y, weights, guesses, loss):
    """The coefficients, after the prior has moved the responses towards the window's mean."""
    link, mean, variance, cumulant = FAMILIES[loss]
    rows, total, guess = weights.sum(), weights @ y, np.average(guesses, weights=weights)
    if loss == "log_loss":
        level = (total + guess) / (rows + 1)
        events = rows * level * (1 - level)
    else:
        events = total + min(guess, 0.1)
        level = events / rows
    y = level + events / (events + 0.5) * (y - total / rows)
    found = optimize.minimize(
        lambda b: weights @ (cumulant(design @ b) - y * (design @ b)),
        np.eye(design.shape[1])[0] * link(level),
        jac=lambda b: weights * (mean(design @ b) - y) @ design,
        hess=lambda b: design.T * (weights * variance(design @ b)) @ design,
        method="trust-exact",
        options={"gtol": 1e-9},
    )
    return found.x


def local_likelihood(X, y, queries, bandwidth, loss, degree=1, kernel=gaussian, weights=None):
    """The fit, its slopes, and its standard error if the family is right; for queries inside."""
    _, mean, variance, _ = FAMILIES[loss]
    counts = np.ones(len(y)) if weights is None else weights
    overall = np.full(len(y), (counts @ y + 0.5) / (counts.sum() + 1))
    guesses = mean(_design(X, 1) @ _maximum(_design(X, 1), y, counts, overall, loss))
    least = 0.5 / (counts.sum() + 1)
    guesses = guesses.clip(least, 1 - least if loss == "log_loss" else None)
    results = []
    for query in queries:
        offsets = (X - query) / bandwidth
        near = kernel(np.linalg.norm(offsets, axis=1))
        rows = near > 1e-14
        design, near, own = _design(offsets[rows], degree), near[rows], counts[rows]
        b = _maximum(design, y[rows], own * near, guesses[rows], loss)
        information = design.T * (own * near * variance(design @ b))
        influence = np.linalg.inv(information @ design)[0]
        spread = influence @ (information * near) @ design @ influence
        slopes = b[1 : 1 + X.shape[1]] / bandwidth if degree else np.zeros(X.shape[1])
        results.append([mean(b[0]), variance(b[0]) * spread**0.5, *(variance(b[0]) * slopes)])
    fits, errors, *slopes = np.array(results).T
    return fits, np.column_stack(slopes), errors


def local_polynomial(X, y, queries, bandwidths, degree=1, weights=1.0):
    """Least squares, with a Gaussian bandwidth for each query."""
    fits = []
    for query, bandwidth in zip(queries, np.broadcast_to(bandwidths, queries.shape), strict=True):
        offsets = (X - query) / bandwidth
        design = _design(offsets, degree)
        weighted = design.T * (weights * gaussian(np.linalg.norm(offsets, axis=1)))
        fits.append(np.linalg.solve(weighted @ design, weighted @ y)[0])
    return np.array(fits)


def bisquare(X, y, queries, bandwidth, n_rounds=6):
    """Cleveland's robust local line, with one scale for all the residuals."""
    weights = np.ones(len(y))
    for _ in range(n_rounds):
        residuals = y - local_polynomial(X, y, X, bandwidth, weights=weights)
        shares = np.minimum(np.abs(residuals) / (6 * np.median(np.abs(residuals))), 1)
        weights = (1 - shares**2) ** 2
    return local_polynomial(X, y, queries, bandwidth, weights=weights)
