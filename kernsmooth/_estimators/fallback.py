"""The bandwidth of a feature that gives a selector nothing to work with."""

import warnings

import numpy as np
from sklearn.base import BaseEstimator

from kernsmooth._estimators.validation import feature_labels
from kernsmooth._loops.jit import Floats


def with_constant_features(estimator: BaseEstimator, bandwidth: Floats) -> Floats:
    """Give a bandwidth of 1, with a warning, to the features whose selected one is 0."""
    constant = bandwidth == 0
    if constant.any():
        names = ", ".join(map(repr, np.array(feature_labels(estimator))[constant].tolist()))
        warnings.warn(
            f"No bandwidth can be selected for the constant feature(s) {names}, so 1.0 is used. "
            "Pass a numeric bandwidth to choose another.",
            stacklevel=2,
        )
    return np.where(constant, 1.0, bandwidth)
