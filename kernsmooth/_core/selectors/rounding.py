"""Finding the step that data were rounded to. A narrower kernel would draw a comb."""

import numpy as np

from kernsmooth._core.selectors.problem import Problem
from kernsmooth._loops.jit import Floats

LEAST_STEPS = 1.01  # in a Gaussian bandwidth: just above the step
_SLACK = 0.07  # of a step: minutes in hours to three decimals are this far off
_LEAST_SHARE = 0.75  # of the gaps, that must be whole steps
FEW_ROWS = 2**13  # cost less to sort than to sample


def common_step(distinct: Floats, slack: float = _SLACK) -> float:
    """The step that most gaps between sorted, distinct values are multiples of; 0 if none is."""
    gaps = np.sort(np.diff(distinct)[:: len(distinct) // FEW_ROWS + 1])
    for guess in gaps[[(len(gaps) - 1) // 2, len(gaps) // 16]] if len(gaps) else ():
        step = gaps[np.abs(gaps - guess) <= 2 * slack * guess].mean()
        multiples = np.minimum(gaps, 1e9 * step) / step
        is_whole = np.abs(multiples - np.maximum(multiples.round(), 1)) <= slack
        if is_whole.mean() >= _LEAST_SHARE or (len(gaps) > 2 and is_whole[:-1].all()):
            return float(step)
    return 0.0


def rounding_steps(problem: Problem) -> Floats:
    """Each feature's step; 0 unless it has ties, and its values lie on a grid."""
    rows = problem.subsample.rows
    points, weights = rows.points, rows.weights
    has_repeats = weights is not None and rows.totals.are_counts and weights.max() > 1
    columns = (np.unique(column) for column in points.T)
    return np.array(
        [common_step(c) if has_repeats or len(c) < len(points) else 0.0 for c in columns]
    )
