"""More than three features, beside float32 matrix products and our own exact sums."""

import numpy as np
from harness import Job
from peers import noisy_curve, normal

from kernsmooth import AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor

N_ROWS, N_QUERIES, N_CHECKED = 200_000, 2000, 100


def matrix_products(X, queries, bandwidth):
    """Log densities. With the squared norms in two more columns, one product gives exponents."""

    def columns(points):
        scaled = points / bandwidth
        return scaled, -0.5 * np.einsum("ij,ij->i", scaled, scaled), np.ones(len(points))

    rows, (scaled, norms, ones) = np.column_stack(columns(X)).astype(np.float32), columns(queries)
    others, sums = np.vstack([scaled.T, ones, norms]).astype(np.float32), np.zeros(len(queries))
    for start in range(0, len(X), 128):
        exponents = rows[start : start + 128] @ others
        sums += np.exp(exponents, out=exponents).sum(axis=0)
    return np.log(sums / len(X)) - X.shape[1] * np.log(bandwidth * np.sqrt(2 * np.pi))


def scott(n_features):
    return N_ROWS ** (-1 / (n_features + 4))


def density(n_features, target):
    X, queries, h = normal(N_ROWS, n_features), normal(N_QUERIES, n_features, 1), scott(n_features)

    def errors(*results):
        exact = BinnedKDE(bandwidth=h, binning="exact").fit(X).score_samples(queries[:N_CHECKED])
        return tuple(np.abs(each[:N_CHECKED] - exact).max() for each in results)

    return Job(
        f"{n_features} features, 2e5 rows, 2,000 queries",
        lambda: BinnedKDE(bandwidth=h).fit(X).score_samples(queries),
        lambda: matrix_products(X, queries, h),
        "float32 matrix products",
        target,
        errors,
    )


def beside_exact(name, run):
    def errors(ours, exact):
        return np.abs(ours - exact).max(), 0.0

    return Job(name, lambda: run("auto"), lambda: run("exact"), '`binning="exact"`', 2, errors)


def jobs():
    yield from map(density, (4, 8, 16), (10, 2.5, 2))
    X, h = normal(N_ROWS, 8), scott(8)
    y = noisy_curve(X)

    def predictions(binning):
        return BinnedLocalLinearRegressor(bandwidth=h, binning=binning).fit(X, y).predict(X[:500])

    def left_out(binning):
        return BinnedKDE(bandwidth=h, binning=binning).fit(X).loo_score_samples(X[:N_QUERIES])

    yield beside_exact("regression, 8 features, 2e5 rows, 500 predictions", predictions)
    yield beside_exact("`loo_score_samples`, 8 features, 2e5 rows, 2,000 of them", left_out)
    pairs = normal(10**6, 2)
    yield Job(
        "`AsymmetricKDE`, 2 features: fit 1e6 rows",
        lambda: AsymmetricKDE().fit(pairs),
        lambda: np.sort(pairs, axis=0),
        "`np.sort` of both",
        1 / 30,
    )
