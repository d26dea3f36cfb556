"""The adaptive density: its speed beside "auto" and, when this file is run, its errors.

Usage: python benchmarks/adaptive_density.py [bandwidth]

`adaptive_density.csv` holds, for the study's very samples, the mean errors of the best of 29
fixed bandwidths, and of R's logspline 2.1.22 (Kooperberg and Stone) at its defaults.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Job
from scipy import special, stats

from kernsmooth import BinnedKDE

normal = stats.norm
SAMPLES = {300: 20, 5_000: 10, 100_000: 3}  # at each number of rows
STUDY = {  # mixtures, as (weight, distribution) pairs; the first seven after Marron and Wand (1992)
    "normal": [(1, normal())],
    "skewed": [(1 / 8, normal(3 * ((2 / 3) ** k - 1), (2 / 3) ** k)) for k in range(8)],
    "kurtotic": [(2 / 3, normal()), (1 / 3, normal(0, 0.1))],
    "bimodal": [(0.5, normal(-1, 2 / 3)), (0.5, normal(1, 2 / 3))],
    "trimodal": [(0.45, normal(-1.2, 0.6)), (0.45, normal(1.2, 0.6)), (0.1, normal(0, 0.25))],
    "claw": [(0.5, normal())] + [(0.1, normal(k / 2 - 1, 0.1)) for k in range(5)],
    "comb": [(2 ** (5 - k) / 63, normal((65 - 96 / 2**k) / 21, 32 / 63 / 2**k)) for k in range(6)],
    "lognormal": [(1, stats.lognorm(1))],
    "student3": [(1, stats.t(3))],
    "gamma3": [(1, stats.gamma(3))],
    "laplace": [(1, stats.laplace())],
    "exponential": [(1, stats.expon())],
    "uniform": [(1, stats.uniform())],
    "beta25": [(1, stats.beta(2, 5))],
    "two_scales": [(0.5, stats.logistic(0, 0.6)), (0.5, stats.gumbel_r(3, 0.08))],
}


def jobs():
    rng = np.random.default_rng(0)
    tails = {"Student(3)": partial(rng.standard_t, 3), "Cauchy": rng.standard_cauchy}
    for n_features, most in ((1, 5), (2, 8)):
        for name, draw in tails.items():
            X, queries = draw((10**6, n_features)), draw((10**5, n_features))

            def fit_and_score(bandwidth, X=X, queries=queries):
                return BinnedKDE(bandwidth=bandwidth).fit(X).score_samples(queries)

            title = f"adaptive density, 1e6 x {n_features} {name} rows, 1e5 scores"
            sides = (partial(fit_and_score, bandwidth) for bandwidth in ("adaptive", "auto"))
            yield Job(title, *sides, '"auto"', 1 / most)


def mixture_sample(parts, n, seed):
    rng = np.random.default_rng([n, seed])
    counts = rng.multinomial(n, [weight for weight, _ in parts])
    values = [part.ppf(rng.random(k)) for (_, part), k in zip(parts, counts, strict=True)]
    return rng.permutation(np.concatenate(values))[:, None]


def quadrature_points(parts):
    """They follow each part's mass, and reach past both ends."""
    shares = special.expit(np.linspace(-14, 14, 3000))
    inner = np.concatenate([part.ppf(shares) for _, part in parts])
    reach = np.geomspace(1e-5, 3, 300) * np.subtract(*np.quantile(inner, [0.7, 0.3]))
    return np.unique(np.r_[inner.min() - reach, inner, inner.max() + reach])


def mean_errors(model, parts, n):
    """The integrated squared error, and Kullback and Leibler's divergence with a floor of 1e-12."""
    points = quadrature_points(parts)
    truth = sum(weight * part.pdf(points) for weight, part in parts)
    samples = (mixture_sample(parts, n, seed) for seed in range(SAMPLES[n]))
    found = np.array([model.fit(X).pdf(points[:, None]) for X in samples])
    divergence = special.kl_div(truth, np.maximum(found, 1e-12))
    return np.trapezoid([(found - truth) ** 2, divergence], points).mean(axis=1)


