"""What a measurement of noise finds, and when it is to be believed."""

import math
from typing import NamedTuple

from kernsmooth._core.description.groups import Groups
from kernsmooth._core.sample import Totals
from kernsmooth._core.ties import Ties
from kernsmooth._loops.jit import Floats

# In the logarithm: a margin for the measurements' bias, and standard errors. In
# `benchmarks/noise.py`, independent rows pass both in about one sample of a hundred.
_MARGIN, _ERRORS = 0.15, 3.0
# Whole weights must predict as repeated rows do, which have no Kish's size. So a measured effect
# gives way to that exact figure only for weights beyond any number of repeats that is usual.
MOST_REPEATS = 16


class Reading(NamedTuple):
    """The design effect over independent rows, with weights as some totals read them."""

    effect: float | None  # None if the rows cannot tell noise from shape
    ceiling: float = math.inf  # the effect even so, if all that is uneven were noise
    is_table: bool = False  # the weights are frequencies of values that are listed once each
    groups: Groups | None = None  # a regression's rows, whose squares include the effect


def is_clear(effect: float, dof: float) -> bool:
    """Whether independent rows would hardly ever seem this noisy."""
    return effect > math.exp(_MARGIN + _ERRORS * math.sqrt(2 / dof))


def independent_squares(ties: Ties, totals: Totals) -> Floats:
    """The variance of the sum at each point, if the rows are independent."""
    return ties.weights / totals.unit if totals.are_counts else ties.squared_weights
