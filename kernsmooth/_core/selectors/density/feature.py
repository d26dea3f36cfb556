"""Reading one feature: its rounding, its atoms, and the size of bandwidth that it may need."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernsmooth._core.rules import robust_spreads, standard_deviations
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.density import ties
from kernsmooth._core.selectors.density.pairs import STARTS_PER_BANDWIDTH
from kernsmooth._core.selectors.density.view import View
from kernsmooth._core.selectors.problem import Problem, Selection
from kernsmooth._core.selectors.rounding import LEAST_STEPS, common_step
from kernsmooth._loops.jit import Floats

_NORMAL_IQR = 1.349
_COLLAPSE = 2.0  # ties may narrow a textbook selector's bandwidth this much


class Feature:
    """A problem of one feature, both as it is given and with its ties dealt with."""

    def __init__(self, problem: Problem) -> None:
        self._given = self._untied = problem
        self.has_ties, self.step, self.atoms = False, 0.0, np.empty(0)
        self.centre = self._spacing = 0.0
        table = problem.subsample.ties
        if table is not None and table.is_complete:
            self._read_rows(Sample(table.points, table.weights, problem.sample.totals))
        elif problem.n_nodes:
            self._read_nodes(problem)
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
        given = self._given.sample
        if self._given.n_nodes:  # the weight up to a node lies below the middle of the next gap
            nodes = _distinct(given)
            assert nodes.weights is not None
            ranks, values = nodes.weights.cumsum(), nodes.points[:, 0]
            low, high = np.interp(ranks[-1] * np.array([0.25, 0.75]), ranks, values)
            spread = min(standard_deviations(nodes).item(), (high - low) / _NORMAL_IQR)
        else:
            spread = robust_spreads(given, _NORMAL_IQR).item()
        if spread < 3 * self._given.bin_widths:  # the quartiles are tied
            return standard_deviations(given).item()
        return spread

    def _read_rows(self, sample: Sample) -> None:
        untied = distinct = _distinct(sample)
        self.has_ties = len(distinct.points) < sample.totals.n_rows or ties.has_repeats(sample)
        if self.has_ties:
            self.step = common_step(distinct.points[:, 0])
            untied = ties.without_copies(ties.without_atoms(distinct), self.step)
            # With no grid to spread them over, all heavy values count as atoms.
            is_atom = untied.weights != distinct.weights if self.step else ties.is_heavy(distinct)
            self.atoms = distinct.points[is_atom, 0]
        self._given = self._given.with_rows(distinct)
        self._settle(untied, untied)

    def _read_grid(self, nodes: Sample, origin: float, step: float) -> None:
        """Give nodes that are much finer than the rounding back to the values they came from."""
        snapped = origin + ((nodes.points - origin) / step).round() * step
        self._read_rows(replace(nodes, points=self._given.domain.folded(snapped)))

    def _read_nodes(self, problem: Problem) -> None:
        """Ties show only in the raw rows that a stream has kept."""
        sample, bin_width = problem.sample, float(problem.bin_widths[0])
        values, counts = np.unique(problem.subsample.rows.points, return_counts=True)
        if len(values) == 1 and np.ptp(sample.points) <= 4 * bin_width:
            return
        self.has_ties, self.step = True, common_step(values) if counts.max() > 1 else 0.0
        if self.step > 4 * bin_width:
            self._read_grid(sample, values[counts.argmax()], self.step)
            return
        untied, self.atoms = ties.without_binned_atoms(sample, values[counts > 2], 2 * bin_width)
        squared_weight, table = untied.totals.squared_weight, problem.subsample.ties
        if table is not None and untied.totals.are_counts and not (self.step or len(self.atoms)):
            squared_weight = untied.totals.weight * np.average(table.weights, weights=table.weights)
        self._settle(ties.with_noise(untied, squared_weight), _distinct(untied))

    def _settle(self, untied: Sample, distinct: Sample) -> None:
        self._untied = replace(self._given, sample=untied)
        marks = _sixteenths(distinct)
        # The spacing is roughly one over the highest density.
        short_stretch = np.sort(np.diff(marks))[2]
        self.centre = float(marks[8])
        self._spacing = float(16 * short_stretch or marks[-1] - marks[0])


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
