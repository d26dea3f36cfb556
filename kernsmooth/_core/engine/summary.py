"""The summary of a sample: crowded tiles as binned nodes, and all other rows as they are."""

from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.engine.binning import Admit, bin_into, crowded_tiles, most_tiles, pilot_tiles
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.tiles import Tiles, patch_nodes, patch_size, tile_side
from kernsmooth._core.engine.tree import in_leaf_order
from kernsmooth._core.engine.trend import Line
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.tiles import FARTHEST_CELL

# The channels. A density has only the first; r is the residual from the summary's line.
WEIGHT, RESIDUAL, SQUARED_RESIDUAL, SQUARED_WEIGHT = range(4)  # w, w r, w r**2, w**2

FEW_ROWS = 1000  # are summed exactly, which is quicker unless queries far outnumber them
_ROWS_WITHOUT_PILOT = 2**14
_LEAST_BINS = 4


@dataclass(frozen=True)
class Summary:
    """Any kernel sum is the sum over the nodes plus the sum over the kept rows."""

    totals: Totals
    lattice: Lattice | None
    keys: Integers  # (n_tiles, n_features)
    nodes: Floats  # (n_channels, n_tiles, patch_size)
    points: Floats  # (n_kept, n_features)
    values: Floats  # (n_channels, n_kept); rows of no weight are padding
    line: Line | None = None
    is_ordered: bool = False  # the kept rows are the leaves of a tree

    @property
    def n_features(self) -> int:
        return self.points.shape[1]

    def ordered(self) -> "Summary":
        """The same, ready to be queried without another copy of the kept rows."""
        if self.is_ordered:
            return self
        scales = np.ones(self.n_features) if self.lattice is None else np.array(self.lattice.scales)
        points, values = in_leaf_order(self.points, self.values, scales)
        return replace(self, points=points, values=values, is_ordered=True)

    def detached(self) -> "Summary":
        """The same, sharing no memory with the rows that it was made from."""
        return replace(self, points=self.points.copy(), values=self.values.copy())

    def extent(self) -> Floats:
        """The box around the rows, to within a bin: (n_features, 2)."""
        has_weight = self.values[WEIGHT] > 0
        places = [column[has_weight] for column in self.points.T]
        if len(self.keys) and self.lattice is not None:
            offsets = patch_nodes(self.n_features)
            for feature, keys in enumerate(self.keys.T):
                ends = []
                for pick, inwards in ((np.min, 1), (np.max, -1)):
                    is_filled = self.nodes[WEIGHT, keys == pick(keys)].any(axis=0)
                    cell = pick(offsets[feature, is_filled]) + inwards * (
                        self.lattice.spline.order > 2
                    )
                    ends.append(pick(keys) * tile_side(self.n_features) + cell)
                places[feature] = np.append(
                    places[feature], np.divide(ends, self.lattice.scales[feature])
                )
        return np.array([(column.min(), column.max()) for column in places])

    def node_origins(self) -> Floats:
        """The corner of each tile, in the data's units."""
        assert self.lattice is not None
        return self.keys * tile_side(self.n_features) / self.lattice.scales

    def as_rows(self) -> tuple[Floats, Floats, int]:
        """The points and channels of all the nodes and kept rows with weight, and how many nodes.

        A node stands for rows spread around it with the spline's variance.
        """
        kept = np.flatnonzero(self.values[WEIGHT])
        if self.lattice is None or not len(self.keys):
            return self.points[kept], self.values[:, kept], 0
        tile, node = np.nonzero(self.nodes[WEIGHT])
        offsets = patch_nodes(self.n_features).T * self.lattice.bin_widths
        points = np.concatenate([self.node_origins()[tile] + offsets[node], self.points[kept]])
        return points, np.hstack([self.nodes[:, tile, node], self.values[:, kept]]), len(tile)

    def settled(self) -> "Summary":
        """The same, with the kept rows binned wherever a tile exists or they now crowd one."""
        lattice, n_channels = self.lattice, len(self.nodes)
        if lattice is None or not len(self.points):
            return self
        if lattice.crowd and (self.totals.n_rows <= FEW_ROWS or self._is_short_and_steep(lattice)):
            return self
        room = most_tiles(self.n_features, n_channels) - len(self.keys)
        new_keys, _ = crowded_tiles(self.points, lattice, max(room, 0), len(self.keys))
        tiles = Tiles.of_keys(np.concatenate([self.keys, new_keys]))
        nodes = np.zeros((n_channels, len(tiles), self.nodes.shape[2]))
        nodes[:, : len(self.keys)] = self.nodes
        points = np.ascontiguousarray(self.points)
        for channel, values in enumerate(self.values):
            rows = Sample(points, values, self.totals)
            thin = bin_into(nodes[channel : channel + 1], tiles, lattice, rows)
        points, values = _without_far_ties(
            points.take(thin, axis=0), self.values.take(thin, axis=1), lattice
        )
        return Summary(self.totals, lattice, tiles.keys, nodes, points, values, self.line)

    def _is_short_and_steep(self, lattice: Lattice) -> bool:
        """Whether few rows climb their line within a few bins, so binning would fix it for good."""
        if self.line is None or len(self.keys) or self.totals.n_rows > _ROWS_WITHOUT_PILOT:
            return False
        per_bin = np.abs(self.line.slopes * lattice.bin_widths).max()
        return bool(per_bin and _LEAST_BINS * per_bin > np.ptp(self.line.rise(self.points)))


