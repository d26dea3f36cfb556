"""Panels that cover the mass of a density of one feature, and skip its gaps."""

import math

import numpy as np

from kernsmooth._core.asymmetric.chen import ChenKernels
from kernsmooth._core.asymmetric.patil import PatilKernels
from kernsmooth._core.distribution import Panels, places_in_runs
from kernsmooth._loops.jit import Floats, Integers

_GOLDEN = (math.sqrt(5) - 1) / 2
_MOST_PANELS = 2**21


def patil_panels(kernels: PatilKernels, least_share: float = 0.0) -> tuple[Panels, float]:
    """Even panels over each cluster of rows, as far as its kernels reach.

    Inner clusters with less than `least_share` of the weight get none; their weight is returned.
    """
    column, (low, high) = kernels.column, kernels.bounds
    reach, width = kernels.kernel.reach(1e-7), math.pi * kernels.bandwidth
    breaks = _wide_gaps(column.values, 4 * reach * kernels.bandwidth + 4 * width)
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(column.values) - 1)
    weights = column.weight_from(firsts, lasts)
    is_skipped = weights < least_share * column.total_weight
    is_skipped[[0, -1]] = False

    # Scattered phases keep lone rows from all having the same error. Only rows at the median can
    # be narrow on both sides, and so hide between nodes: a panel ends there.
    anchors, phases = column.values[firsts], np.arange(len(firsts)) * _GOLDEN % 1
    median = column.index_of_share(0.5)
    central = np.searchsorted(lasts, median)
    anchors[central], phases[central] = column.values[median], 0.0

    leftwards = reach * kernels.scales(column.ranks(lasts) + 0.5)[1]
    rightwards = reach * kernels.scales(column.ranks(firsts) - 0.5)[0]
    first_steps = np.floor((column.values[firsts] - anchors - leftwards) / width - phases)
    last_steps = np.ceil((column.values[lasts] - anchors + rightwards) / width - phases)
    counts = _checked_counts(np.where(is_skipped, 0.0, last_steps - first_steps))
    steps = np.repeat(first_steps + phases, counts) + places_in_runs(counts)
    anchors = np.repeat(anchors, counts)
    starts, stops = np.clip([steps * width, (steps + 1) * width], low - anchors, high - anchors)
    return Panels(anchors, starts, stops - starts).take(stops > starts), weights[is_skipped].sum()


def chen_panels(kernels: ChenKernels) -> Panels:
    """Of sorted rows about half a kernel apart, each covers its halves of the gaps beside it."""
    values, (low, high) = kernels.values, kernels.bounds
    steps = np.minimum(2 * np.diff(values) / kernels.widths(values[1:]), 1.0)
    is_kept = np.diff(np.floor(np.cumsum(steps)), prepend=0.0) > 0
    values = np.unique(np.r_[values[0], values[1:][is_kept], values[:-1][steps == 1], values[-1]])
    widths, halves = kernels.widths(values), np.diff(values) / 2
    reaches = 12 * widths
    is_crossed = halves < np.maximum(reaches[:-1], reaches[1:])
    before = np.append(min(values[0] - low, reaches[0]), np.where(is_crossed, halves, reaches[1:]))
    after = np.append(
        np.where(is_crossed, halves, reaches[:-1]), min(high - values[-1], reaches[-1])
    )
    counts = _checked_counts(np.maximum(np.ceil((before + after) / (3 * widths)), 1.0))
    return Panels(values, -before, before + after).split(counts)


def _wide_gaps(values: Floats, width: float) -> Integers:
    """The rows that such a gap follows. Most runs of 64 rows are too short to hold one."""
    runs = np.flatnonzero(np.diff(values[::64], append=values[-1]) > width)
    rows = (64 * runs[:, None] + np.arange(64)).ravel()
    return rows[values.take(rows + 1, mode="clip") - values.take(rows, mode="clip") > width]


def _checked_counts(counts: Floats) -> Integers:
    if counts.sum() > _MOST_PANELS:
        raise ValueError(
            "The bandwidth is so small that the density has millions of separate peaks, too many "
            "to integrate. Choose a larger bandwidth."
        )
    return counts.astype(np.int64)
