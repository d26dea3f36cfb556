"""Convolution of patches with a filter's taps: Pham's equation 3.2."""

from typing import NamedTuple

from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.powers import Expansion, raised
from kernsmooth._loops.simd import full16, load16, store

SEGMENT = 16  # nodes to a vector


class Block(NamedTuple):
    """Room for a patch and its neighbours. All offsets are flat positions in `values`."""

    values: Floats  # zeros before and after
    placements: Integers  # of each neighbour's patch
    segments: Integers  # of each vector within a patch
    extent: int  # a tap this far from every patch meets only zeros


@step
def _add_patch(block: Block, place: int, sources: Floats, source: int, factor: float) -> None:
    for segment in range(len(block.segments)):
        added = load16(sources, SEGMENT * (source * len(block.segments) + segment))
        position = place + block.segments[segment]
        store(block.values, position, load16(block.values, position) + added * factor)


@step
def _filter_block(
    block: Block,
    neighbours: Integers,
    offsets: Integers,
    taps: Floats,
    targets: Floats,
    target: int,
) -> None:
    """Write the filtered block to a patch of `targets`, and clear it."""
    values, placements, segments, extent = block
    low, high = len(values), 0
    for neighbour in range(len(placements)):
        if neighbours[neighbour] >= 0:
            high = placements[neighbour]
            low = high if high < low else low
    first, stop = 0, len(taps)
    while first < stop and offsets[first] <= low - extent:
        first += 1
    while first < stop and offsets[stop - 1] >= high + extent:
        stop -= 1
    for group in range(len(segments) // 4):  # four sums at once hide each one's latency
        at_a, at_b = segments[4 * group], segments[4 * group + 1]
        at_c, at_d = segments[4 * group + 2], segments[4 * group + 3]
        a = b = c = d = full16(0.0)
        for index in range(first, stop):
            tap, offset = taps[index], offsets[index]
            a += load16(values, at_a + offset) * tap
            b += load16(values, at_b + offset) * tap
            c += load16(values, at_c + offset) * tap
            d += load16(values, at_d + offset) * tap
        position = SEGMENT * (target * len(segments) + 4 * group)
        store(targets, position, a)
        store(targets, position + SEGMENT, b)
        store(targets, position + 2 * SEGMENT, c)
        store(targets, position + 3 * SEGMENT, d)
    for neighbour in range(len(placements)):
        for segment in range(len(segments) if neighbours[neighbour] >= 0 else 0):
            store(values, placements[neighbour] + segments[segment], full16(0.0))


@loop
def filter_patches(
    sources: Floats,
    neighbours: Integers,
    block: Block,
    tap_offsets: Integers,
    taps: Floats,
    targets: Floats,
    destinations: Integers,
) -> None:
    """For each row of `neighbours`, add those source patches into `block`, and filter it.

    A direct sum, unlike an FFT, keeps tiny values accurate.
    """
    for row in range(len(neighbours)):
        for neighbour in range(neighbours.shape[1]):
            if neighbours[row, neighbour] >= 0:
                place = block.placements[neighbour]
                _add_patch(block, place, sources, neighbours[row, neighbour], 1.0)
        _filter_block(block, neighbours[row], tap_offsets, taps, targets, destinations[row])


@loop
def filter_layers(
    sources: Floats,
    neighbours: Integers,
    block: Block,
    tap_offsets: Integers,
    taps: Floats,
    targets: Floats,
    destinations: Integers,
    shifts: Floats,
    expansion: Expansion,
) -> None:
    """The same for `sources[layer, tile]`, whose power sums are first moved to the target's anchor.

    `shifts[row, neighbour]` is the position of the neighbour's anchor from there.
    """
    spans, terms = expansion
    for row in range(len(neighbours)):
        for span in range(len(spans)):
            for neighbour in range(neighbours.shape[1]):
                tile = neighbours[row, neighbour]
                for term in range(spans[span, 1], spans[span, 2] if tile >= 0 else 0):
                    factor = float(terms[term, 1])
                    for axis in range(shifts.shape[2]):
                        factor = raised(factor, shifts[row, neighbour, axis], terms[term, 2 + axis])
                    if factor != 0:
                        source = terms[term, 0] * sources.shape[1] + tile
                        _add_patch(block, block.placements[neighbour], sources, source, factor)
            target = spans[span, 0] * targets.shape[1] + destinations[row]
            _filter_block(block, neighbours[row], tap_offsets, taps, targets, target)
