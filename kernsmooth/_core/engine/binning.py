"""Binning rows into the crowded tiles of a lattice (Pham, eq. 2.4)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.tiles import Tiles, patch_size
from kernsmooth._core.sample import Sample
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.binning import bin_rows
from kernsmooth._loops.jit import Floats, Integers, frozen

Admit = Callable[[Floats], Floats]  # checks rows, and gives them as they are to be binned

MOST_NODE_BYTES = 96 * 2**20
# Beyond this many tiles, a further one must hold this many rows to repay its convolution. Heavy
# tails would otherwise scatter thousands of nearly empty tiles.
_MANY_TILES = ((1024, 32), (400, 128), (1000, 200))
_FIRST_PILOT = 2048  # rows
_CHUNK_COST = 2**18  # in rows of one feature: less is not worth a thread
_ADMITTED_ROWS = 2**16  # at a time, so that a wrapped copy stays small
_NOTHING = frozen(np.empty(0))

# Row k holds the coefficients of t**k in the weights of the nodes -1, 0, 1 and 2, for a point at
# t in cell 0. Simple binning is linear binning of t rounded.
_LINEAR = np.array([[0, 1, 0, 0], [0, -1, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]], dtype=float)
_CUBIC = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6


def spline_input(points: Floats, lattice: Lattice) -> tuple[Floats, Floats]:
    """The points and the table of spline weights, as the loops take them."""
    if lattice.spline.name == "simple":  # a point midway goes to the left node
        points = np.ceil(points * lattice.scales - 0.5) / lattice.scales
    return points, _CUBIC if lattice.spline.name == "cubic" else _LINEAR


def most_tiles(n_features: int, n_channels: int) -> int:
    return MOST_NODE_BYTES // (8 * n_channels * patch_size(n_features))


def crowded_tiles(
    points: Floats, lattice: Lattice, room: int, n_binned: int = 0
) -> tuple[Integers, int]:
    """The keys of at most `room` crowded tiles, and how many rows lie in the thin ones."""
    tiles, numbers = Tiles.of_rows(points, lattice.scales)
    numbers += 1
    counts = np.bincount(numbers)[1:]
    crowded = np.flatnonzero(counts >= lattice.crowd)
    many, crowd = _MANY_TILES[len(lattice.scales) - 1]
    if lattice.crowd and n_binned + len(crowded) > many:
        crowded = crowded[counts[crowded] >= crowd]
    n_thin = counts.sum() - counts[crowded].sum()
    if len(crowded) > room:
        if lattice.crowd == 0:
            raise ValueError(
                "Binning every row at this bandwidth needs too large a grid. Use binning='auto', "
                "a larger bandwidth or a smaller bins_per_bandwidth."
            )
        crowded = crowded[np.argsort(-counts[crowded], kind="stable")[:room]]
    return tiles.keys[crowded], n_thin


def pilot_tiles(points: Floats, lattice: Lattice, room: int, admit: Admit | None) -> Tiles:
    """The tiles that a subsample shows to be crowded. It grows until they hold nearly all rows."""
    stride = max(len(points) // _FIRST_PILOT, 1)
    while True:
        pilot = points[::stride] if admit is None else admit(points[::stride])
        keys, n_thin = crowded_tiles(pilot, lattice, room)
        # Stop once the rows to be missed cost less than the next pilot would.
        if stride < 16 or n_thin * stride < 4 * len(pilot):
            return Tiles.of_keys(keys)
        stride //= 8


def bin_into(
    nodes: Floats,
    tiles: Tiles,
    lattice: Lattice,
    sample: Sample,
    line: Floats | None = None,
    admit: Admit | None = None,
) -> Integers:
    """Add the rows to `nodes[channel, tile]`; return those that lie in none of the tiles."""
    n_rows = len(sample.points)
    # Chunks depend on the problem alone and are added in order, so threads change nothing.
    cost = n_rows * len(nodes) * 4 ** (sample.n_features - 1)
    affordable = min(
        cost // max(_CHUNK_COST, 8 * nodes.size), MOST_NODE_BYTES // (nodes.nbytes + 1)
    )
    n_chunks = 1 << min(max(affordable.bit_length() - 1, 0), 3)

    def bin_chunk(rows: slice) -> tuple[Floats, Integers]:
        own = np.zeros(nodes.shape) if rows.start else nodes
        if admit is None:
            return own, rows.start + _bin_rows(own, tiles, lattice, sample.take(rows), line)
        missed = []
        for start in range(rows.start, rows.stop, _ADMITTED_ROWS):
            block = sample.take(slice(start, min(start + _ADMITTED_ROWS, rows.stop)))
            block = replace(block, points=admit(block.points))
            missed.append(start + _bin_rows(own, tiles, lattice, block, line))
        return own, np.concatenate(missed)

    chunks = in_threads(bin_chunk, spans(n_rows, -(-n_rows // n_chunks)))
    for own, _ in chunks[1:]:
        nodes += own
    return np.concatenate([missed for _, missed in chunks])


def _bin_rows(
    nodes: Floats, tiles: Tiles, lattice: Lattice, sample: Sample, line: Floats | None
) -> Integers:
    points, spline = spline_input(sample.points, lattice)
    weights = frozen((_NOTHING if sample.weights is None else sample.weights)[:, None])
    responses = (
        None if line is None or sample.responses is None else frozen(sample.responses[:, None])
    )
    # A density compiles one loop for both cases, which shortens its first search.
    given = None if responses is not None and sample.weights is None else weights
    rows = (frozen(points), lattice.scales, tiles.finder(points), spline, given, responses)
    has_copies = len(points) > 8 * nodes.size and _repeats_nodes(points, lattice)
    copies = np.zeros((4, *nodes.shape)) if has_copies else nodes[None]
    found, start = [np.empty(0, np.int64)], 0
    while start < len(points):
        missed = np.empty(2048 << min(len(found), 5), np.int64)
        start, count = bin_rows(
            *rows, _NOTHING if line is None else frozen(line), copies, start, missed
        )
        found.append(missed[:count])
    if has_copies:
        nodes += copies.sum(axis=0)
    return np.concatenate(found)


def _repeats_nodes(points: Floats, lattice: Lattice) -> bool:
    """Whether a row often touches the nodes of the one before, as in sorted or tied data."""
    if points.shape[1] > 1:  # a row then makes enough adds of its own to hide the wait
        return False
    with np.errstate(all="ignore"):
        steps = np.abs(np.diff(points[:65, 0]))
        return bool(np.count_nonzero(steps < 4 / lattice.scales[0]) > 1)
