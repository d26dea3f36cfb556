"""Bounds and periods turn a kernel sum into a sum over each query's reflections and shifts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.moments import Sums
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats, Integers

# The sums at images of some query rows, given the log of any sum that they will be added to.
Evaluate = Callable[[Integers | slice, Floats, Floats | None], Sums]

_MOST_IMAGES = 2**21  # at once
_MOST_SKEWED_IMAGES = 2**12  # of one far query
_COMPACT_REACH = 1.5  # binning blurs a little beyond the radius


class _Found(NamedTuple):
    rows: Integers
    points: Floats
    signs: Floats  # -1 along each reflected axis
    spare: Floats  # the squared distance, in bandwidths, that each could move and still matter


@dataclass(frozen=True)
class Images:
    """The images of queries that a kernel can reach from rows inside the domain."""

    domain: Domain
    kernel: Kernel
    bandwidth: Floats  # of a skewed kernel, that of an upright one which covers it
    log_bound: float  # of the rows' total weight, over the share of a sum that may be left out
    is_skewed: bool = False

    def summed(self, points: Floats, evaluate: Evaluate) -> Sums:
        """Add the sums over all the images of points inside."""
        sums = evaluate(slice(None), points, None)
        if self.domain.is_open:
            return sums
        logs = sums.log_weight()
        spare = self._squared_reach(np.maximum(self.log_bound - logs, 0.0))
        blocks = spans(len(points), _MOST_IMAGES // 8)
        while blocks:
            block = blocks.pop()
            found = self._of(points[block], spare[block])
            if found is None:
                blocks += _halves(block)
            elif len(found.rows):
                rows = found.rows + block.start
                sums.accumulate(
                    rows, evaluate(rows, found.points, logs[rows]).mirrored(found.signs)
                )
        return sums

    def _squared_reach(self, depth: Floats) -> Floats:
        """The squared distance at which the kernel has fallen by exp(-depth)."""
        if self.kernel.is_compact:
            return np.full(len(depth), _COMPACT_REACH**2)
        depth = np.minimum(depth, 1e150)
        return 2 * depth if self.kernel.is_gaussian else depth**2

    def _of(self, points: Floats, spare: Floats) -> _Found | None:
        """The images other than the points themselves, unless there are too many."""
        axes = np.flatnonzero(np.isfinite(self.domain.box).any(axis=1)).tolist()
        is_near = np.zeros(len(points), bool)
        for axis in axes:
            low, high = self.domain.box[axis]
            gaps = np.minimum(points[:, axis] - low, high - points[:, axis])
            is_near |= gaps < np.sqrt(spare) * self.bandwidth[axis]
        near = np.flatnonzero(is_near)
        found = _Found(near, points[near], np.ones((len(near), points.shape[1])), spare[near])
        for axis in axes:
            turns = self._turns(axis, found.spare.max(initial=0.0))
            if len(found.rows) * len(turns) > _MOST_IMAGES:
                return None
            moved = self._moved(found, axis, turns)
            found = _Found._make(map(np.concatenate, zip(found, moved, strict=True)))
        return _Found._make(field[len(near) :] for field in found)

    def _turns(self, axis: int, spare: float) -> Integers:
        """The neighbouring copies of the interval that may hold an image, by their signed rank."""
        low, high = self.domain.box[axis]
        if not math.isfinite(high - low):
            return np.array([-1 if math.isfinite(low) else 1])
        # Every row has an image within one interval, and much farther ones add nothing to that.
        bandwidths = min(math.sqrt(spare), self.kernel.reach(1e-20) + _COMPACT_REACH)
        count = int(bandwidths * self.bandwidth[axis] / (high - low)) + 1
        if self.is_skewed:  # but far along another axis, a farther image can be the nearest
            most = _MOST_SKEWED_IMAGES ** (1 / np.isfinite(np.diff(self.domain.box)).sum()) / 2
            wanted = math.sqrt(spare) * self.bandwidth[axis] / (high - low) + 1
            count = max(count, int(min(wanted, most)))
        return np.r_[-count:0, 1 : count + 1]

    def _moved(self, found: _Found, axis: int, turns: Integers) -> _Found:
        low, high = self.domain.box[axis]
        width = high - low if math.isfinite(high - low) else 0.0
        is_reflected = (turns % 2 == 1) & (self.domain.periods[axis] == 0)
        column = found.points[:, axis]
        # How far outside each image lies: whole intervals, then its place within the last.
        from_low = ((turns > 0) != is_reflected)[:, None]
        gaps = np.where(from_low, column - low, high - column) + (abs(turns)[:, None] - 1) * width
        spare = found.spare - np.minimum(gaps / self.bandwidth[axis], 1e150) ** 2
        turn, row = np.nonzero(spare > 0)
        points, signs, gaps = found.points[row], found.signs[row], gaps[turn, row]
        points[:, axis] = np.where(turns[turn] > 0, high + gaps, low - gaps)
        signs[:, axis] = np.where(is_reflected, -1.0, 1.0)[turn]
        return _Found(found.rows[row], points, signs, spare[turn, row])


def _halves(block: slice) -> list[slice]:
    middle = (block.start + block.stop) // 2
    if middle == block.start:
        raise ValueError(
            "The bandwidth spans the bounds or periods of too many features for every "
            "reflection to be summed. Lower the bandwidth, or bound fewer features."
        )
    return [slice(block.start, middle), slice(middle, block.stop)]
