"""The bandwidth of a feature that gives a selector nothing to work with."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.base import BaseEstimator

from kernsmooth._core.fitting.choice import FALLBACK_BANDWIDTH
from kernsmooth._estimators.validation import feature_labels
from kernsmooth._loops.jit import Floats


def with_constant_features(estimator: BaseEstimator, bandwidth: Floats) -> Floats:
    """Give the fallback, with a warning, to the features whose selected bandwidth is 0."""
    warn_of_constant_features(estimator, np.flatnonzero(bandwidth == 0).tolist())
    return np.where(bandwidth == 0, FALLBACK_BANDWIDTH, bandwidth)


def warn_of_constant_features(estimator: BaseEstimator, features: Sequence[int]) -> None:
    if features:
        names = ", ".join(repr(feature_labels(estimator)[feature]) for feature in features)
        warnings.warn(
            f"No bandwidth can be selected for the constant feature(s) {names}, so "
            f"{FALLBACK_BANDWIDTH} is used. Pass a numeric bandwidth to choose another.",
            stacklevel=2,
        )
