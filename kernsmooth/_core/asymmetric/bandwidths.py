"""Bandwidths for the asymmetric kernels. A constant feature gets 0."""

import math

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.chen import CHEN_METHODS
from kernsmooth._core.asymmetric.column import Column
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.rules import RULES, standard_deviations
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._loops.jit import Floats

SELECTORS = ("auto", "quantile_spacing", *RULES)
_SAMPLE_POINT_FACTOR = 0.7  # its bias is larger; near the least L1 error on common shapes
_MOST_SPACINGS = 2**20  # of more rows, evenly spaced ranks stand for all


def select_bandwidth(
    selector: str,
    sample: Sample,
    columns: list[Column],
    method: str,
    kernel: Kernel,
    bounds: Floats,
) -> Floats:
    """Select as for a Gaussian kernel, then convert to the kernel in use."""
    totals, n_features, is_chen = sample.totals, len(columns), method in CHEN_METHODS
    if selector in RULES:
        gaussian = RULES[selector](sample)
    elif selector == "quantile_spacing":
        spreads = np.array([_spacing_spread(column, totals) for column in columns])
        gaussian = 1.06 * spreads * totals.n_effective ** (-1 / (n_features + 4))
    else:
        bias_order = 2 if is_chen else 1  # in the kernel's width
        factor = totals.n_effective ** (-1 / (n_features + 2 * bias_order))
        factor *= _SAMPLE_POINT_FACTOR if method == "sample_point" else 1.0
        spreads = np.array([_robust_spread(column, totals) for column in columns])
        gaussian = np.maximum(factor * spreads, np.minimum(list(map(_step, columns)), spreads))
    if is_chen:
        return np.array([_for_chen(*each) for each in zip(gaussian, columns, bounds, strict=True)])
    return gaussian * kernel.canonical_ratio()  # of one feature, as the kernel is a product


def _standard_deviation(column: Column, totals: Totals) -> float:
    values, weights, *_ = column.condensed(np.array([0, len(column.values)]))  # same variance
    return standard_deviations(Sample(values[:, None], weights, totals))[0]


def _robust_spread(column: Column, totals: Totals) -> float:
    low, high = column.values[column.index_of_share(np.array([0.25, 0.75]))]
    return min(_standard_deviation(column, totals), (high - low) / 1.34 or math.inf)


def _step(column: Column) -> float:
    """The gap between values near the median. A narrower kernel would draw a comb on them."""
    middle = column.index_of_share(0.5)
    gaps = np.diff(column.values[max(middle - 8, 0) : middle + 9])
    return float(np.sort(gaps)[(len(gaps) - 1) // 2]) if len(gaps) else 0.0


def _spacing_spread(column: Column, totals: Totals) -> float:
    """min(sd, Q), with Q the 0.3-quantile of the local slopes of a normal quantile plot."""
    n = max(round(column.total_weight), 2)
    ranks = np.linspace(1, n, min(n, _MOST_SPACINGS)).round()
    shares = (np.clip(ranks + math.isqrt(n) * np.array([[-1], [1]]), 1, n) - 0.5) / n
    (low, high), (below, above) = (
        column.values[column.index_of_share(shares)],
        special.ndtri(shares),
    )
    slope = float(np.quantile((high - low) / (above - below), 0.3))
    return min(_standard_deviation(column, totals), slope or math.inf)


def _for_chen(gaussian: float, column: Column, bounds: Floats) -> float:
    """The b at which the kernel of a typical row is as wide as that Gaussian.

    At a distance x from a bound its variance is b x, or b x (1 - x / length) between two.
    """
    quartiles = column.values[column.index_of_share(np.array([0.25, 0.5, 0.75]))]
    distance = max(np.abs(quartiles - bounds[:, None]).min(axis=0).mean(), gaussian)
    if gaussian == 0:
        return 0.0
    return gaussian / distance * gaussian / max(1 - distance / (bounds[1] - bounds[0]), 0.5)
