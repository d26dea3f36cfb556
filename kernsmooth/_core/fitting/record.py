"""All that is kept of the training rows. Records add, so batches and partitions make one each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.engine.summary import RESIDUAL, SQUARED_RESIDUAL, WEIGHT, Summary, summarise
from kernsmooth._core.engine.trend import reference_line
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.problem import Condensed, Problem
from kernsmooth._loops.jit import Floats

_RAW_ROWS = 1024


class Glimpse(NamedTuple):
    """What a summary would blur: a few rows as they came, and the extremes if bounds need them."""

    n_rows: int
    raw_points: Floats
    extremes: Floats  # (n_features, 2), or empty


class Record(NamedTuple):
    summary: Summary
    glimpse: Glimpse

    @property
    def n_bytes(self) -> int:
        return self.summary.nodes.nbytes + self.summary.points.nbytes + self.summary.values.nbytes


def glimpse_of(sample: Sample, settings: Settings) -> Glimpse:
    n_rows, n_features = sample.points.shape
    raw_points, extremes = np.empty((0, n_features)), np.empty((0, 2))
    if (settings.selects or settings.scheme.follows_detail) and settings.scheme.is_binned(
        n_features
    ):
        # Steps of the golden ratio fall in with no rhythm that the rows may have.
        rows = (np.arange(_RAW_ROWS) * 0.6180339887498949 % 1 * n_rows).astype(np.int64)
        raw_points = sample.points[rows] if n_rows > _RAW_ROWS else sample.points.copy()
        require_finite(raw_points, "X")
        raw_points = settings.domain.wrapped(raw_points)
    if settings.bounds_from_data:
        extremes = np.array([(column.min(), column.max()) for column in sample.points.T])
        require_finite(extremes, "X")
    return Glimpse(n_rows, raw_points, extremes)


def joint_glimpse(glimpses: Sequence[Glimpse]) -> Glimpse:
    if len(glimpses) == 1:
        return glimpses[0]
    n_rows = sum(glimpse.n_rows for glimpse in glimpses)
    raw_points = np.concatenate([glimpse.raw_points for glimpse in glimpses])
    if len(raw_points) > _RAW_ROWS:  # each part keeps its share, in expectation
        rng = np.random.default_rng(n_rows)
        shares = rng.multinomial(_RAW_ROWS, [glimpse.n_rows / n_rows for glimpse in glimpses])
        picks = zip(glimpses, shares, strict=True)
        raw_points = np.concatenate([rng.permutation(g.raw_points)[:k] for g, k in picks if k])
    ends = np.array([glimpse.extremes for glimpse in glimpses])
    extremes = np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])
    return Glimpse(n_rows, raw_points, extremes)


def record_of(
    sample: Sample,
    settings: Settings,
    lattice: Lattice | None,
    glimpse: Glimpse,
    earlier: Summary | None = None,
) -> Record:
    """Summarise rows; the `earlier` rows of a stream lend their line and their tiles."""
    line, keys = (None, None) if earlier is None else (earlier.line, earlier.keys)
    if sample.responses is not None and line is not None:
        line = line.suited_to(sample.points, sample.responses)
    elif sample.responses is not None:
        can_slope = (settings.domain.periods == 0) & bool(settings.scheme.degree)
        line = reference_line(sample.points, sample.responses, can_slope)
    admit = None if settings.domain.is_open else settings.domain.admitted
    return Record(summarise(sample, lattice, line, admit, keys), glimpse)


def joint_record(records: Sequence[Record]) -> Record:
    """On the finest lattice that the records allow."""
    summaries, glimpses = zip(*records, strict=True)
    lattices = [summary.lattice for summary in summaries if summary.lattice is not None]
    lattice = None
    if lattices:
        scales = np.max([lattice.scales for lattice in lattices], axis=0)
        lattice = replace(lattices[0], scales=tuple(scales.tolist()))
    return Record(merged(summaries, lattice), joint_glimpse(glimpses))


def domain_of(glimpse: Glimpse, n_effective: float, settings: Settings) -> Domain:
    """With bounds from the data: one mean gap beyond the extremes, as is unbiased if uniform."""
    if not settings.bounds_from_data:
        return settings.domain
    gaps = np.ptp(glimpse.extremes, axis=1) / max(n_effective - 1, 1)
    gaps[(gaps == 0) | (settings.domain.periods > 0)] = np.inf
    return Domain(glimpse.extremes + np.outer(gaps, [-1, 1]), settings.domain.periods)


def problem_of(record: Record, settings: Settings) -> Problem:
    """The selector's view of rows that are known only through their record."""
    summary = record.summary
    points, values, n_nodes = summary.as_rows()
    domain = domain_of(record.glimpse, summary.totals.n_effective, settings)
    responses = scatter = condensed = None
    if summary.line is not None:
        means = values[RESIDUAL] / values[WEIGHT]
        responses = means + summary.line.at(points)
        scatter = np.maximum(values[SQUARED_RESIDUAL] / values[WEIGHT] - means**2, 0.0)
    if n_nodes and summary.lattice is not None:
        points = domain.folded(points)  # nodes reach two bins beyond their rows
        widths = summary.lattice.bin_widths
        condensed = Condensed(n_nodes, widths, record.glimpse.raw_points, scatter)
    is_plain = not n_nodes and (values[WEIGHT] == 1).all()
    sample = Sample(points, None if is_plain else values[WEIGHT], summary.totals, responses)
    return Problem(sample, settings.scheme, domain, condensed)
