"""The design effect of a density's rows, from how unevenly weight lies on neighbouring values.

Independent rows fill a grid of values with Poisson counts, however many tie by chance. Copies and
survey weights are more uneven than that, along every feature. Fourth differences take out the
density and leave that noise.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kernsmooth._core.description.reading import is_clear
from kernsmooth._core.filters import Spline
from kernsmooth._loops.jit import Floats, Integers

_DIFFERENCE = np.array([1.0, -4.0, 6.0, -4.0, 1.0])
_HALVING = np.array([1.0, 4.0, 6.0, 4.0, 1.0]) / 8
_OVERLAP = 2.6  # differences share values, so it takes this many to make a degree of freedom
_LEAST_VALUES = 16  # fewer show a shape, and not their noise
_MOST_VALUES = 2**13  # that are read: they give the effect to 3%
# A transformation makes steps uneven, so the step is a low one among the gaps nearby, or else the
# gap itself where those beside it are alike.
_NEARBY_GAPS, _RANK_OF_STEP, _ALIKE = 21, 3, 1.25
_SAME_VALUE = 1e-6  # of the median gap: closer values differ by rounding
_WILD = 40.0  # times the typical squared difference: an atom, a peak or an edge


class Dispersion(NamedTuple):
    effect: float
    dof: float
    filled: float = 1.0  # the share of the places on the values' grid that are taken

    @property
    def highest(self) -> float:
        """What the effect is unlikely to exceed."""
        return self.effect * math.exp(2.5 * math.sqrt(2 / self.dof))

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
    found = _of_counts(counts, expected, np.ones(1))
    return found and found._replace(filled=len(steps) / len(counts))


def _local_steps(gaps: Floats) -> Floats:
    is_even = ndimage.maximum_filter1d(gaps, 3) < _ALIKE * ndimage.minimum_filter1d(gaps, 3)
    return np.where(is_even, gaps, ndimage.rank_filter(gaps, _RANK_OF_STEP, _NEARBY_GAPS))


def of_nodes(places: Floats, weights: Floats, own: float, spline: Spline) -> Dispersion | None:
    """The same for rows of weight `own`, binned to nodes at these whole `places`.

    Bins that do not suit the data's rounding only add to the unevenness, so the evenest reading
    holds: at one of several widths, or with each tie's nodes joined again.
    """
    nodes, groups = np.unique(places, return_inverse=True)
    weights = _sums(groups, weights)
    is_first = np.diff(nodes, prepend=-np.inf) > 1
    readings = list(_at_each_width(nodes, weights, own, spline))
    if np.diff(np.flatnonzero(is_first), append=len(nodes)).mean() <= spline.order:
        firsts = np.flatnonzero(is_first)
        totals, moments = np.add.reduceat([weights, weights * nodes], firsts, axis=1)
        readings = [of_values(moments / totals, totals, own * totals)]
    return evenest(readings)


def evenest(readings: list[Dispersion | None]) -> Dispersion | None:
    """The surest reading that does not clearly exceed another."""
    known = sorted(filter(None, readings), key=lambda reading: -reading.dof)
    return next((one for one in known if all(one.effect <= r.highest for r in known)), None)


def _at_each_width(
    nodes: Floats, weights: Floats, own: float, spline: Spline
) -> Iterator[Dispersion | None]:
    moves = np.diff(nodes, prepend=nodes[0]).clip(max=64).astype(np.int64)
    counts = _sums(moves.cumsum(), weights)
    overlaps = spline.twice()(np.arange(-4.0, 5.0))  # between the noise of nodes so far apart
    while len(counts) >= _LEAST_VALUES:
        yield _of_counts(counts, own * counts, overlaps)
        counts = np.convolve(counts, _HALVING, "valid")[::2]
        overlaps = np.convolve(overlaps, np.convolve(_HALVING, _HALVING))[::2] / 2


def _sums(places: Integers, values: Floats) -> Floats:
    return np.bincount(places, values).astype(float, copy=False)


def _of_counts(counts: Floats, squares: Floats, overlaps: Floats) -> Dispersion | None:
    if len(counts) < _LEAST_VALUES:
        return None
    products = np.convolve(np.convolve(_DIFFERENCE, _DIFFERENCE), overlaps)
    taps = _DIFFERENCE**2 * (products[len(products) // 2] / (_DIFFERENCE**2).sum())
    expected = np.convolve(squares, taps, "valid")
    is_filled = expected > 1e-9 * expected.max()
    if is_filled.sum() < _LEAST_VALUES - len(_DIFFERENCE):
        return None
    found, expected = np.diff(counts, 4)[is_filled] ** 2, expected[is_filled]
    # Crowded places count for no more than typical ones.
    says = 1 / (expected + np.median(expected))
    found, expected = found * says, expected * says
    typical = np.quantile(found, 0.75)
    is_tame = found <= _WILD / 2 * typical
    found, expected = found[is_tame], expected[is_tame]
    dof = expected.sum() ** 2 / (expected**2).sum() / _OVERLAP
    return Dispersion(found.sum() / expected.sum(), dof)
