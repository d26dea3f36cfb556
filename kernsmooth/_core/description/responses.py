"""The noise of a regression's rows: exact copies are counted, and the rest is measured."""

import math
from dataclasses import replace

import numpy as np

from kernsmooth._core.description import frequencies
from kernsmooth._core.description.copies import counted, counted_rows, kish_effect
from kernsmooth._core.description.dependence import design_effect
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.reading import Reading
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._loops.jit import Floats

_LEAST_WEIGHT = 1e-12  # of the greatest: lighter rows change no sum, and their squares underflow
_SAME_CENTROID = 2.0**-10  # bins: the nodes around a tie differ by rounding alone
_AGREEING = (0.5, 1.5)  # the subsample's excess, and its effect, over what the nodes' would give
_APART = 2.5  # bins between a feature's values, from which its nodes hardly share rows


def of_evidence(evidence: Evidence, totals: Totals) -> Reading:
    (some, ties, _), blurs = evidence.subsample, np.zeros(evidence.sample.n_features)
    is_whole = len(some.points) == totals.n_rows and some.responses is not None
    if evidence.n_nodes and is_whole:
        groups, copies = counted_rows(replace(some, totals=totals))
    else:
        groups, copies = counted(evidence, totals)
        if evidence.n_nodes and not (blurs := _blurs(evidence)).all():
            homes = _homes(groups, evidence, blurs == 0)
            groups = groups.in_cells(_SAME_CENTROID * evidence.bin_widths, homes)
    groups = _heavy(groups)
    middle = groups.in_middle().ordered()
    left, ceiling, *_ = design_effect(middle, blurs)
    if evidence.n_nodes and ties is None and not is_whole and some.responses is not None:
        of_weights = kish_effect(totals) / (copies or 1.0)
        left = left or (of_weights if ceiling > of_weights / 4 else 1.0)  # a table would be evener
        left = _checked(left, some, of_weights)
    # With one row to a point, the responses say nothing of the weights, but the points may.
    is_table = groups.size == totals.n_rows < totals.n_effective and _are_frequencies(evidence)
    groups = middle if middle.size == groups.size else groups
    groups = groups._replace(squares=groups.squares * (left or 1.0))
    return Reading(left * (copies or 1.0) if left else copies, ceiling, is_table, groups)


def _checked(effect: float, some: Sample, of_weights: float) -> float:
    """Nodes that a given bandwidth has spaced may be too coarse to tell noise from the curve.

    A subsample is not, and shows its share of any dependence between different rows.
    """
    groups, copies = counted_rows(replace(some, totals=replace(some.totals, are_counts=False)))
    found, ceiling, *_ = design_effect(_heavy(groups).ordered(), np.zeros(some.n_features))
    seen, share = (found or 1.0) * (copies or 1.0), len(some.points) / some.totals.n_rows
    expected = 1 + share * max(effect / of_weights - 1, 0.0)
    most = max(seen, ceiling * (copies or 1.0))  # a small effect is not seen, but leaves a trace
    if _AGREEING[0] * (expected - 1) <= most - 1 and seen < _AGREEING[1] * expected:
        return effect
    return of_weights * (1 + (seen - 1) / share)


def _are_frequencies(evidence: Evidence) -> bool:
    """Whether the weights vary from point to point as counts of independent rows do."""
    totals, counts = evidence.sample.totals, evidence.sample.weights
    if counts is None or not (found := frequencies.of_evidence(evidence, totals)).is_table:
        return False
    return bool(found.effect == frequencies.common_repeats(counts) < counts.max())


def _heavy(groups: Groups) -> Groups:
    is_heavy = groups.weights > _LEAST_WEIGHT * groups.weights.max()
    return groups if is_heavy.all() else groups.take(is_heavy)


def _homes(groups: Groups, evidence: Evidence, are_apart: np.ndarray) -> Floats:
    """Where a feature's values lie apart: the one that most of each node's rows have."""
    (some, ties, _), homes = evidence.subsample, groups.points.copy()
    for feature in np.flatnonzero(are_apart):
        values, column = np.unique((ties or some).points[:, feature]), homes[:, feature]
        nearest = values[(values[:-1] + np.diff(values) / 2).searchsorted(column)]
        is_near = np.abs(nearest - column) < _APART / 2 * evidence.bin_widths[feature]
        column[is_near] = nearest[is_near]
    return homes


def _blurs(evidence: Evidence) -> Floats:
    """For each feature, how much the groups overlap along it: 1 if all are cubic nodes."""
    some, ties, _ = evidence.subsample
    gaps = [np.diff(np.unique(column)) for column in (ties or some).points.T]
    usual = np.array([np.median(gap) if len(gap) else 0.0 for gap in gaps])
    share = evidence.n_nodes / len(evidence.sample.points)
    # Lower splines overlap less; with simple binning, a trace still marks the groups as nodes.
    share *= math.sqrt((evidence.spline.order - 1) / 3) + 1e-9
    return np.where(usual < _APART * evidence.bin_widths, share, 0.0)
