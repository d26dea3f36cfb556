"""The kernel sums that estimators ask for: Pham's S_l and T_l (eq. 2.3), unnormalised."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.layers import Layers, Powers, divisors, last_axis, stepped
from kernsmooth._core.kernels import Form, Kernel
from kernsmooth._loops import direct
from kernsmooth._loops.jit import Floats, Integers

_EMPTY = -1e305  # the shift of a sum of nothing
_FORM_CODES = {"plain": direct.PLAIN, "squared": direct.SQUARED, "decline": direct.DECLINE}


class Moment(NamedTuple):
    """The sum over rows of channel * k(|u|) * prod(u ** powers), with u = (row - query) / h.

    Under a shear, the powers are of the sheared offset, in bandwidths.
    """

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
def with_lower_powers(moments: Moments) -> Moments:
    """The moments, then any others that moving them to another centre needs."""
    lower = (
        moment._replace(powers=powers) for moment in moments for powers in divisors(moment.powers)
    )
    return moments + tuple(moment for moment in dict.fromkeys(lower) if moment not in moments)


@cache
def recipe_of(moments: Moments, layers: Layers | None = None) -> tuple[Integers, list[int]]:
    """How the direct loop builds each moment from lower ones, and the row of each.

    With `layers`, it is from their power sums and the position p of their anchor. The rows of the
    `Sums.levers` then follow those of the moments.
    """
    steps: list[tuple[int, ...]] = []

    @cache
    def row_of(moment: Moment, own: Powers | None) -> int:
        """Of the sum with the moment's powers of p + z, times the powers `own` of z."""
        layer, parent, axis, addend = moment.channel, -1, -1, -1
        if any(moment.powers):
            axis = last_axis(moment.powers)
            lower = moment._replace(powers=stepped(moment.powers, axis, -1))
            parent = row_of(lower, own)
            addend = -1 if own is None else row_of(lower, stepped(own, axis, 1))
        elif layers is not None and own is not None:
            layer = layers.numbers[moment.channel, own]
        steps.append((_FORM_CODES[moment.form], layer, parent, axis, addend))
        return len(steps) - 1

    zeros = moments[0].powers
    wanted = [row_of(moment, None if layers is None else zeros) for moment in moments]
    if layers is not None:
        wanted += [row_of(Moment(stepped(zeros, axis, 2)), None) for axis in range(len(zeros))]
    return np.array(steps), wanted


@dataclass
class Sums:
    """Moments at some queries, scaled so that far from the data they do not underflow.

    The true sums are `values * exp(shifts)`, and `values * exp(2 * shifts)` in the squared form.
    """

    moments: Moments
    values: Floats  # (n_moments, n_queries)
    shifts: Floats  # (n_queries,)
    # How far from the query the binned rows' part was worked out, which tells what is uncertain:
    # their weight in `values[0]`, times the squared distance along each axis, or 1 if filters
    # carried the powers.
    levers: Floats  # (n_features or 1, n_queries)

    @classmethod
    def zeros(cls, moments: Moments, count: int) -> "Sums":
        return cls(moments, np.zeros((len(moments), count)), np.zeros(count), np.zeros((1, count)))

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
        return Sums(self.moments, values, self.shifts[rows], self.levers.take(rows, axis=1))

    def put(self, rows: Integers | slice, other: "Sums") -> None:
        self.shifts[rows], self.levers[:, rows] = other.shifts, other.levers
        for mine, theirs in zip(self.values, other.values, strict=True):
            mine[rows] = theirs

    def accumulate(self, rows: Integers, other: "Sums") -> None:
        """Add `other` to these rows, which may repeat."""
        touched, places = np.unique(rows, return_inverse=True)
        shifts = np.full(len(touched), _EMPTY)
        np.maximum.at(shifts, places, other._shifts_with_weight())
        other = other._at_shifts(shifts[places])
        values, levers = (
            np.array([np.bincount(places, row) for row in part], float)
            for part in (other.values, other.levers)
        )
        self.put(touched, self.take(touched) + Sums(self.moments, values, shifts, levers))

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
        return Sums(self.moments, values, self.shifts.copy(), self.levers.copy())

    def __mul__(self, factors: Floats | float) -> "Sums":
        return Sums(self.moments, self.values * factors, self.shifts, self.levers * factors)

    def __add__(self, other: "Sums") -> "Sums":
        shifts = np.maximum(self._shifts_with_weight(), other._shifts_with_weight())
        mine, theirs = self._at_shifts(shifts), other._at_shifts(shifts)
        return Sums(self.moments, mine.values + theirs.values, shifts, mine.levers + theirs.levers)

    def _shifts_with_weight(self) -> Floats:
        return np.where(self.values[0] > 0, self.shifts, _EMPTY)

    def _at_shifts(self, shifts: Floats) -> "Sums":
        factors = np.exp(np.minimum(self.shifts - shifts, 0.0))
        values = self.values * factors
        for row, moment in enumerate(self.moments):
            if moment.form == "squared":
                values[row] *= factors
        return Sums(self.moments, values, shifts, self.levers * factors)
