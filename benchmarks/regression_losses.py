"""The regressor's losses beside `lowess` and `bam`: speed as jobs, and error when run as a script.

    python benchmarks/regression_losses.py [n_samples]

prints mean squared errors on the scale of y, over the peer's, and the coverage of 95% bands.
"""

import sys

import numpy as np
from harness import Job
from hea import DataFrame, family
from hea.models import bam
from regression_adaptive import CURVES, GRID, coverage, error, noisy, print_summary, print_table
from scipy.special import expit
from statsmodels.nonparametric.smoothers_lowess import lowess

from kernsmooth import BinnedLocalLinearRegressor

MEANS = {"log_loss": expit, "poisson": np.exp}
FAMILIES = {"log_loss": family.Binomial, "poisson": family.Poisson}
SPANS = np.geomspace(0.008, 0.6, 12)
WILD = {  # what is added to a tenth of the responses
    "both sides": lambda rng, n: 8 * rng.normal(size=n),
    "one side": lambda rng, n: rng.uniform(3, 10, n),
    "one side, near": lambda rng, n: np.full(n, 2.4),
}


def drawn(loss, curve, n_rows, seed):
    rng = np.random.default_rng([n_rows, seed])
    x = rng.random(n_rows)
    means = MEANS[loss](curve(x))
    y = rng.poisson(means) if loss == "poisson" else rng.binomial(1, means)
    return x[:, None], y.astype(float)


def contaminated(wild, curve, n_rows, seed):
    X, y = noisy(curve, n_rows, seed)
    rng = np.random.default_rng(seed)
    return X, y + (rng.random(n_rows) < 0.1) * WILD[wild](rng, n_rows)


def spline_fit(loss, X, y, **options):
    data = DataFrame({"x": X[:, 0], "y": y})
    model = bam("y ~ s(x, bs='cr', k=20)", data, family=FAMILIES[loss](), **options)
    return np.asarray(model.predict(DataFrame({"x": GRID[:, 0]}), type="response")).ravel()


def likelihood_job(loss):
    X, y = drawn(loss, CURVES["bump"], 10**6, 0)
    model = BinnedLocalLinearRegressor(loss=loss, bandwidth="adaptive")
    truth = MEANS[loss](CURVES["bump"](GRID[:, 0]))
    return Job(
        f"adaptive {loss}, n = 1e6",
        lambda: model.fit(X, y).predict(GRID),
        lambda: spline_fit(loss, X, y, discrete=True),
        "bam",
        20,
        lambda *fits: tuple(np.mean((fit - truth) ** 2) ** 0.5 for fit in fits),
    )


def jobs():
    X, y = contaminated("one side", CURVES["sine"], 10**6, 0)
    yield Job(
        "bisquare, n = 1e6, every row predicted",
        lambda: BinnedLocalLinearRegressor(loss="bisquare").fit(X, y).predict(X),
        lambda: lowess(y, X[:, 0], frac=0.1, delta=0.01, return_sorted=False),
        "lowess",
        6,
        lambda *fits: tuple(np.mean((fit - CURVES["sine"](X[:, 0])) ** 2) ** 0.5 for fit in fits),
    )
    yield from map(likelihood_job, MEANS)


def best_lowess_error(samples, truth):
    def at_span(X, y, span):
        curve = lowess(y, X[:, 0], frac=span, delta=span / 20)
        return np.mean((np.interp(GRID[:, 0], *curve.T) - truth) ** 2)

    return min(np.mean([at_span(*sample, span) for sample in samples]) for span in SPANS)


def robust_ratios(curve, n_samples, n_rows=2000):
    """Over `lowess` at its best span for each kind of wild response; then over least squares."""
    truth = curve(GRID[:, 0])

    def ours(samples, loss="bisquare"):
        return np.mean([error(*sample, truth, loss=loss) for sample in samples])

    wild = [[contaminated(kind, curve, n_rows, s) for s in range(n_samples)] for kind in WILD]
    clean = [noisy(curve, n_rows, seed) for seed in range(n_samples)]
    ratios = [ours(samples) / best_lowess_error(samples, truth) for samples in wild]
    return [*ratios, ours(clean) / ours(clean, "squared_error")]


def likelihood_ratio(loss, curve, n_samples):
    samples = [drawn(loss, curve, 10**4, seed) for seed in range(n_samples)]
    truth = MEANS[loss](curve(GRID[:, 0]))
    ours = np.mean([error(*sample, truth, loss=loss, bandwidth="adaptive") for sample in samples])
    return ours / np.mean([(spline_fit(loss, *sample) - truth) ** 2 for sample in samples])


def coverages(bandwidth, curve=CURVES["bump"], n_rows=2000):
    cases = {"bisquare": [contaminated("one side", curve, n_rows, seed) for seed in range(100)]}
    cases |= {loss: [drawn(loss, curve, n_rows, seed) for seed in range(100)] for loss in MEANS}
    return [coverage(cases[loss], loss=loss, bandwidth=bandwidth) for loss in cases]


def study(n_samples=10):
    curves = CURVES.items()
    print_table([*WILD, "clean"], ((name, robust_ratios(f, n_samples)) for name, f in curves))
    rows = ((name, [likelihood_ratio(loss, f, n_samples) for loss in MEANS]) for name, f in curves)
    for ratios in print_table(MEANS, rows).T:
        print_summary(ratios)
    print_table(["bisquare", *MEANS], ((h, coverages(h)) for h in (0.02, "auto", "adaptive")))


if __name__ == "__main__":
    study(*map(int, sys.argv[1:]))
