"""One binning that serves both a density's selector and the fit that follows (Pham, section 3)."""

import math
from dataclasses import dataclass, replace

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.fitting.settings import FINE_CROWD
from kernsmooth._core.sample import Sample

_FINER = 4  # than a selector's first lattice: about what the stored one will need


@dataclass
class Draft:
    """Bins rows of one feature finely when a selector asks for them coarsely, and keeps that."""

    sample: Sample
    summary: Summary | None = None

    def summarise(self, sample: Sample, lattice: Lattice) -> Summary:
        own = self.sample
        is_own = sample.points is own.points and sample.weights is own.weights
        if not is_own or own.n_features > 1 or own.responses is not None:
            return summarise(sample, lattice)
        scale = 2.0 ** math.ceil(math.log2(_FINER * lattice.scales[0]))
        self.summary = summarise(own, Lattice((scale,), FINE_CROWD[0]))
        return replace(merged([self.summary], lattice), totals=sample.totals)

    def on(self, lattice: Lattice | None) -> Summary | None:
        """The kept summary in place of one on `lattice`, if it has at least half the headroom."""
        if lattice is None or self.summary is None or self.summary.lattice is None:
            return None
        drafted = self.summary.lattice
        if 2 * drafted.scales[0] < lattice.scales[0] or drafted.crowd < lattice.crowd:
            return None
        return merged([self.summary], lattice)
