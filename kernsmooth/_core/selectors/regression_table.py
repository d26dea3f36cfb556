"""A regression problem in standard form, whatever its units, weights, ties and order."""

from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.selectors.regression_rows import Rows
from kernsmooth._core.selectors.rounding import rounding_steps
from kernsmooth._core.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.trend import inverse_covariance
from kernsmooth._loops.jit import Floats

_SLICES = 16  # of a feature's distinct values, to measure its extent
_FEW_VALUES = 2**14  # of a single feature; more are pooled at once, into fine cells
_WIDEST = 3.0  # standard deviations: a Gaussian kernel this wide is nearly flat
_LEAST_STEPS = 0.3  # a narrower Gaussian kernel gives the same means of the ties
_NOTHING = np.empty(0)


@dataclass(frozen=True)
class Table:
    """The features that vary, in `units`, and residuals from the global least-squares fit.

    Weights add up to the effective number of rows. Limits are for a Gaussian kernel.
    """

    rows: Rows
    degree: int
    units: Floats  # the standard deviation, or less where outliers or gaps inflate it
    periods: Floats
    steps: Floats  # that the values were rounded to, or 0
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
        names = ("units", "periods", "steps", "floors", "ceilings")
        table = replace(self, **{name: getattr(self, name)[only] for name in names})
        return replace(table, rows=rows.in_cells(np.maximum(table.floors / 2, 2**-10)))


def table_of(problem: Problem, merges_copies: bool) -> tuple[Table | None, np.ndarray]:
    """The table, unless every feature is constant, and which features vary.

    With `merges_copies`, rows that only ever repeat exactly count as one heavier row: they are no
    sign that the responses are free of noise.
    """
    sample, condensed = problem.sample, problem.condensed
    raw_points = sample.points if condensed is None else condensed.raw_points
    centres, extents, counts = np.array([_layout(column) for column in raw_points.T]).T
    varies = extents > 0
    if not varies.any():
        return None, varies
    rows, steps = _rows_of(problem), rounding_steps(problem)[varies]
    if not varies.all():
        rows = rows._replace(points=rows.points[:, varies])
    centres, extents, counts = centres[varies], extents[varies], counts[varies]
    if condensed is not None:
        counts = np.where(steps > 0, counts, sample.totals.n_rows)
        are_copies = not steps.all()
    elif counts.max() < rows.size or len(counts) > MOST_BINNED_FEATURES:
        rows = rows.without_ties(centres, extents)
        are_copies = np.count_nonzero(rows.scatter) < np.count_nonzero(rows.weights > 1) / 2
    else:
        are_copies = sample.weights is not None
    if merges_copies and are_copies and sample.totals.are_counts:
        rows = _with_squares(rows, problem)
    if len(counts) == 1 and counts[0] > _FEW_VALUES:
        rows = rows.in_cells(extents / max(counts[0] / 64, 2**12), centres)
    elif not len(rows.weights):
        rows = rows.pooled(np.arange(rows.size), rows.size)
    rows, units, deviations = _standardised(rows, centres, extents)
    degree, periods = problem.scheme.degree or 0, problem.domain.periods[varies] / units
    rounding_noise = 1e-14 * _total_squares(rows) + 1e-290
    rows = _less_line(rows, (periods == 0) & (degree > 0))
    ceilings = np.minimum(_WIDEST * deviations, 4 * extents / units)
    ceilings = np.where(periods > 0, np.minimum(ceilings, periods / 3), ceilings)
    floors = np.minimum(_LEAST_STEPS * np.maximum(steps, extents / counts) / units, ceilings)
    limits = (steps / units, floors, ceilings, rounding_noise, deviations.max() > 1.001)
    return Table(rows, degree, units, periods, *limits), varies


def _layout(column: Floats) -> tuple[float, float, int]:
    """The middle of the distinct values, the length that they fill, and their number.

    The length is the range of even data, but takes no notice of gaps and tails.
    """
    values = np.unique(column)
    n_slices = min(_SLICES, len(values) - 1)
    if not n_slices:
        return values[0], 0.0, 1
    widths = np.sort(np.diff(values[np.arange(n_slices + 1) * (len(values) - 1) // n_slices]))
    return values[len(values) // 2], n_slices * widths[(n_slices - 1) // 2], len(values)


def _rows_of(problem: Problem) -> Rows:
    sample, condensed, totals = problem.sample, problem.condensed, problem.sample.totals
    assert sample.responses is not None
    if sample.weights is None:
        return Rows(sample.points, sample.responses, _NOTHING, _NOTHING, _NOTHING)
    weights = sample.weights / totals.own_weight
    squares, scatter = weights if totals.are_counts else weights**2, np.zeros(len(weights))
    if condensed is not None and condensed.scatter is not None:
        squares, scatter = weights, weights * condensed.scatter
    return Rows(sample.points, sample.responses, weights, squares, scatter)


def _with_squares(rows: Rows, problem: Problem) -> Rows:
    """With counts read as relative weights. A stream knows only their mean square."""
    totals = problem.sample.totals
    if not len(rows.weights):
        return rows
    if problem.condensed is None:
        squares = rows.weights**2
    else:
        squares = rows.weights * totals.unit * totals.squared_weight / totals.weight
    scale = rows.weights.sum() / squares.sum()
    return Rows(*rows[:2], rows.weights * scale, squares * scale**2, rows.scatter * scale)


def _standardised(rows: Rows, centres: Floats, extents: Floats) -> tuple[Rows, Floats, Floats]:
    """The rows, their units, and their standard deviations in those.

    Where it can, the frame rests on moments, which a stream keeps as they are.
    """
    points = (rows.points - centres) / extents
    points.clip(-1e15, 1e15, out=points)
    shares = rows.weights / rows.weights.sum()
    means = np.einsum("n,na->a", shares, points)
    centred = points - means
    deviations = np.sqrt(np.einsum("n,na,na->a", shares, centred, centred)).clip(1e-9)
    is_plain = deviations < 1
    units = np.where(is_plain, deviations, 0.3)
    points -= means * is_plain
    points /= units
    return rows._replace(points=points), units * extents, deviations / units


def _total_squares(rows: Rows) -> float:
    deviations = rows.means - rows.means[0]
    deviations -= np.average(deviations, weights=rows.weights)
    return np.einsum("n,n,n", rows.weights, deviations, deviations) + rows.scatter.sum()


def _less_line(rows: Rows, can_slope: np.ndarray) -> Rows:
    shares = rows.weights / rows.weights.sum()
    table = np.vstack([rows.points.T, rows.means - rows.means[0]])
    table -= np.einsum("an,n->a", table, shares)[:, None]
    products = np.einsum("an,bn->ab", table * shares, table)
    slopes = inverse_covariance(products[:-1, :-1], can_slope) @ products[-1, :-1]
    return rows._replace(means=table[-1] - np.einsum("an,a->n", table[:-1], slopes))
