"""Plug-in bandwidths for a round Gaussian kernel, with any number of features.

Each estimate of roughness is expressed as the deviation of an equally rough normal density, so
every formula is a normal reference rule, and no power of the data's units can overflow.
"""

import math

from kernsmooth._core.selectors.pairs import Pairs
from kernsmooth._core.selectors.search import fixed_point

_DIFFUSION_STAGES = 7
_WIDEST_ROOT = 2.0  # over Sheather and Jones's bandwidth


def best_for_normal(pairs: Pairs, scale: float) -> float:
    """The bandwidth of least asymptotic mean integrated squared error."""
    return scale * (4 / (pairs.n_features + 2) / pairs.n) ** (1 / (pairs.n_features + 4))


def _pilot(pairs: Pairs, order: int, scale: float, gain: float = 1.0) -> float:
    """The width at which the two biases in a roughness cancel, given the next order's scale."""
    power = pairs.n_features + 2 * order
    return math.sqrt(2) * scale * (2 * gain / power / pairs.n) ** (1 / (power + 2))


def direct_plugin(pairs: Pairs, scale: float) -> float:
    """Wand and Jones's two stages, from a normal density of this scale: R's dpik."""
    for order in (3, 2):
        scale = pairs.normal_scale(order, _pilot(pairs, order, scale))
    return min(max(best_for_normal(pairs, scale), pairs.floor), pairs.ceiling)


def sheather_jones(pairs: Pairs, scale: float) -> float:
    """Sheather and Jones's (1991) equation, in which the pilot follows the bandwidth: R's bw.SJ."""
    second, third = (pairs.normal_scale(k, _pilot(pairs, k, scale)) for k in (2, 3))
    first_guess, pilot = best_for_normal(pairs, second), _pilot(pairs, 2, third)
    exponent = (pairs.n_features + 4) / (pairs.n_features + 6)
    distinct_pairs = max(1 - 1 / pairs.n, 0.5) ** (1 / (pairs.n_features + 4))

    def update(bandwidth: float) -> float:
        width = pilot * (bandwidth / first_guess) ** exponent
        return best_for_normal(pairs, pairs.normal_scale(2, width)) * distinct_pairs

    return fixed_point(update, first_guess, pairs.floor, pairs.ceiling)


def diffusion(pairs: Pairs, ceiling: float | None = None) -> float:
    """Botev, Grotowski and Kroese's (2010) equation, which needs no scale: its first root."""

    def update(bandwidth: float) -> float:
        scale = pairs.normal_scale(_DIFFUSION_STAGES, math.sqrt(2) * bandwidth)
        for order in range(_DIFFUSION_STAGES - 1, 1, -1):
            half_power = order + pairs.n_features / 2
            gain = 2 * (1 + 2**half_power) / 3
            scale = pairs.normal_scale(order, _pilot(pairs, order, scale, gain))
        return best_for_normal(pairs, scale)

    if ceiling is not None:
        return fixed_point(update, pairs.start, pairs.floor, ceiling)
    # A few rows can look like noise at every bandwidth, and the equation then has no root.
    steady = sheather_jones(pairs, crowding_scale(pairs))
    ceiling = min(_WIDEST_ROOT * steady, pairs.ceiling)
    root = fixed_point(update, pairs.start, pairs.floor, ceiling)
    return root if root < ceiling else steady


def crowding_scale(pairs: Pairs) -> float:
    """The deviation of the normal whose rows lie as close together. Far rows do not move it."""

    def update(scale: float) -> float:
        return pairs.normal_scale(0, scale) / math.sqrt(1.5)

    start = pairs.start * pairs.n ** (1 / (pairs.n_features + 4))
    return fixed_point(update, 4 * start, pairs.floor, pairs.ceiling)


def automatic(pairs: Pairs) -> float:
    """Sheather and Jones's bandwidth is steady, and the diffusion one sees what it would blur."""
    return diffusion(pairs, sheather_jones(pairs, crowding_scale(pairs)))
