"""What kind each feature is: continuous, rounded or a few levels, with or without atoms.

Ties look like infinitely sharp peaks. Whether they also make the rows noisier is for `noise.py`.
The constants are set by the real kinds of data in `benchmarks/density_selection.py`.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.spacing import grid_step, tie_tolerance
from kernsmooth._core.rules import peak_deviation
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats, Integers

MOST_SORTED_ROWS = 2**15  # beyond these, a selector bins or samples a feature instead
_MOST_LEVELS = 5.5  # in effect: a five-point scale has levels, and a die's faces are rounded
_LEAST_STEPS = 1.6  # in a standard deviation, or a kernel of one step would add 40% to the variance
_LEAST_PEAK = 1 / 256  # of the weight: the subsample has too few rows of a lighter one to tell
_ATOM_RATIO = 4  # of an atom's weight to its neighbours'
_SLICE_EDGES = np.linspace(0, 1, 32)


class Tally(NamedTuple):
    """One feature's ascending values, and the weight at each."""

    values: Floats
    weights: Floats

    def within(self, radius: float, centres: Floats) -> Floats:
        """The weight that lies this near each centre."""
        values, below = self.values, np.append(0.0, self.weights.cumsum())
        stops = values.searchsorted(centres + radius, "right")
        return below[stops] - below[values.searchsorted(centres - radius)]

    def sparseness(self) -> float:
        """One over the density at the median row, from slices of equal weight."""
        below = self.weights.cumsum()
        edges = self.values[below.searchsorted(_SLICE_EDGES * below[-1])]
        widths = np.sort(edges[1:] - edges[:-1])
        return float(widths[len(widths) // 2]) * len(widths)

    def runs(self, tolerance: float) -> Integers:
        """Where each run of values begins whose gaps are within the tolerance."""
        return np.flatnonzero(np.append(True, np.diff(self.values) > tolerance))

    def merged(self, firsts: Integers) -> "Tally":
        return Tally(self.values[firsts], np.add.reduceat(self.weights, firsts))


@dataclass(frozen=True)
class Feature:
    centre: float  # a middle value
    deviation: float = 0.0  # of a normal density as peaked as the rows outside atoms; 0 if constant
    step: float = 0.0  # between values where most rows lie, or the closest levels; 0 if continuous
    levels: Floats = field(default_factory=lambda: np.empty(0))  # of a flag, say, or a rare count
    atoms: Floats = field(default_factory=lambda: np.empty((0, 2)))  # ascending closed intervals
    tolerance: float = 0.0  # values this close are ties
    seen: Tally | None = None  # the shares of the rows that it was described from, atoms cut down
    row_weight: float = 1.0  # that of a light value, beside which atoms are heavy

    @property
    def is_constant(self) -> bool:
        return self.deviation == 0

    @property
    def has_levels(self) -> bool:
        return len(self.levels) > 0

    def is_at_atom(self, values: Floats, blur: float = 0.0) -> np.ndarray:
        """For values that binning may have moved by up to `blur`."""
        if not len(self.atoms):
            return np.zeros(len(values), bool)
        lows, highs = self.atoms.T
        return lows.searchsorted(values + blur, "right") > highs.searchsorted(values - blur)

    def at_levels(self, values: Floats) -> Floats:
        """The level nearest each value."""
        return self.levels[(self.levels[:-1] + np.diff(self.levels) / 2).searchsorted(values)]

    def level_bandwidth(self, n: float) -> float:
        """An eighth of the step keeps levels apart to 1e-4. A few rows are less surely levels."""
        return self.step * min(max(1.5 / math.sqrt(n), 1 / 8), 1 / 2)

    def without_atoms(self, tally: Tally, blur: float = 0.0) -> Tally:
        """With each atom cut down to the weight of its surroundings, since no bandwidth suits it.

        Atoms are found afresh, so that one too light for the subsample is not missed.
        """
        if self.tolerance > blur:
            tally = tally.merged(tally.runs(self.tolerance))
        values, weights = tally
        radius = max(self.step / 2, blur and blur + np.ptp(self.atoms, axis=1).max(initial=0.0))
        n_rows = weights.sum() / self.row_weight
        heavy = self.row_weight * max(math.sqrt(n_rows) / 4, _ATOM_RATIO)  # adds 1/16 to the noise
        is_peak = weights > heavy
        if blur:  # one value's weight lies on a few nodes, and falls off within two
            padded = np.concatenate([[0, 0], weights, [0, 0]])
            is_peak = weights > np.maximum(heavy / 4, 2 * np.minimum(padded[:-4], padded[4:]))
        if self.has_levels or not len(peaks := np.flatnonzero(is_peak)):
            return tally
        near, around = (tally.within(reach, values[peaks]) for reach in (radius, 5 * radius))
        is_atom = (near > heavy) & (near > _ATOM_RATIO * (around - near) / 4)
        if blur and self.seen is not None:  # a narrow peak of many values needs finer bins instead
            spread = self.seen.within(radius, values[peaks])
            is_atom &= spread < np.maximum(near / weights.sum() / 2, _LEAST_PEAK)
        if not len(peaks := peaks[is_atom]):
            return tally
        cut = Tally(values, weights.copy())
        for peak in peaks[np.argsort(-weights[peaks])]:
            _level_off(cut, values[peak], radius, self.row_weight)
        return cut


def _level_off(tally: Tally, centre: float, radius: float, least: float) -> None:
    """Lower the weights within the radius to a line between those on either side."""
    values, weights = tally
    left, first = values.searchsorted(centre - radius * np.array([2.5, 1]))
    stop, right = values.searchsorted(centre + radius * np.array([1, 2.5]), "right")
    before, after = [
        np.median(side) if len(side) else 0 for side in (weights[left:first], weights[stop:right])
    ]
    line = np.linspace(before, after, stop - first + 2)[1:-1]
    weights[first:stop] = np.minimum(weights[first:stop], np.maximum(line, least))


def describe(evidence: Evidence) -> tuple[Feature, ...]:
    """From the rows themselves, or from the subsample if they are binned."""
    sample, (rows, _, extremes) = evidence.sample, evidence.subsample
    rows = rows if evidence.n_nodes and len(rows.points) else sample
    are_groups = not evidence.n_nodes and evidence.squared_weights is not None
    features = []
    for index in range(sample.n_features):
        column = Sample(rows.points[:, index : index + 1], rows.weights, rows.totals)
        tally, counts = tally_of(column)
        if len(counts) == 1 and extremes is not None and np.ptp(extremes[index]) > 0:
            values = np.union1d(extremes[index], tally.values)  # the subsample missed rare ones
            tally, counts = Tally(values, np.ones(len(values))), np.full(len(values), 2)
        is_tied = (counts > 1) | are_groups
        if rows.totals.are_counts:
            is_tied |= tally.weights * rows.totals.unit > 1
        features.append(feature_of(tally, is_tied))
    return tuple(features)


def tally_of(column: Sample) -> tuple[Tally, np.ndarray]:
    """Of rows of one feature; and how many rows have each value."""
    values, weights = column.points[:, 0], column.weights
    if weights is None:
        values, counts = np.unique(values, return_counts=True)
        return Tally(values, counts.astype(float)), counts
    order = values.argsort()
    rows = Tally(values[order], weights[order])
    firsts = rows.runs(0.0)
    return rows.merged(firsts), np.diff(firsts, append=len(values))


def feature_of(tally: Tally, is_tied: np.ndarray) -> Feature:
    """From distinct values, and whether each belongs to more than one row."""
    values = tally.values
    centre, intervals = float(values[len(values) // 2]), np.column_stack([values, values])
    if len(values) == 1:
        return Feature(centre)
    if tolerance := tie_tolerance(values):
        firsts = tally.runs(tolerance)
        lasts = np.append(firsts[1:], len(values)) - 1
        intervals = np.column_stack([values[firsts], values[lasts]])
        tally, is_tied = tally.merged(firsts), is_tied[firsts] | (lasts > firsts)
    total, row_weight = tally.weights.sum(), _row_weight(tally.weights, is_tied)
    if not is_tied.any():
        seen = Tally(tally.values, tally.weights / total)
        return Feature(centre, peak_deviation(*tally), seen=seen, row_weight=row_weight)
    step, has_levels = _step_of(tally, is_tied)
    levels = tally.values if has_levels else np.empty(0)
    feature = Feature(centre, 1.0, step, levels, tolerance=tolerance, row_weight=row_weight)
    untied = feature.without_atoms(tally)
    atoms = intervals[untied.weights < tally.weights]
    seen = Tally(untied.values, untied.weights / total)
    return replace(feature, deviation=peak_deviation(*untied), atoms=atoms, seen=seen)


def _row_weight(weights: Floats, is_tied: np.ndarray) -> float:
    """That of a light value, or of a single row if those are heavier on average over the weight."""
    singles = weights[~is_tied]
    single = singles @ (singles / singles.sum()) if len(singles) else 0.0
    light = np.partition(weights, len(weights) // 4)[len(weights) // 4] if is_tied.any() else 0.0
    return float(max(single, light, 1e-12 * weights.max()))  # so that its square is no zero


def _step_of(tally: Tally, is_tied: np.ndarray) -> tuple[float, bool]:
    """The step, and whether the values are a few levels.

    A gap counts as the root of its lighter end, so neither atoms nor a long tail have much say.
    """
    values, weights = tally
    gaps, says = np.diff(values), np.sqrt(np.minimum(weights[1:], weights[:-1]) / weights.max())
    is_between_ties = is_tied[1:] & is_tied[:-1]
    if says @ is_between_ties > says.sum() / 2:
        order = gaps.argsort()
        ranks = says[order].cumsum()
        step = float(gaps[order[ranks.searchsorted(ranks[-1] / 2)]])
    else:
        step = grid_step(values)
    if not step or weights @ is_tied < 2 / 3 * weights.sum():
        return step, False
    shares, offsets = weights / weights.sum(), values - values[weights.argmax()]
    places = offsets.clip(-1e9 * step, 1e9 * step) / step
    is_narrow = shares @ places**2 - (shares @ places) ** 2 < _LEAST_STEPS**2
    are_few = says.sum() ** 2 / (says @ says) + 1 <= _MOST_LEVELS
    if not (are_few or (is_narrow and grid_step(values))):
        return step, False
    return min(step, gaps[is_between_ties].min(initial=step)), True
