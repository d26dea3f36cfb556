"""Bandwidths for the asymmetric kernels. A constant feature gets 0."""

import math

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.automatic import automatic_bandwidth
from kernsmooth._core.asymmetric.chen import (
    CHEN_METHODS,
    QUARTILES,
    bandwidth_for,
    typical_distance,
)
from kernsmooth._core.asymmetric.column import Column
from kernsmooth._core.description.noise import Noise
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.rules import RULES, standard_deviations
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._loops.jit import Floats

SELECTORS = ("auto", "quantile_spacing", *RULES)
_MOST_SPACINGS = 2**20  # of more rows, evenly spaced ranks stand for all


def select_bandwidth(
    selector: str,
    sample: Sample,
    noise: Noise,
    columns: list[Column],
    method: str,
    kernel: Kernel,
    bounds: Floats,
) -> Floats:
    """Select as for a Gaussian kernel, then convert to the kernel in use."""
    ratio = kernel.canonical_ratio()  # of one feature, as the kernel is a product
    if selector == "auto":
        return automatic_bandwidth(sample, columns, noise.n_independent, method, bounds) * ratio
    if selector in RULES:
        widths = RULES[selector](sample)
    else:
        spreads = np.array([_spacing_spread(column, sample.totals) for column in columns])
        widths = 1.06 * spreads * sample.totals.n_effective ** (-1 / (len(columns) + 4))
    if method not in CHEN_METHODS:
        return widths * ratio
    distances = map(typical_distance, (column.quantiles(QUARTILES) for column in columns), bounds)
    return np.array(list(map(bandwidth_for, widths, distances, bounds)))


def _standard_deviation(column: Column, totals: Totals) -> float:
    values, weights, *_ = column.condensed(np.array([0, len(column.values)]))  # same variance
    return standard_deviations(Sample(values[:, None], weights, totals))[0]


def _spacing_spread(column: Column, totals: Totals) -> float:
    """min(sd, Q), with Q the 0.3-quantile of the local slopes of a normal quantile plot."""
    n = max(round(column.total_weight), 2)
    ranks = np.linspace(1, n, min(n, _MOST_SPACINGS)).round()
    shares = (np.clip(ranks + math.isqrt(n) * np.array([[-1], [1]]), 1, n) - 0.5) / n
    (low, high), (below, above) = column.quantiles(shares), special.ndtri(shares)
    slope = float(np.quantile((high - low) / (above - below), 0.3))
    return min(_standard_deviation(column, totals), slope or math.inf)
