"""Binning one feature through sums per cell, which take one aligned add a row.

The four nodes around a cell overlap those of its neighbours, and adding to them straddles cache
lines. A cell's own sums do neither, and give the same nodes afterwards.
"""

from typing import Any

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.powers import Expansion, raised
from kernsmooth._loops.simd import (
    Vector,
    bits,
    floor,
    full4,
    full8,
    fused,
    lane,
    load4,
    load8,
    maximum,
    prefetch,
    store,
    store_whole,
    where,
)
from kernsmooth._loops.tiles import (
    BLOCK,
    FIRST,
    FRACTION,
    KEY,
    OVERLAP,
    SPARE,
    STRAY,
    WIDEST_PATCH,
    Finder,
    Scales,
    list_strays,
    locate_block,
    search,
    spline_rows,
)
from kernsmooth._loops.transposing import add_across, products

Run = tuple[int, int, int]  # consecutive tiles: the first one's key and number, and their count

_AHEAD = 512  # rows
_PATCH = WIDEST_PATCH >> 1
_FAINT = 1e-8  # of a cell's weight: a node with less has mostly the rounding error of the powers


@step
def _cubics(spline: Floats) -> tuple[tuple[float, ...], ...]:
    """Each node's coefficients, held in registers."""
    return (
        (spline[0, 0], spline[1, 0], spline[2, 0], spline[3, 0]),
        (spline[0, 1], spline[1, 1], spline[2, 1], spline[3, 1]),
        (spline[0, 2], spline[1, 2], spline[2, 2], spline[3, 2]),
        (spline[0, 3], spline[1, 3], spline[2, 3], spline[3, 3]),
    )


@step
def _cubic(terms: tuple[float, ...], t: Vector) -> Vector:
    return maximum(((t * terms[3] + terms[2]) * t + terms[1]) * t + terms[0], 0.0)


@step
def _load(values: Floats, at: int, real: Floats) -> Vector:
    """Eight values; past the end, the last repeats."""
    if at + 8 <= len(values):
        prefetch(values, at + _AHEAD)
        return load8(values, at)
    for row in range(8):
        real[SPARE + row] = values[at + row if at + row < len(values) else len(values) - 1]
    return load8(real, SPARE)


@step
def _locate_in_run(
    points: Floats, start: int, scale: float, finder: Finder, run: Run, offsets: Vector
) -> int:
    """`locate_block` for a whole block, whose rows mostly need no look-up; counts the strays."""
    (first_key, first_tile, n_tiles), whole, real = run, finder.whole, finder.real
    offsets, n_strays = offsets + (first_tile - first_key) * _PATCH, 0
    for row in range(0, BLOCK, 8):
        prefetch(points, start + row + _AHEAD)
        values = load8(points, start + row)
        cell = floor(values * scale)
        store(real, FRACTION + row, fused(values, scale, -cell))
        key = floor((cell + 0.5) * (1 / (_PATCH - OVERLAP)))
        store_whole(whole, FIRST + row, cell + key * OVERLAP + offsets)
        inside = bits(key >= first_key) & bits(key < first_key + n_tiles)
        if inside != 255:
            store(real, KEY + row, key)
            store(real, SPARE, cell - key * (_PATCH - OVERLAP) + 1.0)
            for other in range(8):
                if not inside >> other & 1:
                    tile = search(finder, row + other, 1, len(finder.keys))
                    if tile >= 0:
                        whole[FIRST + row + other] = tile * _PATCH + int(real[SPARE + other])
                    else:
                        whole[STRAY + n_strays] = row + other
                        n_strays += 1
    return n_strays


