"""The noise of a regression's rows: exact copies are counted, and the rest is measured."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from kernsmooth._core.description import frequencies
from kernsmooth._core.description.dependence import design_effect
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.reading import MOST_REPEATS, Reading, independent_squares
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.ties import Ties, merged_ties
from kernsmooth._loops.jit import Floats

_LEAST_WEIGHT = 1e-12  # of the greatest: lighter rows change no sum, and their squares underflow
_SAME_CENTROID = 2.0**-10  # bins: the nodes around a tie differ by rounding alone
_AGREEING = (0.35, 1.5)  # the subsample's effect over the nodes'; it takes a small one for none
_APART = 2.5  # bins between a feature's values, from which its nodes hardly share rows


def of_evidence(evidence: Evidence, totals: Totals) -> Reading:
    groups, copies, blurs = _grouped(evidence, totals)
    found = design_effect(groups, blurs)
    if blurs.any() and evidence.subsample.ties is None:
        kish_effect = totals.squared_weight / totals.weight / totals.own_weight / (copies or 1.0)
        found = found._replace(effect=_checked(found.effect, evidence.subsample.rows, kish_effect))
    effect = copies if found.effect is None else found.effect * (copies or 1.0)
    # With one row to a point, the responses say nothing of the weights, but the points may.
    is_table = groups.size == totals.n_rows < totals.n_effective and _are_frequencies(evidence)
    groups = groups._replace(squares=groups.squares * (found.effect or 1.0))
    return Reading(effect, found.ceiling, is_table, groups)


def _checked(effect: float | None, some: Sample, kish_effect: float) -> float | None:
    """Nodes that a given bandwidth has spaced may be too coarse to tell noise from the curve.

    A subsample is not, and shows its share of any dependence between different rows.
    """
    if some.responses is None:
        return effect
    groups, copies = _of_rows(replace(some, totals=replace(some.totals, are_counts=False)))
    found = design_effect(_ordered(groups), np.zeros(some.n_features)).effect
    seen, share = (found or 1.0) * (copies or 1.0), len(some.points) / some.totals.n_rows
    expected = 1 + share * max((effect or 1.0) / kish_effect - 1, 0.0)
    if _AGREEING[0] < seen / expected < _AGREEING[1]:
        return effect
    return kish_effect * (1 + (seen - 1) / share)


def _are_frequencies(evidence: Evidence) -> bool:
    """Whether the weights vary from point to point as counts of independent rows do."""
    totals, counts = evidence.sample.totals, evidence.sample.weights
    if counts is None or not (found := frequencies.of_evidence(evidence, totals)).is_table:
        return False
    return bool(found.effect == frequencies.common_repeats(counts) < counts.max())


def _grouped(evidence: Evidence, totals: Totals) -> tuple[Groups, float | None, Floats]:
    """The ordered groups that share a point, the effect of the copies in them, and their blur.

    The effect is None if equal rows may be so by chance.
    """
    sample, some = evidence.sample, evidence.subsample.rows
    blurs = np.zeros(sample.n_features)
    if evidence.squared_weights is None:
        groups, copies = _of_rows(replace(sample, totals=totals))
    elif len(some.points) == totals.n_rows and some.responses is not None:
        groups, copies = _of_rows(replace(some, totals=totals))
    else:
        groups, copies = _of_sums(evidence, totals)
        blurs = _blurs(evidence)
    return _ordered(groups), copies, blurs


def _ordered(groups: Groups) -> Groups:
    is_heavy = groups.weights > _LEAST_WEIGHT * groups.weights.max()
    return (groups if is_heavy.all() else groups.take(is_heavy)).ordered()


def _of_rows(sample: Sample) -> tuple[Groups, float | None]:
    ties, totals = merged_ties(sample), sample.totals
    groups, squares = Groups.of_ties(ties), independent_squares(ties, totals)
    if not groups.scatter.any():  # each point has one response
        return groups._replace(squares=groups.weights**2), _effect(groups.weights, squares)
    rows, is_rare = _with_rare_responses(sample)
    if rows.weights[is_rare].sum() <= rows.weights.sum() / 2:
        return groups._replace(squares=squares), None
    squares = independent_squares(rows, totals)
    copies = _effect(rows.weights[is_rare], squares[is_rare])
    squares = np.where(is_rare, rows.weights**2, copies * squares)
    # The same points give the same order.
    sums = merged_ties(Sample(rows.points[:, :-1], squares + 1e-300, totals)).weights
    return groups._replace(squares=sums), copies


def _of_sums(evidence: Evidence, totals: Totals) -> tuple[Groups, float | None]:
    """From nodes, or from the table of ties."""
    sample, copies = evidence.sample, _copies_among_many(evidence, totals)
    fields = sample.responses, sample.weights, evidence.squared_weights, evidence.scatter
    groups = Groups(sample.points, *cast(tuple[Floats, ...], fields))
    if evidence.n_nodes:
        groups = groups.in_cells(_SAME_CENTROID * evidence.bin_widths)
    elif not groups.scatter.any():
        return groups._replace(squares=groups.weights**2), copies
    squares = groups.weights / totals.unit if totals.are_counts else groups.squares
    return groups._replace(squares=squares * (copies or 1.0)), copies


def distinct_rows(sample: Sample) -> Ties:
    """With each response as a last feature."""
    return merged_ties(
        Sample(np.c_[sample.points, sample.responses], sample.weights, sample.totals)
    )


def _with_rare_responses(sample: Sample) -> tuple[Ties, np.ndarray]:
    """The distinct rows, and whose response occurs nowhere else: chance repeats none of those."""
    rows = distinct_rows(sample)
    _, kinds, counts = np.unique(rows.points[:, -1], return_inverse=True, return_counts=True)
    return rows, counts[kinds] == 1


def _effect(weights: Floats, squares: Floats) -> float:
    return float((weights**2).sum() / squares.sum())


def _copies_among_many(evidence: Evidence, totals: Totals) -> float | None:
    """From the table of ties; or else, if responses never repeat by chance, from heavy weights."""
    some, ties, _ = evidence.subsample
    if ties is not None and ties.scatter is not None and not ties.scatter.any():
        return _effect(ties.weights, independent_squares(ties, totals))
    kish_effect = totals.squared_weight / totals.weight / totals.own_weight
    if kish_effect > MOST_REPEATS and some.responses is not None:
        return kish_effect if _with_rare_responses(some)[1].mean() > 0.5 else None
    return None


def _blurs(evidence: Evidence) -> Floats:
    """For each feature, how much the groups overlap along it: 1 if all are cubic nodes."""
    some, ties, _ = evidence.subsample
    gaps = [np.diff(np.unique(column)) for column in (ties or some).points.T]
    usual = np.array([np.median(gap) if len(gap) else 0.0 for gap in gaps])
    share = evidence.n_nodes / len(evidence.sample.points)
    # Lower splines overlap less; with simple binning, a trace still marks the groups as nodes.
    share *= math.sqrt((evidence.spline.order - 1) / 3) + 1e-9
    return np.where(usual < _APART * evidence.bin_widths, share, 0.0)
