"""Parameters that may be given as dates or durations, for features that are."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from kernsmooth._core.checks import check_positive
from kernsmooth._estimators.times import one_in_seconds
from kernsmooth._estimators.validation import feature_kinds, feature_labels, require_kind
from kernsmooth._loops.jit import Floats


def check_periods(estimator: BaseEstimator) -> Floats:
    """The `period` parameter, as one number for each feature: 0 where there is no period."""
    period = lengths_in_seconds(estimator, "period", estimator.period)
    n_features = estimator.n_features_in_
    periods: Any = [period] * n_features if isinstance(period, Real | None) else period
    if np.ndim(periods) != 1 or len(periods) != n_features:
        raise ValueError(
            "period must be a number or a duration, or one of those or None for each of the "
            f"{n_features} feature(s); got {estimator.period!r}."
        )
    return np.array([0.0 if p is None else check_positive("period", p) for p in periods])


def lengths_in_seconds(estimator: BaseEstimator, name: str, lengths: Any) -> Any:
    """A bandwidth or a period, for all features or for each, with its durations in seconds."""
    if isinstance(lengths, float | str | None):
        return lengths
    if _is_sequence(lengths):
        pairs = [one_in_seconds(length) for length in lengths]
        result = [length for length, _ in pairs]
    else:
        result, kind = one_in_seconds(lengths)
        pairs = [(result, kind)] * estimator.n_features_in_
    if all(kind == "number" for _, kind in pairs):
        return lengths
    features = zip(pairs, feature_kinds(estimator), feature_labels(estimator), strict=False)
    for (_, kind), fitted, label in features:
        if kind == "date":
            raise TypeError(f"{name} takes numbers or durations, not dates; got {lengths!r}.")
        if kind == "duration" and fitted == "number":
            raise TypeError(
                f"{name} has a duration for feature {label!r}, which holds numbers in an unknown "
                "unit. Pass a number for that feature, or give it as dates or durations."
            )
    return result


def intervals_in_seconds(estimator: BaseEstimator, name: str, intervals: Any) -> Any:
    """Bounds or limits, for all features or for each, with their dates and durations in seconds."""

    def converted(end: Any, feature: int) -> Any:
        if isinstance(end, str):
            raise ValueError(f"{name} holds the text {end!r}. Pass numbers, dates or durations.")
        end, kind = one_in_seconds(end)
        require_kind(estimator, feature, kind, name)
        return end

    if not _is_sequence(intervals):
        return intervals
    is_one_pair = not any(map(_is_sequence, intervals))
    pairs = [intervals] * estimator.n_features_in_ if is_one_pair else intervals
    if len(pairs) != estimator.n_features_in_:
        return intervals
    pairs = [
        tuple(converted(end, feature) for end in pair) if _is_sequence(pair) else pair
        for feature, pair in enumerate(pairs)
    ]
    return pairs[0] if is_one_pair else pairs


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or bool(getattr(value, "shape", ()))
