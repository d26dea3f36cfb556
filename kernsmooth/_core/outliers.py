"""What outlier detection adds to a density: a kernel's shape, a threshold, and known rows."""

import numpy as np

from kernsmooth._core.rules import quantiles
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._loops.jit import Floats, Integers

# `benchmarks/outliers.py` measures the ranking and the share flagged that these three give.
_FENCE = 2.0  # widths of the middle 90% from its centre: 6.6 standard deviations of a normal
_WIDENING = 1.2
_ROWS_PER_CORRELATION = 3.0

# In bandwidths. A transformer's `fit_transform` and `transform` may round a row differently.
_SAME_PLACE = 2.0**-30


def without_gross_errors(sample: Sample) -> Sample:
    """The rows that are not so far out as to distort the bandwidths and correlations."""
    low, high = quantiles(sample, np.array([0.05, 0.95]))
    is_near = np.abs(sample.points - (low / 2 + high / 2)) <= _FENCE * (high - low)
    is_kept = (is_near | (low == high)).all(axis=1)
    if is_kept.all() or np.average(is_kept, weights=sample.weights) < 0.5:
        return sample
    kept = sample.take(is_kept)
    if (np.ptp(kept.points, axis=0) == 0)[low < high].any():  # a few rows hold all the weight
        return sample
    return weighted_sample(kept.points, kept.weights)


def ranking_bandwidth(sample: Sample, widths: Floats, n_independent: float) -> Floats:
    """A bandwidth matrix that ranks rows well, from the `widths` that estimate the density well.

    Those suit the peaks. In the tails, and the more so with many features, such a kernel sees only
    the nearest row, which may be another outlier. So it is widened, and tilted along the features'
    correlations. These count for less in a small sample, where they fit the rows at hand better
    than new ones, of which too many would then be flagged.
    """
    n_features = sample.n_features
    offsets = (sample.points - np.average(sample.points, axis=0, weights=sample.weights)) / widths
    offsets *= np.ptp(sample.points, axis=0) > 0  # the mean of a constant can be off by rounding
    if sample.weights is not None:
        offsets *= np.sqrt(sample.weights)[:, None]
    offsets /= np.maximum(np.linalg.norm(offsets, axis=0), np.finfo(float).tiny)
    trust = 1 / (1 + _ROWS_PER_CORRELATION * n_features**2 / n_independent)
    shape = trust * (offsets.T @ offsets)
    np.fill_diagonal(shape, 1.0)
    shape /= np.exp(np.linalg.slogdet(shape)[1] / n_features)  # tilting keeps the volume
    return _WIDENING**2 * n_features * shape * np.outer(widths, widths)


def threshold(scores: Sample, share: float) -> float:
    """The level that this share of new rows' scores falls below, on average.

    A new score is below the k-th lowest of n with probability k / (n + 1). A row of zero density
    is always below the level.
    """
    finite = scores.points[np.isfinite(scores.points)]
    if not len(finite):
        return float(np.finfo(float).min)
    n = scores.totals.n_effective
    place = np.clip((share * (n + 1) - 1) / max(n - 1, 1), 0, 1)
    floored = Sample(scores.points.clip(min=finite.min()), scores.weights, scores.totals)
    return quantiles(floored, np.array([place])).item()


def row_keys(points: Floats, bandwidth: Floats) -> Integers:
    """A 64-bit hash of each row's place. Stored models hold these, so it must never change."""
    keys = np.zeros(len(points), np.uint64)
    for values, width in zip(points.T, bandwidth, strict=True):
        with np.errstate(over="ignore"):
            keys ^= (np.rint(values / (_SAME_PLACE * width)) + 0.0).view(np.uint64)  # no -0.0
        for _ in range(2):  # each bit comes to bear on all the others
            keys ^= keys >> np.uint64(32)
            keys *= np.uint64(0x9E3779B97F4A7C15)
    return keys.view(np.int64)
