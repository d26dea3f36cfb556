"""Groups of rows so far apart that each gets a ladder of its own, as a sentinel value does.

One ladder across the gap would have many idle rungs, and each would keep a little of the mass.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernsmooth._core.density.adaptive.mixture import WindowMixture
from kernsmooth._core.density.adaptive.outline import Outline
from kernsmooth._core.domain import Domain
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats, Integers

_REMOTE = 128  # times the groups' widths: a Cauchy sample has such a gap about once in a hundred
_MOST_GAPS = 3  # along a feature at once; more are those between scattered rows
_LEAST_PILOT = 2**10  # steps of float64, so that it can place the finest windows


class Island(NamedTuple):
    outline: Outline
    territory: Floats  # the box that reaches halfway to the other islands
    share: float  # of the weight


def islands_of(rows: Sample, whole: Outline) -> list[Island]:
    """They share out all of space. Most samples are one island."""
    everywhere = Domain.open(rows.n_features).bounds
    found, waiting = [], [(rows, whole, everywhere)]
    while waiting:
        some, outline, territory = waiting.pop()
        outline = _resolvable(outline)
        for axis in np.flatnonzero(whole.domain.periods == 0).tolist():
            if len(borders := _borders(some.points[:, axis], outline.pilot[axis])):
                ends = np.r_[territory[axis, 0], borders, territory[axis, 1]]
                for box in np.column_stack([ends[:-1], ends[1:]]):
                    part = some.take(_inside(some.points[:, [axis]], box[None]))
                    own = territory.copy()
                    own[axis] = box
                    waiting.append((part, whole.around(part), own))
                break
        else:
            weight = len(some.points) if some.weights is None else some.weights.sum()
            found.append(Island(_near_bounds(outline), territory, weight / rows.totals.weight))
    return found


def _resolvable(outline: Outline) -> Outline:
    least = _LEAST_PILOT * np.spacing(np.abs(outline.centre))
    grain = np.where(outline.pilot < least, np.maximum(outline.grain, least), outline.grain)
    return outline._replace(pilot=np.maximum(outline.pilot, least), grain=grain)


def _borders(values: Floats, pilot: float) -> Floats:
    """The middles of the fewest gaps that dwarf all the groups between them, if there are any."""
    if np.ptp(values) > _REMOTE * pilot:
        values = np.sort(values)
        gaps = np.diff(values)
        wide = np.flatnonzero(gaps > _REMOTE * pilot)
        wide = wide[np.argsort(-gaps[wide])[:_MOST_GAPS]]
        for count in range(1, len(wide) + 1):
            cuts = np.sort(wide[:count])
            widths = values[np.append(cuts, -1)] - values[np.append(0, cuts + 1)]
            if gaps[cuts].min() > _REMOTE * widths.max():
                return values[cuts] + gaps[cuts] / 2
    return np.empty(0)


def _near_bounds(outline: Outline) -> Outline:
    """Without the bounds that are as remote as another island."""
    bounds, widths = outline.domain.bounds, np.maximum(np.ptp(outline.extent, 1), outline.pilot)
    is_near = np.abs(bounds - outline.extent) <= _REMOTE * widths[:, None]
    bounds = np.where(is_near, bounds, [-np.inf, np.inf])
    return outline._replace(domain=Domain(bounds, outline.domain.periods))


def _inside(points: Floats, box: Floats) -> Integers:
    return np.flatnonzero(((points >= box[:, 0]) & (points < box[:, 1])).all(axis=1))


class IslandMixtures:
    """A `Body`: each island's mixture answers for its territory, well inside which it ends."""

    def __init__(self, islands: list[Island], mixtures: list[WindowMixture]) -> None:
        self._territories, self._mixtures = [island.territory for island in islands], mixtures
        self.mass = sum(mixture.mass for mixture in mixtures)

    def log_height(self, points: Floats) -> Floats:
        return self._asked(WindowMixture.log_height, points)

    def log_height_without(self, points: Floats, own: Floats) -> Floats:
        return self._asked(WindowMixture.log_height_without, points, own)

    def slopes(self, points: Floats) -> Floats:
        return self._asked(WindowMixture.slopes, points)

    def local_bandwidth(self, points: Floats) -> Floats:
        return self._asked(WindowMixture.local_bandwidth, points)

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        counts = rng.multinomial(n_samples, [part.mass / self.mass for part in self._mixtures])
        pairs = zip(self._mixtures, counts.tolist(), strict=True)
        return rng.permutation(np.concatenate([part.draw(rng, count) for part, count in pairs]))

    def landmarks(self) -> Floats:
        return np.concatenate([mixture.landmarks() for mixture in self._mixtures])

    def _asked(self, method: Callable[..., Floats], points: Floats, *more: Floats) -> Floats:
        places, answers = [_inside(points, box) for box in self._territories], []
        for mixture, rows in zip(self._mixtures, places, strict=True):
            answers.append(method(mixture, points[rows], *(values[rows] for values in more)))
        return np.concatenate(answers)[np.argsort(np.concatenate(places))]
