"""The kernel sums that estimators ask for: Pham's S_l and T_l (eq. 2.3), unnormalised."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.kernels import Form
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers

_FORM_CODES = {"plain": direct.PLAIN, "squared": direct.SQUARED, "decline": direct.DECLINE}


class Moment(NamedTuple):
    """The sum over rows of channel * k(|u|) * prod(u ** powers), with u = (row - query) / h."""

    powers: tuple[int, ...]
    channel: int = 0
    form: Form = "plain"


Moments = tuple[Moment, ...]  # the first is always the plain sum of weights


def weight_only(n_features: int) -> Moments:
    return (Moment((0,) * n_features),)


@cache
def recipe_of(moments: Moments) -> tuple[Integers, list[int]]:
    """How the direct loop builds each moment from a lower one, and the row of each."""
    rows: dict[Moment, int] = {}
    steps: list[tuple[int, int, int, int]] = []

    def row_of(moment: Moment) -> int:
        if moment not in rows:
            parent = axis = -1
            if any(moment.powers):
                axis = max(axis for axis, power in enumerate(moment.powers) if power)
                lower = tuple(power - (i == axis) for i, power in enumerate(moment.powers))
                parent = row_of(moment._replace(powers=lower))
            rows[moment] = len(steps)
            steps.append((_FORM_CODES[moment.form], moment.channel, parent, axis))
        return rows[moment]

    wanted = [row_of(moment) for moment in moments]
    return np.array(steps), wanted


@dataclass
class Sums:
    """Moments at some queries, scaled so that far from the data they do not underflow.

    The true sums are `values * exp(shifts)`, and `values * exp(2 * shifts)` in the squared form.
    """

    moments: Moments
    values: Floats  # (n_moments, n_queries)
    shifts: Floats  # (n_queries,)
    binned: Floats  # (n_queries,): the part of `values[0]` that came from nodes

    def log_weight(self, out: Floats | None = None) -> Floats:
        """The log of the first sum."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.values[0], out=out)
        logs += self.shifts
        return logs

    def take(self, rows: Integers) -> "Sums":
        return Sums(self.moments, self.values[:, rows], self.shifts[rows], self.binned[rows])

    def put(self, rows: Integers | slice, other: "Sums") -> None:
        self.values[:, rows], self.shifts[rows] = other.values, other.shifts
        self.binned[rows] = other.binned

    def __mul__(self, factors: Floats) -> "Sums":
        return Sums(self.moments, self.values * factors, self.shifts, self.binned * factors)

    def __add__(self, other: "Sums") -> "Sums":
        own = [np.where(part.values[0] > 0, part.shifts, -1e308) for part in (self, other)]
        shifts = np.maximum(*own)
        mine, theirs = np.exp(own[0] - shifts), np.exp(own[1] - shifts)
        values = self.values * mine + other.values * theirs
        for row, moment in enumerate(self.moments):
            if moment.form == "squared":
                values[row] = self.values[row] * mine**2 + other.values[row] * theirs**2
        return Sums(self.moments, values, shifts, self.binned * mine + other.binned * theirs)
