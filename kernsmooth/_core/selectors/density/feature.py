"""Reading one feature: its rounding, its atoms, and the size of bandwidth that it may need."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.rules import robust_spreads, standard_deviations
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.density import ties
from kernsmooth._core.selectors.density.pairs import STARTS_PER_BANDWIDTH
from kernsmooth._core.selectors.density.view import MOST_UNBINNED_ROWS, View, binned
from kernsmooth._core.selectors.problem import Condensed, Problem, Selection
from kernsmooth._core.selectors.rounding import LEAST_STEPS, common_step, glance
from kernsmooth._loops.jit import Floats

_NORMAL_IQR = 1.349
_COLLAPSE = 2.0  # ties may narrow a textbook selector's bandwidth this much


class Feature:
    """A problem of one feature, both as it is given and with its ties dealt with."""

    def __init__(self, problem: Problem) -> None:
        self._given = self._untied = problem
        self.has_ties, self.step, self.atoms = False, 0.0, np.empty(0)
        self.centre = self._spacing = 0.0
        if problem.condensed is not None:
            self._read_nodes(problem.sample, problem.condensed)
        elif len(problem.sample.points) > MOST_UNBINNED_ROWS:
            self._skim(problem.sample)
        else:
            self._read_rows(problem.sample)

    @property
    def is_constant(self) -> bool:
        return self._spacing == 0

    @cached_property
    def untied(self) -> View:
        n = max(self._untied.sample.totals.n_effective, 1.0)
        normal_bandwidth = self._spacing / math.sqrt(2 * math.pi) * n**-0.2
        return View(self._untied, normal_bandwidth / STARTS_PER_BANDWIDTH, self.step)

    def textbook_selection(self, select: Callable[[View], Selection]) -> Selection:
        """For the rows as they are given, unless their ties make the bandwidth collapse."""
        untied = self.untied.selection(select)
        if self._given.sample is self._untied.sample:
            return untied
        view = replace(self.untied, source=self._given, least=untied.bandwidth.item() / _COLLAPSE)
        given = view.selection(select)
        return given if given.bandwidth > max(view.least, LEAST_STEPS * self.step) else untied

    def robust_spread(self) -> float:
        """R's pilot scale: the lesser of the standard deviation and the scaled quartile range."""
        given, condensed = self._given.sample, self._given.condensed
        if not self.has_ties and self.untied.problem.condensed is not None:
            nodes = _distinct(self.untied.problem.sample)  # five digits, without another pass
            marks = _sixteenths(nodes)
            return min(standard_deviations(nodes).item(), (marks[12] - marks[4]) / _NORMAL_IQR)
        spread = robust_spreads(given, _NORMAL_IQR).item()
        if condensed is not None and spread < 3 * condensed.bin_widths:  # the quartiles are tied
            return standard_deviations(given).item()
        return spread

    def _skim(self, sample: Sample) -> None:
        """Sort all of many rows only if a glance shows ties that binning would not resolve."""
        few = glance(sample)
        distinct = _distinct(few)
        values, n_ties = distinct.points[:, 0], len(few.points) - len(distinct.points)
        if n_ties <= 1 and not (ties.has_repeats(sample) and ties.is_heavy(sample).any()):
            self.has_ties = ties.has_repeats(sample)
            self._settle(ties.with_noise(sample, sample.totals.squared_weight), distinct)
        elif n_ties > 4 * len(values) > 8 and (step := common_step(values, 1e-9)):
            nodes = binned(self._given, np.array([step / 8])).sample
            self._read_grid(nodes, values[len(values) // 2], step)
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
    sample = replace(sample, points=sample.points[:, only])
    return Problem(sample, problem.scheme, domain, condensed)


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
