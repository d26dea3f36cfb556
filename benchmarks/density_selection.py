"""The density's selectors: their speed and, when this file is run, their accuracy."""

import argparse
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import peers
import r2py_kernsmooth as kernsmooth_r
from harness import Job
from kde_diffusion import kde1d
from scipy import stats

from kernsmooth import BinnedKDE

SIZES = (200, 2000, 20000)


def jobs():
    X = peers.normal(10**6)

    def job(selector, peer, peer_name, target):
        name = f"density fit, bandwidth={selector!r}, n = 1e6"
        return Job(name, lambda: BinnedKDE(bandwidth=selector).fit(X), peer, peer_name, target)

    yield job("auto", lambda: kde1d(X[:, 0]), "kde1d", 2)
    yield job("direct_plugin", lambda: kernsmooth_r.dpik(X[:, 0]), "dpik", 4)
    for selector in ("least_squares_cv", "likelihood_cv"):
        yield job(selector, lambda: peers.search(peers.WrappedBkde(), X), "search on bkde", 50)


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    def draw(self, rng, n):
        parts = rng.choice(len(self.weights), n, p=self.weights)
        return rng.normal(self.means[parts], self.deviations[parts])

    def error(self, n, bandwidths):
        """The exact mean integrated squared error (Marron and Wand, 1992, theorem 2.1)."""

        def overlap(n_kernels):
            variances = np.add.outer(self.deviations**2, self.deviations**2)
            scales = np.sqrt(np.add.outer(n_kernels * bandwidths**2, variances))
            heights = stats.norm.pdf(np.subtract.outer(self.means, self.means), scale=scales)
            return heights @ self.weights @ self.weights

        variance = 1 / (2 * np.sqrt(np.pi) * n * bandwidths)
        return variance + (1 - 1 / n) * overlap(2) - 2 * overlap(1) + overlap(0)


def mixture(*parts):
    """From (weight, mean, deviation) triples."""
    return Mixture(*np.array(parts, float).T)


TWELVE = [
    mixture((1, 0, 1)),
    mixture((0.2, 0, 1), (0.2, 0.5, 2 / 3), (0.6, 13 / 12, 5 / 9)),
    mixture(*[(1 / 8, 3 * ((2 / 3) ** k - 1), (2 / 3) ** k) for k in range(8)]),
    mixture((2 / 3, 0, 1), (1 / 3, 0, 0.1)),
    mixture((0.1, 0, 1), (0.9, 0, 0.1)),
    mixture((0.5, -1, 2 / 3), (0.5, 1, 2 / 3)),
    mixture((0.5, -1.5, 0.5), (0.5, 1.5, 0.5)),
    mixture((0.75, 0, 1), (0.25, 1.5, 1 / 3)),
    mixture((0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)),
    mixture((0.5, 0, 1), *[(0.1, k / 2 - 1, 0.1) for k in range(5)]),
    mixture(*[(2 ** (5 - k) / 63, (65 - 96 / 2**k) / 21, 32 / 63 / 2**k) for k in range(6)]),
    mixture((0.5, -30, 1), (0.5, 30, 1)),
]
OTHER_FOUR = [  # Marron and Wand's numbers 11, 12, 13 and 15
    mixture((0.49, -1, 2 / 3), (0.49, 1, 2 / 3), *[(1 / 350, k / 2, 0.01) for k in range(-3, 4)]),
    mixture((0.5, 0, 1), *[(2 ** (1 - k) / 31, k + 0.5, 2**-k / 10) for k in range(-2, 3)]),
    mixture(
        *[(0.46, mean, 2 / 3) for mean in (-1, 1)],
        *[(1 / 300, -k / 2, 0.01) for k in (1, 2, 3)],
        *[(7 / 300, k / 2, 0.07) for k in (1, 2, 3)],
    ),
    mixture(
        *[(2 / 7, (12 * k - 15) / 7, 2 / 7) for k in range(3)],
        *[(1 / 21, 2 * k / 7, 1 / 21) for k in (8, 9, 10)],
    ),
]


