"""The bisquare loss: fit, discount the rows that lie far from the fit, and fit again.

The start is a running median, which wild responses cannot move. Rounds of reweighting on a
subsample then make a pilot. Each pass over all the rows is a Newton step from there: least squares
on Huber's pseudo-responses, whose noise is that of the robust fit. So the selectors, the weights
and the standard errors need know nothing of the loss.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from kernsmooth._core.checks import require_finite
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.fitting.fit import Fit, fitted
from kernsmooth._core.fitting.partitions import InMemory, Partitions
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.tabulated import Tabulated
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._core.subsample import joint_subsample, random_rows, subsample_of
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._core.ties import merged_ties
from kernsmooth._loops.jit import Floats

# Set by benchmarks/regression_losses.py.
_CUTOFF = 5.6  # local median absolute residuals: about 90% efficient for normal noise
_NEAR_SHARE = 0.6  # of the cutoff that the neighbours alone would give: it is noisy
_CHANCE, _LENIENCE = 0.1, 6.0  # a shared miss beyond this share of the cutoff raises it, times this
_PILOT_ROWS = 2**12
_MOST_NEIGHBOURS = 21  # enough for a tenth of the pilot's rows to be wild
_SUSPECT = 5.0  # median absolute residuals, beyond which a row counts towards the wild share
_WILD_MEDIANS = 0.02  # the number to be expected in a sample
_MOST_PASSES = 8
_SETTLED = 0.1  # of the cutoff: a Newton step this short ends within 0.2 standard errors
_LEAST_SLOPE = 0.55  # any less, and the steps could grow
_NODES_PER_BANDWIDTH = 6
_CHUNK = 2**16  # rows that stay in cache


class _Reader:
    """A fit at many rows. With one feature a table of it is quicker, and close enough."""

    def __init__(self, fit: Fit, few: Sample) -> None:
        self._fit, self._table = fit, None
        if few.n_features == 1 and fit.settings.scheme.kernel.is_gaussian:
            landmarks = np.quantile(few.points, [0, 0.5, 1], axis=0).T
            widest = _spreads(few.points)  # so that a flat kernel's nodes lie among the rows
            spacing = np.minimum(fit.choice.bandwidth, widest) / _NODES_PER_BANDWIDTH
            self._table = Tabulated(1, landmarks, spacing)

    def at(self, points: Floats) -> Floats:
        model = cast(Regression, self._fit.model)
        if self._table is None or len(points) < _CHUNK:
            return model.predict(points)
        points = model.domain.wrapped(points)
        return self._table.at(points, lambda at: (model.predict(at)[None], np.array(True)))[0]


@dataclass(frozen=True)
class _Step:
    """From rows to their pseudo-responses, given a fit of the curve and one of the cutoff."""

    curve: _Reader
    cutoff: _Reader
    least_cutoff: float
    slope: float  # the mean derivative of the influence function

    def __call__(self, sample: Sample) -> Sample:
        responses = cast(Floats, sample.responses)
        fits, cutoffs = self.curve.at(sample.points), self.cutoff.at(sample.points)

        def move(rows: slice) -> None:
            require_finite(responses[rows], "y")
            cutoff = np.maximum(cutoffs[rows], self.least_cutoff)
            shares = _shares(responses[rows] - fits[rows], cutoff)
            fits[rows] += cutoff * shares * (1 - shares**2) ** 2 / self.slope

        in_threads(move, spans(len(fits), _CHUNK))
        return replace(sample, responses=fits)


def robustly_fitted(partitions: Partitions, settings: Settings) -> Fit:
    rows = partitions.reduce(partial(subsample_of, with_ties=False), joint_subsample).rows
    require_finite(rows.points, "X")
    rows = replace(rows, points=settings.domain.wrapped(rows.points))
    watch = _Watch(rows, settings)
    curve = watch.pilot()
    fits = _predicted(curve, watch.rows)
    for _ in range(_MOST_PASSES):
        cutoff, cutoffs = watch.cutoffs(fits, curve)
        squares = _shares(watch.responses - fits, cutoffs) ** 2
        slope = np.average((1 - squares) * (1 - 5 * squares), weights=watch.rows.weights)
        readers = _Reader(curve, watch.rows), _Reader(cutoff, watch.rows)
        step = _Step(*readers, watch.least_cutoff, max(slope, _LEAST_SLOPE))
        curve, before = fitted(partitions.mapped(step), settings), fits
        fits = _predicted(curve, watch.rows)
        if np.quantile(np.abs(fits - before) / cutoffs, 0.999) < _SETTLED:
            break
    # A prediction interval is for responses as they come.
    subsample = curve.record.subsample._replace(rows=rows)
    return replace(curve, record=curve.record._replace(subsample=subsample))


class _Watch:
    """A few thousand of the rows, whose residuals tell the noise and when to stop."""

    def __init__(self, rows: Sample, settings: Settings) -> None:
        self._is_whole, self._settings = rows.totals.n_rows <= _PILOT_ROWS, settings
        self.rows = _without_copies(rows.take(random_rows(len(rows.points), _PILOT_ROWS)))
        points, self.responses = self.rows.points, cast(Floats, self.rows.responses)
        (n_rows, n_features), spreads = points.shape, _spreads(points)
        self._wide = spreads * n_rows ** (-1 / (n_features + 4)) / 2
        count = min(_MOST_NEIGHBOURS, n_rows // 4 * 2 + 1)  # odd, and about half the rows at most
        places = ((points - np.median(points, axis=0)) / spreads).clip(-1e100, 1e100)
        places += np.linspace(0, 1e-9, n_rows)[:, None]  # or tied rows would share their neighbours
        self._neighbours = KDTree(places).query(places, np.arange(count) + 1)[1]
        self._neighbours = self._neighbours[:, : self._safe_count()]
        self._start = self._medians(self.responses)
        self.least_cutoff = 1e-12 * float(np.abs(self._start).max()) + 1e-300

    def pilot(self) -> Fit:
        """Two rounds of reweighted least squares, from the running median."""
        settings = replace(self._settings, weighting="relative")
        if not (settings.is_adaptive or (self._is_whole and not settings.selects)):
            settings = replace(settings, bandwidth="auto", adjust=1.0)
        curve = self._reweighted(self._start, settings)
        if not settings.is_adaptive:
            settings = replace(settings, bandwidth=curve.choice.bandwidth, adjust=1.0)
        return self._reweighted(_predicted(curve, self.rows), settings)

    def cutoffs(self, fits: Floats, curve: Fit) -> tuple[Fit, Floats]:
        """Where a residual loses all its weight: a fit of that, and its values at the rows."""
        bandwidth = np.minimum(self._wide, curve.choice.bandwidth)
        cutoff = self._averaged(self._rough_cutoffs(fits), bandwidth)
        return cutoff, np.maximum(_predicted(cutoff, self.rows), self.least_cutoff)

    def _reweighted(self, fits: Floats, settings: Settings) -> Fit:
        shares = _shares(self.responses - fits, self._rough_cutoffs(fits))
        weights = (1 - shares**2) ** 2 * (1 if self.rows.weights is None else self.rows.weights)
        rows = weighted_sample(self.rows.points, weights, self.responses, "relative")
        return fitted(InMemory(rows), settings)

    def _rough_cutoffs(self, fits: Floats) -> Floats:
        """They follow the noise over a wide window.

        They rise wherever most neighbours miss the curve on the same side, as they do at a peak
        that it has yet to climb.
        """
        residuals = self.responses - fits
        near = _CUTOFF * self._medians(np.abs(residuals))
        wide = _predicted(self._averaged(near, self._wide), self.rows).clip(self.least_cutoff)
        shared = np.maximum(np.abs(self._medians(residuals)) - _CHANCE * wide, 0.0)
        return np.maximum(_NEAR_SHARE * near, wide) + _LENIENCE * shared

    def _safe_count(self) -> int:
        """The fewest neighbours whose median is unlikely to be wild anywhere.

        With few wild rows that is a handful, so that a peak of few rows is kept.
        """
        misses = np.abs(self.responses - self._medians(self.responses))
        wild_share = np.mean(misses > _SUSPECT * np.median(misses))
        counts = np.arange(5, self._neighbours.shape[1], 2)
        is_safe = len(misses) * special.bdtrc(counts // 2, counts, wild_share) < _WILD_MEDIANS
        return int(counts[is_safe].min(initial=self._neighbours.shape[1]))

    def _medians(self, values: Floats) -> Floats:
        near = values[self._neighbours]
        if self.rows.weights is None:
            return np.sort(near, axis=1)[:, near.shape[1] // 2]
        ordered = np.take_along_axis(self._neighbours, near.argsort(axis=1), axis=1)
        below = self.rows.weights[ordered].cumsum(axis=1)
        middles = (below < below[:, -1:] * (0.5 + 1e-9)).sum(axis=1)
        return values[ordered[np.arange(len(ordered)), middles]]

    def _averaged(self, values: Floats, bandwidth: Floats) -> Fit:
        settings = Settings(
            Scheme(GAUSSIAN), bandwidth, 1.0, "relative", self._settings.domain, degree=0
        )
        return fitted(InMemory(replace(self.rows, responses=values)), settings)


def _without_copies(rows: Sample) -> Sample:
    """Equal rows as one, so that they cannot fill a neighbourhood, in an order of their own."""
    require_finite(cast(Floats, rows.responses), "y")
    ties = merged_ties(replace(rows, points=np.c_[rows.points, rows.responses], responses=None))
    # Sorted and then shuffled, it follows neither the order they came in, nor their units, nor y.
    order = np.random.default_rng(0).permutation(np.lexsort(ties.points.T))
    weights = ties.weights[order] if np.ptp(ties.weights) else None
    return weighted_sample(ties.points[order, :-1], weights, ties.points[order, -1], "relative")


def _predicted(fit: Fit, sample: Sample) -> Floats:
    return cast(Regression, fit.model).predict(sample.points)


def _shares(residuals: Floats, cutoffs: Floats) -> Floats:
    return residuals.clip(-cutoffs, cutoffs) / cutoffs


def _spreads(points: Floats) -> Floats:
    """About each feature's standard deviation, with no notice of its tails; 1 if it is constant."""
    least, low, high, greatest = np.quantile(points, [0, 0.1, 0.9, 1], axis=0)
    spreads = np.where(high > low, high - low, greatest - least) / 2.5
    return np.where(spreads > 0, spreads, 1.0)
