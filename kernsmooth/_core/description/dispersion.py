"""The design effect of a density's rows, from how unevenly weight lies on neighbouring values.

Independent rows fill a grid of values with Poisson counts, however many tie by chance. Copies and
survey weights are more uneven than that, along every feature. Fourth differences take out the
density and leave that noise.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from kernsmooth._core.description.reading import is_clear
from kernsmooth._core.filters import Spline
from kernsmooth._loops.jit import Floats, Integers

_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])
_HALVING = np.array([1.0, 4.0, 6.0, 4.0, 1.0]) / 8
_OVERLAP = 2.6  # differences share values, so it takes this many to make a degree of freedom
_LEAST_VALUES = 16  # fewer show a shape, and not their noise
_MOST_VALUES = 2**13  # that are read: they give the effect to 3%
# A transformation makes steps uneven, so the step is the gap itself where gaps change smoothly, to
# within this factor, and otherwise a low one among the gaps nearby.
_SMOOTH, _NEARBY_GAPS, _RANK_OF_STEP = 1.3, 21, 3
_LEAST_DIFFERENCES = 6  # at a greater width
_RARELY = 0.003  # does a reading fall short of the truth by chance, so as to overrule another
DENSE = 0.5  # the share of a grid's places that are taken, from which chance ties are common
_WIDEST_GAP = 64  # nodes: a wider one tells no more
_SAME_VALUE = 1e-6  # of the median gap: closer values differ by rounding
_WILD = 12.0  # times the upper quartile of the squared differences: an atom, a peak or an edge


class Dispersion(NamedTuple):
    effect: float
    dof: float
    filled: float = 1.0  # the share of the places on the values' grid that are taken

    @property
    def leeway(self) -> float:
        """The factor by which chance is unlikely to have moved the effect."""
        return math.exp(2.5 * math.sqrt(2 / self.dof))

    @property
    def is_clear(self) -> bool:
        return is_clear(self.effect, self.dof)


def of_values(values: Floats, weights: Floats, squares: Floats) -> Dispersion | None:
    """Over the `squares` that independent rows would give, for ascending values of one feature."""
    middle = slice(max(len(values) - _MOST_VALUES, 0) // 2, (len(values) + _MOST_VALUES) // 2)
    gaps = np.diff(values[middle])
    if np.count_nonzero(gaps) < _LEAST_VALUES:
        return None
    is_gap = gaps > _SAME_VALUE * np.median(gaps[gaps > 0])
    steps = _local_steps(gaps[is_gap])
    moves = np.zeros(len(gaps) + 1, np.int64)
    moves[1:][is_gap] = np.minimum(gaps[is_gap], len(_DIFFERENCE) * steps) / steps + 0.5
    places = moves.cumsum()
    counts, expected = (_sums(places, field[middle]) for field in (weights, squares))
    filled = len(steps) / len(counts)
    # Shortening the gaps has made scattered values evener than they are, but for their ties.
    readings = _at_each_width(counts, expected, np.ones(1))
    found = evenest(list(readings)) if filled >= DENSE else next(readings, None)
    return found and found._replace(filled=filled)


def _local_steps(gaps: Floats) -> Floats:
    bends = ndimage.maximum_filter1d(np.pad(np.abs(np.diff(np.log(gaps), 2)), 1, "edge"), 2)
    lows = ndimage.rank_filter(gaps, _RANK_OF_STEP, _NEARBY_GAPS)
    return np.where(bends < math.log(_SMOOTH), gaps, lows)


def of_nodes(places: Floats, weights: Floats, own: float, spline: Spline) -> Dispersion | None:
    """The same for rows of weight `own`, binned to nodes at these whole `places`.

    Where ties lie far apart, the nodes of each are joined again.
    """
    nodes, groups = np.unique(places, return_inverse=True)
    weights, moves = _sums(groups, weights), np.diff(nodes, prepend=nodes[0] - 2)
    firsts = np.flatnonzero(moves > 1)
    if len(nodes) <= spline.order * len(firsts):
        totals, moments = np.add.reduceat([weights, weights * nodes], firsts, axis=1)
        return of_values(moments / totals, totals, own * totals)
    counts = _sums(moves.clip(max=_WIDEST_GAP).astype(np.int64).cumsum() - 2, weights)
    overlaps = spline.twice()(np.arange(-4.0, 5.0))  # between the noise of nodes so far apart
    return evenest(list(_at_each_width(counts, own * counts, overlaps)))


def evenest(readings: list[Dispersion | None]) -> Dispersion | None:
    """The surest reading that does not clearly exceed another."""
    known = sorted(filter(None, readings), key=lambda reading: -reading.dof)
    limits = (one.effect * one.dof / special.chdtri(one.dof, 1 - _RARELY) for one in known)
    limit = min(limits, default=0.0)
    return next((one for one in known if one.effect <= limit), None)


def _at_each_width(
    counts: Floats, squares: Floats, overlaps: Floats
) -> Iterator[Dispersion | None]:
    """Heaps, and bins that do not suit the rounding, cancel over a few values. Copies do not."""
    if len(counts) < _LEAST_VALUES:
        return
    while len(counts) >= _LEAST_DIFFERENCES + len(_DIFFERENCE) - 1:
        yield _of_counts(counts, squares, overlaps)
        counts, squares = (np.convolve(sums, _HALVING, "valid")[::2] for sums in (counts, squares))
        overlaps = np.convolve(overlaps, np.convolve(_HALVING, _HALVING))[::2] / 2


def _sums(places: Integers, values: Floats) -> Floats:
    return np.bincount(places, values).astype(float, copy=False)


def _of_counts(counts: Floats, squares: Floats, overlaps: Floats) -> Dispersion | None:
    products = np.convolve(np.convolve(_DIFFERENCE, _DIFFERENCE), overlaps)
    taps = _DIFFERENCE**2 * (products[len(products) // 2] / (_DIFFERENCE**2).sum())
    expected = np.convolve(squares, taps, "valid")
    is_filled = expected > 1e-9 * expected.max()
    if is_filled.sum() < _LEAST_DIFFERENCES:
        return None
    found, expected = np.diff(counts, 4)[is_filled] ** 2, expected[is_filled]
    # Crowded places count for no more than typical ones.
    says = 1 / (expected + np.median(expected))
    found, expected = found * says, expected * says
    typical = np.quantile(found, 0.75)
    is_tame = found <= _WILD * typical
    found, expected = found[is_tame], expected[is_tame]
    dof = expected.sum() ** 2 / (expected**2).sum() / _OVERLAP
    return Dispersion(found.sum() / expected.sum(), dof)
