"""Outlier detection by leave-one-out density."""

from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin, clone

from kernsmooth._core.checks import require_finite
from kernsmooth._core.outliers import ranking_bandwidth, row_keys, threshold, without_gross_errors
from kernsmooth._core.sample import Sample
from kernsmooth._estimators.binned_kde import BinnedKDE
from kernsmooth._estimators.storage import StoredEstimator
from kernsmooth._estimators.validation import (
    check_points,
    check_sample,
    check_weights,
    unchanged_on_error,
)
from kernsmooth._loops.jit import Floats, Integers


class DensityOutlierDetector(OutlierMixin, StoredEstimator):
    """Flag the rows that lie where the density of the other rows is lowest.

    A training row is scored without its own kernel, so that it cannot vouch for itself. Its score
    is then like a new row's, and one threshold flags the same share of both.

    Parameters
    ----------
    estimator : BinnedKDE, default=None
        The density, which is cloned. By default it has a Gaussian kernel that follows each
        feature's scale and their correlations, and is wider than `bandwidth="auto"`, which ranks
        the tails better. Features need no scaling.
    contamination : float, default=0.05
        The share of rows to flag, above 0 and at most 0.5.

    Attributes
    ----------
    estimator_ : BinnedKDE
        The fitted density.
    offset_ : float
        The log density below which a row is an outlier.
    n_effective_ : float
        The sample size that the weights amount to.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names.

    Examples
    --------
    >>> from kernsmooth import DensityOutlierDetector
    >>> DensityOutlierDetector(contamination=0.2).fit_predict([[1], [2], [3], [4], [40]])
    array([ 1,  1,  1,  1, -1])
    """

    def __init__(self, *, estimator: BinnedKDE | None = None, contamination: float = 0.05) -> None:
        self.estimator = estimator
        self.contamination = contamination

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the density, and set the threshold from the rows' leave-one-out scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As for `BinnedKDE`. `contamination` is then a share of the weight.

        Returns
        -------
        self
        """
        self._check_parameters()
        with unchanged_on_error(self):
            points = check_points(self, X, reset=True)
            require_finite(points, "X")
            weights = check_weights(sample_weight, len(points))
            sample = check_sample(points, weights, getattr(self.estimator, "weighting", "auto"))
            if len(sample.points) == 1 and sample.totals.n_effective <= 1:
                raise ValueError("X has 1 sample, and no other to judge it by. Pass more rows.")
            density = _default_density(sample) if self.estimator is None else clone(self.estimator)
            self.estimator_ = density.fit(X, sample_weight=weights)
            self.n_effective_ = density.n_effective_
            scores = density.loo_score_samples(X, weights)
            scores = self._remember(
                sample.points, scores if weights is None else scores[weights > 0]
            )
            scored = Sample(scores[:, None], sample.weights, density._totals)
            self.offset_ = threshold(scored, self.contamination)
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Compute the log density at each row; for a training row, without its own kernel.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
            The lower, the more unusual.
        """
        points = check_points(self, X)
        require_finite(points, "X")
        keys = row_keys(points, self.estimator_.bandwidth_)
        order = np.argsort(keys)  # a search in order stays in the cache
        places = np.empty_like(order)
        places[order] = np.searchsorted(self._keys[:-1], keys[order])
        scores, is_new = np.array(self._scores[places]), self._keys[places] != keys
        if is_new.any():
            scores[is_new] = self.estimator_._model.log_density(points[is_new])
        return scores

    def decision_function(self, X: ArrayLike) -> Floats:
        """Compute each row's score less `offset_`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
            Negative for outliers.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Integers:
        """Tell outliers from ordinary rows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
            -1 for an outlier, and 1 for any other row.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _remember(self, points: Floats, scores: Floats) -> Floats:
        """Note the training rows' scores. Equal rows of unequal weight all get their lowest."""
        self._keys, places = np.unique(
            row_keys(points, self.estimator_.bandwidth_), return_inverse=True
        )
        self._scores = np.full(len(self._keys), np.inf)
        np.minimum.at(self._scores, places, scores)
        return self._scores[places]

    def _check_parameters(self) -> None:
        if not isinstance(self.estimator, BinnedKDE | None):
            raise TypeError(
                "estimator must be a BinnedKDE, which has leave-one-out scores, or None; "
                f"got {self.estimator!r}."
            )
        if not (isinstance(self.contamination, Real) and 0 < self.contamination <= 0.5):
            raise ValueError(
                "contamination must be the share of rows to flag, above 0 and at most 0.5; "
                f"got {self.contamination!r}."
            )


def _default_density(sample: Sample) -> BinnedKDE:
    bulk = without_gross_errors(sample)
    pilot = BinnedKDE().fit(bulk.points, sample_weight=bulk.weights)
    matrix = ranking_bandwidth(bulk, pilot.bandwidth_, pilot._fit.noise.n_independent)
    return BinnedKDE(bandwidth=matrix)
