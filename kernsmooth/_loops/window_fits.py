"""Gaussian windows: sums over their neighbours, and the Gaussian fitted to each one's rows.

A window's moments are the weighted sums of `outer((1, u), (1, u))`, with u a row's offset in
bandwidths. Its fit is a matrix of the same shape: the count and the mean in its first row, and
below the mean a lower triangular whitener W, so that `W @ (u - mean)` is standard normal.
"""

import math

from kernsmooth._loops.gaussians import LEAF, Terms, overlaps, term_at
from kernsmooth._loops.jit import Floats, Integers, loop, step
from kernsmooth._loops.simd import Vector, exp, full16, load16, store

_SLIGHT = 1e-5  # of a window's count: a row that brings less leaves its fit as it is
_COUNT_NOISE = 0.01  # of a row's own part in a binned sum, which cannot be taken out exactly


@loop
def gather_runs(starts: Integers, taps: Floats, values: Floats, out: Floats) -> None:
    """`out[i] += taps @ values[starts[i] : starts[i] + len(taps)]`."""
    for row in range(len(starts)):
        for tap in range(len(taps)):
            for column in range(values.shape[1]):
                out[row, column] += taps[tap] * values[starts[row] + tap, column]


@loop
def scatter_runs(starts: Integers, taps: Floats, values: Floats, out: Floats) -> None:
    """The transpose of `gather_runs`, for one column."""
    for row in range(len(starts)):
        for tap in range(len(taps)):
            out[starts[row] + tap] += taps[tap] * values[row]


@step
def fit_gaussian(moments: Floats, prior: float, least: Floats, fit: Floats) -> None:
    """Match the moments, with `prior` more rows that are spread as the window is.

    No feature's deviation, given the earlier features, falls below `least`.
    """
    size = len(moments)
    count = fit[0, 0] = max(moments[0, 0], 1e-300)
    for a in range(1, size):
        fit[0, a] = moments[0, a] / count
        for b in range(1, a + 1):  # a row of Cholesky's factor
            rest = (moments[a, b] - moments[0, a] * fit[0, b] + prior * (a == b)) / (count + prior)
            for c in range(1, b):
                rest -= fit[a, c] * fit[b, c]
            fit[a, b] = rest / fit[b, b] if b < a else math.sqrt(max(rest, least[a - 1] ** 2))
    for a in range(1, size):  # its inverse, in place
        fit[a, a] = 1 / fit[a, a]
        for b in range(1, a):
            rest = 0.0
            for c in range(b, a):
                rest -= fit[a, c] * fit[c, b]
            fit[a, b] = rest * fit[a, a]


@step
def _swell(fit: Floats, swelling: float) -> None:
    """Add `swelling` times the covariance if it fills the window, and less as it is smaller."""
    height = 1.0
    for a in range(1, len(fit)):
        height *= fit[a, a]
    factor = 1 / math.sqrt(1 + swelling * min(height ** (-2 / (len(fit) - 1)), 1.0))
    for a in range(1, len(fit)):
        for b in range(1, a + 1):
            fit[a, b] *= factor


@loop
def swell_gaussians(swellings: Floats, fits: Floats) -> None:
    for window in range(len(fits)):
        _swell(fits[window], swellings[window])


@loop
def fit_gaussians(
    moments: Floats, prior: float, least: Floats, fits: Floats, likelihoods: Floats
) -> None:
    """Each window's fit, and the log likelihood of its rows under that fit over the window."""
    size = moments.shape[1]
    for window in range(len(moments)):
        sums, fit = moments[window], fits[window]
        fit_gaussian(sums, prior, least[window], fit)
        height, squares = fit[0, 0], 0.0
        for a in range(1, size):
            height *= fit[a, a]
            squares -= sums[a, a]
            for b in range(1, a + 1):
                for c in range(1, a + 1):
                    squares += fit[a, b] * fit[a, c] * (sums[b, c] - sums[0, b] * fit[0, c])
        likelihoods[window] = fit[0, 0] * math.log(max(height, 1e-300)) - squares / 2


@step
def _take_row_out(moments: Floats, own: Floats, weight: float, rest: Floats) -> float:
    """`own[k, a]` is the row's sum of u**k times the window's factor along feature a."""
    for a in range(len(moments)):
        for b in range(len(moments)):
            taken = weight
            for axis in range(1, len(moments)):
                taken *= own[(a == axis) + (b == axis), axis - 1]
            rest[a, b] = moments[a, b] - taken
    return moments[0, 0] - rest[0, 0]


@loop
def add_refitted(
    gaussians: Terms,
    extents: Floats,
    windows: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
    boxes: Floats,
    rows: tuple[Floats, Floats, Floats],
    prior: float,
    scratch: Floats,
    out: Floats,
) -> None:
    """As `add_gaussians`, but at each row with the Gaussians that it would leave behind.

    `images[row, feature]` holds the row's value and then its reflections.
    """
    centres, bandwidths, moments, least, swellings, gains = windows
    columns, images, weights = rows
    size, cuts, plain, kernels = len(columns) + 1, gaussians[3], scratch[0], scratch[1]
    own, rest, fit = scratch[2:6], scratch[6 : 6 + size], scratch[10 : 10 + size]
    for item in range(len(centres)):
        if not overlaps(extents, item, boxes, len(boxes) - 1):
            continue
        for at in range(0, len(out), 16):
            if not overlaps(extents, item, boxes, at // LEAF):
                continue
            store(plain, 0, term_at(gaussians, item, columns, at) - cuts[item])
            store(kernels, 0, _window_at(centres, bandwidths, item, columns, at))
            for row in range(at, at + 16):
                if plain[row - at] <= 0:
                    continue
                if kernels[row - at] * weights[row] < _SLIGHT * moments[item, 0, 0]:
                    out[row] += plain[row - at]
                    continue
                _measure_row(images[row], centres[item], bandwidths[item], own)
                taken = _take_row_out(moments[item], own, weights[row], rest)
                count = rest[0, 0] - _COUNT_NOISE * taken
                if count > 0:
                    fit_gaussian(rest, prior, least[item], fit)
                    _swell(fit, swellings[item])
                    out[row] += gains[item] * count * _height(fit, own[3])


@step
def _window_at(centres: Floats, bandwidths: Floats, item: int, columns: Floats, at: int) -> Vector:
    squares = full16(0.0)
    for axis in range(len(columns)):
        offsets = load16(columns, axis * columns.shape[1] + at) - centres[item, axis]
        offsets *= 1 / bandwidths[item, axis]
        squares += offsets * offsets
    return exp(squares * -0.5)


@step
def _measure_row(images: Floats, centre: Floats, bandwidth: Floats, own: Floats) -> None:
    """`own` gets the row's sums, as `_take_row_out` needs them, and then its offset."""
    for axis in range(len(images)):
        own[0, axis] = own[1, axis] = own[2, axis] = 0.0
        own[3, axis] = (images[axis, 0] - centre[axis]) / bandwidth[axis]
        for image in range(images.shape[1]):
            u = (images[axis, image] - centre[axis]) / bandwidth[axis]
            if abs(u) < 8:
                kernel = math.exp(-u * u / 2)
                own[0, axis] += kernel
                own[1, axis] += kernel * u
                own[2, axis] += kernel * u * u


@step
def _height(fit: Floats, offset: Floats) -> float:
    height, squares = 1.0, 0.0
    for a in range(1, len(fit)):
        white = 0.0
        for b in range(1, a + 1):
            white += fit[a, b] * (offset[b - 1] - fit[0, b])
        height *= fit[a, a]
        squares += white * white
    return height * math.exp(-squares / 2)
