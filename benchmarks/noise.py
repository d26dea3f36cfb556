"""Data as people hold them: ties, survey weights, dependent noise and wild responses.

    python benchmarks/noise.py [errors [n_samples [word in a case's name ...]] | effects | wild]

`errors` prints, for the regressor's default settings: the mean squared error over that of the best
fixed bandwidth; the design effect that is found (10% to 90% of samples); and the standard error
over the fit's true sampling deviation, with the bandwidth selected and given in numbers.
`effects` prints how often the number of independent rows is misjudged, also for densities.
Those two set the constants of the noise in `_core/description`, and `wild` those of `wild.py`.
"""

import itertools
import sys
from functools import partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor

FACTORS = 2.0 ** np.arange(-2, 2.1, 0.5)  # of the median selected bandwidth


def wave(X):
    return np.sin(2 * np.pi * X[:, 0])


def hill(X):
    return wave(X) * np.cos(3 * X[:, -1])


def step(X):
    return expit((X[:, 0] - 0.5) / 0.03)


def chance(X):
    return expit(wave(X))


def chirp(X):
    return 3 * np.sqrt(X[:, 0] * (1 - X[:, 0])) * np.sin(2.1 * np.pi / (X[:, 0] + 0.05))


def fast_wave(X):
    return wave(X) + 0.5 * np.sin(200 * X[:, 0])


def flagged(X):
    return np.where(X[:, 1] > 0, np.cos(5 * X[:, 0]), wave(X))


def design(rng, n_rows, n_features=1, n_values=None):
    X = rng.random((n_rows, n_features))
    return X if n_values is None else np.floor(X * n_values) / n_values


def independent(rng, curve, n_rows, **options):
    X = design(rng, n_rows, **options)
    return X, curve(X) + 0.5 * rng.normal(size=n_rows), None


def yes_or_no(rng, curve, n_rows, **options):
    X = design(rng, n_rows, **options)
    return X, 1.0 * (rng.random(n_rows) < curve(X)), None


def table(rng, curve, n_rows):
    X, y, _ = yes_or_no(rng, curve, n_rows, n_values=100)
    rows, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    return rows[:, :1], rows[:, 1], counts


def survey(rng, curve, n_rows, kind=independent, **options):
    return *kind(rng, curve, n_rows, **options)[:2], rng.integers(100, 3000, n_rows)


def copies(rng, curve, n_rows, **options):
    X, y, _ = independent(rng, curve, n_rows, **options)
    rows = rng.integers(n_rows, size=5 * n_rows)
    return X[rows], y[rows], None


def series(rng, curve, n_rows, rho, deviation=0.5):
    X = np.linspace(0, 1, n_rows)[:, None]
    noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n_rows + 500))[500:]
    return X, curve(X) + deviation * noise, None


