"""Binning: D_b(k_b * mu_n) in Pham's equation 2.4."""

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, lane, load4, store
from kernsmooth._loops.tiles import WIDEST_PATCH, Scales, Slots, locate, spline_weights

# Rows are taken from this many parts of the input in turn: in sorted data, each add would
# otherwise wait for the one before.
STREAMS = 8


@step
def _spread(
    nodes: Floats, first: int, n_features: int, last: Vector, middle: Vector, outer: Vector
) -> None:
    """Add the outer product of the weights along each axis, from the flat position `first`."""
    side = WIDEST_PATCH >> n_features
    for i in range(4 if n_features > 2 else 1):
        plane = last * lane(outer, i) if n_features > 2 else last
        for j in range(4 if n_features > 1 else 1):
            line = plane * lane(middle, j) if n_features > 1 else plane
            position = first + (i * side + j) * side
            store(nodes, position, load4(nodes, position) + line)


@loop
def bin_rows(
    points: Floats,
    weights: Floats,
    responses: Floats | None,
    line: Floats,
    scales: Scales,
    slots: Slots,
    keys: Integers,
    spline: Floats,
    nodes: Floats,
    turn: int,
    missed: Integers,
) -> tuple[int, int, bool]:
    """Add rows to the patches `nodes[channel, tile]`, and list the rows that have no tile.

    Empty `weights` are ones. The channels are w, and with responses w r, w r**2 and perhaps
    w**2, r being the residual from `line`: its level, its slopes, then its centre.
    Stops when `missed` is full; returns the next turn, the count missed, and whether it is done.
    """
    n_rows, n_features = len(points), len(scales)
    patch = (WIDEST_PATCH >> n_features) ** n_features
    channel = nodes.shape[1] * patch
    n_turns, n_missed = (n_rows + STREAMS - 1) // STREAMS, 0
    while turn < n_turns and n_missed + STREAMS <= len(missed):
        row = turn
        while row < n_rows:
            tile, _, _, node, fractions = locate(points, row, scales, slots, keys)
            if tile < 0:
                missed[n_missed] = row
                n_missed += 1
            else:
                weight = weights[row] if len(weights) else 1.0
                last = spline_weights(spline, fractions[0]) * weight
                middle = spline_weights(spline, fractions[1])
                outer = spline_weights(spline, fractions[2])
                first = tile * patch + node
                _spread(nodes, first, n_features, last, middle, outer)
                if responses is not None:
                    residual = responses[row] - line[0]
                    for axis in range(n_features):
                        offset = points[row, axis] - line[1 + n_features + axis]
                        residual -= line[1 + axis] * offset
                    if len(nodes) > 3:
                        _spread(nodes, first + 3 * channel, n_features, last * weight, middle, outer)
                    last *= residual
                    _spread(nodes, first + channel, n_features, last, middle, outer)
                    _spread(nodes, first + 2 * channel, n_features, last * residual, middle, outer)
            row += n_turns
        turn += 1
    return turn, n_missed, turn == n_turns
