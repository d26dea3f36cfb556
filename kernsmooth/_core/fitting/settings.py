"""A binned estimator's parameters, once checked, and the lattices that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT_ONLY, Channels
from kernsmooth._core.regression.accuracy import OF_CURVES, OF_LINES, resolving
from kernsmooth._core.regression.families import FAMILIES
from kernsmooth._core.responses import response_channels
from kernsmooth._core.rules import RULES
from kernsmooth._loops.jit import Floats

# For one, two and three features. A summary that must serve bandwidths not yet chosen keeps
# its rows until it has this many, and is then this much finer than the present bandwidth needs.
_ROWS_BEFORE_BINNING = (2**15, 2**17, 2**20)
_DENSITY_HEADROOM = (8.0, 2.5, 1.5)
_OTHER_HEADROOM = (4.0, 2.0, 1.25)
_ADAPTIVE_HEADROOM = (2.6, 1.5, 1.25)  # a local quadratic has finer bins to begin with
# A skewed kernel bins the nodes a second time, for which they must be this much finer.
_SKEW_HEADROOM = (1.0, 1.8, 2.2)
_DEAR_HEADROOM = 0.8  # a regression of three features still keeps its promise on such bins
# Rows that take about as much memory as their tile would. With one feature, tiles are so small that
# time counts for more: a pilot of few rows then finds nearly all of them.
_FINE_CROWD = (4, 128, 768)


@dataclass(frozen=True)
class Settings:
    """Whatever decides the fit, beside the rows."""

    scheme: Scheme
    bandwidth: Floats | str  # one for each feature, a matrix, or a selector's name
    adjust: float
    weighting: str
    domain: Domain
    bounds_from_data: bool = False
    boundary: str = "reflect"
    whiten: bool = False
    degree: int | None = None  # of a regression's local polynomial; None for a density
    loss: str = "squared_error"

    def __post_init__(self) -> None:
        if self.degree is not None:  # a regression asks more of its sums
            accuracy = OF_LINES if self._binned_degree < 2 else OF_CURVES
            object.__setattr__(self, "scheme", replace(self.scheme, accuracy=accuracy))

    @property
    def channels(self) -> Channels:
        return WEIGHT_ONLY if self.degree is None else response_channels(self._binned_degree)

    @property
    def _binned_degree(self) -> int:
        """A likelihood reads only the nodes' centroids, which the sums for a line give."""
        return 1 if self.loss in FAMILIES else self.degree or 0

    @property
    def is_adaptive(self) -> bool:
        return self.selects and self.bandwidth == "adaptive"

    @property
    def selects(self) -> bool:
        return isinstance(self.bandwidth, str)

    @property
    def follows_rule(self) -> bool:
        """Whether the selector is a rule of thumb, which reads only moments and quartiles."""
        return self.selects and self.bandwidth in RULES

    @cached_property
    def is_skewed(self) -> bool:
        """Whether the kernel's axes may differ from the features'."""
        return len(self.domain.periods) > 1 and (self.whiten or np.ndim(self.bandwidth) == 2)

    @property
    def is_provisional(self) -> bool:
        """Whether the stored summary is finer than the one that is queried."""
        return self.selects or self.is_skewed

    def bins(self, n_rows: int) -> bool:
        """Whether a provisional summary of this many rows has a lattice."""
        n_features = len(self.domain.periods)
        if not (self.scheme.keeps_promise and self.scheme.is_binned(n_features)):
            return False
        return not self.selects or n_rows >= _ROWS_BEFORE_BINNING[n_features - 1]

    @property
    def has_dear_bins(self) -> bool:
        """Whether bins that are up to twice too fine along each feature would cost too much."""
        is_plain = (
            self.scheme.kernel.is_gaussian and self.loss not in FAMILIES and not self.is_adaptive
        )
        return self.degree is not None and is_plain and len(self.domain.periods) == 3

    def stored_lattice(
        self, bandwidth: Floats, raw_points: Floats, n_rows: int, is_rounded: bool = True
    ) -> Lattice | None:
        """The lattice to summarise on. If a selector's is rounded to widths 2**k, any two merge."""
        lattice, index = self.scheme.lattice(bandwidth, raw_points), len(bandwidth) - 1
        if lattice is not None and self.degree is not None and self.scheme.keeps_promise:
            lattice = resolving(lattice, raw_points, self.loss in FAMILIES)
        if lattice is None or not self.is_provisional:
            return lattice
        if not self.bins(n_rows):
            return None
        scales = np.array(lattice.scales) * self.least_headroom
        if self.selects:
            is_plain = self.scheme.kernel.is_gaussian and self.degree is None
            headroom = _ADAPTIVE_HEADROOM if self.is_adaptive else _OTHER_HEADROOM
            scales *= (_DENSITY_HEADROOM if is_plain else headroom)[index]
            scales *= max(self.adjust, 1.0)  # the selector looks at its own, narrower bandwidth
            scales = 2 ** np.ceil(np.log2(scales)) if is_rounded else scales
        crowd = max(lattice.crowd, _FINE_CROWD[index] * is_rounded)
        return replace(lattice, scales=tuple(scales.tolist()), crowd=crowd)

    @property
    def least_headroom(self) -> float:
        if self.has_dear_bins:
            return _DEAR_HEADROOM
        return _SKEW_HEADROOM[len(self.domain.periods) - 1] if self.is_skewed else 1.0
