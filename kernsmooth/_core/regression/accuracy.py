"""What the regression's accuracy promise asks of the sums. `benchmarks/accuracy.py` measures it."""

import math
from dataclasses import replace

import numpy as np

from kernsmooth._core.engine.accuracy import Accuracy
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._loops.jit import Floats

# Only the kernel's weights are approximated, so the figures hold however the rows lie.
OF_LINES = Accuracy(
    {
        "gaussian": ((8, 8), (3, 32), (2, 48)),
        "exponential": ((64, 32), (4, 100), (3, 24)),
        "tophat": ((1024, 200), (8, 4000), (6, 8000)),
        "other": ((256, 256), (8, 400), (6, 1000)),
    },
    # A local slope can rest on rows whose weights are the square of its tolerance.
    gaussian_tolerances=(1e-9, 1e-6, 1e-5),
    exact_tolerance=1e-24,
    blocked_tolerance=1e-12,
    fringe=1e-2,  # the blur at a kernel's edge upsets slopes more than it does a density
    other_parts=(1, 4, 4),
)
# Higher degrees lean on rows farther out, whose weights are less exact.
OF_CURVES = replace(
    OF_LINES,
    resolutions=OF_LINES.resolutions
    | {
        "gaussian": ((12, 8), (4, 32), (2.5, 48)),
        "exponential": ((64, 32), (4, 100), (3, 1500)),
        "tophat": ((1024, 200), (12, 4000), (8, 8000)),
        "other": ((256, 256), (12, 400), (8, 1000)),
    },
    allows_negative_weights=False,  # which can cancel all that decides a coefficient
)

_BINS_ACROSS = (32, 8, 6)  # the rows' range, for one, two and three features
# A likelihood has only its nodes' centroids, and can be steep however wide its kernel.
_BINS_ACROSS_MIDDLE = (128, 16, 6)  # the middle half of the rows
_MOST_DOUBLINGS = 30
_ROWS_FOR_RANGE = 256

# What is uncertain in a power sum, as a share of its size about the point where it was worked out.
ROUNDING = 1e-12  # of adding millions of rows
PHAMS_NOISE = 0.08  # over (h/b)**4: a cubic spline misses a 720th of the fourth derivative
GRAIN = 1e-14  # of the features that a sheared one is a difference of: fifty times their last digit


def resolving(lattice: Lattice, points: Floats, is_likelihood: bool = False) -> Lattice:
    """Finer by powers of two, until nodes can stand in for these rows however wide the kernel."""
    if not len(points):
        return lattice
    few, index = np.sort(points[:: len(points) // _ROWS_FOR_RANGE + 1], axis=0), points.shape[1] - 1
    quarter, scales = len(few) // 4 * is_likelihood, []
    bins = (_BINS_ACROSS_MIDDLE if is_likelihood else _BINS_ACROSS)[index]
    for column, scale in zip(few.T.tolist(), lattice.scales, strict=True):
        across = (column[-1 - quarter] - column[quarter] or column[-1] - column[0]) * scale / bins
        doublings = math.ceil(-math.log2(across)) if 0 < across < 1 else 0
        scales.append(scale * 2.0 ** min(doublings, _MOST_DOUBLINGS))
    return replace(lattice, scales=tuple(scales))
