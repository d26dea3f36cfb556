"""What every density estimator offers, given a fitted `DensityModel`."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state

from kernsmooth._core.checks import require_finite
from kernsmooth._core.grids import density_on_grid
from kernsmooth._core.sample import Sample
from kernsmooth._estimators.grids import grid_axes, holding_the_mass
from kernsmooth._estimators.storage import StoredEstimator
from kernsmooth._estimators.validation import (
    check_count,
    check_points,
    check_sample,
    check_shares,
    check_values,
    require_fitted,
)
from kernsmooth._loops.jit import Floats

_LOG_TINY = math.log(np.finfo(np.float64).tiny)


def summed_log_density(log_density: Floats, sample: Sample) -> float:
    """With the rows' weights, and a finite stand-in for a density of 0. Alters `log_density`."""
    if log_density.min() == -np.inf:
        log_density[log_density == -np.inf] = _LOG_TINY
    if sample.weights is not None:
        log_density *= sample.weights
    return float(log_density.sum()) * sample.totals.unit


def generator_of(random_state: Any) -> np.random.Generator:
    if not isinstance(random_state, np.random.Generator):
        random_state = check_random_state(random_state).randint(2**31 - 1, size=4)
    return np.random.default_rng(random_state)


class DensityModel(Protocol):
    """A fitted density in the numerical core."""

    def log_density(self, points: Floats) -> Floats:
        """At each row of `points`, which it refuses unless they are finite."""

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        """Independent draws, of shape (n_samples, n_features)."""

    def limits(self) -> Floats:
        """The box that holds nearly all of the mass, of shape (n_features, 2)."""

    def cdf(self, values: Floats) -> Floats:
        """The distribution function at finite values, with one feature."""

    def ppf(self, shares: Floats) -> Floats:
        """The inverse of `cdf`, at a 1-D array of shares in [0, 1]."""


class DensityEstimator(DensityMixin, StoredEstimator):
    """The query methods of the densities."""

    _model: DensityModel

    def score_samples(self, X: ArrayLike) -> Floats:
        """Compute the log density at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
            Minus infinity only beyond a compact kernel's reach or outside the bounds.
        """
        points = check_points(self, X)
        return self._model.log_density(points)

    def pdf(self, X: ArrayLike) -> Floats:
        """Compute the density at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            With one feature, also of shape (n_queries,), or a scalar.

        Returns
        -------
        ndarray of shape (n_queries,), or a float for a scalar
        """
        points, shape = check_values(self, X)
        log_density = self._model.log_density(points)
        return np.exp(log_density, out=log_density).reshape(shape)[()]

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute the summed log density of the rows.

        A row of zero density counts as the log of the smallest normal float64, about -708, so
        that a search can always rank its candidates. Finite values are never clipped.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        y : None
            Ignored.
        sample_weight : array-like of shape (n_queries,), default=None
            Multiplies each row's log density.

        Returns
        -------
        float
        """
        sample = check_sample(check_points(self, X), sample_weight)
        return summed_log_density(self._model.log_density(sample.points), sample)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draw from the estimated density.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState, Generator or None, default=None

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        require_fitted(self)
        n_samples = check_count("n_samples", n_samples, 0)
        return self._model.draw(generator_of(random_state), n_samples)

    def evaluate_grid(
        self, n_points: int | None = None, limits: Any = None
    ) -> tuple[tuple[Floats, ...], Floats]:
        """Compute the density on a grid.

        With `n_points` or `limits`, the grid is even. With neither, its mass by the trapezoid rule
        is right to 1%, 2% and 5% for one, two and three features: where an even grid would step
        over a peak, the points follow the mass, and there are more of them if need be.

        Parameters
        ----------
        n_points : int, or one per feature, default=None
            Points along each axis: by default 1024, 256 and 64 for one, two and three features.
        limits : (low, high), or one pair per feature, default=None
            By default the range of the data, widened to hold the kernels. The ends may be dates
            or durations.

        Returns
        -------
        axes : tuple of ndarray
            One ascending axis per feature.
        values : ndarray
            `values[i, j]` is the density at `(axes[0][i], axes[1][j])`.
        """
        axes = grid_axes(self, n_points, limits)
        if n_points is None and limits is None:
            return holding_the_mass(self._model, axes, self._on_grid(axes))
        return axes, self._on_grid(axes)

    def cdf(self, X: ArrayLike) -> Floats:
        """Compute the distribution function of the estimate. For one feature only.

        Parameters
        ----------
        X : array-like of shape (n_queries, 1) or (n_queries,), or a scalar

        Returns
        -------
        ndarray of shape (n_queries,), or a float for a scalar
        """
        self._require_one_feature("cdf")
        points, shape = check_values(self, X)
        values = np.ascontiguousarray(points[:, 0])
        require_finite(values, "X")
        return self._model.cdf(values).reshape(shape)[()]

    def ppf(self, q: ArrayLike) -> Floats | float:
        """Compute quantiles of the estimate: the inverse of `cdf`. For one feature only.

        Parameters
        ----------
        q : float or array-like of shape (n_quantiles,)
            From 0 to 1. The two ends give the ends of the support, which may be infinite.

        Returns
        -------
        float or ndarray of shape (n_quantiles,)
        """
        self._require_one_feature("ppf")
        shares = check_shares("q", q, closed=True)
        return self._model.ppf(shares.ravel()).reshape(shares.shape)[()]

    def density_threshold(self, coverage: ArrayLike) -> Floats | float:
        """Compute the density level whose upper set holds a share of the estimate's mass.

        The rows with `pdf(X) >= threshold` lie in the highest-density region. With one feature
        the share is right to about 1e-5. With more it comes from a fixed set of draws, and is
        right to about 1e-3 with two or three, and 3e-3 beyond.

        Parameters
        ----------
        coverage : float or array-like of shape (n_levels,)
            Strictly between 0 and 1.

        Returns
        -------
        float or ndarray of shape (n_levels,)
        """
        require_fitted(self)
        shares = check_shares("coverage", coverage, closed=False)
        n_points = 2**17 if self.n_features_in_ <= 3 else 2**14
        if self.n_features_in_ == 1:
            points = self._model.ppf((np.arange(n_points) + 0.5) / n_points)[:, None]
        else:
            points = self._model.draw(np.random.default_rng(0), n_points)
        return np.quantile(np.exp(self._model.log_density(points)), 1 - shares)

    def _on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        return density_on_grid(self._model.log_density, axes)

    def _require_one_feature(self, method: str) -> None:
        require_fitted(self)
        if self.n_features_in_ != 1:
            raise ValueError(
                f"{method} is defined for one feature, but this model has {self.n_features_in_}. "
                "Fit a model to the one column."
            )
