"""The state of a binned estimator, from one fit or from many batches."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.density.boundary import LinearBoundaryDensity
from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.fitting.choice import Choice, given_choice, selected_choice
from kernsmooth._core.fitting.draft import Draft
from kernsmooth._core.fitting.record import (
    Glimpse,
    Record,
    domain_of,
    glimpse_of,
    joint_record,
    problem_of,
    record_of,
)
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.regression.model import LocalRegression
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.selectors.problem import Problem

_BEARABLE_DETAIL = 4.1
_GROWTH = 1.25  # a stream's bandwidth is chosen again, at the latest, at this many times the rows


@dataclass(frozen=True)
class Fit:
    """One record, and the bandwidth for it."""

    settings: Settings
    record: Record
    choice: Choice

    @cached_property
    def domain(self) -> Domain:
        totals = self.record.summary.totals
        return domain_of(self.record.glimpse, totals.n_effective, self.settings)

    @cached_property
    def model(self) -> BinnedDensity | LocalRegression:
        settings, (summary, glimpse), choice = self.settings, self.record, self.choice
        if choice.correlation is None:
            choice = replace(choice, bandwidth=_capped(choice, settings))
            if settings.is_provisional:
                lattice = settings.query_lattice(choice.bandwidth, glimpse.raw_points)
                summary = merged([summary], lattice)
        if settings.scheme.degree is not None:
            return LocalRegression(summary, settings.scheme, choice.bandwidth, self.domain)
        is_linear = settings.boundary == "linear" and self.domain.is_bounded
        density = LinearBoundaryDensity if is_linear else BinnedDensity
        return density(summary, settings.scheme, choice.bandwidth, choice.correlation, self.domain)


def fitted(sample: Sample, settings: Settings) -> Fit:
    """Fit to rows that are all at hand."""
    glimpse, draft = glimpse_of(sample, settings), None
    if settings.selects:
        domain = domain_of(glimpse, sample.totals.n_effective, settings)
        require_finite(sample.points, "X")
        if sample.responses is not None:
            require_finite(sample.responses, "y")
        draft = Draft(replace(sample, points=settings.domain.admitted(sample.points)))
        problem = Problem(draft.sample, settings.scheme, domain, summarise=draft.summarise)
        choice = selected_choice(problem, settings)
    else:
        choice = given_choice(settings)
    lattice = lattice_for(choice, glimpse, settings)
    summary = draft and draft.on(lattice)
    summary = summary or record_of(sample, settings, lattice, glimpse).summary
    # The summary that is queried is stored in the order that queries need, so it stands once.
    summary = summary.detached() if settings.is_provisional else summary.ordered()
    return Fit(settings, Record(summary, glimpse), choice)


def lattice_for(choice: Choice, glimpse: Glimpse, settings: Settings) -> Lattice | None:
    if len(choice.constant_features) == len(choice.bandwidth):
        return None  # the fallback bandwidth says nothing of the rows to come
    bandwidth = _capped(choice, settings)
    return settings.stored_lattice(bandwidth, glimpse.raw_points, glimpse.n_rows)


def _capped(choice: Choice, settings: Settings) -> np.ndarray:
    if settings.domain.is_open or choice.correlation is not None:
        return choice.narrowest()
    return settings.domain.capped(choice.bandwidth, settings.scheme.kernel)


@dataclass(frozen=True)
class Stream:
    """A fit, and the records that have come since.

    They are joined when a result is asked for, or when they have grown to rival the fit, so a
    batch costs time in proportion to itself.
    """

    base: Fit
    pending: tuple[Record, ...] = ()
    pending_bytes: int = 0
    pending_totals: Totals | None = None
    stale_rows: int = 0  # in the base's record, but not seen by its selector

    @property
    def settings(self) -> Settings:
        return self.base.settings

    @property
    def totals(self) -> Totals:
        totals = self.base.record.summary.totals
        return totals if self.pending_totals is None else totals + self.pending_totals

    @cached_property
    def fit(self) -> Fit:
        """Up to date with every row."""
        if not self.pending and not self.stale_rows:
            return self.base
        return refitted(self.joined(), self.settings)

    def with_batch(self, sample: Sample) -> "Stream":
        stream = Stream(self.fit) if "fit" in vars(self) else self
        summary, glimpse = stream.base.record.summary, glimpse_of(sample, self.settings)
        record = record_of(sample, self.settings, summary.lattice, glimpse, summary)
        return stream.with_record(Record(record.summary.detached(), glimpse))

    def with_record(self, record: Record) -> "Stream":
        totals = reduce(add, filter(None, (self.pending_totals, record.summary.totals)))
        size = self.pending_bytes + record.n_bytes + record.glimpse.raw_points.nbytes + 1024
        grown = Stream(self.base, (*self.pending, record), size, totals, self.stale_rows)
        stale_rows = self.stale_rows + totals.n_rows
        if grown.totals.n_rows > _GROWTH * (grown.totals.n_rows - stale_rows):
            return Stream(grown.fit)
        if size > max(self.base.record.n_bytes, 2**20):
            return Stream(replace(self.base, record=grown.joined()), stale_rows=stale_rows)
        return grown

    def joined(self) -> Record:
        """The record of every row."""
        return joint_record((self.base.record, *self.pending))


def refitted(record: Record, settings: Settings, choice: Choice | None = None) -> Fit:
    """Fit to rows that are known only through their record, with the `choice` if it is made."""
    choice = choice or (
        selected_choice(problem_of(record, settings), settings)
        if settings.selects
        else given_choice(settings)
    )
    lattice = lattice_for(choice, record.glimpse, settings)
    record = Record(merged([record.summary], lattice), record.glimpse)
    shortfall = coarseness(record, choice, settings)
    if shortfall.max() > 1:
        widened = choice.bandwidth * (shortfall.max() if settings.is_skewed else shortfall)
        warnings.warn(
            f"The stored summary is too coarse for the bandwidth {choice.bandwidth} that all the "
            f"rows so far call for, so {widened} is used. Call fit on all the rows, start with a "
            "batch that is like the rest, or pass a numeric bandwidth.",
            stacklevel=2,
        )
        choice = replace(choice, bandwidth=widened)
    elif _misses_detail(record, choice, settings):
        warnings.warn(
            "Later rows lie in bands too narrow for the bins that earlier ones fixed, so the fit "
            "there may miss its accuracy. Call fit on all the rows, or pass binning='exact'.",
            stacklevel=2,
        )
    return Fit(settings, record, choice)


def _misses_detail(record: Record, choice: Choice, settings: Settings) -> bool:
    """Whether one fit to all the rows would have binned them far more finely."""
    lattice = record.summary.lattice
    if lattice is None or not len(record.summary.keys) or not settings.scheme.degree:
        return False
    wanted = settings.query_lattice(_capped(choice, settings), record.glimpse.raw_points)
    return wanted is None or np.divide(wanted.scales, lattice.scales).max() > _BEARABLE_DETAIL


def coarseness(record: Record, choice: Choice, settings: Settings) -> np.ndarray:
    """How many times too wide the bins are for the promise, along each feature; at least 1."""
    summary = record.summary
    needed = settings.scheme.lattice(_capped(choice, settings))
    if not len(summary.keys) or summary.lattice is None or needed is None:
        return np.ones(1)
    ratios = np.array(needed.scales) * settings.least_headroom / summary.lattice.scales
    return np.where(ratios > 1 + 1e-9, ratios, 1.0)