@loop
def sum_cells(
    points: Floats,
    scales: Scales,
    finder: Finder,
    run: Run,
    spline: Floats,
    weights: Floats,
    responses: Floats | None,
    level: float,
    lanes: Any,
    centres: Floats,
    cells: Floats,
    start: int,
    missed: Integers,
) -> tuple[int, int]:
    """Add rows to `cells[copy, 1 + cell]`, and list those that have no tile, as `bin_weights` does.

    Without `responses`, a cell gets the weights of its four nodes. With them it gets the
    `products` that `lanes` names, of w, of r = response - level, and of s = the row's place in
    the cell less `centres[1 + cell]`. Cell 0 takes the rows with no tile. Rows take the 2**k copies
    in turn: in sorted or tied data, each add would otherwise wait for the last.
    """
    n_missed, whole, real = 0, finder.whole, finder.real
    for row in range(8):
        real[row] = 1 + (row & (len(cells) - 1)) * cells.shape[1]
    copies, cubics = load8(real, 0), _cubics(spline)
    while start < len(points) and n_missed + BLOCK <= len(missed):
        if run[2] and start + BLOCK <= len(points):
            count, n_strays = BLOCK, _locate_in_run(points, start, scales[0], finder, run, copies)
        else:
            count, n_strays, _ = locate_block(
                points, start, scales, finder, len(finder.keys), copies
            )
        n_missed = list_strays(finder, start, n_strays, missed, n_missed)
        for stray in range(n_strays):
            whole[FIRST + whole[STRAY + stray]] = 0
        for row in range(count, count + (-count & 7)):
            whole[FIRST + row] = 0
        for row in range(0 if responses is None else count):
            real[FRACTION + row] -= centres[np.uint64(whole[FIRST + row])]
        for row in range(0, count, 8):
            w = _load(weights, start + row, real) if len(weights) else full8(1.0)
            t = load8(real, FRACTION + row)
            if responses is None:
                left = w * _cubic(cubics[0], t), w * _cubic(cubics[1], t)
                right = w * _cubic(cubics[2], t), w * _cubic(cubics[3], t)
                add_across(cells, whole, FIRST + row, left + right)
            else:
                r = _load(responses, start + row, real) - level
                add_across(cells, whole, FIRST + row, products(w, r, t, lanes))
        start += BLOCK
    return start, n_missed


@loop
def place_in_tiles(
    points: Floats, scale: float, keys: Integers, cells: Floats, fractions: Floats
) -> None:
    """Each point's cell in its tile, and its place in that, just as `locate_block` finds them."""
    for tile in range(len(points)):
        cell = np.floor(points[tile, 0] * scale)
        cells[tile, 0] = cell - keys[tile, 0] * (_PATCH - OVERLAP)
        fractions[tile, 0] = lane(fused(full4(points[tile, 0]), scale, -cell), 0)


@loop
def spread_cells(
    cells: Floats,
    centres: Floats,
    positions: Floats,
    spline: Floats,
    lanes: Integers,
    expansion: Expansion,
    nodes: Floats,
) -> None:
    """Add each cell's power sums to its nodes in each layer, whose sum `lanes` finds in the cell.

    `positions` are those of the cells' centres, from their anchors.
    """
    (spans, terms), (c0, c1, c2, c3) = expansion, spline_rows(spline)
    for cell in range(len(cells)):
        if cells[cell, 0] == 0:
            continue
        t = centres[cell]
        # The spline's weights as cubics in s.
        a, b, c = ((c3 * t + c2) * t + c1) * t + c0, (3 * t * c3 + 2 * c2) * t + c1, 3 * t * c3 + c2
        weight = a * cells[cell, 0] + b * cells[cell, 1] + c * cells[cell, 2] + c3 * cells[cell, 3]
        is_reached = weight > _FAINT * cells[cell, 0]
        for span in range(len(spans)):
            added = full4(0.0)
            for term in range(spans[span, 1], spans[span, 2]):
                k = lanes[terms[term, 0]]
                lower = a * cells[cell, k] + b * cells[cell, k + 1]
                lower += c * cells[cell, k + 2] + c3 * cells[cell, k + 3]
                added += lower * raised(float(terms[term, 1]), positions[cell], terms[term, 2])
            at = spans[span, 0] * nodes.shape[1] * _PATCH + cell
            store(nodes, at, load4(nodes, at) + where(is_reached, added, 0.0))
