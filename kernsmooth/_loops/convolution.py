"""Convolution of patches with a filter's taps: Pham's equation 3.2."""

from kernsmooth._loops.jit import Floats, Integers, loop
from kernsmooth._loops.simd import full16, load16, store

SEGMENT = 16  # nodes to a vector


@loop
def filter_patches(
    sources: Floats,
    neighbours: Integers,
    placements: Integers,
    segments: Integers,
    extent: int,
    tap_offsets: Integers,
    taps: Floats,
    block: Floats,
    targets: Floats,
    destinations: Integers,
) -> None:
    """For each row of `neighbours`, add those source patches into `block`, and filter it.

    All offsets are flat positions in `block`: of each neighbour's patch, of each vector within
    a patch, and of each tap. A tap that is `extent` or more from every patch meets only zeros,
    which `block` holds before and after. A direct sum, unlike an FFT, keeps tiny values accurate.
    """
    patch = SEGMENT * len(segments)
    for target in range(len(neighbours)):
        low, high = len(block), 0
        for neighbour in range(len(placements)):
            source = neighbours[target, neighbour]
            if source >= 0:
                high = placements[neighbour]
                low = high if high < low else low
                for segment in range(len(segments)):
                    added = load16(sources, source * patch + SEGMENT * segment)
                    position = high + segments[segment]
                    store(block, position, load16(block, position) + added)
        first, stop = 0, len(taps)
        while first < stop and tap_offsets[first] <= low - extent:
            first += 1
        while first < stop and tap_offsets[stop - 1] >= high + extent:
            stop -= 1
        for group in range(len(segments) // 4):  # four sums at once hide each one's latency
            at_a, at_b = segments[4 * group], segments[4 * group + 1]
            at_c, at_d = segments[4 * group + 2], segments[4 * group + 3]
            a = b = c = d = full16(0.0)
            for index in range(first, stop):
                tap, offset = taps[index], tap_offsets[index]
                a += load16(block, at_a + offset) * tap
                b += load16(block, at_b + offset) * tap
                c += load16(block, at_c + offset) * tap
                d += load16(block, at_d + offset) * tap
            position = destinations[target] * patch + 4 * SEGMENT * group
            store(targets, position, a)
            store(targets, position + SEGMENT, b)
            store(targets, position + 2 * SEGMENT, c)
            store(targets, position + 3 * SEGMENT, d)
        for neighbour in range(len(placements)):
            for segment in range(len(segments) if neighbours[target, neighbour] >= 0 else 0):
                store(block, placements[neighbour] + segments[segment], full16(0.0))
