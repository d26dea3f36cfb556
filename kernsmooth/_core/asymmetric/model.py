"""From training rows and settings to a fitted asymmetric density."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernsmooth._core.asymmetric.chen import (
    CHEN_METHODS,
    ChenKernels,
    log_reweighting,
    off_the_bounds,
)
from kernsmooth._core.asymmetric.column import Column, sorted_column
from kernsmooth._core.asymmetric.patil import PatilKernels
from kernsmooth._core.asymmetric.product import Factor, PatilFactor, ProductDensity
from kernsmooth._core.asymmetric.univariate import ChenDensity, PatilDensity, UnivariateDensity
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import Noise, noise_of, noise_of_values
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import MOST_EXACT_ROWS
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

_FEW_VALUES = 512  # so few are summed exactly in about the time that condensing takes
_STRETCH = 2**15  # neighbouring values, which show how noisy all of them are
_MOST_WEIGHT = 2.0**36  # ranks lose their digits as counts grow; larger counts are scaled down


class SortedSample:
    """A copy of the training rows, with weights that count rows, and each feature sorted."""

    def __init__(self, points: Floats, weights: Floats | None) -> None:
        self.columns = [sorted_column(values, weights) for values in points.T]
        if len(self.columns) == 1:  # the rows' order is of no more use
            self.points, self.weights = self.columns[0].values[:, None], self.columns[0].weights
        else:
            self.points = points.copy(order="F")
            self.weights = np.ones(len(points)) if weights is None else weights.copy()

    @classmethod
    def from_sample(cls, sample: Sample) -> "SortedSample":
        scale = min(sample.totals.n_effective, _MOST_WEIGHT) / sample.totals.weight
        if sample.weights is None or scale == 1:
            return cls(sample.points, sample.weights)
        return cls(sample.points, np.maximum(sample.weights * scale, 1e-300))

    def noise(self, sample: Sample, weighting: str) -> Noise:
        """Of the sample that it was made from."""
        if any(column.has_unit_weights for column in self.columns):  # no row is like another
            return Noise(sample.totals)
        if len(self.columns) > 1:
            return noise_of(Evidence.of_rows(sample, Domain.open(sample.n_features)), weighting)
        column = self.columns[0]
        first = max(len(column.values) - _STRETCH, 0) // 2
        middle = slice(first, first + _STRETCH)
        weights = column.weights[middle] * (sample.totals.weight / column.total_weight)
        return noise_of_values(column.values[middle], weights, sample.totals, weighting)


@dataclass(frozen=True)
class AsymmetricSettings:
    """Plain values only: they are pickled as they are."""

    method: str
    kernel: str
    bandwidth: Floats  # (n_features,)
    bounds: Floats  # (n_features, 2), with open ends infinite
    is_exact: bool


def fit_density(
    rows: SortedSample, settings: AsymmetricSettings
) -> UnivariateDensity | ProductDensity:
    if len(rows.columns) > 1:
        is_rough = not settings.is_exact and len(rows.points) > MOST_EXACT_ROWS
        fit_product = _chen_product if settings.method in CHEN_METHODS else _patil_product
        return fit_product(rows, settings, is_rough)
    column = rows.columns[0]
    is_exact = settings.is_exact or len(column.values) <= _FEW_VALUES
    if settings.method in CHEN_METHODS:
        return ChenDensity(column, float(settings.bandwidth[0]), settings.bounds[0], is_exact)
    return PatilDensity(_patil_kernels(column, settings, 0), is_exact)


def _patil_kernels(column: Column, settings: AsymmetricSettings, feature: int) -> PatilKernels:
    bandwidth, bounds = float(settings.bandwidth[feature]), settings.bounds[feature]
    return PatilKernels(column, settings.method, KERNELS[settings.kernel], bandwidth, bounds)


def _patil_product(
    rows: SortedSample, settings: AsymmetricSettings, is_rough: bool
) -> ProductDensity:
    factors = [
        PatilFactor(_patil_kernels(column, settings, feature), rows.points[:, feature])
        for feature, column in enumerate(rows.columns)
    ]
    kernel, log_masses = KERNELS[settings.kernel], _log_masses(factors, is_rough)
    return ProductDensity(factors, kernel, np.log(rows.weights), log_masses, is_rough)


def _chen_product(
    rows: SortedSample, settings: AsymmetricSettings, is_rough: bool
) -> ProductDensity:
    features = zip(rows.points.T, settings.bandwidth.tolist(), settings.bounds, strict=True)
    factors = [
        ChenKernels(off_the_bounds(values, bandwidth, bounds), bandwidth, bounds)
        for values, bandwidth, bounds in features
    ]
    log_masses = _log_masses(factors, is_rough)
    is_moved = np.logical_or.reduce(
        np.not_equal([factor.values for factor in factors], rows.points.T)
    )
    log_weights = np.log(rows.weights) + log_reweighting(rows.weights, log_masses, is_moved)
    return ProductDensity(factors, None, log_weights, log_masses, is_rough)


def _log_masses(factors: Sequence[Factor], is_rough: bool) -> Floats:
    return np.log([factor.masses(is_rough) for factor in factors]).sum(axis=0)