def random_mixture(rng):
    count = rng.integers(1, 7)
    deviations = np.exp(rng.uniform(-2.5, 0.3, count))
    return Mixture(rng.dirichlet([2] * count), rng.normal(0, 2, count), deviations)


def ours(selector):
    return lambda x: BinnedKDE(bandwidth=selector).fit(x[:, None]).bandwidth_[0]


def diffusion_peer(x):
    try:
        return kde1d(x)[2]
    except ValueError:  # it found no root; the sample is left out, in the peer's favour
        return np.nan


SELECTORS = {
    name: ours(name)
    for name in (
        "auto",
        "diffusion",
        "least_squares_cv",
        "sheather_jones",
        "likelihood_cv",
        "direct_plugin",
        "robust",
        "scott",
    )
} | {
    "kde-diffusion": diffusion_peer,
    "dpik": kernsmooth_r.dpik,
    "SciPy": lambda x: stats.gaussian_kde(x).covariance.item() ** 0.5,
}


def rounded(draw, n, best, rng):
    return (draw(n) / (best / 2)).round() * (best / 2), None


def with_survey_weights(draw, n, best, rng):
    weights = rng.integers(100, 3000, 2 * n).astype(float)
    size = np.searchsorted(weights.cumsum() ** 2 / (weights**2).cumsum(), n)  # Kish's is then n
    return draw(size), weights[:size]


def beside_a_flag(draw, n, best, rng):
    flag = np.repeat([0, 1], n)
    return np.column_stack([flag, draw(2 * n) + 5 * flag]), None


# Each gives rows and weights that say as much of a density as `n` plain draws do.
KINDS = {
    "plain": lambda draw, n, best, rng: (draw(n), None),
    "rounded to half the best bandwidth": rounded,
    "each row five times": lambda draw, n, best, rng: (draw(n).repeat(5), None),
    "whole survey weights": with_survey_weights,
    "80% zeros": lambda draw, n, best, rng: (np.append(draw(n), np.zeros(4 * n)), None),
    "80% within 1e-8 of zero": lambda draw, n, best, rng: (
        np.append(draw(n), rng.normal(0, 1e-8, 4 * n)),
        None,
    ),
    "two groups, marked by a flag": beside_a_flag,
}


def by_default(X, weights):
    return BinnedKDE().fit(X.reshape(len(X), -1), sample_weight=weights).bandwidth_[-1]


def error_ratios(select, mixtures, n_samples, kind=KINDS["plain"]):
    """For each mixture and size, the mean error at the selected bandwidth over the least."""
    rng, bandwidths = np.random.default_rng(0), np.geomspace(1e-3, 3, 1000)
    for density in mixtures:
        for n in SIZES:
            errors, draw = density.error(n, bandwidths), partial(density.draw, rng)
            best = bandwidths[errors.argmin()]
            selected = np.array([select(*kind(draw, n, best, rng)) for _ in range(n_samples)])
            yield np.nanmean(density.error(n, selected)) / errors.min()


def print_row(name, ratios):
    ratios = list(ratios)
    print(f"| {name} | {stats.gmean(ratios):.2f} | {max(ratios):.3g} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*SELECTORS, "kinds"], help="of the table")
    parser.add_argument("--samples", type=int, default=30, help="for each mixture and size")
    arguments = parser.parse_args()
    rng = np.random.default_rng(1)
    mixtures = [*TWELVE, *OTHER_FOUR, *(random_mixture(rng) for _ in range(20))]
    warnings.simplefilter("ignore")
    print("| | Typical | Worst |\n|---|--:|--:|")
    for name in filter(SELECTORS.get, arguments.rows):
        select = SELECTORS[name]
        print_row(name, error_ratios(lambda x, _, f=select: f(x), mixtures, arguments.samples))
    for name, kind in KINDS.items() if "kinds" in arguments.rows else ():
        print_row(name, error_ratios(by_default, TWELVE, arguments.samples, kind))


if __name__ == "__main__":
    main()
