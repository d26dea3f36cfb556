"""The density's selectors, by name. Each finds a Gaussian bandwidth, which is then converted."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from kernsmooth._core.description.features import describe
from kernsmooth._core.rules import RULES
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.density import cross_validation, plugin
from kernsmooth._core.selectors.density.cross_validation import Criterion
from kernsmooth._core.selectors.density.joint import Joint
from kernsmooth._core.selectors.density.margin import Margin, margin_of
from kernsmooth._core.selectors.problem import Problem, Selection, Selector
from kernsmooth._core.selectors.search import maximise, warn_of_widest
from kernsmooth._loops.jit import Floats

Method = Callable[[Margin | Joint], Selection]  # for one feature that varies, or several

_NEARLY_FLAT = 0.01  # of the bandwidth that flattens a bounded or periodic feature


def _automatic(rows: Margin | Joint) -> Selection:
    if isinstance(rows, Joint):
        return Selection(rows.bandwidth(plugin.automatic))
    bandwidth, flat = np.array([[plugin.automatic(rows.pairs)], [rows.pairs.ceiling]])
    if np.isfinite(rows.problem.domain.box).all() and bandwidth > _NEARLY_FLAT * flat:
        # On a flat density, plug-in rules chase noise; the held-out error shows that they do.
        score = cross_validation.least_squares_on_a_line(rows, bandwidth)
        if score(flat) > score(bandwidth):
            bandwidth = maximise(score, bandwidth, bandwidth, flat).bandwidth
    return Selection(bandwidth)


def _diffusion(rows: Margin | Joint) -> Selection:
    assert isinstance(rows, Margin)
    return Selection(np.array([plugin.diffusion(rows.pairs)]))


def _as_in_r(rule: Callable[..., float], rows: Margin | Joint) -> Selection:
    if isinstance(rows, Joint):
        return Selection(rows.bandwidth(rule))
    # On a circle, R's scale would depend on where it is cut.
    scale = None if rows.problem.domain.is_periodic else rows.robust_spread()
    return rows.textbook_selection(lambda margin: Selection(np.array([rule(margin.pairs, scale)])))


def _cross_validated(criterion: Criterion, rows: Margin | Joint) -> Selection:
    start = _automatic(rows).bandwidth
    is_least_squares = criterion is cross_validation.least_squares

    def on_a_line(margin: Margin) -> Selection:
        if is_least_squares:
            score = cross_validation.least_squares_on_a_line(margin, start)
        else:
            few = margin.shortened(start.item())
            score = criterion(few, start, cross_validation.own_weights(few, margin.is_rounded))
        return maximise(score, start, *np.array([[margin.pairs.floor], [margin.pairs.ceiling]]))

    if isinstance(rows, Joint):
        found = rows.cross_validated(start, criterion)
    else:
        found = rows.textbook_selection(on_a_line)
    assert found.cv_results is not None
    _warn_at_limits(found.bandwidth, found.cv_results["bandwidth"])
    if is_least_squares:
        with np.errstate(over="ignore"):  # the search's unit of volume kept its own scores finite
            found.cv_results["score"] *= np.exp(-np.log(start).sum())
    return found


def _warn_at_limits(bandwidth: Floats, candidates: Floats) -> None:
    was_searched = np.ptp(candidates, axis=0) > 0  # levels are not
    if (was_searched & (bandwidth == candidates.min(axis=0))).any():
        warnings.warn(
            "Cross-validation favours a bandwidth finer than the data resolve, as it does for "
            "rounded values, so it was stopped there. Pass a numeric bandwidth for a narrower one.",
            stacklevel=2,
        )
    if (was_searched & (bandwidth == candidates.max(axis=0))).any():
        warn_of_widest()


def _selector(method: Method, for_one_feature: str | None = None) -> Selector:
    """Set the constant features aside, and convert the bandwidth to the problem's kernel."""

    def select(problem: Problem) -> Selection:
        n_features = problem.sample.n_features
        if for_one_feature and n_features > 1:
            raise ValueError(
                f"bandwidth={for_one_feature!r} is defined for one feature, but X has "
                f"{n_features}. Use 'auto', 'direct_plugin' or a cross-validation."
            )
        features = describe(problem)
        varying = [index for index, feature in enumerate(features) if not feature.is_constant]
        if not varying:
            return Selection(np.zeros(n_features))
        independent, problem = problem.noise.independent_totals, problem.only(varying)
        margins = [margin_of(problem, j, features[i], independent) for j, i in enumerate(varying)]
        rows = Joint(problem, margins, independent) if len(margins) > 1 else margins[0]
        chosen, results = method(rows)

        def converted(bandwidths: Floats) -> Floats:
            full = np.zeros((*bandwidths.shape[:-1], n_features))
            full[..., varying] = bandwidths * problem.scheme.kernel.canonical_ratio(n_features)
            return full

        if results is not None:
            results["bandwidth"] = converted(results["bandwidth"])
        return Selection(converted(chosen), results)

    return select


def _by_rule(rule: Callable[[Sample], Floats]) -> Selector:
    def select(problem: Problem) -> Selection:
        ratio = problem.scheme.kernel.canonical_ratio(problem.sample.n_features)
        return Selection(rule(_cut_opposite_mean(problem)) * ratio)

    return select


def _cut_opposite_mean(problem: Problem) -> Sample:
    """The rows with each circle opened opposite their mean direction, wherever its zero lies."""
    sample, domain = problem.sample, problem.domain
    if not domain.is_periodic:
        return sample
    shifts = np.zeros(sample.n_features)
    for feature in np.flatnonzero(domain.periods):
        radius = domain.periods[feature] / (2 * np.pi)
        mean = np.average(np.exp(1j * sample.points[:, feature] / radius), weights=sample.weights)
        shifts[feature] = radius * (np.pi - np.angle(mean))
    return replace(sample, points=domain.wrapped(sample.points + shifts))


DENSITY_SELECTORS: dict[str, Selector] = {
    "auto": _selector(_automatic),
    "adaptive": _selector(_automatic),  # the pilot of its ladder
    **{name: _by_rule(rule) for name, rule in RULES.items()},
    "sheather_jones": _selector(partial(_as_in_r, plugin.sheather_jones), "sheather_jones"),
    "direct_plugin": _selector(partial(_as_in_r, plugin.direct_plugin)),
    "diffusion": _selector(_diffusion, "diffusion"),
    "least_squares_cv": _selector(partial(_cross_validated, cross_validation.least_squares)),
    "likelihood_cv": _selector(partial(_cross_validated, cross_validation.likelihood)),
}
