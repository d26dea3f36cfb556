"""The density's selectors, by name. Each finds a Gaussian bandwidth, which is then converted."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kernsmooth._core.rules import RULES
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors.density import cross_validation, plugin
from kernsmooth._core.selectors.density.cross_validation import Criterion
from kernsmooth._core.selectors.density.feature import Feature
from kernsmooth._core.selectors.density.joint import Rule, joint_bandwidth, joint_validation
from kernsmooth._core.selectors.density.view import View
from kernsmooth._core.selectors.problem import Problem, Selection, Selector
from kernsmooth._core.selectors.search import maximise, warn_of_widest
from kernsmooth._loops.jit import Floats

Method = Callable[[Problem, Sequence[Feature]], Selection]  # for features that all vary

_NEARLY_FLAT = 0.01  # of the bandwidth that flattens a bounded or periodic feature


def _automatic(problem: Problem, features: Sequence[Feature]) -> Selection:
    if len(features) > 1:
        return Selection(joint_bandwidth(problem, features, plugin.automatic))
    view = features[0].untied
    bandwidth = view.selection(_on_pairs(plugin.automatic)).bandwidth
    flat = np.array([view.pairs.ceiling])
    if np.isfinite(problem.domain.box).all() and bandwidth > _NEARLY_FLAT * flat:
        # On a flat density, plug-in rules chase noise; the held-out error shows that they do.
        score = cross_validation.least_squares_on_a_line(view, bandwidth)
        if score(flat) > score(bandwidth):
            bandwidth = maximise(score, bandwidth, bandwidth, flat).bandwidth
    return Selection(bandwidth)


def _diffusion(problem: Problem, features: Sequence[Feature]) -> Selection:
    return features[0].untied.selection(_on_pairs(plugin.diffusion))


def _as_in_r(
    rule: Callable[..., float], problem: Problem, features: Sequence[Feature]
) -> Selection:
    if len(features) > 1:
        return Selection(joint_bandwidth(problem, features, rule))
    # On a circle, R's scale would depend on where it is cut.
    scale = None if problem.domain.is_periodic else features[0].robust_spread()
    return features[0].textbook_selection(_on_pairs(partial(rule, scale=scale)))


def _on_pairs(rule: Rule) -> Callable[[View], Selection]:
    return lambda view: Selection(np.array([rule(view.pairs)]))


def _cross_validated(
    criterion: Criterion, problem: Problem, features: Sequence[Feature]
) -> Selection:
    start = _automatic(problem, features).bandwidth
    is_least_squares = criterion is cross_validation.least_squares

    def on_a_line(view: View) -> Selection:
        if is_least_squares:
            score = cross_validation.least_squares_on_a_line(view, start)
        else:
            own = cross_validation.own_weights(view.problem, is_rounded=view.step > 0)
            score = criterion(view.problem, start, own)
        return maximise(score, start, np.array([view.pairs.floor]), np.array([view.pairs.ceiling]))

    if len(features) == 1:
        found = features[0].textbook_selection(on_a_line)
    else:
        found = joint_validation(problem, features, start, criterion)
    assert found.cv_results is not None
    if (found.bandwidth == found.cv_results["bandwidth"].min(axis=0)).any():
        warnings.warn(
            "Cross-validation favours a bandwidth finer than the data resolve, as it does for "
            "rounded values, so it was stopped there. Pass a numeric bandwidth for a narrower one.",
            stacklevel=2,
        )
    if (found.bandwidth == found.cv_results["bandwidth"].max(axis=0)).any():
        warn_of_widest()
    if is_least_squares:
        with np.errstate(over="ignore"):  # the search's unit of volume kept its own scores finite
            found.cv_results["score"] *= np.exp(-np.log(start).sum())
    return found


def _selector(method: Method, for_one_feature: str | None = None) -> Selector:
    """Set the constant features aside, and convert the bandwidth to the problem's kernel."""

    def select(problem: Problem) -> Selection:
        n_features = problem.sample.n_features
        if for_one_feature and n_features > 1:
            raise ValueError(
                f"bandwidth={for_one_feature!r} is defined for one feature, but X has "
                f"{n_features}. Use 'auto', 'direct_plugin' or a cross-validation."
            )
        features = [Feature(problem.only([index])) for index in range(n_features)]
        varying = [index for index, feature in enumerate(features) if not feature.is_constant]
        if not varying:
            return Selection(np.zeros(n_features))
        chosen, results = method(problem.only(varying), [features[i] for i in varying])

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
    **{name: _by_rule(rule) for name, rule in RULES.items()},
    "sheather_jones": _selector(partial(_as_in_r, plugin.sheather_jones), "sheather_jones"),
    "direct_plugin": _selector(partial(_as_in_r, plugin.direct_plugin)),
    "diffusion": _selector(_diffusion, "diffusion"),
    "least_squares_cv": _selector(partial(_cross_validated, cross_validation.least_squares)),
    "likelihood_cv": _selector(partial(_cross_validated, cross_validation.likelihood)),
}
