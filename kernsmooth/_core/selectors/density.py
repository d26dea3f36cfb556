"""The density's selectors, by name. Each finds a Gaussian bandwidth, which is then converted."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from kernsmooth._core.rules import RULES
from kernsmooth._core.sample import Sample
from kernsmooth._core.selectors import cross_validation, plugin
from kernsmooth._core.selectors.feature import Feature, View, restricted
from kernsmooth._core.selectors.joint import joint_bandwidth, limits_of
from kernsmooth._core.selectors.problem import Problem, Selection, Selector
from kernsmooth._core.selectors.search import maximise
from kernsmooth._core.selectors.thinning import thinned
from kernsmooth._loops.jit import Floats

Method = Callable[[Problem, Sequence[Feature]], Selection]  # for features that all vary

_NEARLY_FLAT = 0.01  # of the bandwidth that flattens a bounded or periodic feature
_COLLAPSE = 2.0  # ties may narrow a textbook selector's bandwidth this much
_MOST_VALIDATED_ROWS = {2: 2**20, 3: 2**15}  # by the number of features
_MOST_VALIDATED_EXACTLY = 2**11


def _automatic(problem: Problem, features: Sequence[Feature]) -> Selection:
    if len(features) > 1:
        return Selection(joint_bandwidth(problem, features, plugin.automatic))
    view = features[0].untied
    selection = _refined(view, lambda view: _selection(plugin.automatic(view.pairs)))
    flat, bandwidth = np.array([view.pairs.ceiling]), selection.bandwidth
    if _NEARLY_FLAT * flat < bandwidth:
        # On a flat density, plug-in rules chase noise; the held-out error shows that they do.
        score = cross_validation.least_squares_on_a_line(view, bandwidth)
        if score(flat) > score(bandwidth):
            return Selection(maximise(score, bandwidth, bandwidth, flat).bandwidth)
    return selection


def _diffusion(problem: Problem, features: Sequence[Feature]) -> Selection:
    return _refined(features[0].untied, lambda view: _selection(plugin.diffusion(view.pairs)))


def _as_in_r(
    rule: Callable[..., float], problem: Problem, features: Sequence[Feature]
) -> Selection:
    if len(features) > 1:
        return Selection(joint_bandwidth(problem, features, rule))
    # On a circle, R's scale would depend on where it is cut.
    scale = None if problem.domain.is_periodic else features[0].robust_spread()
    return _despite_ties(features[0], lambda view: _selection(rule(view.pairs, scale)))


def _cross_validated(
    is_likelihood: bool, problem: Problem, features: Sequence[Feature]
) -> Selection:
    start = _automatic(problem, features).bandwidth
    criterion = cross_validation.likelihood if is_likelihood else cross_validation.least_squares

    def on_a_line(view: View) -> Selection:
        if is_likelihood:
            own = cross_validation.own_weights(view.problem, view.step > 0)
            score = criterion(view.problem, start, own)
        else:
            score = cross_validation.least_squares_on_a_line(view, start)
        return maximise(score, start, np.array([view.pairs.floor]), np.array([view.pairs.ceiling]))

    growth, (floors, ceilings) = 1.0, limits_of(features)
    if len(features) == 1:
        bandwidth, results = _despite_ties(features[0], on_a_line)
    else:
        most = _MOST_VALIDATED_ROWS.get(len(features), _MOST_VALIDATED_EXACTLY)
        most = max(most // 8 ** int(np.isfinite(problem.domain.box).any(axis=1).sum()), 2**10)
        few, n = thinned(problem, features, start * 3, most)
        growth = (n / few.sample.totals.n_effective) ** (1 / (len(features) + 4))
        score = criterion(few, start, cross_validation.own_weights(few))
        bandwidth, results = maximise(score, start * growth, floors * growth, ceilings * growth, 2)
    assert results is not None
    if (bandwidth <= floors * growth).any():
        warnings.warn(
            "Cross-validation favours a bandwidth finer than the data resolve, as it does for "
            f"rounded values, so {bandwidth / growth} is used for a Gaussian kernel. "
            "Pass a numeric bandwidth for a narrower one.",
            stacklevel=2,
        )
    with np.errstate(over="ignore"):
        scores = results["score"] * (1.0 if is_likelihood else np.exp(-np.log(start).sum()))
    return Selection(
        bandwidth / growth, {"bandwidth": results["bandwidth"] / growth, "score": scores}
    )


def _despite_ties(feature: Feature, select: Callable[[View], Selection]) -> Selection:
    """The textbook's answer for the rows as they are given, unless their ties make it collapse."""
    untied = _refined(feature.untied, select)
    if feature.given is feature.untied:
        return untied
    least = float(untied.bandwidth[0]) / _COLLAPSE
    view = copy(feature.given)
    view.pairs = replace(view.pairs, floor=max(view.pairs.floor, least))
    given = select(view)
    return given if given.bandwidth[0] > view.pairs.floor else untied


def _refined(view: View, select: Callable[[View], Selection]) -> Selection:
    selection = select(view)
    finer = view.finer_for(selection.bandwidth.item())
    return selection if finer is None else _refined(finer, select)


def _selection(bandwidth: float) -> Selection:
    return Selection(np.array([bandwidth]))


def _selector(method: Method, for_one_feature: str | None = None) -> Selector:
    """Set the constant features aside, and convert the bandwidth to the problem's kernel."""

    def select(problem: Problem) -> Selection:
        n_features = problem.sample.n_features
        if for_one_feature and n_features > 1:
            raise ValueError(
                f"bandwidth={for_one_feature!r} is defined for one feature, but X has "
                f"{n_features}. Use 'auto', 'direct_plugin' or a cross-validation."
            )
        features = [Feature(restricted(problem, [index])) for index in range(n_features)]
        varying = [index for index, feature in enumerate(features) if not feature.is_constant]
        if not varying:
            return Selection(np.zeros(n_features))
        chosen, results = method(restricted(problem, varying), [features[i] for i in varying])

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
        return Selection(rule(problem.sample) * ratio)

    return select


DENSITY_SELECTORS: dict[str, Selector] = {
    "auto": _selector(_automatic),
    **{name: _by_rule(rule) for name, rule in RULES.items()},
    "sheather_jones": _selector(partial(_as_in_r, plugin.sheather_jones), "sheather_jones"),
    "direct_plugin": _selector(partial(_as_in_r, plugin.direct_plugin)),
    "diffusion": _selector(_diffusion, "diffusion"),
    "least_squares_cv": _selector(partial(_cross_validated, False)),
    "likelihood_cv": _selector(partial(_cross_validated, True)),
}
