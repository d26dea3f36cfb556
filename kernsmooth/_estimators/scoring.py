"""A score for densities that one outlier cannot rule."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from kernsmooth._core.density import roughness
from kernsmooth._estimators.binned_kde import BinnedKDE
from kernsmooth._estimators.density import DensityEstimator
from kernsmooth._estimators.validation import check_points, check_sample


def least_squares_score(
    estimator: Any, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
) -> float:
    """Compute twice the mean density at held-out rows, less the integral of its square.

    Up to a constant, that estimates minus the integrated squared error, so higher is better.
    Pass the function itself as `scoring`. With metadata routing, it requests `sample_weight`.

    Parameters
    ----------
    estimator : BinnedKDE, AsymmetricKDE, or a Pipeline or search that ends in one
        Fitted. In a pipeline, the density is that of the transformed rows.
    X : array-like of shape (n_queries, n_features)
    y : None
        Ignored.
    sample_weight : array-like of shape (n_queries,), default=None
        Weights the mean.

    Returns
    -------
    float

    Examples
    --------
    >>> from kernsmooth import BinnedKDE, least_squares_score
    >>> kde = BinnedKDE(bandwidth=1.0).fit([[0.0]])
    >>> round(least_squares_score(kde, [[0.0], [1000.0]]), 4)
    0.1168
    """
    estimator, X = _final_step(estimator, X)
    if not isinstance(estimator, DensityEstimator):
        raise TypeError(
            "least_squares_score needs a BinnedKDE, an AsymmetricKDE, or a Pipeline or refitted "
            f"search that ends in one; got {estimator!r}."
        )
    held_out = check_sample(check_points(estimator, X), sample_weight)
    heights = np.exp(estimator._model.log_density(held_out.points))
    return 2 * float(np.average(heights, weights=held_out.weights)) - _roughness(estimator)


def _request_weights() -> MetadataRequest:
    request = MetadataRequest(owner="least_squares_score")
    request.score.add_request(param="sample_weight", alias=True)
    return request


# What scikit-learn asks of a scorer before it passes weights: with routing, and without.
vars(least_squares_score).update(
    get_metadata_routing=_request_weights, _accept_sample_weight=lambda: True
)


def _final_step(estimator: Any, X: ArrayLike) -> tuple[Any, ArrayLike]:
    """The estimator inside any searches and pipelines, and the rows as they reach it."""
    if isinstance(estimator, Pipeline):
        return _final_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    if hasattr(estimator, "best_estimator_"):
        return _final_step(estimator.best_estimator_, X)
    return estimator, X


def _roughness(estimator: DensityEstimator) -> float:
    if isinstance(estimator, BinnedKDE) and (exact := estimator._fit.exact_roughness()) is not None:
        return exact
    if estimator.n_features_in_ == 1:
        return roughness.roughness_on_a_line(estimator._model)
    return roughness.roughness_in_space(estimator._model)
