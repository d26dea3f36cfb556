"""What an adaptive density knows of its rows before it looks at any one place."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.features import Feature, describe
from kernsmooth._core.domain import Domain
from kernsmooth._core.rules import quantiles, standard_deviations
from kernsmooth._loops.jit import Floats


class Outline(NamedTuple):
    """The arrays run over the features."""

    domain: Domain
    rows_per_weight: float  # independent rows, in which all masses are counted
    extent: Floats
    centre: Floats
    deviation: Floats
    pilot: Floats  # a good fixed bandwidth
    grain: Floats  # the least width to which rounding or ties leave any meaning; 0 without them

    @classmethod
    def of(cls, evidence: Evidence, n_independent: float, pilot: Floats) -> "Outline":
        sample = evidence.sample
        extent = np.array([(column.min(), column.max()) for column in sample.points.T])
        centre, deviation = quantiles(sample, np.array([0.5]))[0], standard_deviations(sample)
        grain = np.array(list(map(_grain, describe(evidence), pilot.tolist())))
        rows_per_weight = n_independent / sample.totals.weight
        return cls(evidence.domain, rows_per_weight, extent, centre, deviation, pilot, grain)


def _grain(feature: Feature, pilot: float) -> float:
    """Narrower windows always fit ties better, so atoms and levels keep the pilot's width."""
    if feature.is_constant or feature.has_levels or len(feature.atoms):
        return pilot
    return feature.step
