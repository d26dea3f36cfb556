"""The adaptive density: a body that follows the rows, and a faint tail for rows not yet seen."""

import math
from functools import cached_property, reduce
from typing import Protocol, cast

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.density.adaptive.islands import IslandMixtures, islands_of
from kernsmooth._core.density.adaptive.mixture import WindowMixture
from kernsmooth._core.density.adaptive.neighbours import NeighbourMixture
from kernsmooth._core.density.adaptive.outline import Outline
from kernsmooth._core.density.adaptive.rungs import Rungs
from kernsmooth._core.density.adaptive.tail import Tail
from kernsmooth._core.density.leave_out import require_other_rows
from kernsmooth._core.distribution import Distribution, Panels
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.grids import density_on_grid
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats, Integers

# The default grid leaves out this share of that many draws on each side, and then has a margin.
_GRID_TAIL, _GRID_DRAWS, _GRID_MARGIN = 5e-4, 2**14, 0.03
_CDF_TOLERANCE = 1e-8


class Body(Protocol):
    """Heights are in independent rows to a unit of volume, at points inside the domain."""

    mass: float

    def log_height(self, points: Floats) -> Floats: ...

    def log_height_without(self, points: Floats, own: Floats) -> Floats: ...

    def slopes(self, points: Floats) -> Floats: ...

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats: ...

    def local_bandwidth(self, points: Floats) -> Floats: ...


class AdaptiveDensity:
    """The density and all that is derived from it."""

    def __init__(
        self, summary: Summary, scheme: Scheme, rows: Sample, outline: Outline, adjust: float
    ) -> None:
        self.summary, self.domain, self._outline = summary, outline.domain, outline
        self._body: Body
        if summary.n_features <= MOST_BINNED_FEATURES:
            islands = islands_of(rows, outline)
            self._tails = [Tail(island.outline, self.domain, island.share) for island in islands]
            mixtures = [
                WindowMixture(Rungs(summary, scheme, island.outline), tail, adjust)
                for island, tail in zip(islands, self._tails, strict=True)
            ]
            self._body = IslandMixtures(islands, mixtures) if len(islands) > 1 else mixtures[0]
        else:
            self._body, self._tails = NeighbourMixture(summary, scheme, outline, adjust), []
        if len(self._tails) != 1:  # new rows may also fall between the islands
            self._tails.append(Tail(outline, self.domain))
        self._tail_masses = np.array([tail.mass for tail in self._tails])
        self._mass = self._body.mass + self._tail_masses.sum()

    def log_density(self, points: Floats) -> Floats:
        inside, rows = self._admitted(points)
        logs = np.full(len(points), -np.inf)
        logs[rows] = self._with_tails(self._body.log_height(inside), inside)
        return logs - math.log(self._mass)

    def loo_log_density(self, points: Floats, own: Floats) -> Floats:
        """At training rows, each without the weight `own` that it brought."""
        require_other_rows(own, self.summary.totals.weight)
        inside, rows = self._admitted(points)
        own = np.broadcast_to(own, len(points))[rows] * self._outline.rows_per_weight
        body, logs = self._body.log_height_without(inside, own), np.full(len(points), -np.inf)
        rest = np.maximum(self._body.mass - own, 0.0) + self._tail_masses.sum()
        logs[rows] = self._with_tails(body, inside) - np.log(rest)
        return logs

    def gradient(self, points: Floats) -> Floats:
        inside, rows = self._admitted(points)
        gradient = np.zeros(points.shape)
        gradient[rows] = sum(tail.slopes(inside) for tail in self._tails) + self._body.slopes(
            inside
        )
        return gradient / self._mass

    def on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        return density_on_grid(self.log_density, axes)

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        draws = self._body.draw(rng, n_samples)
        picks = np.searchsorted(np.cumsum(self._tail_masses), rng.random(n_samples) * self._mass)
        for number, tail in enumerate(self._tails):
            draws[picks == number] = tail.draw(rng, int(np.count_nonzero(picks == number)))
        return draws

    def limits(self) -> Floats:
        """The bounds, or else a little more than the range of the rows and of nearly all draws."""
        draws = self.draw(np.random.default_rng(0), _GRID_DRAWS)
        ends = np.hstack(
            [np.quantile(draws, [_GRID_TAIL, 1 - _GRID_TAIL], axis=0).T, self._outline.extent]
        )
        limits = np.column_stack([ends.min(axis=1), ends.max(axis=1)])
        limits += np.diff(limits) * [-_GRID_MARGIN, _GRID_MARGIN]
        return np.where(np.isfinite(self.domain.box), self.domain.box, limits)

    def cdf(self, values: Floats) -> Floats:
        return self._distribution.cdf(self.domain.within_one_period(values))

    def ppf(self, shares: Floats) -> Floats:
        return self._distribution.ppf(shares)

    def local_bandwidth(self, points: Floats) -> Floats:
        """Outside the bounds, that at the nearest point inside."""
        return self._body.local_bandwidth(self.domain.wrapped(points).clip(*self.domain.box.T))

    @cached_property
    def bandwidth(self) -> Floats:
        """The median of the local bandwidth over the rows."""
        points, values, _ = self.summary.as_rows()
        medians = np.empty(points.shape[1])
        for feature, widths in enumerate(self.local_bandwidth(points).T):
            order = np.argsort(widths)
            ends = np.cumsum(values[WEIGHT, order])
            medians[feature] = widths[order[np.searchsorted(ends, ends[-1] * (0.5 - 1e-12))]]
        return medians

    def _with_tails(self, logs: Floats, points: Floats) -> Floats:
        return reduce(np.logaddexp, (tail.log_height(points) for tail in self._tails), logs)

    def _admitted(self, points: Floats) -> tuple[Floats, Integers | slice]:
        """The points inside the bounds, wrapped, and which they are."""
        require_finite(points, "X")
        if self.domain.is_open:
            return points, slice(None)
        rows = np.flatnonzero(self.domain.contains(points))
        return self.domain.wrapped(points[rows]), rows

    @cached_property
    def _distribution(self) -> Distribution:
        """From panels between landmarks, which are so close that no peak can hide."""
        low, high = self.domain.box[0].tolist()
        body = cast(WindowMixture | IslandMixtures, self._body)
        marks = np.concatenate([body.landmarks(), *(tail.landmarks() for tail in self._tails)])
        ends = [end for end in (low, high) if math.isfinite(end)]
        marks = np.unique(np.append(marks.clip(low, high), ends))

        def height(anchors: Floats, offsets: Floats) -> Floats:
            return np.exp(self.log_density((anchors + offsets).clip(low, high)[:, None]))

        panels = Panels(np.zeros(len(marks) - 1), marks[:-1], np.diff(marks))
        return Distribution(height, panels, (low, high), _CDF_TOLERANCE)
