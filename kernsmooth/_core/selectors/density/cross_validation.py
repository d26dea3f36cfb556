"""Leave-one-out scores of a Gaussian bandwidth for a density. Higher is better."""

import math
from collections.abc import Callable

import numpy as np

from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.summary import summarise
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.selectors.density.margin import Margin
from kernsmooth._core.selectors.density.pairs import images_of
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._loops.jit import Floats

Score = Callable[[Floats], float]
Criterion = Callable[[Problem, Floats, Floats], Score]

_MOST_CLOSED_FEATURES = 2  # each bound or period multiplies the images to be summed
_BACKGROUND = 1e-6  # of one row's kernel: its height five bandwidths away


def least_squares_on_a_line(margin: Margin, unit: Floats) -> Score:
    """`least_squares` for one feature, from the distances between pairs."""
    pairs, sample, domain = margin.pairs, margin.problem.sample, margin.problem.domain
    assert sample.weights is not None
    values, shares = sample.points[:, 0], sample.weights / sample.weights.sum()

    def score(bandwidth: Floats) -> float:
        width, own = float(bandwidth[0]), 1.0
        if not domain.is_open:  # a row is left out with its images
            images, rows = images_of(values, domain, 0, 8 * width)
            own += float(
                (shares[rows] * np.exp(-(((images - values[rows]) / width) ** 2) / 2)).sum()
            )
        held_out = (pairs.mean(0, width) - own / pairs.n) / max(1 - 1 / pairs.n, 1e-9)
        square = pairs.mean(0, math.sqrt(2) * width) / math.sqrt(2)
        return (2 * held_out - square) / math.sqrt(2 * math.pi) * float(unit[0]) / width

    return score


def least_squares(problem: Problem, unit: Floats, own: Floats) -> Score:
    """Twice the mean held-out density less the integral of its square, per cell of size `unit`."""
    points, weights, log_cell = problem.sample.points, problem.sample.weights, np.log(unit).sum()

    def score(bandwidth: Floats) -> float:
        held_out = _density(problem, bandwidth).loo_log_density(points, own)
        # A Gaussian convolved with itself is a Gaussian, also when it is reflected or wrapped.
        square = _density(problem, math.sqrt(2) * bandwidth).log_density(points)
        terms = 2 * np.exp(held_out + log_cell) - np.exp(square + log_cell)
        return float(np.average(terms, weights=weights))

    return score


def likelihood(problem: Problem, unit: Floats, own: Floats) -> Score:
    """The mean held-out log density, over a faint background so that no outlier can rule it."""
    sample = problem.sample
    log_background = math.log(_BACKGROUND / sample.totals.n_effective) - np.log(unit).sum()
    log_background -= GAUSSIAN.log_mass(len(unit)) + 2 * (len(unit) - 1)  # neighbours are farther

    def score(bandwidth: Floats) -> float:
        held_out = _density(problem, bandwidth).loo_log_density(sample.points, own)
        return float(np.average(np.logaddexp(held_out, log_background), weights=sample.weights))

    return score


def own_weights(problem: Problem, is_rounded: bool = False) -> Floats:
    """What leaving each row out takes away: all of a relative weight, or else an average row's."""
    sample, totals = problem.sample, problem.sample.totals
    own = np.full(len(sample.points), totals.own_weight)
    if sample.weights is not None and not (totals.are_counts or is_rounded):
        own[problem.n_nodes :] = sample.weights[problem.n_nodes :]
    return np.minimum(own, totals.weight * (1 - 1e-9))


def count_closed(domain: Domain) -> int:
    """How many features have a bound or a period."""
    return int(np.isfinite(domain.box).any(axis=1).sum())


def _density(problem: Problem, bandwidth: Floats) -> BinnedDensity:
    is_few = len(problem.sample.points) <= 128 * 4 ** len(bandwidth)  # quicker than filtering
    scheme = Scheme(GAUSSIAN, "exact" if is_few else "auto")
    summary = summarise(problem.sample, scheme.lattice(bandwidth))
    domain = problem.domain
    if count_closed(domain) > _MOST_CLOSED_FEATURES:
        domain = Domain.open(len(bandwidth))
    return BinnedDensity(summary, scheme, bandwidth, None, domain)
