"""Merging equal points in a hash table of bounded size."""

import numpy as np
from numpy.typing import NDArray

from kernsmooth._loops.jit import Floats, Integers, loop, step

Hashes = NDArray[np.uint64]

# The columns of the sums. Responses are measured from the first one, so that copies give exactly 0.
COUNT, WEIGHT, SQUARED_WEIGHT, RISE, SQUARED_RISE = range(5)

_ODD, _SEED = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_HALF, _ONE = np.uint64(32), np.uint64(1)


@step
def _hash_rows(points: Floats, keys: Hashes) -> None:
    """Stored tables depend on this. Two of 1e6 points share a hash once in 1e7 samples."""
    for row in range(len(points)):
        keys[row] = _SEED
    for feature in range(points.shape[1]):
        for row in range(len(points)):
            key = keys[row] ^ np.float64(points[row, feature] + 0.0).view(np.uint64)  # -0.0 is 0.0
            key = (key ^ key >> _HALF) * _ODD
            keys[row] = (key ^ key >> _HALF) * _SEED


@step
def _slot(slots: Integers, hashes: Hashes, key: np.uint64) -> int:
    """Where the key's entry is, or belongs."""
    mask = len(slots) - 1
    slot = np.int64((key ^ key >> _HALF) & np.uint64(mask))
    while slots[slot] >= 0 and hashes[slots[slot]] != key:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@step
def _keep_up_to(
    limit: np.uint64, slots: Integers, hashes: Hashes, firsts: Integers, sums: Floats
) -> int:
    size = 0
    for entry in range(len(sums)):
        hashes[size], firsts[size] = hashes[entry], firsts[entry]
        for column in range(5):
            sums[size, column] = sums[entry, column]
        size += hashes[entry] <= limit
    for slot in range(len(slots)):
        slots[slot] = -1
    for entry in range(size):
        slots[_slot(slots, hashes, hashes[entry])] = entry
    return size


@loop
def merge_rows(
    points: Floats,
    counts: Floats,
    weights: Floats,
    squared_weights: Floats,
    means: Floats,
    scatter: Floats,
    halvings: int,
    keys: Hashes,
    slots: Integers,
    hashes: Hashes,
    firsts: Integers,
    sums: Floats,
) -> tuple[int, int]:
    """Sum the rows of each point whose hash begins with `halvings` zeros, or more if room is short.

    Empty arrays stand for single rows of unit weight. Return how many points are kept, and the
    halvings. `keys` is scratch, `slots` start at -1, and `sums` has a row more than may be kept.
    """
    size, limit = 0, ~np.uint64(0) >> np.uint64(halvings)
    for start in range(0, len(points), len(keys)):
        block = points[start : start + len(keys)]
        _hash_rows(block, keys)
        for place in range(len(block)):
            key, row = keys[place], start + place
            if key > limit:
                continue
            slot = _slot(slots, hashes, key)
            if slots[slot] < 0:
                slots[slot], hashes[size], firsts[size] = size, key, row
                for column in range(5):
                    sums[size, column] = 0.0
                size += 1
            entry, weight = slots[slot], weights[row] if len(weights) else 1.0
            sums[entry, COUNT] += counts[row] if len(counts) else 1.0
            sums[entry, WEIGHT] += weight
            sums[entry, SQUARED_WEIGHT] += squared_weights[row] if len(counts) else weight * weight
            if len(means):
                rise, within = means[row] - means[firsts[entry]], scatter[row] if len(counts) else 0
                sums[entry, RISE] += weight * rise
                sums[entry, SQUARED_RISE] += weight * rise * rise + within
            while size == len(sums):
                halvings, limit = halvings + 1, limit >> _ONE
                size = _keep_up_to(limit, slots, hashes, firsts, sums)
    return size, halvings
