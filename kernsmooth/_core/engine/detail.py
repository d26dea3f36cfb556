"""How much finer the bins must be where a kernel's windows hold only narrow bands of rows.

A local slope is decided by the spread of those rows, however wide the kernel; and the blur of a
kernel's kink or jump is not averaged away.
"""

import math

import numpy as np

from kernsmooth._loops.jit import Floats

# For one, two and three features.
_DETAIL_FOR_TIES = (4, 2, 2)  # their slopes rest on the faint weights of the next ones
_COLLINEAR = 1e-6  # of the rows' spread: a thinner band is rounding error
_MOST_OBLIQUE_DETAIL = 8  # it refines the bins along the band too
_PROBES = 32
_LEAST_ROWS = 16  # in a window, to tell a narrow band from chance


def detail(points: Floats, bandwidth: Floats) -> Floats:
    """A power of two for each feature, from a few of the rows."""
    with np.errstate(all="ignore"):
        scaled = (points - points[len(points) // 2]) / bandwidth
    scaled = scaled.clip(-1e100, 1e100)
    factors = np.array([_along(column, len(bandwidth)) for column in scaled.T])
    if len(bandwidth) > 1 and len(points) >= _LEAST_ROWS:
        # Rows that nearly obey a linear relation form a band across the features in it.
        scaled -= np.median(scaled, axis=0)
        radii = np.abs(scaled).max(axis=1)
        central = scaled[radii <= np.quantile(radii, 0.75)]
        across = np.linalg.eigh(np.cov(central.T))[1][:, 0]
        factor = _along(
            np.einsum("ij,j->i", scaled, across), len(bandwidth), _COLLINEAR * np.median(radii)
        )
        factor = min(factor, _MOST_OBLIQUE_DETAIL)
        factors = np.maximum(factors, np.where(np.abs(across) > 0.2, factor, 1))
    return factors


def _along(values: Floats, n_features: int, tie_width: float = 1e-300) -> float:
    """For values in bandwidths along one direction."""
    values = np.sort(values)
    probes = values[:: max(len(values) // _PROBES, 1)]
    first, stop = np.searchsorted(values, (probes - 2, probes + 2), "right")
    first = np.minimum(first, stop - 1)
    spans = np.where(stop - first >= _LEAST_ROWS, values[stop - 1] - values[first], np.inf).tolist()
    is_tie = [span <= tie_width for span in spans]
    narrow = sorted(math.inf if tie else span for span, tie in zip(spans, is_tie, strict=True))
    wanted = 2 / narrow[len(spans) // 8]
    if sum(is_tie) > len(spans) // 8:
        wanted = max(wanted, _DETAIL_FOR_TIES[n_features - 1])
    return 2.0 ** math.ceil(math.log2(max(wanted, 1.0) / 1.1))
