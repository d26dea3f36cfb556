"""The formulas in plain NumPy: slow twins that import nothing from the package."""

import itertools

import numpy as np
from scipy import integrate, special

PROFILES = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "exponential": lambda r: np.exp(-r),
    "tophat": lambda r: 1.0 * (r < 1),
    "epanechnikov": lambda r: np.maximum(1 - r**2, 0),
    "biweight": lambda r: np.maximum(1 - r**2, 0) ** 2,
    "triweight": lambda r: np.maximum(1 - r**2, 0) ** 3,
    "linear": lambda r: np.maximum(1 - r, 0),
    "cosine": lambda r: np.cos(np.pi * r / 2) * (r < 1),
}
KERNELS = list(PROFILES)
COMPACT = KERNELS[2:]


def kernel_mass(kernel, n_features):
    end = 1 if kernel in COMPACT else np.inf
    radial = integrate.quad(lambda r: PROFILES[kernel](r) * r ** (n_features - 1), 0, end)[0]
    return radial * 2 * np.pi ** (n_features / 2) / special.gamma(n_features / 2)


def log_profile(kernel, offsets):
    squared = np.einsum("ij,ij->i", offsets, offsets)
    if kernel not in COMPACT:
        return -squared / 2 if kernel == "gaussian" else -np.sqrt(squared)
    with np.errstate(divide="ignore"):
        return np.log(PROFILES[kernel](np.sqrt(squared)))


def log_sum(logs, weights):
    peak = logs.max()
    return peak if peak == -np.inf else peak + np.log((weights * np.exp(logs - peak)).sum())


def images(query, bounds=None, period=None, count=3):
    """The query's reflections in `bounds` and shifts by `period`, each given per feature."""
    options, turns = [], np.arange(-count, count + 1)
    for feature, x in enumerate(query):
        low, high = bounds[feature] if bounds else (None, None)
        if period and period[feature]:
            options.append(x % period[feature] + turns * period[feature])
        elif low is not None and high is not None:
            options.append(np.add.outer([x, 2 * low - x], 2 * (high - low) * turns).ravel())
        else:
            options.append([x] + [2 * end - x for end in (low, high) if end is not None])
    return np.array(list(itertools.product(*options)))


def log_density(X, queries, bandwidth, kernel="gaussian", weights=None, **domain):
    """`bandwidth` is a number, one per feature, or a matrix; `domain` goes to `images`."""
    n_rows, n_features = X.shape
    weights = np.ones(n_rows) if weights is None else weights
    X, weights = X[weights > 0], weights[weights > 0]
    if period := domain.get("period"):
        X = np.column_stack([x % p if p else x for x, p in zip(X.T, period, strict=True)])
    is_matrix = np.ndim(bandwidth) == 2
    root = np.linalg.cholesky(bandwidth) if is_matrix else np.eye(n_features) * bandwidth

    def at(point):
        offsets = (X - point) @ np.linalg.inv(root).T if is_matrix else (X - point) / bandwidth
        return log_sum(log_profile(kernel, offsets), weights)

    sums = [np.logaddexp.reduce([at(image) for image in images(q, **domain)]) for q in queries]
    volume = np.log(kernel_mass(kernel, n_features)) + np.log(root.diagonal()).sum()
    return np.array(sums) - np.log(weights.sum()) - volume


def distance_to_rows(X, queries, bandwidth):
    return np.array([np.sqrt((((X - q) / bandwidth) ** 2).sum(axis=1).min()) for q in queries])


def polynomial_terms(offsets, degree):
    return np.column_stack(
        [
            offsets[:, axes].prod(axis=1)
            for order in range(degree + 1)
            for axes in itertools.combinations_with_replacement(range(offsets.shape[1]), order)
        ]
    )


def smoother(X, query, bandwidth, degree=1, kernel="gaussian", weights=None):
    """The matrix from y to the local polynomial's coefficients, and the Mahalanobis distance D."""
    offsets = (X - query) / bandwidth
    logs = log_profile(kernel, offsets)
    if logs.max() == -np.inf:
        return None, np.inf
    local = np.exp(logs - logs.max()) * (1 if weights is None else weights)
    near = np.flatnonzero(local > 1e-40 * local.max())
    terms = polynomial_terms(offsets[near], degree)
    root = np.sqrt(local[near] / local.sum())
    inverse = np.linalg.pinv(terms * root[:, None], 1e-11)
    if not np.isclose(inverse[0] @ (root[:, None] * terms), np.eye(len(inverse))[0]).all():
        return None, np.inf
    matrix = np.zeros((len(inverse), len(X)))
    matrix[:, near] = inverse * root
    return matrix, np.sqrt(max(inverse[0] @ inverse[0] - 1, 0))


def local_fit(X, y, queries, bandwidth, degree=1, kernel="gaussian", weights=None):
    """The textbook fit, and whether each query is supported."""
    fits, supported = np.full(len(queries), np.nan), distance_to_rows(X, queries, bandwidth) <= 2
    for index, query in enumerate(queries):
        matrix, distance = smoother(X, query, bandwidth, degree, kernel, weights)
        supported[index] &= distance <= 3
        if matrix is not None:
            fits[index] = matrix[0] @ (y - y.mean()) + y.mean()
    return fits, supported


def thin_local_fit(X, y, queries, bandwidth, degree=1, kernel="gaussian"):
    """`local_fit` in coordinates where each window is round, so that no thinness upsets it."""
    fits, supported = np.full(len(queries), np.nan), np.zeros(len(queries), bool)
    for index, query in enumerate(queries):
        offsets = (X - query) / bandwidth
        root = np.exp(log_profile(kernel, offsets) / 2)
        near = root > 1e-15
        offsets, root = offsets[near], root[near, None] / np.linalg.norm(root)
        _, spreads, axes = np.linalg.svd(offsets * root, full_matrices=False)
        terms = polynomial_terms(offsets @ axes.T / spreads, degree) * root
        first = np.linalg.pinv(terms / np.linalg.norm(terms, axis=0), 1e-12)[0]
        fits[index], supported[index] = first @ (root[:, 0] * y[near]), first @ first <= 10
    return fits, supported
