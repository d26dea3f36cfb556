"""Plug-in bandwidths for a round Gaussian kernel, with any number of features.

Each estimate of roughness is expressed as the deviation of an equally rough normal density, so
every formula is a normal reference rule, and no power of the data's units can overflow.
"""

import math
from dataclasses import replace

from kernsmooth._core.selectors.density.pairs import STARTS_PER_BANDWIDTH, Pairs
from kernsmooth._core.selectors.search import fixed_point

_DIFFUSION_STAGES = 7
_LEAST_NEIGHBOURS, _LARGEST_NEIGHBOURHOOD = 2.5, 0.4  # in rows, and as a share of all
_WIDEST_ROOT = 64  # times the start
_DIFFUSION_SHARE = 0.94  # measured: its pilots blur fine detail, so the root is a little too wide
_POLE_WIDTH = 0.25  # gives 0.6 sqrt(n) neighbours; set by `tests/test_poles_and_runs.py`
_FEWER = (2, 8)  # times fewer rows, to show the rate at which a bandwidth shrinks
_SHARPEST_PEAK = 1e-3  # of that width: a narrower clump is described as an atom


def best_for_normal(pairs: Pairs, scale: float) -> float:
    """The bandwidth of least asymptotic mean integrated squared error."""
    return scale * (4 / (pairs.n_features + 2) / pairs.n) ** (1 / (pairs.n_features + 4))


def _pilot(pairs: Pairs, order: int, scale: float, gain: float = 1.0) -> float:
    """The width at which the two biases in a roughness cancel, given the next order's scale."""
    power = pairs.n_features + 2 * order
    return math.sqrt(2) * scale * (2 * gain / power / pairs.n) ** (1 / (power + 2))


def direct_plugin(pairs: Pairs, scale: float | None = None) -> float:
    """Wand and Jones's two stages, from a normal density of this scale: R's dpik."""
    scale = scale or _crowding_scale(pairs)
    for order in (3, 2):
        scale = pairs.normal_scale(order, _pilot(pairs, order, scale))
    return min(max(best_for_normal(pairs, scale), pairs.floor), pairs.ceiling)


def sheather_jones(pairs: Pairs, scale: float | None = None) -> float:
    """Sheather and Jones's (1991) equation, in which the pilot follows the bandwidth: R's bw.SJ."""
    scale = scale or _crowding_scale(pairs)
    second, third = (pairs.normal_scale(k, _pilot(pairs, k, scale)) for k in (2, 3))
    first_guess, pilot = best_for_normal(pairs, second), _pilot(pairs, 2, third)
    exponent = (pairs.n_features + 4) / (pairs.n_features + 6)
    distinct_pairs = max(1 - 1 / pairs.n, 0.5) ** (1 / (pairs.n_features + 4))

    def update(bandwidth: float) -> float:
        width = pilot * (bandwidth / first_guess) ** exponent
        return best_for_normal(pairs, pairs.normal_scale(2, width)) * distinct_pairs

    return fixed_point(update, first_guess, pairs.floor, pairs.ceiling)


def _diffusion_root(pairs: Pairs) -> float | None:
    """A few rows can look like noise at every bandwidth, and the equation then has no root."""

    def update(bandwidth: float) -> float:
        scale = pairs.normal_scale(_DIFFUSION_STAGES, math.sqrt(2) * bandwidth)
        for order in range(_DIFFUSION_STAGES - 1, 1, -1):
            gain = 2 / 3 * (1 + 2 ** (order + pairs.n_features / 2))
            scale = pairs.normal_scale(order, _pilot(pairs, order, scale, gain))
        return best_for_normal(pairs, scale)

    widest = _WIDEST_ROOT * max(pairs.start, pairs.floor)
    root = fixed_point(update, pairs.start, pairs.floor, min(widest, pairs.ceiling))
    return root if root < widest else None


def diffusion(pairs: Pairs) -> float:
    """Botev, Grotowski and Kroese's (2010) equation, which needs no scale: its first root."""
    return _with_neighbours(pairs, _diffusion_root(pairs) or sheather_jones(pairs))


def automatic(pairs: Pairs) -> float:
    """The bandwidth of least squared error, unless that error is all at a pole.

    It then shrinks faster than 1 / sqrt(n), as it does for no bounded density, and leaves most rows
    without a neighbour. One that suits the median row has nearly the least absolute error.
    """
    bandwidth = _least_squared_error(pairs)
    for_most_rows = min(_POLE_WIDTH * pairs.sparseness / math.sqrt(pairs.n), pairs.ceiling)
    if bandwidth >= for_most_rows or pairs.n < 2 * max(_FEWER):
        return bandwidth
    # Fewer rows follow a pole too, but they either resolve a peak or overlook it.
    from_fewer = (_least_squared_error(replace(pairs, n=pairs.n / k)) / k**0.5 for k in _FEWER)
    is_pole = bandwidth < _SHARPEST_PEAK * for_most_rows or all(
        bandwidth < other < for_most_rows for other in from_fewer
    )
    return for_most_rows if is_pole else bandwidth


def _least_squared_error(pairs: Pairs) -> float:
    """Sheather and Jones's bandwidth is steady, and the diffusion one sees what it would blur."""
    root = _diffusion_root(pairs)
    steady = sheather_jones(pairs, _crowding_scale(pairs, root))
    return _with_neighbours(pairs, min(steady, _DIFFUSION_SHARE * (root or math.inf)))


def _crowding_scale(pairs: Pairs, width: float | None = None) -> float:
    """A scale from how close together the rows lie, which far rows hardly move."""
    width = _with_neighbours(pairs, width or STARTS_PER_BANDWIDTH * pairs.start)
    mean = max(pairs.mean_of_others(0, width), 0.1 / pairs.n)
    return width / math.sqrt(2) * mean ** (-1 / pairs.n_features)


def _with_neighbours(pairs: Pairs, bandwidth: float) -> float:
    """Widened until a kernel reaches other rows: in a tiny sample, one close pair is no peak."""
    wanted = min(_LEAST_NEIGHBOURS / pairs.n, _LARGEST_NEIGHBOURHOOD)
    bandwidth = min(max(bandwidth, pairs.floor), pairs.ceiling)

    def update(width: float) -> float:
        return width * math.sqrt(2 * wanted / (wanted + max(pairs.mean_of_others(0, width), 0.0)))

    if pairs.n < 1.5:
        return bandwidth
    return fixed_point(update, bandwidth, bandwidth, min(pairs.ceiling, 1e3 * bandwidth))
