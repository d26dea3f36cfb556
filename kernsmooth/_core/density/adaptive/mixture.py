"""The body of an adaptive density of one to three features.

Gaussian windows of many widths, each with a share, sum to one everywhere. So they deal the rows
out among themselves, and each replaces its part by the Gaussian of the same mass, mean and
covariance: the local log-quadratic likelihood fit (Hjort and Jones, 1996) times the window.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kernsmooth._core.density.adaptive.gaussians import Gaussians, by_leaves
from kernsmooth._core.density.adaptive.rungs import Rungs
from kernsmooth._core.density.adaptive.selection import Portion, Selection
from kernsmooth._core.density.adaptive.tail import Tail
from kernsmooth._core.density.adaptive.windows import COVER, mirrored
from kernsmooth._core.domain import Domain
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.window_fits import add_refitted, fit_gaussians, swell_gaussians

_PRIOR_ROWS = 0.25  # spread as its window is, they give a lone row's Gaussian a width
# In a sparse tail the dense core keeps windows narrow, so their Gaussians are widened instead.
_SWELLING = 1.5
_CUT = 1e-4  # a Gaussian ends at this share of the tail's height, or of a thousandth of its own
_IMAGE_REACH = 7.5  # bandwidths, beyond which a window's reflections add nothing
_FAINTEST_SHARE = 1e-4


class Windows(NamedTuple):
    """Windows of any rungs."""

    centres: Floats
    bandwidths: Floats
    moments: Floats
    shares: Floats  # scaled so that the windows sum to one
    rungs: Integers

    @classmethod
    def of(cls, portions: list[Portion], rungs: Rungs) -> "Windows":
        keys, shares, moments = (np.concatenate(field) for field in zip(*portions, strict=True))
        numbers = np.repeat(np.arange(len(portions)), [len(portion.keys) for portion in portions])
        pairs = zip(rungs.lattices, portions, strict=False)
        centres = np.concatenate([lattice.centres(portion.keys) for lattice, portion in pairs])
        bandwidths = np.array([lattice.bandwidth for lattice in rungs.lattices])[numbers]
        return cls(centres, bandwidths, moments, shares / COVER ** keys.shape[1], numbers)

    def take(self, rows: np.ndarray) -> "Windows":
        return Windows._make(field[rows] for field in self)

    def with_images(self, domain: Domain) -> "Windows":
        """Followed by their reflections and shifts that reach into the domain."""
        windows = self
        for axis in np.flatnonzero(np.isfinite(domain.box).any(axis=1)).tolist():
            places, signs = _images(windows.centres[:, axis], domain, axis)
            gaps = np.maximum(domain.box[axis, 0] - places, places - domain.box[axis, 1])
            turn, row = np.nonzero(gaps < _IMAGE_REACH * windows.bandwidths[:, axis])
            windows, flips = windows.take(row), np.ones((len(row), len(domain.box)))
            windows.centres[:, axis], flips[:, axis] = places[turn, row], signs[turn]
            windows = windows._replace(moments=mirrored(windows.moments, flips))
        return windows


class WindowMixture:
    """A `Body`: the Gaussians of the selected windows, folded into the domain."""

    def __init__(self, rungs: Rungs, tail: Tail, adjust: float) -> None:
        self._domain, self._pilot, self._adjust = rungs.outline.domain, rungs.outline.pilot, adjust
        selection = Selection.explored(rungs)
        portions = selection.chosen()
        self._selected = Windows.of([c.take(c.shares > _FAINTEST_SHARE) for c in portions], rungs)
        self._rung_bandwidths = np.array([lattice.bandwidth for lattice in rungs.lattices])
        portions = portions if adjust == 1 else selection.chosen(adjust)
        inside = Windows.of([portion.occupied() for portion in portions], rungs)
        self._masses = inside.shares * inside.moments[:, 0, 0]
        self.mass = float(self._masses.sum())
        self._windows = windows = inside.with_images(self._domain)
        self._least = rungs.least_deviations(windows.bandwidths)
        sparseness = rungs.sparseness(windows.moments[:, 0, 0], windows.bandwidths)
        self._swellings = _SWELLING * sparseness**2
        # Heights are in rows to a box of the pilot's sides, which keeps them finite in any unit.
        self._log_box = float(np.log(self._pilot).sum())
        ratios = self._pilot / (windows.bandwidths * math.sqrt(2 * math.pi))
        self._gains = windows.shares * ratios.prod(axis=1)
        self.gaussians = self._fitted_gaussians(tail)

    def log_height(self, points: Floats) -> Floats:
        return self._logs(self.gaussians.at(points, 1 / self._pilot)[0])

    def log_height_without(self, points: Floats, own: Floats) -> Floats:
        """Each window is fitted again, and keeps its share."""
        windows = (*self._windows[:3], self._least, self._swellings, self._gains)
        given = self.gaussians.terms, self.gaussians.extents, windows

        def add(rows: Integers, boxes: Floats, out: Floats) -> None:
            columns = np.ascontiguousarray(points[rows].T)
            places = [_images(c, self._domain, axis)[0] for axis, c in enumerate(columns)]
            images = np.full((len(rows), len(places), max(map(len, places))), np.inf)
            for axis, along in enumerate(places):
                images[:, axis, : len(along)] = along.T
            left_out = columns, images, own[rows]
            add_refitted(*given, boxes, left_out, _PRIOR_ROWS, np.empty((14, 16)), out[0])

        return self._logs(by_leaves(add, points, 1 / self._pilot, 1)[0])

    def slopes(self, points: Floats) -> Floats:
        sums = self.gaussians.at(points, 1 / self._pilot, with_gradient=True)
        return sums[1:].T * np.exp(-self._log_box)

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        picks = rng.choice(len(self._masses), n_samples, p=self._masses / self.mass)
        draws = self.gaussians.means[picks]
        for axis in range(draws.shape[1]):
            draws += self.gaussians.roots[picks, :, axis] * rng.standard_normal((n_samples, 1))
        return self._domain.folded(draws)

    def local_bandwidth(self, points: Floats) -> Floats:
        """The geometric mean of the bandwidths of the windows over each point."""
        rungs, logs = self._rung_field.at(points, 1 / self._pilot)[0], np.log(self._rung_bandwidths)
        widths = np.exp([np.interp(rungs, np.arange(len(logs)), column) for column in logs.T]).T
        return np.maximum(widths * self._adjust, self._rung_bandwidths[-1])

    def landmarks(self) -> Floats:
        """Each Gaussian asks for multiples of a power of two, so that neighbours share theirs."""
        steps = 2 ** np.floor(np.log2(2 * self.gaussians.deviations))
        return ((np.round(self.gaussians.means / steps) + np.arange(-13, 14)) * steps).ravel()

    def _logs(self, sums: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(sums) - self._log_box

    def _fitted_gaussians(self, tail: Tail) -> Gaussians:
        windows = self._windows
        fits = np.zeros(windows.moments.shape)
        fit_gaussians(windows.moments, _PRIOR_ROWS, self._least, fits, np.empty(len(fits)))
        swell_gaussians(self._swellings, fits)
        means = windows.centres + fits[:, 0, 1:] * windows.bandwidths
        heights = self._gains * np.einsum("ijj->ij", fits).prod(axis=1)
        floors = np.minimum(np.exp(tail.log_height(means) + self._log_box), heights / 1000)
        cuts = np.maximum(_CUT * floors, 1e-30 * heights + 1e-300)
        return Gaussians(means, fits[:, 1:, 1:] / windows.bandwidths[:, None], heights, cuts)

    @cached_property
    def _rung_field(self) -> Gaussians:
        """The mean number of the rung, over the windows that were selected."""
        windows = self._selected.with_images(self._domain)
        whiteners = np.eye(len(self._pilot)) / windows.bandwidths[:, None]
        cuts = np.full(len(whiteners), 1e-6)
        return Gaussians(windows.centres, whiteners, windows.shares * windows.rungs, cuts)


def _images(values: Floats, domain: Domain, axis: int) -> tuple[Floats, Floats]:
    """The values and then their images along one feature, in rows; -1 for each reflected row."""
    low, high = domain.box[axis].tolist()
    if not math.isfinite(width := high - low):
        mirrors = [end + (end - values) for end in (low, high) if math.isfinite(end)]
        return np.array([values, *mirrors]), np.array([1.0, -1.0])
    turns = np.r_[0:7, -6:0]  # the widest window reaches this many intervals
    is_reflected = (turns % 2 == 1) & (domain.periods[axis] == 0)
    within = np.where(is_reflected[:, None], low + (high - values), values)
    return within + turns[:, None] * width, np.where(is_reflected, -1.0, 1.0)
