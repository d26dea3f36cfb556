"""What an adaptive density knows of its rows before it looks at any one place."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.features import describe
from kernsmooth._core.domain import Domain
from kernsmooth._core.rules import quantiles, standard_deviations
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats

_LARGEST = 1e280


class Outline(NamedTuple):
    """The arrays run over the features."""

    domain: Domain
    rows_per_weight: float  # independent rows, in which all masses are counted
    extent: Floats
    centre: Floats
    deviation: Floats
    pilot: Floats  # a good fixed bandwidth
    grain: Floats  # the least width to which rounding or ties leave any meaning; 0 without them
    is_discrete: np.ndarray  # constant, or a few levels

    @classmethod
    def of(cls, evidence: Evidence, n_independent: float, pilot: Floats) -> "Outline":
        sample = evidence.sample
        features = describe(evidence)
        is_discrete = np.array([one.is_constant or one.has_levels for one in features])
        # Narrower kernels always fit ties better, so levels and atoms keep the pilot's width.
        is_tied = is_discrete | [len(one.atoms) > 0 for one in features]
        grain = np.where(is_tied, pilot, [one.step for one in features])
        rows_per_weight = n_independent / sample.totals.weight
        return cls(evidence.domain, rows_per_weight, *_spread(sample), pilot, grain, is_discrete)

    def around(self, rows: Sample) -> "Outline":
        """Of some of the rows."""
        weights = np.ones(len(rows.points)) if rows.weights is None else rows.weights
        totals = replace(rows.totals, weight=weights.sum(), squared_weight=(weights**2).sum())
        extent, centre, deviation = _spread(replace(rows, totals=totals))
        return self._replace(extent=extent, centre=centre, deviation=deviation)


def require_spannable(points: Floats) -> None:
    if max(points.max(initial=0.0), -points.min(initial=0.0)) > _LARGEST:
        require_finite(points, "X")
        raise ValueError(
            f"X has values beyond {_LARGEST}, which adaptive windows cannot span in float64. "
            "Drop or rescale them, or use a fixed bandwidth."
        )


def _spread(rows: Sample) -> tuple[Floats, Floats, Floats]:
    extent = np.array([(column.min(), column.max()) for column in rows.points.T])
    return extent, quantiles(rows, np.array([0.5]))[0], standard_deviations(rows)
