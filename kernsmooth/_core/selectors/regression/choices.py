"""The regressor's selectors, by name."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kernsmooth._core.description.groups import Groups
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.kernels import GAUSSIAN, Kernel, in_form
from kernsmooth._core.regression.polynomial import n_terms
from kernsmooth._core.selectors.problem import Problem, Selection, Selector
from kernsmooth._core.selectors.regression.auto import optimum
from kernsmooth._core.selectors.regression.plugin import plugin_bandwidth
from kernsmooth._core.selectors.regression.smoother import Smoother, Trial
from kernsmooth._core.selectors.regression.table import Table, table_of
from kernsmooth._core.selectors.regression.wild import without_wild
from kernsmooth._core.selectors.search import maximise, warn_of_widest
from kernsmooth._loops.jit import Floats

Method = Callable[[Table, Kernel], Selection]  # in the table's units
Loss = Callable[[Trial, Table], float]

# Set by `benchmarks/regression_selection.py`.
_SURCHARGES = (2.2, 1.4)  # on a degree of freedom, with one feature and with several
_DETAILS = {1: 8.0, 2: 1.6}  # of the cells for cross-validation, whose flat score needs finer ones
_MOST_TERMS = 36  # of a higher polynomial; with more, the search is for a local line
_HIGHER_DEGREE_WIDENING = 2.0


def _auto(table: Table, kernel: Kernel) -> Selection:
    found = optimum(table, _SURCHARGES[table.n_features > 1])
    ratio = _kernel_ratio(kernel, table.degree, found.n_active)
    return Selection(np.maximum(found.bandwidth * found.shrinkage * ratio, _least(table, kernel)))


def _direct_plugin(table: Table, kernel: Kernel) -> Selection:
    """With several features, each one's own bandwidth is widened to their joint rate."""
    n_features, order = table.n_features, 8 if table.degree > 1 else 4
    bandwidth = np.array([plugin_bandwidth(table.marginal(j)) for j in range(n_features)])
    bandwidth *= table.rows.weights.sum() ** (1 / (order + 1) - 1 / (order + n_features))
    ratio = _kernel_ratio(kernel, table.degree, n_features)
    return Selection(np.maximum(bandwidth.clip(0, table.ceilings) * ratio, _least(table, kernel)))


def _cross_validation(loss: Loss, table: Table, kernel: Kernel) -> Selection:
    """Search around the Gaussian optimum; with many features, in the proportions that it has."""
    found = optimum(table, 1.0, _DETAILS.get(table.n_features, 1.0))
    cells = found.cells
    smoother = Smoother(cells.rows, table.periods, table.degree, kernel, level=1e-9)
    ratio = _kernel_ratio(kernel, table.degree, found.n_active)
    floors = np.maximum(cells.floors * ratio, _least(table, kernel))
    start = np.maximum(found.bandwidth * ratio, floors)
    limits = np.array([floors, np.maximum(cells.ceilings * ratio, floors)])
    lowest, highest = limits / start
    if table.n_features > MOST_BINNED_FEATURES:
        lowest, highest = lowest.min(keepdims=True), highest.max(keepdims=True)

    def widths(factors: Floats) -> Floats:
        return (start * factors).clip(*limits)

    factors, results = maximise(
        lambda factors: -loss(smoother.at(widths(factors)), table),
        np.ones(len(lowest)),
        lowest,
        highest,
        n_steps=6 if table.n_features == 1 else 2,
    )
    assert results is not None
    is_unrounded = floors > 1.001 * table.steps * ratio
    if not cells.is_cramped and (is_unrounded & (widths(factors) < 1.001 * floors)).any():
        warnings.warn(
            "Cross-validation chose the narrowest bandwidth that it tried, as it does if rows "
            "repeat or y has no noise. Use bandwidth='auto', or pass a number.",
            stacklevel=2,
        )
    if (widths(factors) > 0.999 * limits[1]).any():
        warn_of_widest()
    results["bandwidth"] = widths(results["bandwidth"]) * found.shrinkage
    return Selection(widths(factors) * found.shrinkage, results)


