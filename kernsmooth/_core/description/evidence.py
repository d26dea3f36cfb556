"""All that is known of the training rows, as rows again."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.filters import SPLINES, Spline
from kernsmooth._core.responses import RESIDUAL, SQUARED_RESIDUAL, SQUARED_WEIGHT
from kernsmooth._core.sample import Sample
from kernsmooth._core.subsample import Subsample, extremes_of, subsample_of
from kernsmooth._loops.jit import Floats

_ROWS_PER_TILE = 8  # fewer would make more nodes than there were rows


@dataclass(frozen=True)
class Evidence:
    """A summary's nodes and then its kept rows, all inside the domain, and a raw subsample.

    Many rows with few distinct points are given by those points instead, and no nodes.
    A regression's node has its rows' centroid and mean. The totals are those of the original rows.
    """

    sample: Sample
    domain: Domain
    subsample: Subsample
    n_nodes: int
    bin_widths: Floats  # zeros without nodes
    # Sums within each row; None when each row is an original one.
    squared_weights: Floats | None
    scatter: Floats | None  # weighted squares about the mean response
    spline: Spline = field(default=SPLINES["cubic"], kw_only=True)  # that made the nodes

    @classmethod
    def of_rows(
        cls, sample: Sample, domain: Domain, subsample: Subsample | None = None, **more: Any
    ) -> Self:
        subsample, bin_widths = subsample or subsample_of(sample), np.zeros(sample.n_features)
        return cls(sample, domain, subsample, 0, bin_widths, None, None, **more)

    @classmethod
    def of_summary(
        cls, summary: Summary, subsample: Subsample, domain: Domain, **more: Any
    ) -> Self:
        ties = subsample.ties
        if summary.grid and ties is not None and ties.is_complete:  # it blurs nothing
            sample = Sample(ties.points, ties.weights, summary.totals, ties.means)
            sums = ties.squared_weights, ties.scatter
            return cls(sample, domain, subsample, 0, np.zeros(sample.n_features), *sums, **more)
        points, values, n_nodes = summary.as_rows(at_centroids=len(summary.channels) > RESIDUAL)
        weights, totals, responses, scatter = values[WEIGHT], summary.totals, None, None
        if len(values) > RESIDUAL:
            means = values[RESIDUAL] / weights
            responses = means + summary.level
            scatter = np.maximum(values[SQUARED_RESIDUAL] - means * values[RESIDUAL], 0.0)
        if not n_nodes or summary.lattice is None:
            sample = Sample(points, None if (weights == 1).all() else weights, totals, responses)
            return cls.of_rows(sample, domain, subsample, **more)
        if len(values) > SQUARED_WEIGHT:
            squares = values[SQUARED_WEIGHT]
        else:
            squares = weights * (totals.squared_weight / totals.weight)
        if not domain.is_open:
            points = domain.folded(points)  # nodes reach two bins beyond their rows
        sample, widths = Sample(points, weights, totals, responses), summary.lattice.bin_widths
        more["spline"] = summary.lattice.spline
        return cls(sample, domain, subsample, n_nodes, widths, squares, scatter, **more)

    def only(self, features: list[int]) -> Self:
        """The margin of some of the features, in ascending order."""
        if len(features) == self.sample.n_features:
            return self
        only = slice(features[0], features[0] + 1) if len(features) == 1 else features  # no copy
        return replace(
            self,
            sample=replace(self.sample, points=self.sample.points[:, only]),
            domain=Domain(self.domain.bounds[only], self.domain.periods[only]),
            subsample=self.subsample.only(only),
            bin_widths=self.bin_widths[only],
        )

    def mapped(self, origin: Floats, matrix: Floats) -> Self:
        """With each point at `(point - origin) @ matrix`, and no bounds."""

        def moved(sample: Sample) -> Sample:
            return replace(sample, points=(sample.points - origin) @ matrix)

        sample, (rows, ties, _) = moved(self.sample), self.subsample
        ties = ties and ties._replace(points=(ties.points - origin) @ matrix)
        return replace(
            self,
            sample=sample,
            domain=Domain.open(sample.n_features),
            subsample=Subsample(moved(rows), ties, extremes_of(sample.points)),
            bin_widths=np.linalg.norm(self.bin_widths[:, None] * matrix, axis=0),
        )

    def with_rows(self, sample: Sample) -> Self:
        """With these rows, which are not binned, in place of its own."""
        return replace(self, **vars(Evidence.of_rows(sample, self.domain, self.subsample)))

    def binned(self, bin_widths: Floats) -> Self:
        """For a density: with fewer, coarser nodes. `bin_widths` then gives all their blur."""
        lattice = Lattice(tuple((1 / bin_widths).tolist()), _ROWS_PER_TILE)
        summary = summarise(self.sample, lattice)
        coarse = Evidence.of_summary(summary, self.subsample, self.domain)
        if not coarse.n_nodes:
            return self
        coarse = replace(coarse, bin_widths=np.hypot(bin_widths, self.bin_widths))
        return replace(self, **vars(coarse))
