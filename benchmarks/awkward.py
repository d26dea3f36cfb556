"""Fitting 1e6 rows and scoring 1e5 points: ordinary data and options beside the plain case."""

import numpy as np
import pandas as pd
from harness import best_time, figure
from peers import BANDWIDTHS, normal
from sklearn.base import is_regressor

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor

N_ROWS, N_QUERIES = 10**6, 10**5


def variants(n_features):
    """Each has a name, rows, the estimator's options and weights."""
    rng, X = np.random.default_rng(5), normal(N_ROWS, n_features)
    yield "Cauchy", rng.standard_cauchy(X.shape), {}, None
    yield "Student t(3)", rng.standard_t(3, X.shape), {}, None
    yield "lognormal", np.exp(X), {}, None
    yield "lognormal, two humps", np.exp(X / 2 + 2.5 * rng.integers(2, size=(N_ROWS, 1))), {}, None
    yield "ties", X.round(1), {}, None
    yield "sorted", X[X[:, 0].argsort()], {}, None
    yield "float32", X.astype(np.float32), {}, None
    yield "Fortran order", np.asfortranarray(X), {}, None
    yield "data frame", pd.DataFrame(X).add_prefix("x"), {}, None
    yield "weights", X, {}, rng.random(N_ROWS)
    for kernel in ("epanechnikov", "tophat", "exponential"):
        yield kernel, X, {"kernel": kernel}, None
    yield "bounds", np.abs(X), {"bounds": (0, None)}, None
    yield "period", X, {"period": 6.0}, None


def run(kind, X, options, weights):
    queries, y = X[:: N_ROWS // N_QUERIES], normal(N_ROWS, seed=1)[:, 0]
    queries = queries.copy() if isinstance(X, pd.DataFrame) else np.array(queries)

    def call():
        model = kind(bandwidth=BANDWIDTHS[X.shape[1]], **options).fit(X, y, weights)
        return model.predict(queries) if is_regressor(model) else model.score_samples(queries)

    return call


def column(kind, n_features):
    """The plain case's milliseconds, and each variant's time over that."""
    plain = best_time(run(kind, normal(N_ROWS, n_features), {}, None))[0]
    cells = {"The plain case, in ms": figure(1e3 * plain)}
    for name, X, options, weights in variants(n_features):
        if options.keys() <= kind().get_params().keys():
            cells[name] = f"{best_time(run(kind, X, options, weights))[0] / plain:.1f}"
    return cells


if __name__ == "__main__":
    columns = [column(k, n) for k in (BinnedKDE, BinnedLocalLinearRegressor) for n in (1, 2, 3)]
    print("| | Density, 1 feature | 2 | 3 | Regression, 1 | 2 | 3 |\n|---" + "|--:" * 6 + "|")
    for name in columns[0]:
        print("|", name, "|", " | ".join(cells.get(name, "") for cells in columns), "|")
