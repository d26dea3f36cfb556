"""How finely to summarise: before the bandwidth is known, and after."""

import numpy as np

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.fitting.choice import FALLBACK_BANDWIDTH, Choice
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.rules import peak_deviation
from kernsmooth._core.subsample import Subsample
from kernsmooth._loops.jit import Floats

_NORMAL_FACTOR = 1.2  # a little wide, since bins need only half their headroom
_CURVE_DETAIL = 2  # a curve of one feature mostly needs a narrower kernel than its density does


def pilot_lattice(subsample: Subsample, settings: Settings) -> Lattice | None:
    """For the bandwidth of a normal density that is as peaked as each feature's distinct values."""
    rows = subsample.rows
    n_rows, n_features = rows.totals.n_rows, rows.n_features
    if not settings.bins(n_rows):
        return None
    points = rows.points if subsample.ties is None else subsample.ties.points
    deviations = np.array([peak_deviation(np.unique(column)) for column in points.T])
    if subsample.extremes is not None:
        deviations = np.where(deviations > 0, deviations, np.ptp(subsample.extremes, axis=1))
    bandwidth = _NORMAL_FACTOR * deviations * n_rows ** (-1 / (n_features + 4))
    bandwidth *= settings.adjust * settings.scheme.kernel.canonical_ratio(n_features)
    if rows.responses is not None and n_features == 1:
        bandwidth /= _CURVE_DETAIL
    bandwidth = np.where(bandwidth > 0, bandwidth, FALLBACK_BANDWIDTH).clip(1e-300, 1e300)
    return lattice_for(Choice(bandwidth), subsample, settings)


def lattice_for(choice: Choice, subsample: Subsample, settings: Settings) -> Lattice | None:
    if len(choice.constant_features) == len(choice.bandwidth):
        return None  # the fallback bandwidth says nothing of the rows to come
    rows, bandwidth = subsample.rows, narrowest_width(choice, settings)
    return settings.stored_lattice(bandwidth, rows.points, rows.totals.n_rows)


def narrowest_width(choice: Choice, settings: Settings) -> Floats:
    """What the bins must resolve along each feature."""
    if settings.domain.is_open or choice.correlation is not None:
        return choice.narrowest()
    return settings.domain.capped(choice.bandwidth, settings.scheme.kernel)


def coarseness(summary: Summary, choice: Choice, settings: Settings) -> Floats:
    """How many times too wide the bins are for the promise, along each feature; at least 1."""
    needed = settings.scheme.lattice(narrowest_width(choice, settings))
    if summary.grid is None or needed is None:
        return np.ones(1)
    ratios = np.array(needed.scales) * settings.least_headroom / summary.grid.lattice.scales
    return np.where(ratios > 1 + 1e-9, ratios, 1.0)


def lacks_headroom(summary: Summary, wanted: Lattice | None) -> bool:
    """Whether the bins leave less than half the wanted room for later batches."""
    if summary.grid is None:
        return False
    return wanted is None or np.divide(wanted.scales, summary.grid.lattice.scales).max() > 2
