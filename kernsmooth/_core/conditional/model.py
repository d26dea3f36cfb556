"""The distribution of a response given the features: a continuous part, and a peak at each atom."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kernsmooth._core.conditional.continuous import Continuous, Local, continuous
from kernsmooth._core.conditional.curves import Curve, Smoother, pilot_of, rows_of
from kernsmooth._core.conditional.ranks import Ranks
from kernsmooth._core.conditional.response import Axis, ResponseTally
from kernsmooth._core.domain import Domain
from kernsmooth._core.sample import Sample
from kernsmooth._core.subsample import extremes_of
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats

_PEAK = 0.03  # spreads to each side of an atom
_LEAST_CHANCE = 1e-4  # of each part, so that no response has a density of 0
_HALVINGS = 30
_BLOCK = 2**17  # places whose distributions are held at once


class Peak(NamedTuple):
    """A raised cosine over an atom, between ends that a bound may have cut short."""

    atom: float
    reach: float
    low: float
    high: float

    def cdf(self, responses: Floats) -> Floats:
        return self._area(responses.clip(self.low, self.high)) / self._area(self.high)

    def density(self, responses: Floats) -> Floats:
        heights = 1 + np.cos(self._angles(responses.clip(self.low, self.high)))
        is_in = (responses >= self.low) & (responses <= self.high)
        return is_in * heights * (math.pi / self.reach / self._area(self.high))

    def _angles(self, responses: Any) -> Any:
        return math.pi * (responses - self.atom) / self.reach

    def _area(self, responses: Any) -> Any:
        angles, start = self._angles(responses), self._angles(self.low)
        return angles - start + np.sin(angles) - np.sin(start)


class Distributions(NamedTuple):
    """The distribution at each of some places."""

    axis: Axis
    body: Local
    peaks: list[Peak]  # in order, and apart
    chances: Floats  # (1 + n_atoms, n_places): of the body, then of each peak

    def cdf(self, responses: Floats) -> Floats:
        shares = self.chances[0] * self.body.cdf(self.axis.opened(responses))
        for peak, chance in zip(self.peaks, self.chances[1:], strict=True):
            shares += chance * peak.cdf(responses)
        return shares.clip(max=1.0)

    def log_density(self, responses: Floats) -> Floats:
        values = self.axis.opened(responses)
        logs = self.body.log_density(values) + self.axis.log_slope(responses)
        logs = np.where(np.isfinite(values), logs + np.log(self.chances[0]), -np.inf)
        for peak, chance in zip(self.peaks, self.chances[1:], strict=True):
            with np.errstate(divide="ignore"):
                logs = np.logaddexp(logs, np.log(chance * peak.density(responses)))
        return logs

    def quantiles(self, levels: Floats) -> Floats:
        """At `levels[place, k]`, or at `levels[0, k]` everywhere."""
        if not self.peaks:
            return self.axis.closed(self.body.quantiles(levels))
        return np.column_stack([self._among_peaks(column) for column in levels.T])

    def _among_peaks(self, levels: Floats) -> Floats:
        n_places = self.chances.shape[1]
        edges = np.r_[-np.inf, np.ravel([(peak.low, peak.high) for peak in self.peaks]), np.inf]
        is_past = np.array([self.cdf(np.full(n_places, edge)) <= levels for edge in edges[1:-1]])
        passed = is_past.sum(axis=0)  # odd within a peak
        in_body = (levels - (self.chances[1:] * is_past[1::2]).sum(axis=0)) / self.chances[0]
        responses = self.axis.closed(self.body.quantiles(in_body.clip(0, 1)[:, None]))[:, 0]
        responses = responses.clip(edges[passed], edges[passed + 1])
        within = np.flatnonzero(passed % 2)
        some, levels = self._take(within), np.broadcast_to(levels, n_places)[within]
        lows, widths = edges[passed[within]], np.diff(edges)[passed[within]]
        for _ in range(_HALVINGS):
            widths /= 2
            lows += widths * (some.cdf(lows + widths) <= levels)
        responses[within] = lows
        return responses

    def _take(self, places: np.ndarray) -> "Distributions":
        return self._replace(body=self.body.take(places), chances=self.chances[:, places])


@dataclass(frozen=True)
class ConditionalDensity:
    axis: Axis
    body: Continuous
    peaks: list[Peak]
    chances: list[Curve]  # of each atom, along the ranks of all the rows
    ranks: Ranks
    domain: Domain
    extent: Floats  # (n_features, 2): the box around the rows

    def limits(self) -> Floats:
        """The range of the data, or the period; a constant feature gets 1 each way."""
        limits = self.extent + np.outer(self.extent[:, 0] == self.extent[:, 1], [-1, 1])
        return np.where(np.isfinite(self.domain.box), self.domain.box, limits)

    def cdf(self, points: Floats, responses: Floats) -> Floats:
        return self._in_blocks(points, lambda at, rows: at.cdf(responses[rows]))

    def log_density(self, points: Floats, responses: Floats) -> Floats:
        return self._in_blocks(points, lambda at, rows: at.log_density(responses[rows]))

    def quantiles(self, points: Floats, levels: Floats) -> Floats:
        """The same levels at every point: (n_points, n_levels)."""
        return self._in_blocks(points, lambda at, _: at.quantiles(levels[None]))

    def draw(self, points: Floats, rng: np.random.Generator) -> Floats:
        levels = rng.random((len(points), 1))
        return self._in_blocks(points, lambda at, rows: at.quantiles(levels[rows])[:, 0])

    def _in_blocks(
        self, points: Floats, compute: Callable[[Distributions, slice], Floats]
    ) -> Floats:
        blocks = spans(len(points), _BLOCK)
        return np.concatenate([compute(self._at(points[rows]), rows) for rows in blocks])

    def _at(self, points: Floats) -> Distributions:
        chances = np.ones((1 + len(self.peaks), len(points)))
        if self.peaks:
            ranks = self.ranks.at(points)
            chances[1:] = [chance.at(ranks).clip(_LEAST_CHANCE, 1.0) for chance in self.chances]
            chances[0] = np.maximum(1 - chances[1:].sum(axis=0), _LEAST_CHANCE)
            chances /= chances.sum(axis=0)
        return Distributions(self.axis, self.body.at(points), self.peaks, chances)

    def packed(self) -> dict[str, Any]:
        return vars(self) | {
            "axis": self.axis._asdict(),
            "body": self.body.packed(),
            "peaks": [tuple(peak) for peak in self.peaks],
            "chances": [chance.packed() for chance in self.chances],
            "ranks": self.ranks.knots,
            "domain": self.domain.periods,
        }

    @classmethod
    def unpacked(cls, packed: dict[str, Any]) -> "ConditionalDensity":
        return cls(
            Axis(**packed["axis"]),
            Continuous.unpacked(packed["body"]),
            [Peak(*peak) for peak in packed["peaks"]],
            [Curve.unpacked(chance) for chance in packed["chances"]],
            Ranks(packed["ranks"]),
            replace(Domain.open(len(packed["domain"])), periods=packed["domain"]),
            packed["extent"],
        )


def conditional_density(
    sample: Sample, smoother: Smoother, bounds: tuple[float, float]
) -> ConditionalDensity:
    """Fit to finite rows whose responses are within the bounds."""
    assert sample.responses is not None
    responses, few, domain = sample.responses, pilot_of(sample), smoother.domain
    tally, ranks = ResponseTally.of(few), Ranks.of(few, domain)
    atoms, chances, rest = tally.atoms(), [], sample
    if len(atoms):
        ranked = replace(sample, points=ranks.at(sample.points))
        chances = [
            smoother.evident(replace(ranked, responses=1.0 * (responses == atom))).curve
            for atom in atoms
        ]
        rest = rows_of(sample, np.flatnonzero(~np.isin(responses, atoms)))
    axis, body = _body(rest, smoother, _inside_atoms(bounds, atoms, responses))
    reach = min(2 * _PEAK * axis.spread, tally.step() or math.inf, *np.diff(atoms) / 2) / 2
    peaks = [Peak(a, reach, *np.clip([a - reach, a + reach], *bounds)) for a in atoms]
    return ConditionalDensity(axis, body, peaks, chances, ranks, domain, extremes_of(sample.points))


def _inside_atoms(
    bounds: tuple[float, float], atoms: Floats, responses: Floats
) -> tuple[float, float]:
    """An atom that no response passes, such as no rain, bounds the others."""
    if not len(atoms):
        return bounds
    low = atoms[0] if atoms[0] == responses.min() else bounds[0]
    return low, atoms[-1] if atoms[-1] == responses.max() else bounds[1]


def _body(rows: Sample, smoother: Smoother, bounds: tuple[float, float]) -> tuple[Axis, Continuous]:
    assert rows.responses is not None
    tally = ResponseTally.of(pilot_of(rows))
    axis = Axis(*tally.centre_and_spread(), *bounds)
    ends = axis.opened(tally.ends(rows.responses, bounds))
    body = continuous(rows, ends, smoother)
    # Were a trend to run on towards a bound, every quantile would round to it.
    low, high = np.where(np.isfinite(bounds), [ends.min(), ends.max()], bounds).tolist()
    return axis, body._replace(location=replace(body.location, limits=(low, high)))
