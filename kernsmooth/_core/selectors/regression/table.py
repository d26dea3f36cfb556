"""A regression problem in standard form, whatever its units, weights, ties and order."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.engine.trend import inverse_covariance
from kernsmooth._core.filters import SPLINES
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.problem import Problem
from kernsmooth._core.selectors.regression.rows import Rows
from kernsmooth._core.selectors.rounding import rounding_steps
from kernsmooth._loops.jit import Floats

_MANY_ROWS = 2**17  # a glance at these shows their layout and ties
_ROWS_OF_A_STREAM = 2**15  # from here on, a stream no longer knows each row's weight
_SLICES = 16  # of a feature's distinct values, to measure its extent
_FINEST_CELLS = 2**16
_WIDEST = 3.0  # standard deviations: a Gaussian kernel this wide is nearly flat
_NARROWEST = 0.25  # spacings: a narrower Gaussian kernel gives the same fit at the rows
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


class _Layout(NamedTuple):
    """How each feature's distinct values lie."""

    centres: Floats
    extents: Floats  # the range of even data, but with no notice of gaps and tails
    spacings: Floats  # where the values are densest
    has_ties: Floats


def table_of(
    problem: Problem, merges_copies: bool, n_cells: int
) -> tuple[Table | None, np.ndarray]:
    """The table, unless every feature is constant, and which features vary.

    With `merges_copies`, rows that only ever repeat exactly count as one heavier row: they are no
    sign that the responses are free of noise. Many rows of a single feature are pooled at once,
    into at least `n_cells` cells to its extent.
    """
    sample, is_binned = problem.sample, problem.n_nodes > 0
    seen = problem.subsample.rows if is_binned or len(sample.points) > _MANY_ROWS else sample
    layout = _layout(sample, seen.points)
    if not (varies := layout.extents > 0).any():
        return None, varies
    layout = _Layout(*(field[varies] for field in layout))
    may_repeat = layout.has_ties.any() or sample.weights is not None
    steps = rounding_steps(problem)[varies] if may_repeat else np.zeros(varies.sum())

    rows = _rows_of(sample, varies, problem.scatter)
    are_copies = is_binned and not steps.all()
    if not is_binned and (may_repeat or len(steps) > MOST_BINNED_FEATURES):
        rows, are_copies = _untied(rows, rows if seen is sample else _rows_of(seen, varies), layout)
    if merges_copies and are_copies and (sample.totals.are_counts or not is_binned):
        rows = _as_relative(rows, problem)
    rows = _compacted(rows, layout, n_cells)

    rows, units, deviations = _standardised(rows, layout, _blur(problem)[varies])
    degree, periods = problem.scheme.degree or 0, problem.domain.periods[varies] / units
    rounding_noise = 1e-14 * _total_squares(rows) + 1e-280 * rows.weights.sum()
    rows = _less_line(rows, (periods == 0) & (degree > 0))
    ceilings = _ceilings(np.minimum(deviations, 1.5 * layout.extents / units), periods)
    floors = np.minimum(_NARROWEST * np.maximum(steps, layout.spacings) / units, ceilings)
    limits = (steps / units, floors, ceilings, rounding_noise, deviations.max() > 1.001)
    return Table(rows, degree, units, periods, *limits), varies