def summarise(
    sample: Sample,
    lattice: Lattice | None,
    line: Line | None = None,
    admit: Admit | None = None,
    likely_keys: Integers | None = None,
) -> Summary:
    """Summarise in one pass, which also refuses values that are not finite.

    With a `line`, the responses' residuals from it are summarised too. `likely_keys` are tiles
    known to be crowded. Until the result is `ordered` or `detached`, it may share memory with the
    sample.
    """
    n_channels = 1 if line is None else 3 + (sample.weights is not None)
    keys = np.empty((0, sample.n_features), np.int64)
    nodes = np.empty((n_channels, 0, 0 if lattice is None else patch_size(sample.n_features)))
    if lattice is not None and len(sample.points) > _ROWS_WITHOUT_PILOT:
        if likely_keys is not None and 0 < 8 * len(likely_keys) * nodes.shape[2] < len(
            sample.points
        ):
            tiles = Tiles.of_keys(likely_keys)
        else:
            room = most_tiles(sample.n_features, n_channels)
            tiles = pilot_tiles(sample.points, lattice, room, admit)
        if len(tiles):
            keys, nodes = tiles.keys, np.zeros((n_channels, len(tiles), nodes.shape[2]))
            coefficients = None if line is None else line.coefficients
            sample = sample.take(bin_into(nodes, tiles, lattice, sample, coefficients, admit))
    if admit is not None:
        sample = replace(sample, points=admit(sample.points))
    require_finite(sample.points, "X")  # a row that is not finite has no tile
    values = _channels(sample, line)
    if line is not None:
        require_finite(np.array([nodes[RESIDUAL].sum(), values[RESIDUAL].sum()]), "y")
    summary = Summary(sample.totals, lattice, keys, nodes, sample.points, values, line)
    is_settled = lattice is not None and len(keys) and len(sample.points) < lattice.crowd
    return summary if is_settled else summary.settled()


def _channels(sample: Sample, line: Line | None) -> Floats:
    weights = np.ones(len(sample.points)) if sample.weights is None else sample.weights
    if line is None or sample.responses is None:
        return weights[None]
    residuals = line.residuals(sample.points, sample.responses)
    channels = [weights, weights * residuals, weights * residuals**2]
    return np.array(channels if sample.weights is None else [*channels, weights**2])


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
