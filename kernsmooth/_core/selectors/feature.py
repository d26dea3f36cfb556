"""One feature, reduced to the few rows that a selector needs."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.lattice import Lattice
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors import ties
from kernsmooth._core.selectors.pairs import Pairs, ceilings_in, lags_on_a_line
from kernsmooth._core.selectors.problem import Condensed, Problem
from kernsmooth._core.selectors.rounding import LEAST_STEPS, common_step, glance
from kernsmooth._core.summary import WEIGHT, summarise
from kernsmooth._loops.jit import Floats

_MOST_UNBINNED = 2**15
_SPACINGS_PER_START = 16  # at n = 1; normal data need a bandwidth seven times the start
_BINS_PER_START = 12
_CROWD = 24  # rows in a tile: fewer are cheaper to keep than its nodes
_LEAST_BINS = 2.0  # in a bandwidth
_DEEPEST = 1e-9  # of the start, for a density that is infinite at a point


class View:
    """The rows of one feature as a selector sees them: binned finely, if they are many."""

    def __init__(self, problem: Problem, spacing: float, step: float, may_bin: bool = True) -> None:
        self.sample, self.step, self._spacing = problem.sample, step, spacing
        n, ceiling = self.sample.totals.n_effective, float(ceilings_in(problem.domain)[0])
        start = spacing * max(n, 1.0) ** -0.2 / _SPACINGS_PER_START
        self._is_binned_here = (
            may_bin and problem.condensed is None and len(self.sample.points) > _MOST_UNBINNED
        )
        self.problem = (
            _binned(problem, start / _BINS_PER_START) if self._is_binned_here else problem
        )
        floor = max(LEAST_STEPS * step, _LEAST_BINS * self._bin_width, _DEEPEST * start)
        lags = lags_on_a_line(self.problem, start)
        self.pairs = Pairs(lags, 1, n, 1 / n, start, min(floor, ceiling), ceiling)

    @property
    def _bin_width(self) -> float:
        return (
            0.0 if self.problem.condensed is None else float(self.problem.condensed.bin_widths[0])
        )

    def finer_for(self, bandwidth: float) -> "View | None":
        """The rows themselves, if they were binned too coarsely for this bandwidth."""
        if not self._is_binned_here or bandwidth > 2 * _LEAST_BINS * self._bin_width:
            return None
        unbinned = replace(self.problem, sample=_distinct(self.sample), condensed=None)
        return View(unbinned, self._spacing, self.step, may_bin=False)


class Feature:
    """A problem of one feature, both as it is given and with its ties dealt with."""

    def __init__(self, problem: Problem) -> None:
        self._given = self._untied = problem
        self.step, self.atoms = 0.0, np.empty(0)
        self.centre = self._spacing = 0.0
        if problem.condensed is not None:
            self._read_nodes(problem.sample, problem.condensed)
        elif len(problem.sample.points) <= _MOST_UNBINNED or not self._skim(problem.sample):
            self._read_rows(problem.sample)

    @property
    def is_constant(self) -> bool:
        return self._spacing == 0

    @cached_property
    def untied(self) -> View:
        return View(self._untied, self._spacing, self.step)

    @cached_property
    def given(self) -> View:
        if self._given.sample is self._untied.sample:
            return self.untied
        return View(self._given, self._spacing, self.step)

    def _skim(self, sample: Sample) -> bool:
        """Do without sorting all the rows, if a glance shows no ties that could matter."""
        few = glance(sample)
        distinct = _distinct(few)
        if len(few.points) - len(distinct.points) > 1 or ties.may_count_atom(sample):
            return False
        self.centre, self._spacing = _centre_and_spacing(distinct)
        untied = ties.with_noise(sample, sample.totals.squared_weight)
        self._untied = replace(self._given, sample=untied)
        return True

    def _read_rows(self, sample: Sample) -> None:
        untied = distinct = _distinct(sample)
        if len(distinct.points) < len(sample.points) or ties.has_repeats(sample):
            self.step = common_step(distinct.points[:, 0])
            untied = ties.without_copies(ties.without_atoms(distinct), self.step)
            is_atom = untied.weights != distinct.weights
            if not self.step:  # with no grid to spread them over, all heavy values are atoms
                is_atom = distinct.weights > np.float64(
                    max(ties.least_atom(sample.totals), 4 * sample.totals.own_weight)
                )
            self.atoms = distinct.points[is_atom, 0]
        self.centre, self._spacing = _centre_and_spacing(untied)
        self._given = replace(self._given, sample=distinct, condensed=None)
        self._untied = replace(self._given, sample=untied)

    def _read_nodes(self, sample: Sample, condensed: Condensed) -> None:
        """Ties show only in the raw rows that a stream has kept."""
        bin_width = float(condensed.bin_widths[0])
        values, counts = np.unique(condensed.raw_points, return_counts=True)
        if len(values) == 1 and np.ptp(sample.points) <= 4 * bin_width:
            return
        self.step = step = common_step(values) if counts.max() > 1 else 0.0
        if step > 4 * bin_width:  # every node can be given back to the value that it came from
            origin = values[counts.argmax()]
            snapped = origin + ((sample.points - origin) / step).round() * step
            self._read_rows(replace(sample, points=self._given.domain.folded(snapped)))
            return
        untied, self.atoms = ties.without_binned_atoms(sample, values[counts > 2], 2 * bin_width)
        untied = ties.with_noise(untied, untied.totals.squared_weight)
        self.centre, self._spacing = _centre_and_spacing(_distinct(untied))
        self._untied = replace(self._given, sample=untied)


def restricted(problem: Problem, features: list[int]) -> Problem:
    """The same problem, for some of its features in ascending order."""
    sample, domain, condensed = problem.sample, problem.domain, problem.condensed
    if len(features) == sample.n_features:
        return problem
    only = slice(features[0], features[0] + 1) if len(features) == 1 else features  # spares a copy
    if condensed is not None:
        widths, raw_points = condensed.bin_widths[only], condensed.raw_points[:, only]
        condensed = condensed._replace(bin_widths=widths, raw_points=raw_points)
    domain = Domain(domain.bounds[only], domain.periods[only])
    return Problem(
        replace(sample, points=sample.points[:, only]), problem.scheme, domain, condensed
    )


def _distinct(sample: Sample) -> Sample:
    values = sample.points[:, 0]
    if sample.weights is None:
        return ties.merged_runs(np.sort(values)[:, None], None, sample.totals)
    order = np.argsort(values)
    return ties.merged_runs(values[order, None], sample.weights[order], sample.totals)


def _centre_and_spacing(distinct: Sample) -> tuple[float, float]:
    """A value in the middle, and roughly one over the highest density; 0 for a single value."""
    assert distinct.weights is not None
    values, weights = distinct.points[:, 0], distinct.weights
    ranks = weights.cumsum() - weights / 2
    marks = np.interp(ranks[0] + (ranks[-1] - ranks[0]) / 16 * np.arange(17), ranks, values)
    short_stretch = np.sort(np.diff(marks))[2]
    return float(marks[8]), float(16 * short_stretch or values[-1] - values[0])


def _binned(problem: Problem, bin_width: float) -> Problem:
    sample = problem.sample
    points, values, n_nodes = summarise(sample, Lattice((1 / bin_width,), _CROWD)).as_rows()
    points = points if problem.domain.is_open else problem.domain.folded(points)
    condensed = Condensed(n_nodes, np.array([bin_width]), points[:0], None)
    return replace(
        problem, sample=Sample(points, values[WEIGHT], sample.totals), condensed=condensed
    )
