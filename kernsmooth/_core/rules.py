"""Rules of thumb for the bandwidth of a Gaussian kernel: weighted, and one per feature."""

import math
from collections.abc import Callable

import numpy as np

from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats, frozen
from kernsmooth._loops.spread import power_sums, rows_between

_PILOT_ROWS = 2**13
_PILOT_MARGIN = 0.02  # four standard errors of the pilot's ranks


def _columns(sample: Sample) -> list[tuple[Floats, Floats]]:
    """Each feature with the weights, as the loops take them."""
    weights = frozen(np.ascontiguousarray(() if sample.weights is None else sample.weights))
    return [(frozen(np.ascontiguousarray(column)), weights) for column in sample.points.T]


def standard_deviations(sample: Sample) -> Floats:
    """With the divisor n - 1, n being the effective size; exactly 0 for a constant feature."""
    n = sample.totals.n_effective
    weight = len(sample.points) if sample.weights is None else sample.weights.sum()
    deviations = np.zeros(sample.n_features)
    for feature, (values, weights) in enumerate(_columns(sample)):
        if (
            unit := values.max() - values.min()
        ) > 0:  # in which squares neither overflow nor vanish
            centre = values[0] + unit * (power_sums(values, weights, values[0], unit)[0] / weight)
            mean, mean_square = np.divide(power_sums(values, weights, centre, unit), weight)
            variance = max(mean_square - mean**2, 0.0)
            deviations[feature] = unit * math.sqrt(variance * n / (n - 1) if n > 1 else variance)
    return deviations


def quantiles(sample: Sample, shares: Floats) -> Floats:
    """R's type 7 quantiles, of shape (len(shares), n_features); counts act as repeated rows.

    Each is the mean of the quantile function over one row's worth of weight, which for whole
    counts interpolates between two order statistics.
    """
    weight = len(sample.points) if sample.weights is None else sample.weights.sum()
    window = weight / min(max(sample.totals.n_effective, 1.0), 1e12)
    starts = np.asarray(shares) * (weight - window)
    result = np.empty((len(starts), sample.n_features))
    for feature, (values, weights) in enumerate(_columns(sample)):
        stride = max(len(values) // _PILOT_ROWS, 1) | 1
        pilot, pilot_edges = _ranked(values, weights, slice(None, None, stride))
        for index, start in enumerate(starts):
            ordered, edges = pilot, pilot_edges
            if stride > 1:  # sort only the rows that the pilot puts near the quantile
                ranks = (start / weight + np.array([-1, 1]) * _PILOT_MARGIN) * pilot_edges[-1]
                low, high = np.r_[-np.inf, pilot, np.inf][np.searchsorted(pilot_edges, ranks)]
                rows = np.empty(len(values) + 1, np.int64)
                count, below = rows_between(values, weights, low, high, rows)
                ordered, edges = _ranked(values, weights, rows[:count], below)
                if not edges[0] <= start <= edges[-1] - window:
                    ordered, edges = _ranked(values, weights, slice(None))
            first, last = np.searchsorted(edges[:-1], [start, start + window], side="right") - 1
            overlap = np.diff(edges[first : last + 2].clip(start, start + window))
            rises = ordered[first : last + 1] - ordered[first]
            result[index, feature] = ordered[first] + (rises * overlap).sum() / window
    return result


def _ranked(
    values: Floats, weights: Floats, rows: slice | np.ndarray, below: float = 0.0
) -> tuple[Floats, Floats]:
    """Some of the values in order, and the weight that lies before each and after the last."""
    values = values[rows]
    if not len(weights):
        return np.sort(values), below + np.arange(len(values) + 1.0)
    order = np.argsort(values)
    return values[order], below + np.append(0.0, np.cumsum(weights[rows][order]))


def robust_spreads(sample: Sample, normal_iqr: float = 1.34) -> Floats:
    """min(sd, IQR / `normal_iqr`), or the standard deviation where the quartiles coincide."""
    deviations = standard_deviations(sample)
    low, high = quantiles(sample, np.array([0.25, 0.75]))
    return np.where(high > low, np.minimum(deviations, (high - low) / normal_iqr), deviations)


def peak_deviation(values: Floats, weights: Floats | None = None) -> float:
    """That of a normal density about as high as the ascending values' is: tails do not move it."""
    ranks = np.arange(len(values)) if weights is None else weights.cumsum() - weights / 2
    marks = np.interp(ranks[0] + (ranks[-1] - ranks[0]) / 16 * np.arange(17), ranks, values)
    short_stretch = np.sort(np.diff(marks))[2]  # the shortest of the sixteen is partly luck
    return float(16 * short_stretch or marks[-1] - marks[0]) / math.sqrt(2 * math.pi)


def scott(sample: Sample) -> Floats:
    return standard_deviations(sample) * sample.totals.n_effective ** (-1 / (sample.n_features + 4))


def silverman(sample: Sample) -> Floats:
    return scott(sample) * (4 / (sample.n_features + 2)) ** (1 / (sample.n_features + 4))


def robust(sample: Sample) -> Floats:
    """R's bw.nrd0, with Scott's rate for several features."""
    return (
        0.9 * robust_spreads(sample) * sample.totals.n_effective ** (-1 / (sample.n_features + 4))
    )


RULES: dict[str, Callable[[Sample], Floats]] = {
    "scott": scott,
    "silverman": silverman,
    "robust": robust,
}
