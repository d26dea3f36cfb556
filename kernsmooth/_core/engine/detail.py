"""How much finer the bins must be where a kernel's windows hold only narrow bands of rows.

A local slope is decided by the spread of those rows, however wide the kernel; and the blur of a
kernel's kink or jump is not averaged away.
"""

import math

import numpy as np

from kernsmooth._core.engine.summary import FEW_ROWS
from kernsmooth._loops.jit import Floats

# For one, two and three features.
_DETAIL_FOR_TIES = (4, 2, 2)  # their slopes rest on the faint weights of the next ones
_COLLINEAR = 1e-12  # of the variance along a band: a thinner band is rounding error
_MOST_OBLIQUE_DETAIL = 8  # it refines the bins along the band too
_ROUNDING = 1e-9  # in bandwidths: values this close are ties, as 0.1 + 0.2 and 0.3 are
_PROBES = 64
_LEAST_ROWS = 12  # in a window, to tell a narrow band from chance


def detail(points: Floats, bandwidth: Floats) -> Floats:
    """A power of two for each feature, from a few of the rows."""
    with np.errstate(all="ignore"):
        scaled = (points - points[len(points) // 2]) / bandwidth
    scaled = scaled.clip(-1e100, 1e100)
    factors = np.array([_along(column, len(bandwidth)) for column in scaled.T])
    if len(bandwidth) > 1 and len(points) > FEW_ROWS:
        factors = np.maximum(factors, _across_bands(scaled))
    return factors


def _across_bands(points: Floats) -> Floats:
    """For rows that nearly obey a relation between features, and so form a slanting band."""
    offsets = points.T - points[:: len(points) // (_PROBES // 4), :, None]
    is_near = np.abs(offsets).max(axis=1) < 2
    counts = is_near.sum(axis=1)
    offsets, counts = (
        (offsets * is_near[:, None])[counts >= _LEAST_ROWS],
        counts[counts >= _LEAST_ROWS],
    )
    means = offsets.sum(axis=2) / counts[:, None]
    squares = np.einsum("pan,pbn->pab", offsets, offsets) / counts[:, None, None]
    variances, directions = np.linalg.eigh(squares - means[:, None] * means[..., None])
    is_slanting = np.abs(directions[..., 0]) > 0.2
    is_band = (variances[:, 0] > _COLLINEAR * variances[:, -1]) & (is_slanting.sum(axis=1) > 1)
    bands = np.flatnonzero(is_band)[np.argsort(variances[is_band, 0])]
    if len(bands) < 2:
        return np.ones(points.shape[1])
    factor = _rounded(min(2 / math.sqrt(12 * variances[bands[1], 0]), _MOST_OBLIQUE_DETAIL))
    return np.where(is_slanting[bands[1]], factor, 1.0)


def _rounded(factor: float) -> float:
    return 2.0 ** math.ceil(math.log2(max(factor / 1.1, 1.0)))


def _along(values: Floats, n_features: int) -> float:
    """For values in bandwidths along one direction."""
    values = np.sort(values)
    probes = values[:: max(len(values) // _PROBES, 1)]
    first, stop = np.searchsorted(values, (probes - 2, probes + 2), "right")
    first = np.minimum(first, stop - 1)
    spans = np.where(stop - first >= _LEAST_ROWS, values[stop - 1] - values[first], np.inf).tolist()
    rounding = _ROUNDING * min(values[-1] - values[0], 1.0) + 1e-300
    is_tie = [span < rounding for span in spans]
    narrow = sorted(math.inf if tie else span for span, tie in zip(spans, is_tie, strict=True))
    wanted = 2 / narrow[0]
    if sum(is_tie) > len(spans) // 8:
        wanted = max(wanted, _DETAIL_FOR_TIES[n_features - 1])
    return _rounded(wanted)
