"""A regression problem in standard form, whatever its units, weights, ties and order."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._core.description.features import Feature, describe
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.spacing import grid_step
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.regression.global_line import line_through
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._loops.jit import Floats

_SLICES = 16  # of a feature's distinct values, to measure its extent
_WIDEST = 3.0  # standard deviations: a Gaussian kernel this wide is nearly flat
_NARROWEST = 0.25  # spacings: a narrower Gaussian kernel gives the same fit at the rows
_LEAST_BINS = 1.5  # in a bandwidth; a selector that is held there is given finer ones


@dataclass(frozen=True)
class Table:
    """The features that vary, in `units`, and residuals from the global least-squares fit.

    Weights add up to the effective number of rows. Limits are for a Gaussian kernel.
    """

    rows: Groups
    degree: int
    units: Floats  # the standard deviation, or less where outliers or gaps inflate it
    periods: Floats
    steps: Floats  # that the values were rounded to, or 0
    has_levels: np.ndarray  # as flags, one-hot columns and rare counts have
    floors: Floats
    ceilings: Floats
    rounding_noise: float  # a sum of squares below which residuals mean nothing
    has_tails: bool  # some feature has outliers or gaps

    @property
    def n_features(self) -> int:
        return len(self.units)

    def marginal(self, feature: int) -> "Table":
        """The same with one feature alone."""
        if self.n_features == 1:
            return self
        only = slice(feature, feature + 1)
        rows = self.rows._replace(points=self.rows.points[:, only])
        names = ("units", "periods", "steps", "has_levels", "floors", "ceilings")
        table = replace(self, **{name: getattr(self, name)[only] for name in names})
        return replace(table, rows=rows.in_cells(np.maximum(table.floors / 2, 2**-10)))


def table_of(problem: Problem, rows: Groups, varies: np.ndarray) -> Table:
    """For the features that vary, with the rows' squares as their noise."""
    rows = rows._replace(points=rows.points[:, varies])
    own = rows.squares.sum() / rows.weights.sum()
    rows = rows._replace(squares=rows.squares / own).scaled(1 / own)
    features = list(itertools.compress(describe(problem), varies))
    centres, extents, steps = np.array([_frame_of(feature) for feature in features]).T
    peaks = np.minimum(extents, [math.sqrt(2 * math.pi) * f.deviation for f in features])
    spacings = peaks / (problem.sample.totals.n_rows if problem.n_nodes else rows.size)
    rows, units, deviations = _standardised(rows, centres, extents)
    degree, periods = problem.degree, problem.domain.periods[varies] / units
    rounding_noise = 1e-14 * _total_squares(rows) + 1e-280 * rows.weights.sum()
    rows = _less_line(rows, (periods == 0) & (degree > 0))
    ceilings = _ceilings(np.minimum(deviations, 1.5 * extents / units), periods)
    floors = np.maximum(
        _NARROWEST * np.maximum(steps, spacings), _LEAST_BINS * problem.bin_widths[varies]
    )
    has_levels = np.array([feature.has_levels for feature in features])
    limits = (has_levels, np.minimum(floors / units, ceilings), ceilings, rounding_noise)
    return Table(rows, degree, units, periods, steps / units, *limits, deviations.max() > 1.001)


def _frame_of(feature: Feature) -> tuple[float, float, float]:
    """Its centre; about its range, with no notice of gaps and tails; and its rounding step."""
    values = feature.seen.values if feature.seen else feature.levels
    widths = np.diff(
        values[np.linspace(0, len(values) - 1, min(_SLICES + 1, len(values)), dtype=int)]
    )
    is_rounded = feature.has_levels or (feature.step and grid_step(values))  # copies make no grid
    extent = len(widths) * np.sort(widths)[(len(widths) - 1) // 2]
    return feature.centre, extent, feature.step if is_rounded else 0.0


def _standardised(rows: Groups, centres: Floats, extents: Floats) -> tuple[Groups, Floats, Floats]:
    """The rows, their units, and their standard deviations in those.

    Where it can, the frame rests on moments, which a stream keeps as they are.
    """
    points = np.subtract(rows.points, centres, order="F")
    points /= extents
    points.clip(-1e30, 1e30, out=points)
    shares = rows.weights / rows.weights.sum()
    means = np.einsum("n,na->a", shares, points)
    variances = np.einsum("n,na,na->a", shares, points, points) - means**2
    deviations = np.sqrt(np.maximum(variances, 1e-12))
    is_plain = deviations < 1
    units = np.where(is_plain, deviations, 0.3)  # even data have about this share of their extent
    points -= means * is_plain
    points /= units
    return rows._replace(points=points), units * extents, deviations / units


def _ceilings(deviations: Floats, periods: Floats) -> Floats:
    """Distances add up over the features, so with many it takes more to be flat."""
    ceilings = _WIDEST * deviations * max(len(periods) / MOST_BINNED_FEATURES, 1) ** 0.5
    return np.where(periods > 0, np.minimum(ceilings, periods / 3), ceilings)


def _total_squares(rows: Groups) -> float:
    deviations = rows.means - rows.means[0]
    deviations -= np.average(deviations, weights=rows.weights)
    return np.einsum("n,n,n", rows.weights, deviations, deviations) + rows.scatter.sum()


def _less_line(rows: Groups, can_slope: np.ndarray) -> Groups:
    means = rows.means - rows.means[0]
    sums = rows.weights * means
    line = line_through(rows.points, np.array([rows.weights, sums, sums * means]), can_slope)
    return rows._replace(means=means - line.at(rows.points))
