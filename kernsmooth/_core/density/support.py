"""Where a kernel density of one feature has its mass."""

import numpy as np

from kernsmooth._core.distribution import Panels
from kernsmooth._core.domain import Domain
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats

_MOST_PANELS = 2**21
_FEW_ROWS = 2**12  # each can be given its kinks, and its far tails


def covering_panels(points: Floats, kernel: Kernel, bandwidth: float, domain: Domain) -> Panels:
    """Panels in ascending order over every stretch that a kernel on one of the points reaches."""
    low, high = domain.box[0]
    points = np.sort(np.append(points, [low, high]) if domain.is_periodic else points)
    n_apart = np.count_nonzero(np.diff(points) > bandwidth)
    reach = bandwidth * kernel.reach(1e-20 if n_apart < _FEW_ROWS else 1e-7)
    breaks = np.flatnonzero(np.diff(points) > 2 * reach)
    firsts, lasts = points[np.append(0, breaks + 1)], points[np.append(breaks, -1)]
    starts = np.maximum(-reach, low - firsts)
    widths = np.minimum(lasts - firsts + reach, high - firsts) - starts
    counts = np.ceil(widths / (bandwidth if n_apart < _FEW_ROWS else 2 * bandwidth))
    if counts.sum() > _MOST_PANELS:
        raise ValueError(
            "At this bandwidth the density is too many separate spikes to integrate. "
            "Raise the bandwidth, or take quantiles of the rows themselves."
        )
    return Panels(firsts, starts, widths).split(counts.astype(np.int64))
