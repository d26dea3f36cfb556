"""Kernel density estimation and local regression, fast and to a stated tolerance."""

from kernsmooth._core.equivalent import equivalent_kernel
from kernsmooth._estimators.asymmetric_kde import AsymmetricKDE
from kernsmooth._estimators.binned_kde import BinnedKDE
from kernsmooth._estimators.conditional_kde import ConditionalKDE
from kernsmooth._estimators.outliers import DensityOutlierDetector
from kernsmooth._estimators.regressor import BinnedLocalLinearRegressor
from kernsmooth._estimators.scoring import least_squares_score
from kernsmooth._estimators.storage import name_publicly as _name_publicly

__all__ = [
    "AsymmetricKDE",
    "BinnedKDE",
    "BinnedLocalLinearRegressor",
    "ConditionalKDE",
    "DensityOutlierDetector",
    "equivalent_kernel",
    "least_squares_score",
]

_name_publicly(
    __file__,
    AsymmetricKDE,
    BinnedKDE,
    BinnedLocalLinearRegressor,
    ConditionalKDE,
    DensityOutlierDetector,
)
