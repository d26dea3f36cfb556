"""All that is kept of the training rows. Records add, so batches and partitions make one each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.density.adaptive.outline import require_spannable
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import Noise, noise_of
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.regression.global_line import global_line, scatter_about
from kernsmooth._core.regression.losses import check_responses
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.subsample import Subsample, extremes_of, joint_subsample, subsample_of


class Record(NamedTuple):
    summary: Summary
    subsample: Subsample

    @property
    def n_bytes(self) -> int:
        return self.summary.n_bytes + self.subsample.n_bytes


def subsample_for(settings: Settings, sample: Sample) -> Subsample:
    """As much of a subsample as the fit will read."""
    with_ties = settings.selects and not settings.follows_rule
    if with_ties or sample.responses is not None or settings.scheme.follows_bands:
        if with_ties:
            sample = replace(sample, points=settings.domain.wrapped(sample.points))
        subsample = subsample_of(sample, with_ties)
        rows = subsample.rows
        require_finite(rows.points, "X")
        if settings.domain.is_periodic:
            rows = replace(rows, points=settings.domain.wrapped(rows.points))
            subsample = subsample._replace(rows=rows)
    else:
        subsample = Subsample(Sample(np.empty((0, sample.n_features)), None, sample.totals))
    if settings.bounds_from_data:
        subsample = subsample._replace(extremes=extremes_of(sample.points))
    if subsample.extremes is not None:
        require_finite(subsample.extremes, "X")
    return subsample


def summary_for(
    settings: Settings, lattice: Lattice | None, sample: Sample, earlier: Summary | None = None
) -> Summary:
    """Summarise rows; the `earlier` rows of a stream lend their level and their tiles."""
    if sample.responses is not None:
        check_responses(sample.responses, settings.loss)
    elif settings.is_adaptive:
        require_spannable(sample.points)
    admit = None if settings.domain.is_open else settings.domain.admitted
    return summarise(sample, lattice, settings.channels, admit, earlier)


def joint_summary(summaries: Sequence[Summary]) -> Summary:
    """On the finest lattice that the summaries allow."""
    lattices = [summary.lattice for summary in summaries if summary.lattice is not None]
    lattice = None
    if lattices:
        scales = np.max([lattice.scales for lattice in lattices], axis=0)
        lattice = replace(lattices[0], scales=tuple(scales.tolist()))
    return merged(summaries, lattice)


def joint_record(records: Sequence[Record]) -> Record:
    summaries, subsamples = zip(*records, strict=True)
    return Record(joint_summary(summaries), joint_subsample(subsamples))


def domain_of(subsample: Subsample, settings: Settings) -> Domain:
    """With bounds from the data: one mean gap beyond the extremes, as is unbiased if uniform."""
    if not settings.bounds_from_data or subsample.extremes is None:
        return settings.domain
    gaps = np.ptp(subsample.extremes, axis=1) / max(subsample.rows.totals.n_effective - 1, 1)
    gaps[(gaps == 0) | (settings.domain.periods > 0)] = np.inf
    return Domain(subsample.extremes + np.outer(gaps, [-1, 1]), settings.domain.periods)


def evidence_of(record: Record, settings: Settings) -> Evidence:
    """A node's scatter is about the global line where that is less, lest a slope pass for noise."""
    summary, domain = record.summary, domain_of(record.subsample, settings)
    evidence = Evidence.of_summary(*record, domain)
    if not (settings.degree and evidence.n_nodes and summary.grid) or evidence.scatter is None:
        return evidence
    widths = summary.grid.lattice.bin_widths
    line = global_line(summary, domain.periods == 0, widths, summary.grid.shear)
    of_nodes = evidence.scatter[: evidence.n_nodes]
    scatter_about(line, summary.grid).clip(0, of_nodes, out=of_nodes)
    return evidence


def problem_of(record: Record, settings: Settings) -> Problem:
    evidence = evidence_of(record, settings)
    noise = Noise(evidence.sample.totals)
    if not settings.follows_rule:
        noise = noise_of(evidence, settings.weighting)
    return Problem(
        **vars(evidence),
        scheme=settings.scheme,
        noise=noise,
        boundary=settings.boundary,
        degree=settings.degree or 0,
    )
