"""The kernel sums that estimators ask for: Pham's S_l and T_l (eq. 2.3), unnormalised."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.kernels import Form, Kernel
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers

_EMPTY = -1e305  # the shift of a sum of nothing
_FORM_CODES = {"plain": direct.PLAIN, "squared": direct.SQUARED, "decline": direct.DECLINE}


class Moment(NamedTuple):
    """The sum over rows of channel * k(|u|) * prod(u ** powers), with u = (row - query) / h."""

    powers: tuple[int, ...]
    channel: int = 0
    form: Form = "plain"


Moments = tuple[Moment, ...]  # the first is always the plain sum of weights


def weight_only(n_features: int) -> Moments:
    return (Moment((0,) * n_features),)


def slope_moments(kernel: Kernel, n_features: int, channel: int = 0) -> Moments:
    """The derivatives of a channel's sum along each axis, per bandwidth."""
    form: Form = "plain" if kernel.is_gaussian else "decline"
    axes = np.eye(n_features, dtype=int).tolist()
    return tuple(Moment(tuple(powers), channel, form) for powers in axes)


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

    @classmethod
    def zeros(cls, moments: Moments, count: int) -> "Sums":
        return cls(moments, np.zeros((len(moments), count)), np.zeros(count), np.zeros(count))

    @classmethod
    def of_kernel(cls, kernel: Kernel, offsets: Floats, moments: Moments | None = None) -> "Sums":
        """From one row of unit weight at each offset, in the first moment alone."""
        sums = cls.zeros(moments or weight_only(offsets.shape[1]), len(offsets))
        squared = np.einsum("ij,ij->i", offsets, offsets)
        if kernel.is_compact:
            sums.values[0] = kernel.profile(np.sqrt(squared))
        else:
            sums.values[0] = 1.0
            sums.shifts = squared * -0.5 if kernel.is_gaussian else -np.sqrt(squared)
        return sums

    def log_weight(self, plus: float = 0.0) -> Floats:
        """The log of the first sum."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.values[0])
        logs += self.shifts
        logs += plus
        return logs

    def take(self, rows: Integers) -> "Sums":
        values = self.values.take(rows, axis=1)
        return Sums(self.moments, values, self.shifts[rows], self.binned[rows])

    def put(self, rows: Integers | slice, other: "Sums") -> None:
        for mine, theirs in zip(self.values, other.values, strict=True):
            mine[rows] = theirs
        self.shifts[rows], self.binned[rows] = other.shifts, other.binned

    def accumulate(self, rows: Integers, other: "Sums") -> None:
        """Add `other` to these rows, which may repeat."""
        touched, places = np.unique(rows, return_inverse=True)
        shifts = np.full(len(touched), _EMPTY)
        np.maximum.at(shifts, places, other._shifts_with_weight())
        other = other._at_shifts(shifts[places])
        added = np.array([np.bincount(places, row) for row in (*other.values, other.binned)], float)
        self.put(touched, self.take(touched) + Sums(self.moments, added[:-1], shifts, added[-1]))

    def mirrored(self, signs: Floats) -> "Sums":
        """As seen along axes that are reversed where `signs[query, axis]` is -1."""
        for row, moment in enumerate(self.moments):
            for axis in np.flatnonzero(np.array(moment.powers) % 2):
                self.values[row] *= signs[:, axis]
        return self

    def less(self, other: "Sums", floor: float = 0.0) -> "Sums":
        """With the first sum of `other` taken off, leaving at least `floor` times it."""
        taken = other.values[0] * np.exp(np.minimum(other.shifts - self.shifts.clip(_EMPTY), 300))
        values = self.values.copy()
        values[0] = np.maximum(values[0] - taken, floor * np.minimum(taken, values[0]))
        return Sums(self.moments, values, self.shifts.copy(), self.binned.copy())

    def __mul__(self, factors: Floats | float) -> "Sums":
        return Sums(self.moments, self.values * factors, self.shifts, self.binned * factors)

    def __add__(self, other: "Sums") -> "Sums":
        shifts = np.maximum(self._shifts_with_weight(), other._shifts_with_weight())
        mine, theirs = self._at_shifts(shifts), other._at_shifts(shifts)
        return Sums(self.moments, mine.values + theirs.values, shifts, mine.binned + theirs.binned)

    def _shifts_with_weight(self) -> Floats:
        return np.where(self.values[0] > 0, self.shifts, _EMPTY)

    def _at_shifts(self, shifts: Floats) -> "Sums":
        factors = np.exp(np.minimum(self.shifts - shifts, 0.0))
        values = self.values * factors
        for row, moment in enumerate(self.moments):
            if moment.form == "squared":
                values[row] *= factors
        return Sums(self.moments, values, shifts, self.binned * factors)
