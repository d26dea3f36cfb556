"""One feature, reduced to the few rows that a selector needs."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.lattice import Lattice
from kernsmooth._core.rules import robust_spreads, standard_deviations
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors import ties
from kernsmooth._core.selectors.pairs import (
    STARTS_PER_BANDWIDTH,
    Pairs,
    ceilings_in,
    lags_on_a_line,
)
from kernsmooth._core.selectors.problem import Condensed, Problem
from kernsmooth._core.selectors.rounding import LEAST_STEPS, common_step, glance
from kernsmooth._core.summary import WEIGHT, summarise
from kernsmooth._loops.jit import Floats

_MOST_UNBINNED = 2**15
_BINS_PER_START = 4
_CROWD = 8  # rows in a tile
_LEAST_BINS, _ENOUGH_BINS = 2.0, 6.0  # in a bandwidth
_NORMAL_IQR = 1.349
_REFINEMENT = 16
_DEEPEST = 1e-9  # of the start, for a density that is infinite at a point


class View:
    """The rows of one feature as a selector sees them: binned finely, if they are many."""

    def __init__(self, problem: Problem, start: float, step: float, detail: int = 1) -> None:
        self._arguments, self.sample, self.step = (
            (problem, start, step, detail),
            problem.sample,
            step,
        )
        if problem.condensed is None and len(self.sample.points) > _MOST_UNBINNED:
            problem = _binned(problem, start / _BINS_PER_START / detail)
        self.problem = problem
        self._bin_width = 0.0 if problem.condensed is None else problem.condensed.bin_widths.item()
        n, ceiling = self.sample.totals.n_effective, ceilings_in(problem.domain).item()
        floor = max(LEAST_STEPS * step, _LEAST_BINS * self._bin_width, _DEEPEST * start)
        lags = lags_on_a_line(problem, start)
        self.pairs = Pairs(lags, 1, n, 1 / n, start, min(floor, ceiling), ceiling)

    def finer_for(self, bandwidth: float) -> "View | None":
        """A finer view, if this one is too coarse for the bandwidth and the rows are at hand."""
        problem, start, step, detail = self._arguments
        if problem is self.problem or bandwidth > _ENOUGH_BINS * self._bin_width:
            return None
        return View(problem, start, step, detail * _REFINEMENT)


class Feature:
    """A problem of one feature, both as it is given and with its ties dealt with."""

    def __init__(self, problem: Problem) -> None:
        self._given = self._untied = problem
        self.has_ties, self.step, self.atoms = False, 0.0, np.empty(0)
        self.centre = self._spacing = 0.0
        if problem.condensed is not None:
            self._read_nodes(problem.sample, problem.condensed)
        elif len(problem.sample.points) > _MOST_UNBINNED:
            self._skim(problem.sample)
        else:
            self._read_rows(problem.sample)

    @property
    def is_constant(self) -> bool:
        return self._spacing == 0

    @cached_property
    def untied(self) -> View:
        return self._view(self._untied)

    @cached_property
    def given(self) -> View:
        return self.untied if self._given.sample is self._untied.sample else self._view(self._given)

    def robust_spread(self) -> float:
        """R's pilot scale: the lesser of the standard deviation and the scaled quartile range."""
        view = self.given
        if self.has_ties or view.problem.condensed is None:
            return robust_spreads(view.sample, _NORMAL_IQR).item()
        nodes = _distinct(view.problem.sample)  # they give it to five digits, without another pass
        marks = _sixteenths(nodes)
        return min(standard_deviations(nodes).item(), (marks[12] - marks[4]) / _NORMAL_IQR)

    def _view(self, problem: Problem) -> View:
        n = max(problem.sample.totals.n_effective, 1.0)
        normal_bandwidth = self._spacing / math.sqrt(2 * math.pi) * n**-0.2
        return View(problem, normal_bandwidth / STARTS_PER_BANDWIDTH, self.step)

    def _skim(self, sample: Sample) -> None:
        """Sort all of many rows only if a glance shows ties that binning would not resolve."""
        few = glance(sample)
        distinct = _distinct(few)
        values, n_ties = distinct.points[:, 0], len(few.points) - len(distinct.points)
        if n_ties <= 1 and not (ties.has_repeats(sample) and ties.is_heavy(sample).any()):
            self.has_ties = ties.has_repeats(sample)
            self._settle(ties.with_noise(sample, sample.totals.squared_weight), distinct)
        elif n_ties > 4 * len(values) > 8 and (step := common_step(values, 1e-9)):
            self._read_grid(_binned(self._given, step / 8).sample, values[len(values) // 2], step)
        else:
            self._read_rows(sample)

    def _read_rows(self, sample: Sample) -> None:
        untied = distinct = _distinct(sample)
        self.has_ties = len(distinct.points) < sample.totals.n_rows or ties.has_repeats(sample)
        if self.has_ties:
            self.step = common_step(distinct.points[:, 0])
            untied = ties.without_copies(ties.without_atoms(distinct), self.step)
            # With no grid to spread them over, all heavy values count as atoms.
            is_atom = untied.weights != distinct.weights if self.step else ties.is_heavy(distinct)
            self.atoms = distinct.points[is_atom, 0]
        self._given = replace(self._given, sample=distinct, condensed=None)
        self._settle(untied, untied)

    def _read_grid(self, nodes: Sample, origin: float, step: float) -> None:
        """Give nodes that are much finer than the rounding back to the values they came from."""
        snapped = origin + ((nodes.points - origin) / step).round() * step
        self._read_rows(replace(nodes, points=self._given.domain.folded(snapped)))

    def _read_nodes(self, sample: Sample, condensed: Condensed) -> None:
        """Ties show only in the raw rows that a stream has kept."""
        bin_width = float(condensed.bin_widths[0])
        values, counts = np.unique(condensed.raw_points, return_counts=True)
        if len(values) == 1 and np.ptp(sample.points) <= 4 * bin_width:
            return
        self.has_ties, self.step = True, common_step(values) if counts.max() > 1 else 0.0
        if self.step > 4 * bin_width:
            self._read_grid(sample, values[counts.argmax()], self.step)
            return
        untied, self.atoms = ties.without_binned_atoms(sample, values[counts > 2], 2 * bin_width)
        self._settle(ties.with_noise(untied, untied.totals.squared_weight), _distinct(untied))

    def _settle(self, untied: Sample, distinct: Sample) -> None:
        self._untied = replace(self._given, sample=untied)
        marks = _sixteenths(distinct)
        # The spacing is roughly one over the highest density.
        short_stretch = np.sort(np.diff(marks))[2]
        self.centre = float(marks[8])
        self._spacing = float(16 * short_stretch or marks[-1] - marks[0])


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
    if sample.weights is None:
        return ties.merged_runs(replace(sample, points=np.sort(sample.points[:, 0])[:, None]))
    return ties.merged_runs(sample.take(np.argsort(sample.points[:, 0])))


def _sixteenths(distinct: Sample) -> Floats:
    """The 17 quantiles from the first value to the last, interpolated between values."""
    assert distinct.weights is not None
    ranks = distinct.weights.cumsum() - distinct.weights / 2
    marks = ranks[0] + (ranks[-1] - ranks[0]) / 16 * np.arange(17)
    return np.interp(marks, ranks, distinct.points[:, 0])


def _binned(problem: Problem, bin_width: float) -> Problem:
    sample = problem.sample
    points, values, n_nodes = summarise(sample, Lattice((1 / bin_width,), _CROWD)).as_rows()
    points = points if problem.domain.is_open else problem.domain.folded(points)
    condensed = Condensed(n_nodes, np.array([bin_width]), points[:0], None)
    return replace(
        problem, sample=Sample(points, values[WEIGHT], sample.totals), condensed=condensed
    )