def clusters(rng, curve, n_rows, size=20, **options):
    X, shared = design(rng, n_rows // size, **options), rng.normal(size=n_rows // size)
    X = X.repeat(size, axis=0)
    return X, curve(X) + 0.3 * shared.repeat(size) + 0.4 * rng.normal(size=len(X)), None


def with_flag(rng, curve, n_rows):
    X = np.column_stack([rng.random(n_rows), rng.random(n_rows) < 0.3])
    return X, curve(X) + 0.5 * rng.normal(size=n_rows), None


CASES = {
    "independent, chirp": (independent, chirp, (500, 5000)),
    "independent, fast wave": (independent, fast_wave, (3000,)),
    "yes/no by 100 values": (partial(yes_or_no, n_values=100), step, (2000, 20_000, 200_000)),
    "the same as a table": (table, step, (2000, 200_000)),
    "survey weights": (survey, wave, (200, 2000, 50_000)),
    "survey weights, 62 values": (partial(survey, n_values=62), wave, (2000, 50_000)),
    "survey weights, yes/no": (partial(survey, kind=yes_or_no, n_values=62), chance, (2000,)),
    "copies": (copies, wave, (500, 20_000)),
    "copies, 62 values": (partial(copies, n_values=62), wave, (500, 20_000)),
    "series, rho 0.3": (partial(series, rho=0.3), wave, (2000,)),
    "series, rho 0.7": (partial(series, rho=0.7), wave, (300, 2000, 100_000)),
    "series, rho 0.7, faint": (partial(series, rho=0.7, deviation=0.02), wave, (20_000,)),
    "series, rho 0.95": (partial(series, rho=0.95), wave, (3000, 100_000)),
    "clusters of 20": (clusters, wave, (400, 1000, 10_000, 100_000)),
    "clusters of 500": (partial(clusters, size=500), wave, (50_000,)),
    "clusters, two features": (partial(clusters, n_features=2), hill, (6000, 40_000)),
    "survey weights, two features": (partial(survey, n_features=2), hill, (2000,)),
    "a flag": (with_flag, flagged, (2000,)),
}


def fitted(rows, bandwidth="auto"):
    return BinnedLocalLinearRegressor(bandwidth=bandwidth).fit(*rows)


def figures(make, curve, n_rows, n_samples):
    samples = [make(np.random.default_rng(seed), curve, n_rows) for seed in range(n_samples)]
    X = samples[0][0]
    queries = X[np.random.default_rng(0).integers(len(X), size=300)]
    models = [fitted(rows) for rows in samples]
    bandwidth = np.median([model.bandwidth_ for model in models], axis=0)
    fits = np.array([[fitted(r, f * bandwidth).predict(queries) for r in samples] for f in FACTORS])
    error = np.mean([(model.predict(queries) - curve(queries)) ** 2 for model in models])
    best = ((fits - curve(queries)) ** 2).mean(axis=(1, 2)).min()
    deviation = np.sqrt(fits[FACTORS == 1][0].var(axis=0, ddof=1).mean())
    numeric = [fitted(rows, bandwidth) for rows in samples]
    stated = [
        np.sqrt(np.mean([model.predict(queries, return_std=True)[1] ** 2 for model in kind]))
        for kind in (models, numeric)
    ]
    effects = np.quantile([model._fit.noise.design_effect for model in numeric], [0.1, 0.9])
    return bandwidth[0], error / best, *effects, *np.divide(stated, deviation)


def errors(n_samples=20, *words):
    print("| Case | Rows | Bandwidth | Error | Design effect | Standard error | With a number |")
    print("|---|" + "--:|" * 6)
    for name, (make, curve, sizes) in CASES.items():
        for n_rows in sizes if not words or any(word in name for word in words) else ():
            row = "| {} | {} | {:.3g} | {:.2f} | {:.3g} to {:.3g} | {:.2f} | {:.2f} |"
            print(
                row.format(name, n_rows, *figures(make, curve, n_rows, int(n_samples))), flush=True
            )


def normal(rng, n_rows):
    return rng.normal(size=(n_rows, 1))


def ages(rng, n_rows):
    return (45 + 12 * normal(rng, n_rows)).round()


def uneven(rng, n_rows):
    X = rng.beta(2, 5, (n_rows, 1))
    return X, chirp(X) + (0.1 + 0.6 * X[:, 0]) * rng.normal(size=n_rows)


# The arguments of `fit`, and the share of the rows that are independent.
KINDS = {
    "regression, wave": (lambda rng, n: independent(rng, wave, n), 1),
    "regression, chirp with uneven noise": (uneven, 1),
    "regression, yes/no by 100 values": (lambda rng, n: yes_or_no(rng, chance, n, n_values=100), 1),
    "regression, two features": (lambda rng, n: independent(rng, hill, n, n_features=2), 1),
    "regression, series": (lambda rng, n: series(rng, wave, n, 0.6), 1 / 4),
    "density, whole ages": (lambda rng, n: (ages(rng, n),), 1),
    "density, two decimals": (lambda rng, n: (normal(rng, n).round(2),), 1),
    "density, bootstrap": (lambda rng, n: (rng.choice(normal(rng, n), n),), 1 / 2),
    "density, weights 1 to 3": (
        lambda rng, n: (normal(rng, n), None, rng.integers(1, 4, n)),
        6 / 7,
    ),
    "density, surveyed ages": (lambda rng, n: (ages(rng, n), None, rng.integers(99, 999, n)), 0.82),
}


def effects(n_samples=100):
    sizes = 100, 500, 4000
    print("| Off by over 1.5 |", " | ".join(map(str, sizes)), "|\n|---|" + "--:|" * len(sizes))
    for name, (make, share) in KINDS.items():
        kind, cells = BinnedKDE if "density" in name else BinnedLocalLinearRegressor, []
        for n_rows in sizes:
            samples = (make(np.random.default_rng(s), n_rows) for s in range(int(n_samples)))
            models = (kind(bandwidth=0.1, binning="exact").fit(*rows) for rows in samples)
            found = np.array([model._fit.noise.n_independent for model in models])
            cells.append(f"{np.mean(np.abs(np.log(found / (share * n_rows))) > np.log(1.5)):.0%}")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def wild(n_samples=5):
    print("| Rows | Values | Wild rows | Greatest change of the bandwidth |\n|--:|--:|--:|--:|")
    for n_rows, n_values, n_wild in itertools.product((500, 50_000), (None, 60), (1, 8)):
        ratios = []
        for seed in range(int(n_samples)):
            X, y, _ = independent(np.random.default_rng(seed), wave, n_rows, n_values=n_values)
            clean = fitted((X, y)).bandwidth_[0]
            for value in (3, 6, 20, 1e3, 1e9):
                y[:n_wild] = value
                ratios.append(fitted((X, y)).bandwidth_[0] / clean)
        change = np.abs(np.subtract(ratios, 1)).max()
        print(f"| {n_rows} | {n_values or 'any'} | {n_wild} | {change:.0%} |")


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["errors"]
    {"errors": errors, "effects": effects, "wild": wild}[name](*arguments)
