"""The "auto" bandwidth: what each kind of feature allows, and then the least risk within that."""

from collections.abc import Sequence

import numpy as np

from kernsmooth._core.asymmetric.chen import (
    CHEN_METHODS,
    QUARTILES,
    bandwidth_for,
    typical_distance,
)
from kernsmooth._core.asymmetric.column import Column
from kernsmooth._core.asymmetric.dependence import variance_inflations
from kernsmooth._core.asymmetric.risk import Candidates, candidates, least_risk
from kernsmooth._core.asymmetric.sketch import Sketch
from kernsmooth._core.description.features import MOST_SORTED_ROWS, Feature, Tally, feature_of
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

_GLIMPSED = 2**12  # quantiles, which stand for more values
# Chen's kernels narrow towards a bound. On rounded data all but this share of them span this much
# of a step, which leaves a ripple of 1e-4.
_COMBED_SHARE, _LEAST_STEPS = 0.1, 0.7


def automatic_bandwidth(
    sample: Sample, columns: Sequence[Column], n_rows: float, method: str, bounds: Floats
) -> Floats:
    """For a Gaussian kernel or Chen's, and rows as noisy as `n_rows` independent ones."""
    varying = [index for index, column in enumerate(columns) if len(column.values) > 1]
    choices = []
    for index in varying:
        column = columns[index]
        may_tie = sample.totals.are_counts or len(column.values) < len(sample.points)
        feature = _described(column, may_tie)
        given = column, feature, n_rows, method, bounds[index]
        is_alone = len(varying) == 1
        choices.append(_kept_apart(*given) if feature.has_levels else _smoothed(*given, is_alone))
    bandwidths = np.zeros(len(columns))
    inflations = variance_inflations(sample, columns, varying, n_rows)
    bandwidths[varying] = least_risk(choices, inflations, n_rows, method)
    return bandwidths


def _described(column: Column, may_tie: bool) -> Feature:
    if len(column.values) <= MOST_SORTED_ROWS:
        return feature_of(Tally(column.values, column.weights), may_tie & (column.weights > 1))
    picks = column.index_of_share((np.arange(_GLIMPSED) + 0.5) / _GLIMPSED)
    picks, counts = np.unique(picks, return_counts=True)
    return feature_of(Tally(column.values[picks], counts.astype(float)), counts > 1)


def _kept_apart(
    column: Column, feature: Feature, n_rows: float, method: str, bounds: Floats
) -> Candidates:
    bandwidth = feature.level_bandwidth(n_rows)
    if method in CHEN_METHODS:
        distance = max(typical_distance(column.quantiles(QUARTILES), bounds), feature.step)
        bandwidth = bandwidth_for(bandwidth, distance, bounds)
    else:
        bandwidth /= 2  # a kernel's wider side has up to twice the bandwidth
    n_groups = np.sqrt(column.weights / column.total_weight).sum() ** 2
    return Candidates(np.array([bandwidth]), np.zeros(1), np.array([n_groups]))


def _smoothed(
    column: Column, feature: Feature, n_rows: float, method: str, bounds: Floats, is_alone: bool
) -> Candidates:
    sketch = Sketch(column, feature.atoms, n_rows, bounds)
    # Few rows cannot show that a kernel is too wide, so the widest grows from a rule of thumb.
    least, most = sketch.resolution, sketch.spread * sketch.n_rows ** (1 / 6) / 2
    step = feature.step
    if method in CHEN_METHODS:
        distance = typical_distance(sketch.quantiles(QUARTILES), bounds)
        least, most = (bandwidth_for(width, distance, bounds) for width in (least, most))
        ends = sketch.quantiles(np.array([_COMBED_SHARE, 1 - _COMBED_SHARE]))
        step = bandwidth_for(_LEAST_STEPS * step, np.abs(ends - bounds).min(), bounds)
    return candidates(sketch, method, min(max(least, step), most), most, is_alone)
