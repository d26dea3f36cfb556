"""Parameters that may be given as dates or durations, for features that are."""

from typing import Any

from sklearn.base import BaseEstimator

from kernsmooth._estimators.times import one_in_seconds
from kernsmooth._estimators.validation import feature_kinds, feature_labels, require_kind


def lengths_in_seconds(estimator: BaseEstimator, name: str, lengths: Any) -> Any:
    """A bandwidth or a period, for all features or for each, with its durations in seconds."""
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
