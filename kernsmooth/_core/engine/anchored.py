"""Convolving power sums: the filter carries only the kernel, and the powers move exactly."""

from functools import cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.convolution import Convolution, Route
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.layers import Layers, expansion_of
from kernsmooth._core.engine.moments import Moment, Moments
from kernsmooth._core.engine.shear import mapped
from kernsmooth._core.engine.taps import FilterBank
from kernsmooth._core.engine.tiles import Tiles, tile_side
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.convolution import filter_layers
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.powers import Expansion

_MOST_PAIRS = 2**20  # of a tile and a neighbour, at once


class _Plan(NamedTuple):
    plain: Moments  # each moment without its powers or channel, which names its filter
    layers: Integers  # that each is the filtered form of
    expansion: Expansion
    # For each filter, its moments' expansion in the layers, and in the moments themselves.
    by_filter: dict[Moment, tuple[Expansion, Expansion]]


@cache
def _plan(moments: Moments, layers: Layers) -> _Plan:
    plain = tuple(Moment(moments[0].powers, form=moment.form) for moment in moments)
    numbers = np.array([layers.numbers[moment.channel, moment.powers] for moment in moments])
    expansion = expansion_of([((moment.channel, moment.form), moment.powers) for moment in moments])
    from_layers = np.column_stack([numbers[expansion.terms[:, 0]], expansion.terms[:, 1:]])
    by_filter = {}
    for part in dict.fromkeys(plain):
        own = expansion.spans[[plain[row] == part for row in expansion.spans[:, 0]]]
        by_filter[part] = Expansion(own, from_layers), Expansion(own, expansion.terms)
    return _Plan(plain, numbers, expansion, by_filter)


class AnchoredConvolution(Convolution):
    """Gives moments about the `anchors` of its tiles, in bins. They must have all lower powers.

    A tile takes the nearest of its sources' anchors, so that too lies amid the rows that matter.
    """

    def __init__(self, grid: Grid, bank: FilterBank, moments: Moments) -> None:
        self._plan, self._basis = _plan(moments, grid.layers), grid.basis
        super().__init__(grid, bank, self._plan.plain)
        self.expansion, self._anchors = self._plan.expansion, [grid.anchors]
        for stage, plan in enumerate(self._passes):
            keys = self._stages[stage + 1].keys
            parts = spans(len(keys), _MOST_PAIRS // len(plan.steps))
            self._anchors.append(np.concatenate([self._nearest(stage, keys[p]) for p in parts]))
        self.anchors = self._anchors[-1]
        if self._is_long:  # a transform's tiles share an anchor, so they must not be many
            self._group_edge = min(self._group_edge, 4 * int(self._passes[0].steps.max()))
            self._groups = Tiles.of_keys(self.tiles.keys // self._group_edge)
            groups = self._groups.find_keys(self.tiles.keys // self._group_edge)
            order = np.lexsort(
                (
                    self._gaps(self.anchors, (self._groups.keys[groups] + 0.5) * self._group_edge),
                    groups,
                )
            )
            self._group_anchors = self.anchors[
                order[np.unique(groups[order], return_index=True)[1]]
            ]
            self.anchors = self._group_anchors[groups]

    def _nearest(self, stage: int, keys: Integers) -> Floats:
        sources = self._stages[stage].find_keys(keys[:, None] + self._passes[stage].steps)
        anchors = self._anchors[stage][sources]
        gaps = np.where(sources < 0, np.inf, self._gaps(anchors, keys[:, None] + 0.5))
        return anchors[np.arange(len(keys)), gaps.argmin(axis=1)]

    def _gaps(self, anchors: Floats, centres: np.ndarray) -> Floats:
        """In tiles, along the farthest axis, so that a tile's own anchor is its nearest."""
        per_tile = np.divide(self._grid.lattice.scales, tile_side(anchors.shape[-1]))
        return np.abs(anchors * per_tile - centres).max(axis=-1)

    def _gather(self, group: Integers, tiles: Integers) -> Floats:
        grid, anchor = self._grid, self._group_anchors[self._groups.find_keys(group[None])]
        shifts = mapped(self._basis, grid.anchors[tiles] - anchor)
        return grid.layers.shifted(grid.nodes[:, tiles], shifts)[self._plan.layers]

    def _follow(self, routes: list[Route], patches: Floats) -> None:
        given = self._grid.nodes
        for stage, route in enumerate(routes):
            shape = len(patches), len(route.table), patches.shape[2]
            out = patches if stage == len(routes) - 1 else np.empty(shape)
            for part, expansions in self._plan.by_filter.items():
                self._filter(stage, route, part, expansions[stage > 0], given, out)
            given = out

    def _filter(
        self,
        stage: int,
        route: Route,
        part: Moment,
        expansion: Expansion,
        given: Floats,
        out: Floats,
    ) -> None:
        plan, (before, after) = self._passes[stage], self._anchors[stage : stage + 2]

        def work(span: slice) -> None:
            offsets = before[route.sources[span]] - after[route.targets[span], None]
            filtering = route.table[span], plan.block(), *plan.stencils[part]
            moving = np.ascontiguousarray(mapped(self._basis, offsets)), expansion
            filter_layers(given, *filtering, out, route.places[span], *moving)

        in_threads(work, plan.tasks(part, len(route.table), len(expansion.spans)))
