"""Rules of thumb for the bandwidth of a Gaussian kernel: weighted, and one per feature."""

from collections.abc import Callable

import numpy as np

from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats


def standard_deviations(sample: Sample) -> Floats:
    """With the divisor n - 1, n being the effective size; exactly 0 for a constant feature."""
    n = sample.totals.n_effective
    deviations = np.zeros(sample.n_features)
    for feature, column in enumerate(sample.points.T):
        if (unit := column.max() - column.min()) > 0:
            scaled = (column - column[0]) / unit  # squares neither overflow nor vanish
            scaled -= np.average(scaled, weights=sample.weights)
            variance = np.average(np.square(scaled, out=scaled), weights=sample.weights)
            deviations[feature] = unit * np.sqrt(variance * n / (n - 1) if n > 1 else variance)
    return deviations


def quantiles(sample: Sample, shares: Floats) -> Floats:
    """R's type 7 quantiles, of shape (len(shares), n_features); counts act as repeated rows."""
    if sample.weights is None:
        return np.quantile(np.sort(sample.points.T), shares, axis=1, overwrite_input=True)
    # The mean of the quantile function over one row's worth of weight, which for whole counts
    # interpolates between two order statistics.
    window = min(max(1 / sample.totals.n_effective, 1e-9), 1.0)
    result = np.empty((len(shares), sample.n_features))
    for feature, column in enumerate(sample.points.T):
        order = np.argsort(column)
        edges = np.append(0.0, np.cumsum(sample.weights[order]))
        edges /= edges[-1]
        for index, start in enumerate(np.asarray(shares) * (1 - window)):
            first, last = np.searchsorted(edges, [start, start + window], side="right") - 1
            overlap = np.diff(edges[first : last + 2].clip(start, start + window))
            values = column[order[first : last + 1]]
            result[index, feature] = values[0] + np.average(values - values[0], weights=overlap)
    return result


def robust_spreads(sample: Sample, normal_iqr: float = 1.34) -> Floats:
    """min(sd, IQR / `normal_iqr`), or the standard deviation where the quartiles coincide."""
    deviations = standard_deviations(sample)
    low, high = quantiles(sample, np.array([0.25, 0.75]))
    return np.where(high > low, np.minimum(deviations, (high - low) / normal_iqr), deviations)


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
