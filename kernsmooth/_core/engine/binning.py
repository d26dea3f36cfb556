"""Binning rows into the tiles of a grid (Pham, eq. 2.4)."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.layers import Channels, Layers
from kernsmooth._core.engine.placing import MOST_NODE_BYTES, Admit
from kernsmooth._core.engine.tiles import Tiles, patch_size, tile_side
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.binning import LAYERS, bin_layers, bin_weights, group_rows
from kernsmooth._loops.cells import Run, place_in_tiles, spread_cells, sum_cells
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros, frozen
from kernsmooth._loops.tiles import BLOCK, OVERLAP
from kernsmooth._loops.transposing import counted

# Adds rows to some sums, from a row on, listing those it misses; see `bin_weights`.
Add = Callable[[Sample, Floats, int, Integers], tuple[int, int]]

_CHUNK_COST = 2**18  # in vector adds: less is not worth a thread
_COPIED_ROWS = 2**16  # at a time, so that a wrapped or packed copy stays small
_GLANCE = 128  # rows
_GROUPED_ROWS = 2**18  # at a time, so that they stay in the last cache
_NOTHING = frozen(np.empty((0, 1)))
_NO_TOTALS = Totals(0, 0.0, 0.0, False)


def channel_values(sample: Sample, channels: Channels, level: float) -> Floats:
    """Of each row: (n_channels, n_rows)."""
    values = np.empty((len(channels), len(sample.points)))
    weights = 1.0 if sample.weights is None else sample.weights
    for out, channel in zip(values, channels, strict=True):
        out[:] = weights if channel.weight_power == 1 else weights**channel.weight_power
        for _ in range(channel.response_power):
            out *= np.subtract(sample.responses, level)  # type: ignore[arg-type]
    return values


def bin_sample(grid: Grid, sample: Sample, level: float, admit: Admit | None = None) -> Integers:
    """Add the rows to the grid's nodes; return those that lie in none of its tiles."""
    if sample.n_features == 1:
        return _bin_by_cells(grid, sample, level, admit)
    if len(grid.layers) == 1:
        return _bin_weights(grid, sample, admit)
    missed = []
    for rows in spans(len(sample.points), _GROUPED_ROWS):
        part = sample.take(rows)
        points = part.points if admit is None else admit(part.points)

        def values_of(rows: Integers, part: Sample = part) -> Floats:
            return channel_values(part.take(rows), grid.channels, level)

        missed.append(rows.start + _bin_by_tiles(grid, points, values_of))
    return np.concatenate(missed)


def bin_values(grid: Grid, points: Floats, values: Floats) -> Integers:
    """The same for rows whose channels are worked out already."""
    if len(grid.layers) == 1:
        return bin_sample(grid, Sample(points, values[0], _NO_TOTALS), 0.0)
    return _bin_by_tiles(grid, points, lambda rows: values.take(rows, axis=1))


