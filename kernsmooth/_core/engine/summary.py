"""The summary of a sample: crowded tiles as binned nodes, and all other rows as they are."""

from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.engine.accuracy import FEW_ROWS
from kernsmooth._core.engine.binning import bin_sample, bin_values, channel_values
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT, WEIGHT_ONLY, Channels, layers_of
from kernsmooth._core.engine.placing import (
    Admit,
    crowded_tiles,
    grid_for,
    in_crowded_parts,
    likely_grid,
    most_tiles,
)
from kernsmooth._core.engine.tiles import patch_nodes, tile_side
from kernsmooth._core.engine.tree import in_leaf_order
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.tiles import FARTHEST_CELL

_ROWS_WITHOUT_PILOT = 2**14
_ROWS_FOR_LEVEL = 64


@dataclass(frozen=True)
class Summary:
    """Any kernel sum is the sum over the grid's nodes plus the sum over the kept rows."""

    totals: Totals
    lattice: Lattice | None  # that rows are binned to once they crowd a tile; None keeps them all
    grid: Grid | None  # None until some do
    points: Floats  # (n_kept, n_features)
    values: Floats  # (n_channels, n_kept); rows of no weight are padding
    channels: Channels = WEIGHT_ONLY
    level: float = 0.0  # taken from the responses, since it may dwarf their spread
    is_ordered: bool = False  # the kept rows are the leaves of a tree

    @property
    def n_features(self) -> int:
        return self.points.shape[1]

    @property
    def n_bytes(self) -> int:
        return (
            self.points.nbytes + self.values.nbytes + (self.grid.nodes.nbytes if self.grid else 0)
        )

    def ordered(self) -> "Summary":
        """The same, ready to be queried without another copy of the kept rows."""
        if self.is_ordered:
            return self
        scales = None if self.lattice is None else np.array(self.lattice.scales)
        points, values = in_leaf_order(self.points, self.values, scales)
        return replace(self, points=points, values=values, is_ordered=True)

    def detached(self) -> "Summary":
        """The same, sharing no memory with the rows that it was made from."""
        return replace(self, points=self.points.copy(), values=self.values.copy())

    def extent(self) -> Floats:
        """The box around the rows, to within a bin: (n_features, 2)."""
        has_weight = self.values[WEIGHT] > 0
        places = [column[has_weight] for column in self.points.T]
        if grid := self.grid:
            offsets = patch_nodes(self.n_features)
            for feature, keys in enumerate(grid.keys.T):
                ends = []
                for pick, inwards in ((np.min, 1), (np.max, -1)):
                    is_filled = grid.nodes[WEIGHT, keys == pick(keys)].any(axis=0)
                    cell = pick(offsets[feature, is_filled])
                    cell += inwards * (grid.lattice.spline.order > 2)
                    ends.append(pick(keys) * tile_side(self.n_features) + cell)
                ends = np.divide(ends, grid.lattice.scales[feature]).tolist()
                places[feature] = np.append(places[feature], ends)
        return np.array([(column.min(), column.max()) for column in places])

    def as_rows(self, at_centroids: bool = False) -> tuple[Floats, Floats, int]:
        """The points and channels of all the nodes and kept rows with weight, and how many nodes.

        A node stands for rows spread around it with the spline's variance. Their centroid, which
        needs a weight channel of order 1 or more, blurs no line, tie or edge.
        """
        kept, grid = np.flatnonzero(self.values[WEIGHT]), self.grid
        if grid is None:
            return self.points[kept], self.values[:, kept], 0
        n_nodes, start = int(np.count_nonzero(grid.nodes[WEIGHT] > 0)), 0
        columns = np.empty((self.n_features, n_nodes + len(kept)))
        values = np.empty((len(self.channels), n_nodes + len(kept)))
        for part in grid.in_parts():
            has_weight = part.nodes[WEIGHT] > 0
            places = part.centroids() if at_centroids else part.places()
            rows = slice(start, start := start + int(np.count_nonzero(has_weight)))
            for out, layer in zip((*columns, *values), (*places, *part.nodes), strict=False):
                out[rows] = layer[has_weight]
        columns[:, n_nodes:], values[:, n_nodes:] = self.points[kept].T, self.values[:, kept]
        return columns.T, values, n_nodes

    def unbinned(self) -> "Summary":
        """With a few kept rows for each node, which lie as its rows do. It needs an order of 2."""
        points, values, n_nodes = self.as_rows(at_centroids=True)
        if self.grid is not None and not self.grid.is_blurred:
            steps, changes = self.grid.split(*np.nonzero(self.grid.nodes[WEIGHT] > 0))
            places = (points[:n_nodes] + steps).reshape(-1, self.n_features)
            sums = (values[:, None, :n_nodes] + changes).reshape(len(values), -1) / len(steps)
            points, values = (
                np.vstack([places, points[n_nodes:]]),
                np.hstack([sums, values[:, n_nodes:]]),
            )
        return Summary(self.totals, None, None, points, values, self.channels, self.level)

    def absorbed(self, sample: Sample | None = None) -> "Summary":
        """The same, with the kept rows binned wherever a tile exists or they now crowd one.

        If they are still at hand as a `sample`, binning that is quicker.
        """
        lattice, grid = self.lattice, self.grid
        if lattice is None or not len(self.points):
            return self
        if lattice.crowd and self.totals.n_rows <= FEW_ROWS:
            return self
        points, n_binned = np.ascontiguousarray(self.points), len(grid.keys) if grid else 0
        room = most_tiles(self.n_features, len(layers_of(self.channels, self.n_features)))
        values, is_kept = self.values, np.zeros(len(points), bool)
        if lattice.parts > 1:
            is_kept = ~in_crowded_parts(points, lattice)
        rows = np.flatnonzero(~is_kept)
        some = points if len(rows) == len(points) else points.take(rows, axis=0)
        if len(some):
            keys, _ = crowded_tiles(some, lattice, max(room - n_binned, 0), n_binned)
            # A sample's rows have already missed the tiles that exist.
            has_work = len(keys) > 0 or sample is None
            if has_work and (grid := grid_for(keys, some, lattice, self.channels, grid)):
                if sample is not None and some is points:
                    missed = bin_sample(grid, sample, self.level)
                else:
                    own = values if some is points else values.take(rows, axis=1)
                    missed = bin_values(grid, some, own)
                is_kept[rows[missed]] = True
                points, values = points.compress(is_kept, axis=0), values.compress(is_kept, axis=1)
        points, values = _without_far_ties(points, values, lattice)
        return Summary(self.totals, lattice, grid, points, values, self.channels, self.level)


