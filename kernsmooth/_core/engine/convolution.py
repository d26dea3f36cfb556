"""Convolving the patches of binned tiles with each moment's filter (Pham, eq. 3.2)."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.fourier import GROUP_EDGES, filter_by_fft
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.moments import Moment, Moments
from kernsmooth._core.engine.taps import FilterBank, require_room
from kernsmooth._core.engine.tiles import Tiles, patch_side, patch_size, tile_side
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.convolution import SEGMENT, Block, filter_patches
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

    def block(self) -> Block:
        return Block(aligned_zeros((self.block_size,)), self.placements, self.segments, self.extent)

    def tasks(self, part: Moment, n_tiles: int, n_layers: int = 1) -> list[slice]:
        cost = len(self.stencils[part][1]) * patch_size(self.steps.shape[1]) + self.block_size
        return spans(n_tiles, _TASK_COST // (n_layers * cost))


class Route(NamedTuple):
    """Which tiles one pass computes, from which. Missing sources are -1."""

    targets: Integers  # among the tiles after the pass
    sources: Integers  # (n_targets, n_neighbours), among the tiles before it
    table: Integers  # where the sources' patches lie
    places: Integers  # where the targets' patches go


def _so_far(moment: Moment, axes: tuple[int, ...]) -> Moment:
    """What has been applied of a moment by the end of the pass along `axes`."""
    done = axes[-1] + 1
    return moment._replace(powers=moment.powers[:done] + (0,) * (len(moment.powers) - done))


@lru_cache(maxsize=64)
def _plan(bank: FilterBank, moments: Moments, axes: tuple[int, ...]) -> _Pass:
    n_features = len(bank.bins)
    side, cells = patch_side(n_features), tile_side(n_features)
    filters = {
        part: bank.taps(part, axes) for part in dict.fromkeys(_so_far(m, axes) for m in moments)
    }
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
    """The moments on the nodes of any of the `tiles` that the binned ones reach.

    Each moment has a filter of its own, which carries its powers.
    """

    def __init__(self, grid: Grid, bank: FilterBank, moments: Moments) -> None:
        self._grid, self._bank, self._moments, self._axes = grid, bank, moments, bank.passes
        self._passes = [_plan(bank, moments, axes) for axes in self._axes]
        self._stages = [Tiles.of_keys(grid.keys)]  # the tiles before each pass, and after the last
        for plan in self._passes:
            self._stages.append(_reached(self._stages[-1], plan.steps))
        self.tiles = self._stages[-1]
        lengths = [
            len(plan.stencils[_so_far(m, axes)][1])
            for m in moments
            for plan, axes in zip(self._passes, self._axes, strict=True)
        ]
        self._is_long = not bank.scheme.kernel.is_gaussian and lengths[0] > _MOST_DIRECT_TAPS
        self._group_edge = GROUP_EDGES[len(bank.bins) - 1]
        self.cost_per_tile = sum(lengths) * grid.nodes.shape[2]

    def heaviest_neighbours(self, keys: Integers) -> Floats:
        """The weight of the heaviest binned tile that a radial filter brings to each tile."""
        weights = np.append(self._grid.tile_weights(), 0.0)
        return weights[self._stages[0].find_keys(keys[:, None] + self._passes[0].steps)].max(axis=1)

    def write(self, wanted: Integers, patches: Floats, destinations: Integers) -> None:
        """Compute the `wanted` tiles into `patches[moment, destinations]`."""
        if self._is_long:
            filters = [
                self._bank.taps(moment._replace(channel=0), self._axes[0])
                for moment in self._moments
            ]
            given = self._stages[0], self._gather, _on_one_shape(filters), self._group_edge
            filter_by_fft(*given, self.tiles.keys[wanted], patches, destinations)
            return
        # Work backwards to the tiles that each pass must produce.
        routes: list[Route] = []
        for stage in reversed(range(len(self._passes))):
            keys = self._stages[stage + 1].keys[wanted]
            # Along the pass's axis first, so that the last target's sources are still in cache.
            order = (
                np.lexsort(np.roll(keys.T, -self._axes[stage][0], axis=0))
                if len(self._passes) > 1
                else np.arange(len(keys))
            )
            sources = self._stages[stage].find_keys(keys[order, None] + self._passes[stage].steps)
            targets, table = wanted[order], sources
            if stage > 0:
                wanted = np.unique(sources[sources >= 0])
                table = np.where(sources < 0, -1, np.searchsorted(wanted, sources))
            routes.append(Route(targets, sources, table, order if routes else destinations[order]))
        self._follow(routes[::-1], patches)

    def _gather(self, group: Integers, tiles: Integers) -> Floats:
        channels = np.array([moment.channel for moment in self._moments])
        return self._grid.nodes[channels[:, None], tiles]

    def _follow(self, routes: list[Route], patches: Floats) -> None:
        self._descend(routes, patches, None, list(range(len(self._moments))))

    def _descend(
        self, routes: list[Route], patches: Floats, source: Floats | None, rows: list[int]
    ) -> None:
        """Make the remaining passes for some moments, shared where their powers agree."""
        stage, (route, *later) = len(self._passes) - len(routes), routes
        groups: dict[Moment, list[int]] = {}
        for row in rows:
            groups.setdefault(_so_far(self._moments[row], self._axes[stage]), []).append(row)
        passed = np.empty((len(route.table) if later else 0, patches.shape[2]))
        for part, members in groups.items():
            given = self._grid.nodes[part.channel] if source is None else source
            _filter(
                given, route, self._passes[stage], part, passed if later else patches[members[0]]
            )
            if later:
                self._descend(later, patches, passed, members)


def _filter(sources: Floats, route: Route, plan: _Pass, part: Moment, out: Floats) -> None:
    def work(span: slice) -> None:
        table, places = route.table[span], route.places[span]
        filter_patches(sources, table, plan.block(), *plan.stencils[part], out, places)

    in_threads(work, plan.tasks(part, len(route.table)))


def _on_one_shape(filters: list[Floats]) -> list[Floats]:
    shape = np.max([taps.shape for taps in filters], axis=0)
    return [
        taps if (shape == taps.shape).all() else np.pad(taps, (shape - taps.shape)[:, None] // 2)
        for taps in filters
    ]


def _reached(sources: Tiles, steps: Integers) -> Tiles:
    """The tiles within `steps` of the sources. Widening an axis at a time lists fewer twice."""
    axes = steps[-1].nonzero()[0]
    for axis in axes:
        line = steps if len(axes) == 1 else steps[~np.delete(steps, axis, axis=1).any(axis=1)]
        require_room(len(sources) * len(line) < _MOST_NEIGHBOURS)
        sources = Tiles.of_keys(sources.keys[:, None] + line)
    return sources