def _bin_by_tiles(grid: Grid, points: Floats, values_of: Callable[[Integers], Floats]) -> Integers:
    """Many layers are too large to copy for each thread, so each takes whole tiles."""
    lattice, layers, tiles = grid.lattice, grid.layers, Tiles.of_keys(grid.keys)
    points = np.ascontiguousarray(lattice.snapped(points))
    numbers = tiles.find_rows(points, lattice.scales)
    counts = np.bincount(numbers + 1, minlength=len(tiles) + 1)
    ends, order = counts.cumsum() - counts, np.empty(len(points), np.int64)
    group_rows(numbers, ends, order)
    cost = len(points) * len(layers) * 4 ** (points.shape[1] - 1)
    shares = np.linspace(ends[0], ends[-1], 2 + min(cost // _CHUNK_COST, 7))
    cuts = np.unique(ends[ends.searchsorted(shares)]).tolist()

    def work(task: int) -> None:
        rows = order[cuts[task] : cuts[task + 1]]
        some, scratch = points.take(rows, axis=0), aligned_zeros((LAYERS + len(layers), BLOCK))
        placing = frozen(some), lattice.scales, tiles.finder(some), lattice.cubics
        powers = grid.anchors, grid.basis, layers.factors
        bin_layers(*placing, _as_table(values_of(rows)), *powers, grid.nodes, scratch)

    in_threads(work, range(len(cuts) - 1))
    return order[: ends[0]]


def _as_table(values: Floats) -> Floats:
    """A column for each channel, in one layout however few the rows, so it compiles once."""
    return values.T if values.shape[1] > 1 else np.repeat(values, 2, axis=1).T


def _bin_weights(grid: Grid, sample: Sample, admit: Admit | None) -> Integers:
    lattice, tiles = grid.lattice, Tiles.of_keys(grid.keys)

    def add(rows: Sample, nodes: Floats, start: int, missed: Integers) -> tuple[int, int]:
        placing = frozen(rows.points), lattice.scales, tiles.finder(rows.points), lattice.cubics
        return bin_weights(*placing, _column(rows.weights), nodes, start, missed)

    return _in_chunks(add, grid.nodes, grid, sample, admit, 4 ** (sample.n_features - 1))


def _bin_by_cells(grid: Grid, sample: Sample, level: float, admit: Admit | None) -> Integers:
    lattice, layers, tiles = grid.lattice, grid.layers, Tiles.of_keys(grid.keys)
    lanes, first_lanes, width = _lanes_of(layers)
    n_cells = len(tiles) * patch_size(1)
    n_copies = 4 if len(sample.points) > 32 * n_cells and _repeats_cells(sample, grid) else 1
    run = _main_run(
        grid,
        sample.points
        if admit is None
        else admit(sample.points[:: len(sample.points) // _GLANCE + 1]),
    )
    centres = positions = copied = np.zeros(0)
    if lanes:  # a cell's powers are about its point that is nearest to the anchor
        steps, fractions = np.empty((2, len(tiles), 1))
        place_in_tiles(grid.anchors, lattice.scales[0], grid.keys, steps, fractions)
        steps = np.arange(patch_size(1)) - steps
        centres = np.where(steps == 0, fractions, steps < 0)
        centres, positions = centres.ravel(), (steps + (centres - fractions)).ravel()
        copied = np.tile(np.append(0.0, centres), n_copies)

    def add(rows: Sample, cells: Floats, start: int, missed: Integers) -> tuple[int, int]:
        points, weights, responses = map(_packed, (rows.points, rows.weights, rows.responses))
        placing = points, lattice.scales, tiles.finder(points), run, lattice.cubics
        values = weights, responses if lanes else None, level
        return sum_cells(*placing, *values, lanes, copied, cells, start, missed)

    copies = aligned_zeros((n_copies, 1 + n_cells, width))
    missed = _in_chunks(add, copies, grid, sample, admit, max(width // 8, 1))
    cells = (copies.sum(axis=0) if n_copies > 1 else copies[0])[1:]
    if lanes:
        expansion = layers.expansion
        spread_cells(cells, centres, positions, lattice.cubics, first_lanes, expansion, grid.nodes)
    else:
        for node in range(4):
            grid.nodes.reshape(-1)[node : node + n_cells - OVERLAP] += cells[:-OVERLAP, node]
    return missed


@cache
def _lanes_of(layers: Layers) -> tuple[tuple, Integers, int]:
    """What `sum_cells` is to add up, the lane of each layer's own sum, and the count of lanes."""
    if len(layers) == 1:
        return (), np.zeros(1, np.int64), 4
    counts = [(a, b, order + 4) for a, b, order in layers.channels]  # the weights are cubics
    starts = np.cumsum([0] + [count for *_, count in counts])
    first_lanes = np.array([starts[channel] + power for channel, (power,) in layers.numbers])
    lanes = tuple(tuple(map(counted, count)) for count in counts)
    return lanes, first_lanes, int(starts[-1] + -starts[-1] % 8)


def _in_chunks(
    add: Add, sums: Floats, grid: Grid, sample: Sample, admit: Admit | None, cost_per_row: int
) -> Integers:
    """Chunks depend on the problem alone and are added in order, so threads change nothing."""
    n_rows = len(sample.points)
    worthwhile = n_rows * cost_per_row // max(_CHUNK_COST, 3 * sums.size)
    affordable = min(worthwhile, MOST_NODE_BYTES // (sums.nbytes + 1))
    n_chunks = 1 << min(max(affordable.bit_length() - 1, 0), 3)

    arrays = sample.points, sample.weights, sample.responses
    is_packed = sample.n_features > 1 or all(a is None or a.flags.c_contiguous for a in arrays)

    def bin_chunk(rows: slice) -> tuple[Floats, list[Integers]]:
        own = aligned_zeros(sums.shape) if rows.start else sums
        found: list[Integers] = []
        size = rows.stop - rows.start if admit is None and is_packed else _COPIED_ROWS
        for first in range(rows.start, rows.stop, size):
            block, start = sample.take(slice(first, min(first + size, rows.stop))), 0
            points = block.points if admit is None else admit(block.points)
            block = Sample(
                grid.lattice.snapped(points), block.weights, block.totals, block.responses
            )
            while start < len(points):
                missed = np.empty(2048 << min(len(found), 5), np.int64)
                start, count = add(block, own, start, missed)
                found.append(first + missed[:count])
        return own, found

    chunks = in_threads(bin_chunk, spans(n_rows, -(-n_rows // n_chunks)))
    for own, _ in chunks[1:]:
        sums += own
    return np.concatenate([missed for _, found in chunks for missed in found])


def _main_run(grid: Grid, points: Floats) -> Run:
    """The consecutive tiles that hold nearly all the rows, or none if they are scattered."""
    with np.errstate(all="ignore"):
        places = np.sort(points[:: len(points) // _GLANCE + 1, 0]) * grid.lattice.scales[0]
    low, high = (places[[len(places) // 32, -1 - len(places) // 32]] / tile_side(1)).tolist()
    keys = grid.keys[:, 0]
    starts = [0, *(np.flatnonzero(keys[1:] != keys[:-1] + 1) + 1).tolist(), len(keys)]
    for start, stop in pairwise(starts):
        if keys[start] <= low and high < keys[stop - 1] + 1:
            return int(keys[start]), start, stop - start
    return 0, 0, 0


def _packed(values: Floats | None) -> Floats:
    return frozen(np.ascontiguousarray(() if values is None else values))


def _column(values: Floats | None) -> Floats:
    return _NOTHING if values is None else frozen(values[:, None])


def _repeats_cells(sample: Sample, grid: Grid) -> bool:
    """Whether a row often lies in the cell of the one before, as in sorted or tied data."""
    values, stride = sample.points[:, 0], len(sample.points) // _GLANCE + 1
    with np.errstate(all="ignore"):
        steps = np.abs(values[1::stride] - values[:-1:stride])
        return bool(8 * np.count_nonzero(steps < 1 / grid.lattice.scales[0]) > 3 * len(steps))
