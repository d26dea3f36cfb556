"""Searching over log bandwidths, in a range that grows until it holds the answer."""

import math
import warnings
from collections.abc import Callable

import numpy as np
from scipy import optimize

from kernsmooth._core.selectors.problem import Selection
from kernsmooth._loops.jit import Floats

_STEP = math.log(2) / 2
_TOLERANCE = 2e-3  # of a best log bandwidth
_MOST_STEPS = 200  # a factor of 1e30
_MOST_SWEEPS = 4  # over the features


def maximise(
    score: Callable[[Floats], float],
    start: Floats,
    floors: Floats,
    ceilings: Floats,
    n_steps: int = 5,
) -> Selection:
    """The best bandwidth between the limits, with every candidate that was scored.

    All features are scaled together, over at least `n_steps` half octaves each way from `start`,
    and then one at a time. A score of NaN counts as the worst.
    """
    scores: dict[tuple[float, ...], float] = {}

    def scored(bandwidth: Floats) -> float:
        key = tuple(np.minimum(np.maximum(bandwidth, floors), ceilings).tolist())
        if key not in scores:
            value = score(np.array(key))
            scores[key] = -math.inf if math.isnan(value) else value
        return scores[key]

    def best_along(origin: Floats, direction: Floats, n_steps: int) -> Floats:
        _climb(lambda shift: scored(origin * np.exp(shift * direction)), n_steps)
        return np.array(max(scores, key=scores.__getitem__))

    best = best_along(start.clip(floors, ceilings), np.ones(len(start)), n_steps)
    for _ in range(_MOST_SWEEPS if len(start) > 1 else 0):
        before = best
        for direction in np.eye(len(start)):
            best = best_along(best, direction, 1)
        if np.allclose(best, before, rtol=0.03, atol=0):
            break
    candidates = sorted(scores)
    values = np.array([scores[candidate] for candidate in candidates])
    return Selection(best, {"bandwidth": np.array(candidates), "score": values})


def _climb(score: Callable[[float], float], n_steps: int) -> None:
    """Call `score` on a grid that grows while its best is at an end, then close in on the best."""
    grid = {step: score(step * _STEP) for step in sorted(range(-n_steps, n_steps + 1), key=abs)}
    while abs(best := max(grid, key=grid.__getitem__)) < _MOST_STEPS:
        missing = {best - 1, best + 1} - grid.keys()
        if not missing:
            break
        grid.update({step: score(step * _STEP) for step in missing})
    known = {step * _STEP: value for step, value in grid.items()}
    for _ in range(6):
        shifts = sorted(known)
        at = shifts.index(max(known, key=known.__getitem__))
        around = shifts[max(at - 1, 0) : at + 2]
        peak = _vertex(around, [known[shift] for shift in around])
        if abs(peak - shifts[at]) < _TOLERANCE or math.isnan(peak):
            break
        known[peak] = score(peak)


def _vertex(places: list[float], heights: list[float]) -> float:
    """The top of the parabola through three points; NaN if it has none."""
    if len(places) < 3:
        return math.nan
    rise = (heights[1] - heights[0]) / (places[1] - places[0])
    fall = (heights[1] - heights[2]) / (places[2] - places[1])
    if not 0 < rise + fall < math.inf:
        return math.nan
    return (places[0] + places[1] + (places[2] - places[0]) * rise / (rise + fall)) / 2


def fixed_point(
    update: Callable[[float], float], start: float, floor: float, ceiling: float
) -> float:
    """The bandwidth that repeating `update` leads to from `start`, or the limit that it meets."""
    excesses: dict[float, float] = {}

    def excess(log: float) -> float:
        if log not in excesses:
            excesses[log] = math.log(update(math.exp(log))) - log
        return excesses[log]

    here = math.log(min(max(start, floor), ceiling))
    sign, limit = (1, ceiling) if excess(here) > 0 else (-1, floor)
    while (room := sign * (math.log(limit) - here)) > 1e-12:
        # An increasing update never passes a fixed point, so a step as long as its own is safe.
        there = here + sign * min(max(abs(excess(here)), _STEP / 2), room)
        if sign * excess(there) <= 0:
            return math.exp(optimize.brentq(excess, here, there, xtol=1e-9))
        here = there
    return limit


def warn_of_widest() -> None:
    warnings.warn(
        "Cross-validation chose the widest bandwidth that it tries, since it found no shape along "
        "a feature. A wider one would change little; 'auto' chooses such bandwidths silently.",
        stacklevel=2,
    )
