"""Sums of Gaussians that each have their own covariance.

Queries come in leaves of neighbours. `boxes[leaf]` holds a leaf's lower and upper corner, and the
last box is around them all. `extents` likewise holds the box outside which each Gaussian is zero.
"""

from kernsmooth._loops.jit import Floats, loop, step
from kernsmooth._loops.simd import Vector, exp, full16, load16, maximum, store, where

LEAF = 32
Terms = tuple[Floats, Floats, Floats, Floats]  # means, whiteners, heights and cuts


@step
def overlaps(extents: Floats, item: int, boxes: Floats, leaf: int) -> bool:
    for axis in range(boxes.shape[2]):
        if (
            extents[item, 0, axis] > boxes[leaf, 1, axis]
            or extents[item, 1, axis] < boxes[leaf, 0, axis]
        ):
            return False
    return True


@step
def _whitened(
    means: Floats, whiteners: Floats, item: int, axis: int, columns: Floats, at: int
) -> Vector:
    white = full16(0.0)
    for other in range(axis + 1):
        offsets = load16(columns, other * columns.shape[1] + at) - means[item, other]
        white += offsets * whiteners[item, axis, other]
    return white


@step
def term_at(gaussians: Terms, item: int, columns: Floats, at: int) -> Vector:
    means, whiteners, heights, _ = gaussians
    squares = full16(0.0)
    for axis in range(len(columns)):
        white = _whitened(means, whiteners, item, axis, columns, at)
        squares += white * white
    return exp(squares * -0.5) * heights[item]


@loop
def add_gaussians(
    gaussians: Terms,
    extents: Floats,
    boxes: Floats,
    columns: Floats,
    out: Floats,
) -> None:
    """Add the sum at each query to `out[0]`, and its gradient to any further rows of `out`.

    Each Gaussian is lowered by its cut, so that it ends without a step.
    """
    (means, whiteners, _, cuts), n_queries = gaussians, columns.shape[1]
    for item in range(len(means)):
        if not overlaps(extents, item, boxes, len(boxes) - 1):
            continue
        for leaf in range(len(boxes) - 1):
            if not overlaps(extents, item, boxes, leaf):
                continue
            for at in range(leaf * LEAF, (leaf + 1) * LEAF, 16):
                values = term_at(gaussians, item, columns, at)
                store(out, at, load16(out, at) + maximum(values - cuts[item], 0.0))
                for axis in range(len(out) - 1):
                    white = _whitened(means, whiteners, item, axis, columns, at)
                    falls = where(values > cuts[item], values * white, 0.0)
                    for other in range(axis + 1):
                        to = (other + 1) * n_queries + at
                        store(out, to, load16(out, to) - falls * whiteners[item, axis, other])