def print_study(model):
    others = pd.read_csv(Path(__file__).with_suffix(".csv"), index_col=["density", "n"])
    errors = np.array([mean_errors(model, STUDY[name], n) for name, n in others.index])
    ratios = errors / others
    ratios.columns = ["squared error / best fixed", "divergence / logspline"]
    print(
        ratios.unstack().round(2).to_string(), ratios.agg([stats.gmean, "max"]).round(2), sep="\n"
    )


def print_wide_ranges(model):
    for sigma in (1, 2, 3):
        truth = stats.lognorm(sigma)
        places = truth.ppf(np.linspace(0.1, 0.99, 90))[:, None]
        samples = (truth.rvs((3000, 1), random_state=seed) for seed in range(40))
        logs = np.array([model.fit(X).score_samples(places) for X in samples])
        worst = np.abs(logs - truth.logpdf(places).T).max(axis=1).clip(max=700)
        print(
            f"Lognormal({sigma}), worst factor from the 10% to the 99% quantile: median "
            f"{np.exp(np.median(worst)):.3g}, under 1.6 in {np.mean(worst < np.log(1.6)):.0%}"
        )
    X, new = np.split(stats.pareto(1.3).rvs((102_000, 1), random_state=0), [2000])
    logs = BinnedKDE(bounds=(0, None)).fit(np.log(X)).score_samples(np.log(new)) - np.log(new[:, 0])
    score = model.fit(X).score(new) / len(new)
    print(f"Pareto(1.3), held-out log likelihood: {score:.3f}; on bounded logs {logs.mean():.3f}")


def spatial_mixtures(d):
    """Each with its number of rows."""
    gaussian, eye, origin = stats.multivariate_normal, np.eye(d), np.zeros(d)
    places = 2 * np.random.default_rng(1).normal(size=(4, d))
    clumps = [(0.15, gaussian(at, 0.01 * 3**k * eye)) for k, at in enumerate(places)]
    turns = np.linspace(0, 3, 40)
    arc = [(0.7 / 40, gaussian([3 * np.cos(t), 3 * np.sin(t), t][:d], 0.02 * eye)) for t in turns]
    return {
        "peaked": (1000, [(0.6, gaussian(origin, eye)), (0.4, gaussian(origin, 0.09 * eye))]),
        "two groups": (
            300,
            [(0.5, gaussian(origin + 1, eye)), (0.5, gaussian(origin - 1, eye / 2))],
        ),
        "clumps": (3000, [*clumps, (0.4, gaussian(origin, 6 * eye))]),
        "arc": (3000, [*arc, (0.3, gaussian(origin, 9 * eye))]),
    }


def print_several_features(model):
    rng = np.random.default_rng(0)

    def draw(parts, n):
        counts = rng.multinomial(n, [weight for weight, _ in parts])
        pairs = zip(parts, counts, strict=True)
        return np.vstack([part.rvs(k, random_state=rng) for (_, part), k in pairs])

    for d in (2, 3, 5, 10):
        for name, (n, parts) in (heavy_tails(d) | (spatial_mixtures(d) if d < 4 else {})).items():
            X, new = draw(parts, n), draw(parts, 20_000)
            truth = special.logsumexp([np.log(w) + part.logpdf(new) for w, part in parts], axis=0)
            ours, auto = (
                np.mean(truth - m.fit(X).score_samples(new)) for m in (model, BinnedKDE())
            )
            print(f'{name}, {n} x {d}: divergence {ours:.3g}; with "auto" {auto:.3g}')


def heavy_tails(d):
    return {"Student(4)": (10_000, [(1, stats.multivariate_t(None, 0.6 + 0.4 * np.eye(d), df=4))])}


if __name__ == "__main__":
    for part in (print_study, print_wide_ranges, print_several_features):
        part(BinnedKDE(bandwidth=sys.argv[1] if len(sys.argv) > 1 else "adaptive"))
