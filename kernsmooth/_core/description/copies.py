"""A regression's rows in groups that share a point, with exact copies taken for one heavier row."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.reading import MOST_REPEATS, independent_squares
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.ties import Ties, merged_ties
from kernsmooth._loops.jit import Floats

_ATOM = 30  # times the median weight, for a row that also has a fifth of all the squares


class Counted(NamedTuple):
    groups: Groups  # with the copies in their squares
    effect: float | None  # of the copies; None if equal rows may be so by chance


def counted(evidence: Evidence, totals: Totals) -> Counted:
    """With weights read as the totals say."""
    sample, ties = replace(evidence.sample, totals=totals), evidence.subsample.ties
    if evidence.squared_weights is not None:
        return _of_sums(evidence, totals)
    if ties is None or ties.counts.max() > 1:
        return counted_rows(sample)
    ones, zeros = np.ones(len(sample.points)), np.zeros(len(sample.points))
    weights = ones if sample.weights is None else sample.weights
    rows = Ties(sample.points, ones, weights, weights**2, sample.responses, zeros)
    return _as_copies(rows, totals)


def counted_rows(sample: Sample) -> Counted:
    ties, totals = merged_ties(sample), sample.totals
    groups = Groups.of_ties(ties)
    if not groups.scatter.any():  # each point has one response
        return _as_copies(ties, totals)
    rows, is_rare = _with_rare_responses(sample)
    if 2 * rows.weights[is_rare].sum() <= rows.weights.sum() and is_rare.mean() <= 0.9:
        return Counted(groups._replace(squares=independent_squares(ties, totals)), None)
    squares, effect = _squares_of_copies(rows, totals, is_rare)
    # The same points give the same order.
    sums = merged_ties(Sample(rows.points[:, :-1], squares + 1e-300, totals)).weights
    return Counted(groups._replace(squares=sums), effect)


def distinct_rows(sample: Sample) -> Ties:
    """With each response as a last feature."""
    rows = np.c_[sample.points, sample.responses]
    return merged_ties(Sample(rows, sample.weights, sample.totals))


def kish_effect(totals: Totals) -> float:
    """Of taking each row for one, over what the totals take it for."""
    return totals.squared_weight / totals.weight / totals.own_weight


def _as_copies(ties: Ties, totals: Totals) -> Counted:
    squares, effect = _squares_of_copies(ties, totals, np.ones(len(ties.points), bool))
    return Counted(Groups.of_ties(ties)._replace(squares=squares), effect)


def _squares_of_copies(rows: Ties, totals: Totals, are_copies: np.ndarray) -> tuple[Floats, float]:
    """And their effect. Other rows, and atoms such as (0, 0), are copied as often as those are."""
    squares, independent = rows.weights**2, independent_squares(rows, totals)
    is_atom = squares > squares.sum() / 5
    if is_atom.any():
        is_atom &= rows.weights > _ATOM * np.median(rows.weights)
    are_copies = are_copies & ~is_atom
    if not (expected := independent[are_copies].sum()):  # all else is too light to matter
        return independent, 1.0
    effect = float(squares[are_copies].sum() / expected)
    return np.where(are_copies, squares, effect * independent), effect


def _with_rare_responses(sample: Sample) -> tuple[Ties, np.ndarray]:
    """The distinct rows, and whose response occurs nowhere else: chance repeats none of those."""
    rows = distinct_rows(sample)
    _, kinds, counts = np.unique(rows.points[:, -1], return_inverse=True, return_counts=True)
    return rows, counts[kinds] == 1


def _of_sums(evidence: Evidence, totals: Totals) -> Counted:
    """From nodes or the table of ties; or from heavy weights, if responses never repeat."""
    sample, (some, ties, _), effect = evidence.sample, evidence.subsample, None
    if ties is not None and ties.scatter is not None and not ties.scatter.any():
        groups, effect = _as_copies(ties, totals)
        if ties.is_complete:
            return Counted(groups, effect)
    elif kish_effect(totals) > MOST_REPEATS and some.responses is not None:
        effect = kish_effect(totals) if _with_rare_responses(some)[1].mean() > 0.5 else None
    fields = sample.responses, sample.weights, evidence.squared_weights, evidence.scatter
    groups = Groups(sample.points, *cast(tuple[Floats, ...], fields))
    squares = groups.weights / totals.unit if totals.are_counts else groups.squares
    return Counted(groups._replace(squares=squares * (effect or 1.0)), effect)