def _left_out_error(trial: Trial, table: Table) -> float:
    errors = trial.left_out_errors().sum() + table.rounding_noise * _inflation(trial)
    return errors / trial.rows.weights.sum()


def _generalised_error(trial: Trial, table: Table) -> float:
    """Craven and Wahba's GCV."""
    error = (trial.errors.sum() + table.rounding_noise) / trial.rows.weights.sum()
    return error * _inflation(trial)


def _corrected_aic(trial: Trial, table: Table) -> float:
    """Hurvich, Simonoff and Tsai's AICc. Beyond its pole the fewest degrees of freedom win."""
    n_rows = trial.rows.weights.sum()
    error = (trial.errors.sum() + table.rounding_noise) / n_rows
    return math.log(error) + 1 + 2 * (trial.dof + 1) / max(n_rows - trial.dof - 2, 0.01)


def _inflation(trial: Trial) -> float:
    return max(1 - trial.dof / trial.rows.weights.sum(), 1e-9) ** -2


def _least(table: Table, kernel: Kernel) -> Floats:
    """A compact kernel must reach from each rounded value to the next."""
    return table.steps * kernel.is_compact


def _kernel_ratio(kernel: Kernel, degree: int, n_features: float) -> float:
    """The bandwidth that smooths as much as a Gaussian one of 1."""
    ratio = kernel.canonical_ratio(max(round(n_features), 1))
    if degree < 2:
        return ratio
    return ratio / kernel.canonical_ratio() * _quadratic_scale(kernel) / _quadratic_scale(GAUSSIAN)


def _quadratic_scale(kernel: Kernel) -> float:
    """The canonical bandwidth of a local quadratic's equivalent kernel, (mu_4 - mu_2 u**2) K."""
    second, fourth, sixth = (kernel.moment(power) for power in (2, 4, 6))
    squared = in_form(kernel, "squared")
    roughness = fourth**2 - 2 * fourth * second * squared.moment(2) + second**2 * squared.moment(4)
    roughness *= math.exp(kernel.log_roughness())
    return (roughness / (fourth**2 - second * sixth) ** 2) ** (1 / 9)


def _as_noisy_as_they_are(problem: Problem) -> Groups:
    assert problem.noise.groups is not None
    return problem.noise.groups


def _tame(problem: Problem) -> Groups:
    return without_wild(_as_noisy_as_they_are(problem), problem)


def _as_r_takes_them(problem: Problem) -> Groups:
    """As independent, unless that would more than halve the bandwidth."""
    rows, totals = _as_noisy_as_they_are(problem), problem.sample.totals
    if totals.n_effective > 2**5 * problem.noise.n_independent:
        return rows
    if totals.are_counts:
        return rows._replace(squares=rows.weights * totals.own_weight)
    return rows._replace(squares=rows.squares / problem.noise.design_effect)


def _select(method: Method, rows_of: Callable[[Problem], Groups], problem: Problem) -> Selection:
    assert problem.subsample.extremes is not None
    if not (varies := np.ptp(problem.subsample.extremes, axis=1) > 0).any():
        return Selection(np.zeros(len(varies)))
    table = table_of(problem, rows_of(problem), varies)
    units = table.units
    if table.degree > 1 and n_terms(table.n_features, table.degree) > _MOST_TERMS:
        table, units = replace(table, degree=1), units * _HIGHER_DEGREE_WIDENING

    def restored(bandwidths: Floats) -> Floats:
        full = np.zeros((*bandwidths.shape[:-1], len(varies)))
        full[..., varies] = bandwidths * units
        return full

    bandwidth, results = method(table, problem.scheme.kernel)
    if results is not None:
        results["bandwidth"] = restored(results["bandwidth"])
    return Selection(restored(bandwidth), results)


_LOSSES = {"least_squares_cv": _left_out_error, "gcv": _generalised_error, "aicc": _corrected_aic}
REGRESSION_SELECTORS: dict[str, Selector] = {
    "auto": partial(_select, _auto, _tame),
    "direct_plugin": partial(_select, _direct_plugin, _as_r_takes_them),
    **{
        name: partial(_select, partial(_cross_validation, loss), _as_noisy_as_they_are)
        for name, loss in _LOSSES.items()
    },
}
