"""How noisy the rows really are, and so what their weights mean.

Sums over independent rows have a known variance. Copies, survey weights that pass for counts,
clusters and autocorrelation multiply it by a design effect, and ties that arise by chance do not.
The effect is measured, and an exact figure takes its place where the rows offer one that agrees.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kernsmooth._core.description import frequencies, responses
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.reading import MOST_REPEATS, Reading
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.ties import merged_ties
from kernsmooth._loops.jit import Floats


@dataclass(frozen=True)
class Noise:
    totals: Totals  # with the weights as they are read
    design_effect: float = 1.0  # multiplies the variance that independent rows would have
    groups: Groups | None = None  # a regression's rows, whose squares include that effect
    as_repeats: "Noise | None" = None  # the same for repeated rows, if the weights are few counts

    @property
    def n_effective(self) -> float:
        return self.totals.n_effective

    @property
    def n_independent(self) -> float:
        """How many independent rows of equal weight would be as noisy."""
        return self.n_effective / self.design_effect

    @property
    def independent_totals(self) -> Totals:
        """The totals of that many rows."""
        if self.design_effect == 1:
            return self.totals
        squared_weight = self.totals.weight**2 / self.n_independent
        return replace(self.totals, squared_weight=squared_weight, are_counts=False)


def reads_weights(totals: Totals, weighting: str) -> bool:
    """Whether it takes a measurement to tell what the weights mean."""
    has_repeats = totals.squared_weight * totals.unit > totals.weight
    return weighting == "auto" and totals.are_counts and has_repeats


def noise_of(evidence: Evidence, weighting: str) -> Noise:
    """For a density or a regression, whichever the evidence is of."""
    kind = frequencies if evidence.sample.responses is None else responses
    measure = partial(kind.of_evidence, evidence)
    return _noise(measure, evidence.sample.totals, weighting, partial(_rows_tie, evidence))


def noise_of_values(values: Floats, weights: Floats, totals: Totals, weighting: str) -> Noise:
    """From ascending, distinct values of one feature with their summed weights; some will do."""
    measure = partial(frequencies.of_values, values, weights)
    return _noise(measure, totals, weighting, lambda: 2 * len(values) < totals.n_rows)


def _noise(
    measure: Callable[[Totals], Reading],
    totals: Totals,
    weighting: str,
    rows_tie: Callable[[], bool],
) -> Noise:
    relative = replace(totals, are_counts=False)
    if weighting != "auto" or not totals.are_counts:
        found = measure(relative)  # only dependence between different rows is in question
        effect, groups = _bounded(found.effect, totals), found.groups
        if groups is not None and totals.are_counts:
            groups = groups._replace(squares=groups.weights * (effect / totals.unit))
        return Noise(totals, effect, groups)
    found = measure(totals)
    effect, kish_effect = _bounded(found.effect, totals), totals.n_effective / relative.n_effective
    if not reads_weights(totals, weighting) or not _are_relative(found, kish_effect, rows_tie):
        return Noise(totals, effect, found.groups)
    if kish_effect > MOST_REPEATS:
        return _noise(measure, relative, "relative", rows_tie)
    left = 1.0 if math.isclose(effect, kish_effect) else effect / kish_effect
    return Noise(relative, left, found.groups, Noise(totals, effect))


def _are_relative(found: Reading, kish_effect: float, rows_tie: Callable[[], bool]) -> bool:
    """Whether the effect over counts is nearer to that of relative weights than to 1."""
    middle = max(math.sqrt(kish_effect), kish_effect / 4)
    if found.effect is not None:
        return found.effect > middle and not found.is_table
    # Where noise cannot be told from shape: a table would list no row twice.
    return kish_effect > MOST_REPEATS and found.ceiling > middle and rows_tie()


def _bounded(effect: float | None, totals: Totals) -> float:
    """At least one independent row is left."""
    if effect is None or math.isclose(effect, 1):
        return 1.0
    return max(min(effect, totals.n_effective), 1.0)


def _rows_tie(evidence: Evidence) -> bool:
    """Whether most of the rows that are known as they came have an equal."""
    rows = evidence.sample if evidence.squared_weights is None else evidence.subsample.rows
    if not len(rows.points):  # then rows that outnumber their nodes
        return evidence.sample.totals.n_rows > 2 * len(evidence.sample.points)
    points = rows.points if rows.responses is None else np.c_[rows.points, rows.responses]
    return 2 * len(merged_ties(Sample(points, None, rows.totals)).points) < len(points)