def _layout(sample: Sample, raw_points: Floats) -> _Layout:
    def of_column(column: Floats) -> tuple[float, ...]:
        values, counts = np.unique(column, return_counts=True)
        n_gaps = len(values) - 1
        if not (n_slices := min(_SLICES, n_gaps)):
            return values[0], 0.0, 0.0, True
        widths = np.sort(np.diff(values[np.arange(n_slices + 1) * n_gaps // n_slices]))
        spacing = widths[0] * n_slices / n_gaps
        if (counts == 1).mean() > 0.5:  # the rows not seen lie between these
            spacing *= min(len(column) / sample.totals.n_rows, 1.0)
        extent = n_slices * widths[(n_slices - 1) // 2]
        return values[len(values) // 2], extent, spacing, len(values) < len(column)

    fields = np.array([of_column(column) for column in raw_points.T])
    if len(sample.points) == sample.totals.n_rows:  # a glance can miss a rare value
        for feature in np.flatnonzero(fields[:, 1] == 0):
            fields[feature] = of_column(sample.points[:, feature])
    return _Layout(*fields.T)


def _rows_of(sample: Sample, varies: np.ndarray, within: Floats | None = None) -> Rows:
    assert sample.responses is not None
    points, totals = sample.points if varies.all() else sample.points[:, varies], sample.totals
    if sample.weights is None:
        return Rows(points, sample.responses, _NOTHING, _NOTHING, _NOTHING)
    weights = sample.weights / totals.own_weight
    squares, scatter = weights if totals.are_counts else weights**2, np.zeros(len(weights))
    if within is not None:
        squares, scatter = weights, within / totals.own_weight
    return Rows(points, sample.responses, weights, squares, scatter)


def _untied(rows: Rows, seen: Rows, layout: _Layout) -> tuple[Rows, bool]:
    """The rows, with ties pooled unless cells will see to that, and whether ties are copies."""
    distinct = seen.without_ties(layout.centres, layout.extents)
    are_copies = bool((distinct.scatter > 0).sum() < (distinct.weights > 1).sum() / 2)
    if seen.size == rows.size:
        return distinct, are_copies
    if (are_copies and distinct.size < seen.size) or len(layout.centres) > MOST_BINNED_FEATURES:
        rows = rows.without_ties(layout.centres, layout.extents)
    return rows, are_copies


def _as_relative(rows: Rows, problem: Problem) -> Rows:
    """With counts read as relative weights. A stream knows only their mean square."""
    totals, squares = problem.sample.totals, rows.weights**2
    if problem.n_nodes:
        squares = rows.weights * totals.unit * totals.squared_weight / totals.weight
    scale = rows.weights.sum() / squares.sum()
    return rows._replace(squares=squares * scale).scaled(scale)


def _compacted(rows: Rows, layout: _Layout, n_cells: int) -> Rows:
    """With every field filled, and for many rows with no more than a stream would know."""
    if rows.size >= _ROWS_OF_A_STREAM:
        rows = rows._replace(squares=rows.weights)
        if len(layout.extents) == 1:
            return _in_fine_cells(rows, layout, n_cells)
    if len(rows.weights):
        return rows
    ones = np.ones(rows.size)
    return rows._replace(weights=ones, squares=ones, scatter=np.zeros(rows.size))


def _in_fine_cells(rows: Rows, layout: _Layout, n_cells: int) -> Rows:
    """Finer still if the variance between neighbouring cells shows detail that they might hide."""
    width = layout.extents / n_cells
    fine = rows.in_cells(width, layout.centres)
    pairs, within = fine.in_cells(2 * width, layout.centres + width / 2), fine.scatter.sum()
    between = pairs.scatter.sum() - within
    if between * (rows.size - fine.size) <= 2 * within * (fine.size - pairs.size + 10):
        return fine
    return rows.in_cells(layout.extents / _FINEST_CELLS, layout.centres)


def _blur(problem: Problem) -> Floats:
    """The standard deviation that a stream's binning has added to each feature."""
    sample = problem.sample
    if sample.weights is None:
        return np.zeros(sample.n_features)
    share = sample.weights[: problem.n_nodes].sum() / sample.totals.weight
    return problem.bin_widths * np.sqrt(share * SPLINES["cubic"].variance)


def _standardised(rows: Rows, layout: _Layout, blur: Floats) -> tuple[Rows, Floats, Floats]:
    """The rows, their units, and their standard deviations in those.

    Where it can, the frame rests on moments, which a stream keeps as they are.
    """
    points = np.subtract(rows.points, layout.centres, order="F")
    points /= layout.extents
    points.clip(-1e30, 1e30, out=points)
    shares = rows.weights / rows.weights.sum()
    means = np.einsum("n,na->a", shares, points)
    variances = np.einsum("n,na,na->a", shares, points, points) - means**2
    deviations = np.sqrt(np.maximum(variances - (blur / layout.extents) ** 2, 1e-12))
    is_plain = deviations < 1
    units = np.where(is_plain, deviations, 0.3)  # even data have about this share of their extent
    points -= means * is_plain
    points /= units
    return rows._replace(points=points), units * layout.extents, deviations / units


def _ceilings(deviations: Floats, periods: Floats) -> Floats:
    """Distances add up over the features, so with many it takes more to be flat."""
    ceilings = _WIDEST * deviations * max(len(periods) / MOST_BINNED_FEATURES, 1) ** 0.5
    return np.where(periods > 0, np.minimum(ceilings, periods / 3), ceilings)


def _total_squares(rows: Rows) -> float:
    deviations = rows.means - rows.means[0]
    deviations -= np.average(deviations, weights=rows.weights)
    return np.einsum("n,n,n", rows.weights, deviations, deviations) + rows.scatter.sum()


def _less_line(rows: Rows, can_slope: np.ndarray) -> Rows:
    shares = rows.weights / rows.weights.sum()
    table = np.array([*rows.points.T, rows.means - rows.means[0]])
    table -= np.einsum("an,n->a", table, shares)[:, None]
    products = np.einsum("an,bn->ab", table * shares, table)
    slopes = inverse_covariance(products[:-1, :-1], can_slope) @ products[-1, :-1]
    return rows._replace(means=table[-1] - np.einsum("an,a->n", table[:-1], slopes))
