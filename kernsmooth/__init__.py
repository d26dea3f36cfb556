"""Kernel density estimation and local regression, fast and to a stated tolerance."""

from kernsmooth._core.equivalent import equivalent_kernel
from kernsmooth._estimators.asymmetric_kde import AsymmetricKDE
from kernsmooth._estimators.binned_kde import BinnedKDE
from kernsmooth._estimators.regressor import BinnedLocalLinearRegressor
from kernsmooth._estimators.scoring import least_squares_score

__all__ = [
    "AsymmetricKDE",
    "BinnedKDE",
    "BinnedLocalLinearRegressor",
    "equivalent_kernel",
    "least_squares_score",
]

# Pickles name a class by its module, and only this one is sure to stay.
for _estimator in (AsymmetricKDE, BinnedKDE, BinnedLocalLinearRegressor):
    _estimator.__module__ = __name__
