"""The one way to fit: pilot, summarise, select, and summarise again if the bins were too coarse."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

from kernsmooth._core.checks import require_finite
from kernsmooth._core.density.adaptive.model import AdaptiveDensity
from kernsmooth._core.density.adaptive.outline import Outline
from kernsmooth._core.density.boundary import LinearBoundaryDensity
from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.density.roughness import roughness_of_gaussians
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import Noise, noise_of
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.fitting.choice import Choice, given_choice, selected_choice
from kernsmooth._core.fitting.partitions import InMemory, Partitions
from kernsmooth._core.fitting.record import (
    Record,
    domain_of,
    evidence_of,
    joint_record,
    joint_summary,
    problem_of,
    subsample_for,
    summary_for,
)
from kernsmooth._core.fitting.regressions import regression_of
from kernsmooth._core.fitting.resolution import (
    can_stay,
    coarseness,
    lattice_for,
    narrowest_width,
    pilot_lattice,
)
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.families import FAMILIES
from kernsmooth._core.regression.losses import are_yes_or_no
from kernsmooth._core.regression.model import LocalRegression
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.subsample import joint_subsample
from kernsmooth._loops.jit import Floats

_MOST_PASSES = 8  # each can refine the bins many times over, and nearly all fits need one


@dataclass(frozen=True)
class Fit:
    """One record, and the bandwidth for it."""

    settings: Settings
    record: Record
    choice: Choice

    @cached_property
    def domain(self) -> Domain:
        return domain_of(self.record.subsample, self.settings)

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.record, self.settings)

    @cached_property
    def noise(self) -> Noise:
        return replace(noise_of(self.evidence, self.settings.weighting), groups=None)

    @cached_property
    def model(self) -> BinnedDensity | AdaptiveDensity | Regression:
        settings, (summary, subsample), choice = self.settings, self.record, self.choice
        if settings.is_adaptive and settings.degree is None:
            pilot = self.domain.capped(choice.bandwidth / settings.adjust, settings.scheme.kernel)
            outline = Outline.of(self.evidence, self.noise.n_independent, pilot)
            rows = self.evidence.sample
            return AdaptiveDensity(summary, settings.scheme, rows, outline, settings.adjust)
        bandwidth = (
            choice.bandwidth
            if choice.correlation is not None
            else narrowest_width(choice, settings)
        )
        if settings.loss in FAMILIES or settings.is_adaptive:
            return regression_of(settings, summary, bandwidth, self.evidence, self.noise)
        if settings.degree is not None:
            lattice = settings.scheme.lattice(bandwidth, subsample.rows.points)
            noise = partial(getattr, replace(self), "noise")  # a copy, lest the model hold this fit
            return LocalRegression(
                summary, settings.scheme, bandwidth, self.domain, settings.degree, lattice, noise
            )
        if choice.correlation is None and settings.is_provisional:
            summary = merged([summary], settings.scheme.lattice(bandwidth, subsample.rows.points))
        is_linear = settings.boundary == "linear" and self.domain.is_bounded
        density = LinearBoundaryDensity if is_linear else BinnedDensity
        return density(summary, settings.scheme, bandwidth, choice.correlation, self.domain)

    @cached_property
    def is_yes_or_no(self) -> bool:
        return are_yes_or_no(self.record.summary, self.record.subsample.rows.responses)

    def exact_roughness(self) -> float | None:
        """The integral of a density's square, if its kernel convolved with itself only widens."""
        scheme, choice = self.settings.scheme, self.choice
        is_bent = self.settings.boundary == "linear" or choice.correlation is not None
        is_plain = scheme.keeps_promise or scheme.binning == "exact"
        is_plain = is_plain and not self.settings.is_adaptive
        if not (scheme.kernel.is_gaussian and is_plain) or (self.domain.is_bounded and is_bent):
            return None

        def density_at(bandwidth: Floats, correlation: Floats | None) -> BinnedDensity:
            return cast(BinnedDensity, replace(self, choice=Choice(bandwidth, correlation)).model)

        kernel = choice.bandwidth, choice.correlation
        return roughness_of_gaussians(self.record.summary, self.domain, *kernel, density_at)


def fitted(partitions: Partitions, settings: Settings) -> Fit:
    """Fit to rows that can be read more than once."""
    if not settings.selects:
        return _fitted_with(given_choice(settings), partitions, settings)
    if settings.follows_rule and isinstance(partitions, InMemory):
        return _fitted_with(_exact_rule(partitions.sample, settings), partitions, settings)
    subsample = partitions.reduce(partial(subsample_for, settings), joint_subsample)

    def record_on(lattice: Lattice | None) -> Record:
        summary = partitions.reduce(partial(summary_for, settings, lattice), joint_summary)
        return Record(summary.detached(), subsample)

    record = record_on(pilot_lattice(subsample, settings))
    for _ in range(_MOST_PASSES):
        choice = selected_choice(problem_of(record, settings), settings)
        wanted = lattice_for(choice, subsample, settings, not settings.has_dear_bins)
        was_too_coarse = coarseness(record.summary, choice, settings).max() > 1
        if was_too_coarse or not can_stay(record.summary, wanted, settings):
            record = record_on(wanted)
        if not was_too_coarse:
            break
    return _compacted(record, choice, settings, wanted)


def refitted(record: Record, settings: Settings) -> Fit:
    """Fit to rows that are gone, and known only through their record."""
    if settings.selects:
        choice = selected_choice(problem_of(record, settings), settings)
    else:
        choice = given_choice(settings)
    return _compacted(record, choice, settings, lattice_for(choice, record.subsample, settings))


def _fitted_with(choice: Choice, partitions: Partitions, settings: Settings) -> Fit:
    """A bandwidth that is known needs one pass."""
    summary, subsample = partitions.reduce(partial(_record_for, choice, settings), joint_record)
    # The summary that is queried is stored in the order that queries need, so it stands once.
    summary = summary.detached() if settings.is_provisional else summary.ordered()
    return Fit(settings, Record(summary, subsample), choice)


def _record_for(choice: Choice, settings: Settings, sample: Sample) -> Record:
    subsample = subsample_for(settings, sample)
    lattice = lattice_for(choice, subsample, settings)
    return Record(summary_for(settings, lattice, sample), subsample)


def _exact_rule(sample: Sample, settings: Settings) -> Choice:
    """A rule of thumb matches R or SciPy to the last digit only on the rows themselves."""
    require_finite(sample.points, "X")
    subsample = subsample_for(settings, sample)
    sample = replace(sample, points=settings.domain.admitted(sample.points))
    domain = domain_of(subsample, settings)
    noise = Noise(sample.totals)
    problem = Problem.of_rows(sample, domain, subsample, scheme=settings.scheme, noise=noise)
    return selected_choice(problem, settings)


def _compacted(record: Record, choice: Choice, settings: Settings, lattice: Lattice | None) -> Fit:
    """With no finer bins than the choice needs, or as narrow a kernel as the bins allow."""
    record = record._replace(summary=merged([record.summary], lattice))
    shortfall = coarseness(record.summary, choice, settings)
    if shortfall.max() > 1:
        widened = choice.bandwidth * (shortfall.max() if settings.is_skewed else shortfall)
        warnings.warn(
            f"The stored summary is too coarse for the bandwidth {choice.bandwidth} that all the "
            f"rows so far call for, so {widened} is used. Call fit on all the rows, start with a "
            "batch that is like the rest, or pass a numeric bandwidth.",
            stacklevel=2,
        )
        choice = replace(choice, bandwidth=widened)
    return Fit(settings, record, choice)
