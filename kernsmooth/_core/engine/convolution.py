"""Convolving the patches of binned tiles with each moment's filter (Pham, eq. 3.2)."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.fourier import filter_by_fft
from kernsmooth._core.engine.moments import Moment, Moments
from kernsmooth._core.engine.taps import FilterBank, require_room
from kernsmooth._core.engine.tiles import Tiles, patch_side, patch_size, tile_side
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.convolution import SEGMENT, filter_patches
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros
from kernsmooth._loops.tiles import OVERLAP

_TASK_COST = 10**7  # multiplications that are worth a thread
_MOST_DIRECT_TAPS = 1000
_MOST_NEIGHBOURS = 2**24


class _Pass(NamedTuple):
    """One convolution: a patch is computed from a block that its neighbours are added into."""

    steps: Integers  # (n_neighbours, n_features), from a tile to each neighbour
    placements: Integers
    segments: Integers
    extent: int
    block_size: int
    stencils: dict[Moment, tuple[Integers, Floats]]  # the offsets and values of non-zero taps


def _so_far(moment: Moment, axes: tuple[int, ...]) -> Moment:
    """What has been applied of a moment by the end of the pass along `axes`."""
    done = axes[-1] + 1
    return moment._replace(powers=moment.powers[:done] + (0,) * (len(moment.powers) - done))


@lru_cache(maxsize=64)
def _plan(bank: FilterBank, moments: Moments, axes: tuple[int, ...]) -> _Pass:
    n_features = len(bank.bins)
    side, cells = patch_side(n_features), tile_side(n_features)
    filters = {part: bank.taps(part, axes) for part in (_so_far(m, axes) for m in moments)}
    radii = np.zeros(n_features, np.int64)  # in tiles
    radii[list(axes)] = np.max([taps.shape for taps in filters.values()], axis=0) // 2 + OVERLAP
    radii = -(-radii // cells)
    shape = 2 * radii * cells + side
    strides = np.append(np.cumprod(shape[:0:-1])[::-1], 1)
    steps = np.array(list(itertools.product(*(range(-radius, radius + 1) for radius in radii))))
    stencils = {}
    for part, taps in filters.items():
        where = np.argwhere(taps) - np.array(taps.shape) // 2
        stencils[part] = (where @ strides[list(axes)] + radii * cells @ strides, taps[taps != 0])
    nodes = strides @ np.indices((side,) * n_features).reshape(n_features, -1)
    block_size = int(shape.prod() + -shape.prod() % SEGMENT)
    placements, extent = (steps + radii) * cells @ strides, int(side * strides[axes[0]])
    return _Pass(steps, placements, nodes[::SEGMENT].copy(), extent, block_size, stencils)


class Convolution:
    """The moments on the nodes of any of the `tiles` that the binned ones reach."""

    def __init__(self, keys: Integers, nodes: Floats, bank: FilterBank, moments: Moments) -> None:
        self._nodes, self._moments, self._axes = nodes, moments, bank.passes
        self._passes = [_plan(bank, moments, axes) for axes in self._axes]
        self._stages = [Tiles.of_keys(keys)]  # the tiles before each pass, and after the last
        for plan in self._passes:
            self._stages.append(_reached(self._stages[-1], plan.steps))
        self.tiles = self._stages[-1]
        n_taps = sum(len(taps) for plan in self._passes for _, taps in plan.stencils.values())
        is_radial = not bank.scheme.kernel.is_gaussian
        self._bank, self._is_long = bank, is_radial and n_taps > _MOST_DIRECT_TAPS * len(moments)
        self.cost_per_tile = n_taps * nodes.shape[2]

    def heaviest_neighbours(self, keys: Integers) -> Floats:
        """The weight of the heaviest binned tile that a radial filter brings to each tile."""
        weights = np.append(self._nodes[0].sum(axis=1), 0.0)
        return weights[self._stages[0].find_keys(keys[:, None] + self._passes[0].steps)].max(axis=1)

    def write(self, wanted: Integers, patches: Floats, destinations: Integers) -> None:
        """Compute the `wanted` tiles into `patches[moment, destinations]`."""
        if self._is_long:
            keys, (axes,) = self.tiles.keys[wanted], self._axes
            for moment, out in zip(self._moments, patches, strict=True):
                given = self._stages[0], self._nodes[moment.channel], self._bank.taps(moment, axes)
                filter_by_fft(*given, keys, out, destinations)
            return
        # Work backwards to the tiles that each pass must produce.
        tables = []
        for stage in reversed(range(len(self._passes))):
            keys = self._stages[stage + 1].keys[wanted]
            # Along the pass's axis first, so that the last target's sources are still in cache.
            order = (
                np.lexsort(np.roll(keys.T, -self._axes[stage][0], axis=0))
                if len(self._passes) > 1
                else np.arange(len(keys))
            )
            table = self._stages[stage].find_keys(keys[order, None] + self._passes[stage].steps)
            if stage > 0:
                wanted = np.unique(table[table >= 0])
                table = np.where(table < 0, -1, np.searchsorted(wanted, table))
            tables.append((table, order))
        tables.reverse()

        def descend(stage: int, source: Floats | None, rows: list[int]) -> None:
            """Moments share the passes in which their powers agree."""
            plan, (table, order) = self._passes[stage], tables[stage]
            groups: dict[Moment, list[int]] = {}
            for row in rows:
                groups.setdefault(_so_far(self._moments[row], self._axes[stage]), []).append(row)
            is_last = stage == len(tables) - 1
            passed = np.empty((0 if is_last else len(table), patches.shape[2]))
            for part, members in groups.items():
                given = self._nodes[part.channel] if source is None else source
                if is_last:
                    _filter(given, table, plan, part, patches[members[0]], destinations[order])
                else:
                    _filter(given, table, plan, part, passed, order)
                    descend(stage + 1, passed, members)

        descend(0, None, list(range(len(self._moments))))


def _reached(sources: Tiles, steps: Integers) -> Tiles:
    """The tiles within `steps` of the sources. Widening an axis at a time lists fewer twice."""
    for axis in np.flatnonzero(steps[-1]):
        line = steps[np.count_nonzero(steps, axis=1) == (steps[:, axis] != 0)]
        require_room(len(sources) * len(line) < _MOST_NEIGHBOURS)
        sources = Tiles.of_keys(sources.keys[:, None] + line)
    return sources


def _filter(
    sources: Floats, table: Integers, plan: _Pass, part: Moment, out: Floats, places: Integers
) -> None:
    offsets, taps = plan.stencils[part]

    def work(span: slice) -> None:
        layout, block = (
            (plan.placements, plan.segments, plan.extent),
            aligned_zeros((plan.block_size,)),
        )
        filter_patches(sources, table[span], *layout, offsets, taps, block, out, places[span])

    cost = len(taps) * patch_size(plan.steps.shape[1]) + plan.block_size
    in_threads(work, spans(len(table), _TASK_COST // cost))
