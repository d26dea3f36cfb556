"""The body of an adaptive density of more than three features.

Each row's kernel is as wide as a multiple of the distance to its neighbours (Breiman, Meisel and
Purcell, 1977). Widths are rounded to a ladder, so that each rung is a fixed-bandwidth estimate.
"""

import math

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from kernsmooth._core.density.adaptive.outline import Outline
from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.ties import merged_ties
from kernsmooth._loops.jit import Floats, Integers

_MOST_MARKERS, _MOST_JUDGES = 2048, 256  # distinct rows that distances are taken to, and scored at
_NEIGHBOUR = 8  # from 4 to 16, held-out likelihoods hardly differ
_RUNGS_PER_DOUBLING = 4  # rounding to them costs 0.003 of log likelihood a feature
_FARTHEST = 1e100  # pilots, so that squares stay finite


class NeighbourMixture:
    """A `Body`. Distances are in pilots, to a bounded sample of the distinct rows."""

    def __init__(self, summary: Summary, scheme: Scheme, outline: Outline, adjust: float) -> None:
        self._outline, self._adjust, self._kernel = outline, adjust, scheme.kernel
        points, values, _ = summary.as_rows()
        weights = values[WEIGHT] * outline.rows_per_weight
        self.mass = float(weights.sum())
        markers = _markers(Sample(self._standard(points), None, summary.totals))
        self._tree = KDTree(markers)
        self._log_multiple = self._likeliest_multiple(markers)
        rungs = self._rungs(points)
        self._parts: dict[int, BinnedDensity] = {}
        for rung in np.unique(rungs).tolist():
            own = weights[rungs == rung]
            totals = Totals(len(own), float(own.sum()), float((own**2).sum()), False)
            part = summarise(Sample(points[rungs == rung], own, totals), None)
            bandwidth = self._bandwidths(np.array([rung]))[0]
            self._parts[rung] = BinnedDensity(part, scheme, bandwidth, None, outline.domain)
        self._masses = [part.summary.totals.weight for part in self._parts.values()]

    def log_height(self, points: Floats) -> Floats:
        logs = np.full(len(points), -np.inf)
        for mass, part in zip(self._masses, self._parts.values(), strict=True):
            np.logaddexp(logs, part.log_density(points) + math.log(mass), out=logs)
        return logs

    def log_height_without(self, points: Floats, own: Floats) -> Floats:
        logs, rungs = np.full(len(points), -np.inf), self._rungs(points)
        for mass, (rung, part) in zip(self._masses, self._parts.items(), strict=True):
            found, is_own = np.full(len(points), -np.inf), rungs == rung
            found[~is_own] = part.log_density(points[~is_own]) + math.log(mass)
            if len(rows := np.flatnonzero(is_own & (own < mass * (1 - 1e-12)))):
                found[rows] = part.loo_log_density(points[rows], own[rows])
                found[rows] += np.log(mass - own[rows])
            np.logaddexp(logs, found, out=logs)
        return logs

    def slopes(self, points: Floats) -> Floats:
        pairs = zip(self._masses, self._parts.values(), strict=True)
        return sum((mass * part.gradient(points) for mass, part in pairs), np.zeros(points.shape))

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        counts = rng.multinomial(n_samples, np.divide(self._masses, self.mass)).tolist()
        pairs = zip(counts, self._parts.values(), strict=True)
        return rng.permutation(np.concatenate([part.draw(rng, count) for count, part in pairs]))

    def local_bandwidth(self, points: Floats) -> Floats:
        """That of a row at each point."""
        return self._bandwidths(self._rungs(points))

    def _standard(self, points: Floats) -> Floats:
        with np.errstate(over="ignore"):
            standard = (points - self._outline.centre) / self._outline.pilot
        return standard.clip(-_FARTHEST, _FARTHEST)

    def _log_distances(self, standard: Floats) -> Floats:
        """To the neighbour that sets the width; any marker at the point itself does not count."""
        if self._tree.n == 1:
            return np.zeros(len(standard))
        rank = min(_NEIGHBOUR, self._tree.n - 1)
        nearest, other, next_other = self._tree.query(standard, [1, rank, rank + 1])[0].T
        return np.log(np.where(nearest > 0, other, next_other).clip(1 / _FARTHEST))

    def _rungs(self, points: Floats) -> Integers:
        logs = self._log_distances(self._standard(points)) + self._log_multiple
        return np.round(logs * (_RUNGS_PER_DOUBLING / math.log(2))).astype(np.int64)

    def _bandwidths(self, rungs: Integers) -> Floats:
        outline = self._outline
        widths = np.maximum(
            np.outer(2 ** (rungs / _RUNGS_PER_DOUBLING), outline.pilot), outline.grain
        )
        widths = np.where(outline.is_discrete, outline.pilot, widths)
        return outline.domain.capped(widths * self._adjust, self._kernel)

    def _likeliest_multiple(self, markers: Floats) -> float:
        """Its log: by leave-one-out likelihood among the markers, and narrowed for all the rows."""
        n_markers, n_features = len(markers), np.count_nonzero(~self._outline.is_discrete)
        if n_markers == 1 or not n_features:
            return 0.0
        logs = self._log_distances(markers)
        judges = np.linspace(0, n_markers - 1, min(n_markers, _MOST_JUDGES)).astype(np.int64)
        levels, others = markers * self._outline.is_discrete, markers * ~self._outline.is_discrete
        squares = (cdist(others[judges], others) * np.exp(-logs)).clip(max=_FARTHEST) ** 2 / 2
        fixed = cdist(levels[judges], levels, "sqeuclidean") / 2
        fixed[np.arange(len(judges)), judges] = np.inf

        def loss(log_multiple: float) -> float:
            terms = -squares * math.exp(-2 * log_multiple) - n_features * (logs + log_multiple)
            scores = logsumexp(terms - fixed, axis=1)
            # The tail will take in the farthest rows, so they should not widen every kernel.
            return -float(np.maximum(scores, np.quantile(scores, 0.02)).mean())

        best = minimize_scalar(loss, bounds=(-4, 1), options={"xatol": 0.02}).x
        return float(best) - math.log(max(self.mass / n_markers, 1)) / (n_features + 4)


def _markers(rows: Sample) -> Floats:
    """Distinct rows, evenly along the first feature's ranks, which no change of units alters."""
    points = merged_ties(rows).points
    ranks = np.linspace(0, len(points) - 1, min(len(points), _MOST_MARKERS)).astype(np.int64)
    return points[np.lexsort(points.T[::-1])[ranks]]
