"""From training rows and settings to a fitted asymmetric density."""

from dataclasses import dataclass

import numpy as np

from kernsmooth._core.asymmetric.chen import (
    CHEN_METHODS,
    ChenKernels,
    log_reweighting,
    off_the_bounds,
)
from kernsmooth._core.asymmetric.column import Column, sorted_column
from kernsmooth._core.asymmetric.line import ChenLine, PatilLine
from kernsmooth._core.asymmetric.patil import PatilKernels
from kernsmooth._core.asymmetric.product import PatilFactor, ProductDensity
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

_FEW_VALUES = 512  # so few are summed exactly in about the time that condensing takes
_MOST_WEIGHT = 2.0**36  # ranks lose their digits as counts grow; larger counts are scaled down


class Rows:
    """A copy of the training rows, with weights that count rows, and each feature sorted."""

    def __init__(self, points: Floats, weights: Floats | None) -> None:
        self.columns = [sorted_column(values, weights) for values in points.T]
        if len(self.columns) == 1:  # the rows' order is of no more use
            self.points, self.weights = self.columns[0].values[:, None], self.columns[0].weights
        else:
            self.points = points.copy(order="F")
            self.weights = np.ones(len(points)) if weights is None else weights.copy()

    @classmethod
    def from_sample(cls, sample: Sample) -> "Rows":
        scale = min(sample.totals.n_effective, _MOST_WEIGHT) / sample.totals.weight
        if sample.weights is None or scale == 1:
            return cls(sample.points, sample.weights)
        return cls(sample.points, np.maximum(sample.weights * scale, 1e-300))


@dataclass(frozen=True)
class Settings:
    """Plain values only: they are pickled as they are."""

    method: str
    kernel: str
    bandwidth: Floats  # (n_features,)
    bounds: Floats  # (n_features, 2), with open ends infinite
    is_exact: bool


def fit_density(rows: Rows, settings: Settings) -> PatilLine | ChenLine | ProductDensity:
    if len(rows.columns) > 1:
        fit_product = _chen_product if settings.method in CHEN_METHODS else _patil_product
        return fit_product(rows, settings)
    column = rows.columns[0]
    is_exact = settings.is_exact or len(column.values) <= _FEW_VALUES
    if settings.method in CHEN_METHODS:
        return ChenLine(column, float(settings.bandwidth[0]), settings.bounds[0], is_exact)
    return PatilLine(_patil_kernels(column, settings, 0), is_exact)


def _patil_kernels(column: Column, settings: Settings, feature: int) -> PatilKernels:
    bandwidth, bounds = float(settings.bandwidth[feature]), settings.bounds[feature]
    return PatilKernels(column, settings.method, KERNELS[settings.kernel], bandwidth, bounds)


def _patil_product(rows: Rows, settings: Settings) -> ProductDensity:
    factors = [
        PatilFactor(_patil_kernels(column, settings, feature), rows.points[:, feature])
        for feature, column in enumerate(rows.columns)
    ]
    log_masses = np.log([factor.masses() for factor in factors]).sum(axis=0)
    return ProductDensity(factors, np.log(rows.weights), log_masses)


def _chen_product(rows: Rows, settings: Settings) -> ProductDensity:
    features = zip(rows.points.T, settings.bandwidth.tolist(), settings.bounds, strict=True)
    factors = [
        ChenKernels(off_the_bounds(values, bandwidth, bounds), bandwidth, bounds)
        for values, bandwidth, bounds in features
    ]
    log_masses = np.log([factor.masses() for factor in factors]).sum(axis=0)
    is_moved = np.logical_or.reduce(
        np.not_equal([factor.values for factor in factors], rows.points.T)
    )
    log_weights = np.log(rows.weights) + log_reweighting(rows.weights, log_masses, is_moved)
    return ProductDensity(factors, log_weights, log_masses)