def summarise(
    sample: Sample,
    lattice: Lattice | None,
    channels: Channels = WEIGHT_ONLY,
    admit: Admit | None = None,
    like: Summary | None = None,
) -> Summary:
    """Summarise in one pass, which also refuses values that are not finite.

    An earlier summary that the rows are `like` lends its level and its tiles. Until the result is
    `ordered` or `detached`, it may share memory with the sample.
    """
    if sample.weights is None:  # a higher power of the weight then repeats the first
        channels = tuple(channel for channel in channels if channel.weight_power == 1)
    level, grid = _level_of(sample) if like is None else like.level, None
    if lattice is not None and lattice.parts == 1 and len(sample.points) > _ROWS_WITHOUT_PILOT:
        grid = likely_grid(sample.points, lattice, channels, admit, like.grid if like else None)
        if grid is not None:
            sample = sample.take(bin_sample(grid, sample, level, admit))
    if admit is not None:
        sample = replace(sample, points=admit(sample.points))
    require_finite(sample.points, "X")  # a row that is not finite has no tile
    with np.errstate(invalid="ignore", over="ignore"):
        values = channel_values(sample, channels, level)
        if len(channels) > 1:  # the second is linear in the responses
            require_finite(values[1].sum() + (grid.nodes[1].sum() if grid else 0.0), "y")
    summary = Summary(sample.totals, lattice, grid, sample.points, values, channels, level)
    return summary if grid and len(sample.points) < grid.lattice.crowd else summary.absorbed(sample)


def _level_of(sample: Sample) -> float:
    if sample.responses is None:
        return 0.0
    few = np.sort(sample.responses[:: len(sample.responses) // _ROWS_FOR_LEVEL + 1])
    require_finite(few, "y")
    return float(few[len(few) // 2])


def _without_far_ties(points: Floats, values: Floats, lattice: Lattice) -> tuple[Floats, Floats]:
    """Merge equal rows that are too far out to bin, as a sentinel such as 1e30 is."""
    limits = FARTHEST_CELL * lattice.bin_widths
    if not len(points) or max(points.max(), -points.min()) < limits.min():
        return points, values
    is_far = (np.abs(points) >= limits).any(axis=1)
    far = np.flatnonzero(is_far)
    far = far[np.lexsort(points[far].T)]
    firsts = np.flatnonzero(np.append(len(far) > 0, (points[far[1:]] != points[far[:-1]]).any(1)))
    merged = np.add.reduceat(values[:, far], firsts, axis=1)
    points = np.concatenate([points[~is_far], points[far[firsts]]])
    return points, np.hstack([values[:, ~is_far], merged])
