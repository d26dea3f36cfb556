"""Lattices of Gaussian windows, each of which is a weighted sum of windows half as wide."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernsmooth._core.distribution import places_in_runs
from kernsmooth._core.domain import Domain
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.window_fits import gather_runs, scatter_runs

# In bandwidths. Windows this far apart sum to a constant within 2e-5, and split within 3e-4.
SPACING = 1.3
COVER = math.sqrt(2 * math.pi) / SPACING  # that constant, along one feature
_N_CHILDREN = (16, 14, 12)  # along each of one, two or three features: out to 6.4, 5.6 and 4.9 sd
_REACH = 5.0  # bandwidths from the rows, within which the widest windows lie


@dataclass(frozen=True)
class WindowLattice:
    """A window on each cell, known by its key. Bounds and periods end where cells do."""

    origin: Floats
    bandwidth: Floats
    domain: Domain

    def centres(self, keys: Integers) -> Floats:
        return self.origin + (keys + 0.5) * (SPACING * self.bandwidth)

    def covering(self, box: Floats) -> Integers:
        """The keys of all the windows that matter within a box."""
        cells = self._in_cells(box) + np.array([-1, 1]) * _REACH / SPACING
        ends = cells.round().clip(self._ends[:, :1], self._ends[:, 1:]).astype(np.int64)
        keys = np.meshgrid(*(np.arange(*pair) for pair in ends), indexing="ij")
        return np.column_stack([key.ravel() for key in keys])

    def folded(self, keys: Integers) -> tuple[Integers, Floats]:
        """Each window's image inside the domain, and -1 along each feature that is reflected."""
        keys, signs = keys.copy(), np.ones(keys.shape)
        for axis, (low, high) in enumerate(self._ends.tolist()):
            column, is_mirrored = keys[:, axis], np.zeros(len(keys), bool)
            if self.domain.periods[axis]:
                column %= int(high)
            elif math.isfinite(high - low):
                column %= 2 * int(high)
                is_mirrored = column >= high
                column[is_mirrored] -= 2 * int(high)
            else:
                is_mirrored = (column < low) | (column >= high)
            column[is_mirrored] = -1 - column[is_mirrored]
            signs[is_mirrored, axis] = -1.0
        return keys, signs

    @cached_property
    def _ends(self) -> Floats:
        """The first key inside the domain, and the one after the last."""
        return self._in_cells(self.domain.box).round()

    def _in_cells(self, box: Floats) -> Floats:
        return (box - self.origin[:, None]) / (SPACING * self.bandwidth[:, None])


class Split:
    """From some windows to their children, on a lattice twice as fine along some features."""

    def __init__(self, parents: Integers, coarse: WindowLattice, fine: WindowLattice) -> None:
        self._taps, self._offsets = _two_scale_taps(_N_CHILDREN[parents.shape[1] - 1])
        self._steps: list[tuple[int, Integers, int]] = []
        keys = parents
        for axis in np.flatnonzero(fine.bandwidth < coarse.bandwidth).tolist():
            keys, starts = _children_along(keys, axis, len(self._taps))
            self._steps.append((axis, starts, len(keys)))
        self._places: Integers | None = None
        if not fine.domain.is_open:
            keys, self._signs = fine.folded(keys)
            keys, self._places = distinct(keys)
        self.children = keys

    def down(self, shares: Floats) -> Floats:
        """The multiples of the children that sum to these multiples of the parents."""
        for _, starts, count in self._steps:
            shares, given = np.zeros(count), shares
            scatter_runs(starts, self._taps, given, shares)
        return shares if self._places is None else summed(self._places, shares)

    def up(self, sums: Floats) -> Floats:
        """The parents' sums over their rows, from the children's."""
        sums = sums if self._places is None else sums[self._places]
        for _, starts, _ in reversed(self._steps):
            sums = _gathered(starts, self._taps, sums)
        return sums

    def moments_up(self, moments: Floats) -> Floats:
        """Likewise for moments, which are moved to each parent's centre and bandwidth."""
        if self._places is not None:
            moments = mirrored(moments[self._places], self._signs)
        taps, offsets = self._taps, self._offsets
        for axis, starts, _ in reversed(self._steps):
            moved = _gathered(starts, taps * offsets, moments[:, 0])
            squares = _gathered(starts, taps * offsets**2, moments[:, 0, 0])
            moments = _gathered(starts, taps, moments)
            moments[:, axis + 1] += moved
            moments[:, :, axis + 1] += moved
            moments[:, axis + 1, axis + 1] += squares
            moments[:, axis + 1] /= 2
            moments[:, :, axis + 1] /= 2
        return moments


def mirrored(moments: Floats, signs: Floats) -> Floats:
    """Windows' moments, as seen along features that are reversed where `signs` is -1."""
    signs = np.column_stack([np.ones(len(signs)), signs])
    return moments * signs[:, None] * signs[:, :, None]


def distinct(keys: Integers) -> tuple[Integers, Integers]:
    """The distinct keys, and each one's place among them; ten times as quick as `np.unique`."""
    order = np.lexsort(keys.T)
    is_new = np.append(True, np.diff(keys[order], axis=0).any(axis=1))[: len(keys)]
    places = np.empty(len(keys), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return keys[order[is_new]], places


def summed(places: Integers, values: Floats) -> Floats:
    """The values of the keys that `distinct` has merged."""
    return np.bincount(places, values).astype(float, copy=False)


@cache
def _two_scale_taps(count: int) -> tuple[Floats, Floats]:
    """A Gaussian is one half as wide, blurred by one of three times that one's variance."""
    offsets = (np.arange(count) - (count - 1) / 2) * SPACING
    taps = np.exp(-(offsets**2) / 6)
    return 2 * taps / taps.sum(), offsets


def _children_along(keys: Integers, axis: int, count: int) -> tuple[Integers, Integers]:
    """The distinct children, in an order in which each parent's are a run; and where it starts."""
    others = np.delete(keys, axis, axis=1)
    order = np.lexsort((keys[:, axis], *others.T))
    n_new = np.full(len(keys), count)
    is_in_line = ~np.diff(others[order], axis=0).any(axis=1)
    n_new[1:][is_in_line] = np.minimum(2 * np.diff(keys[order, axis])[is_in_line], count)
    children = np.repeat(keys[order], n_new, axis=0)
    firsts = 2 * keys[order, axis] + count // 2 + 1 - n_new
    children[:, axis] = np.repeat(firsts, n_new) + places_in_runs(n_new)
    starts = np.empty(len(keys), np.int64)
    starts[order] = np.cumsum(n_new) - count
    return children, starts


def _gathered(starts: Integers, taps: Floats, values: Floats) -> Floats:
    out = np.zeros((len(starts), *values.shape[1:]))
    table = np.ascontiguousarray(values).reshape(len(values), -1)
    gather_runs(starts, taps, table, out.reshape(len(starts), -1))
    return out
