"""The distances between pairs of rows: tallied once, they serve every Gaussian bandwidth."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops import pairs as loops
from kernsmooth._loops.jit import Floats, Integers

_BINS_PER_WIDTH = 7  # to twice as many, so that the lags span nine widths
_SQUARED_LAGS = np.square(np.arange(loops.N_LAGS, dtype=np.float64))
_SPLINE_VARIANCE, _SPLINE_CUMULANT = 1 / 3, -1 / 30  # its second and fourth cumulants
STARTS_PER_BANDWIDTH = 7  # for normal rows
_MOST_IMAGES = 3  # per row, with several features


class Lags(NamedTuple):
    """The shares of all pairs, a row with itself included, that lie at some distances."""

    squares: Floats  # of the distances, in `unit`
    shares: Floats
    unit: float
    blur: float = 0.0  # the variance that binning has added to each distance, in `unit`
    cumulant: float = 0.0  # and the fourth cumulant, with one feature


@dataclass(frozen=True)
class Pairs:
    """Sums over pairs, as they would be in a sample of size `n`."""

    lags_for: Callable[[float], Lags]  # a Gaussian of this width
    n_features: int
    n: float
    own_share: float  # of the pairs, that are a row with itself
    start: float  # the order of magnitude of a good bandwidth, erring low
    floor: float
    ceiling: float
    sparseness: float = 0.0  # one over the density at the median row, if there is one feature

    def mean(self, order: int, width: float) -> float:
        """Of a power of the Laplacian of a Gaussian, scaled to 1 for a row with itself."""
        others = self.mean_of_others(order, width)
        return others + (1 - others) / self.n

    def mean_of_others(self, order: int, width: float) -> float:
        """The same, over the pairs of two different rows."""
        squares, shares, unit, blur, cumulant = self.lags_for(width)
        variance = (width / unit) ** 2
        narrowed = max(variance - blur, variance / 4)
        extra = -cumulant / 24 * (2 * order + 1) * (2 * order + 3) / narrowed**2
        total = loops.laplacian_sum(squares, shares, narrowed, order, self.n_features, extra)
        total *= (variance / narrowed) ** (order + self.n_features / 2)
        return (total - self.own_share) / max(1 - self.own_share, 1e-9)

    def normal_scale(self, order: int, width: float) -> float:
        """The deviation of the normal whose derivatives of this order are as rough as the rows'.

        Roughness is the integral of their squares, estimated with a pilot kernel of this width.
        """
        width = min(max(width, self.floor), self.ceiling * math.sqrt(2))
        mean = max(self.mean(order, width), 1e-6 / self.n)  # a flat density has only rounding error
        return width / math.sqrt(2) * mean ** (-1 / (self.n_features + 2 * order))


class NormalPairs(Pairs):
    """What the sums would be on average for standard normal rows."""

    def mean_of_others(self, order: int, width: float) -> float:
        return (1 + 2 / width**2) ** -(order + self.n_features / 2)


def ceilings_in(domain: Domain) -> Floats:
    """The Gaussian bandwidths that make any density flat, to about 1%."""
    return np.where(domain.periods > 0, domain.periods / 2, domain.bounds @ [-1.0, 1.0])


def images_of(
    values: Floats, domain: Domain, feature: int, reach: float
) -> tuple[Floats, Integers]:
    """The reflections or shifts that lie within `reach` of the domain, and the row of each."""
    low, high = domain.box[feature]
    width = min(high - low, 2 * reach)
    images, rows = [], []
    for turn in range(math.ceil(reach / width)):
        is_shifted = domain.periods[feature] or turn % 2
        for end, opposite, outward in ((low, high, -1), (high, low, 1)):
            gaps = np.abs(values - (opposite if is_shifted else end)) + turn * width
            rows.append(np.flatnonzero(gaps < reach))
            images.append(end + outward * gaps[rows[-1]])
    return np.concatenate(images), np.concatenate(rows)


def lags_on_a_line(problem: Problem, unit: float) -> Callable[[float], Lags]:
    """For ascending values. Each octave of widths about `unit` is binned when first needed."""
    sample, domain = problem.sample, problem.domain
    assert sample.weights is not None
    values, shares = (
        np.ascontiguousarray(sample.points[:, 0]),
        sample.weights / sample.weights.sum(),
    )
    node_width = float(problem.bin_widths[0])

    @cache
    def octave(exponent: int) -> Lags:
        bin_width = unit * 2.0**exponent / _BINS_PER_WIDTH
        if domain.is_open:
            products = _lag_products(values, shares, bin_width)
        else:
            # With the images at half weight, a row meets each once; their own pairs are removed.
            images, rows = images_of(values, domain, 0, loops.N_LAGS * bin_width)
            both = _ascending(np.append(values, images), np.append(shares, shares[rows] / 2))
            products = _lag_products(*both, bin_width)
            products -= _lag_products(*_ascending(images, shares[rows] / 2), bin_width)
        ratio = node_width / bin_width
        blur, cumulant = _SPLINE_VARIANCE * (1 + ratio**2), _SPLINE_CUMULANT * (1 + ratio**4)
        return Lags(_SQUARED_LAGS, products, bin_width, 2 * blur, 2 * cumulant)

    # The offset keeps the round multiples of `unit`, which searches try, off an octave's edge.
    return lambda width: octave(math.floor(math.log2(width / unit) + 1e-3))


def _ascending(values: Floats, shares: Floats) -> tuple[Floats, Floats]:
    order = np.argsort(values, kind="stable")  # which is quick for the sorted runs that come here
    return values[order], shares[order]


def _lag_products(values: Floats, shares: Floats, bin_width: float) -> Floats:
    products = np.zeros(loops.N_LAGS)
    if len(values):
        places, nodes = np.empty(4 * len(values), np.int64), np.empty(4 * len(values))
        count = loops.spread_sorted(values, shares, 1 / bin_width, places, nodes)
        loops.correlate_nodes(places[:count], nodes[:count], np.zeros(8 * loops.N_LAGS), products)
        products[1:] *= 2
    return products


def lags_in_space(problem: Problem, units: Floats, reach: float, bin_width: float) -> Lags:
    """For a few thousand rows of several features, with distances and `reach` in `units`.

    If they are nodes, `bin_width` is that of their bins in those units.
    """
    sample, domain = problem.sample, problem.domain
    assert sample.weights is not None
    n_rows, points, shares = (
        len(sample.points),
        sample.points,
        sample.weights / sample.weights.sum(),
    )
    own_share = float(np.square(shares).sum())
    for feature in np.flatnonzero(np.isfinite(domain.box).any(axis=1)).tolist():
        images, rows = images_of(points[:, feature], domain, feature, reach * units[feature])
        points, shares = np.vstack([points, points[rows]]), np.append(shares, shares[rows])
        points[len(points) - len(rows) :, feature] = images
        if (excess := (len(points) - n_rows) / (_MOST_IMAGES * max(n_rows, 1024))) > 1:
            picks = np.r_[:n_rows, np.arange(n_rows, len(points) - 1, excess).astype(int)]
            points, shares = points[picks], shares[picks]
            shares[n_rows:] *= excess
    shares[n_rows:] /= 2  # a pair of rows counts in both orders, but a row with an image in one
    columns = np.ascontiguousarray(((points - points[n_rows // 2]) / units).T)

    def tally_of(rows: slice) -> Floats:
        tally = np.zeros((loops.BUCKETS_PER_OCTAVE * loops.N_OCTAVES, 2))
        squares = np.empty(len(shares))
        scratch = squares, squares.view(np.int64)
        loops.tally_distances(columns, shares, rows.start, rows.stop, *scratch, tally)
        return tally

    tally = np.sum(in_threads(tally_of, spans(n_rows, 2**21 // len(shares))), axis=0)
    masses, moments = tally[tally[:, 0] > 0].T
    padding = np.zeros(-(len(masses) + 1) % 16)
    squares, masses = np.r_[0, moments / masses, padding], np.r_[own_share, 2 * masses, padding]
    return Lags(squares, masses, 1.0, 2 * _SPLINE_VARIANCE * bin_width**2)
