"""Ties look like infinitely sharp peaks, which drive a selector to zero. They are of three kinds.

- Rounding: the rows are independent, and the bandwidth must stay above the step.
- An atom, such as a sentinel or a mass of zeros: no bandwidth suits it, so it is set aside.
- Copies, as counts or resampling make: they add weight to a row, but no information.
"""

from dataclasses import replace

import numpy as np

from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

_ATOM_RATIO = 4  # of an atom's weight to its neighbours'
# How many times noisier than independent rows the weights must be, for ties to count as copies.
_COPY_RATIO, _ROUNDED_COPY_RATIO = 1.5, 2.5


def has_repeats(sample: Sample) -> bool:
    """Whether a weight stands for several equal rows."""
    totals = sample.totals
    return totals.are_counts and totals.squared_weight * totals.unit > totals.weight


def is_heavy(sample: Sample) -> np.ndarray:
    """Whether each weight is several rows' worth, and adds a sixteenth to the noise of all."""
    assert sample.weights is not None
    totals = sample.totals
    return sample.weights > totals.own_weight * max(totals.n_effective**0.5 / 4, _ATOM_RATIO)


def merged_runs(sample: Sample) -> Sample:
    """One row for each run of equal rows."""
    points, weights, totals = sample.points, sample.weights, sample.totals
    is_first = np.zeros(len(points), bool)
    is_first[0] = True
    for column in points.T:
        is_first[1:] |= column[1:] != column[:-1]
    firsts = np.flatnonzero(is_first)
    if len(firsts) == len(points):
        return Sample(points, np.ones(len(points)) if weights is None else weights, totals)
    if weights is None:
        return Sample(points[firsts], np.diff(firsts, append=float(len(points))), totals)
    return Sample(points[firsts], np.add.reduceat(weights, firsts), totals)


def without_atoms(distinct: Sample) -> Sample:
    """Ordered, distinct rows, with each atom cut down to the weight of its neighbours."""
    weights = distinct.weights
    assert weights is not None
    heavy = np.flatnonzero(is_heavy(distinct))
    last = len(weights) - 1
    around = last - abs(last - abs(heavy[:, None] + np.arange(-2, 3)))  # mirrored at the ends
    usual = np.sort(weights[around.clip(0)], axis=1)[:, 2]
    is_atom = weights[heavy] > _ATOM_RATIO * usual
    if not is_atom.any():
        return distinct
    weights = weights.copy()
    weights[heavy[is_atom]] = usual[is_atom]
    return _reweighted(distinct, weights)


def without_binned_atoms(nodes: Sample, suspects: Floats, radius: float) -> tuple[Sample, Floats]:
    """The same for binned rows of one feature, and those of the `suspects` that were atoms."""
    assert nodes.weights is not None
    weights, atoms = nodes.weights.copy(), []
    for suspect in suspects:
        radii = np.abs(nodes.points[:, 0] - suspect) / radius
        weight, beside = weights[radii < 1].sum(), weights[(radii >= 1) & (radii < 5)].sum()
        usual = max(beside / 4, nodes.totals.own_weight)
        if weight > _ATOM_RATIO * usual:
            weights[radii < 1] *= usual / weight
            atoms.append(suspect)
    return _reweighted(nodes, weights) if atoms else nodes, np.array(atoms)


def _reweighted(sample: Sample, weights: Floats) -> Sample:
    """With lower weights, as if rows had been dropped."""
    totals, weight = sample.totals, float(weights.sum())
    squared_weight = totals.squared_weight * weight / totals.weight
    return Sample(
        sample.points, weights, replace(totals, weight=weight, squared_weight=squared_weight)
    )


def without_copies(distinct: Sample, step: float = 0.0) -> Sample:
    """Distinct rows, with the size of the independent sample that would be as noisy.

    With a `step`, they are the ascending values of one feature.
    """
    weights = distinct.weights
    assert weights is not None
    if not step:
        return with_noise(distinct, float(np.square(weights).sum()))
    # Second differences along the grid remove the density, and leave the noise.
    gaps = np.minimum(np.diff(distinct.points[:, 0]), 3 * step) / step
    on_grid = np.bincount(np.append(0, gaps.round().cumsum()).astype(np.int64), weights)
    noise = float(np.square(np.diff(on_grid, 2)).sum()) / 6
    return with_noise(distinct, noise, _ROUNDED_COPY_RATIO)


def with_noise(sample: Sample, squared_weight: float, least_ratio: float = _COPY_RATIO) -> Sample:
    """With Kish's size for this sum of squares, if that is clearly the smaller."""
    totals = sample.totals
    if squared_weight <= least_ratio * (1 + 1e-9) * totals.weight * totals.own_weight:
        return sample
    squared_weight = min(squared_weight, totals.weight**2 / 1.01)
    return replace(sample, totals=replace(totals, squared_weight=squared_weight, are_counts=False))
