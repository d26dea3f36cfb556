"""The binned local polynomial regressor."""

from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from kernsmooth._core.checks import check_choice
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.grids import on_grid
from kernsmooth._core.regression.model import LocalRegression
from kernsmooth._core.regression.polynomial import MOST_TERMS, n_terms
from kernsmooth._estimators.binned import BinnedEstimator
from kernsmooth._estimators.grids import grid_axes
from kernsmooth._estimators.validation import check_points, check_shares
from kernsmooth._loops.jit import Floats


class BinnedLocalLinearRegressor(RegressorMixin, BinnedEstimator):
    """Local polynomial regression in linear time, with standard errors.

    The fit at x is the constant term of the polynomial p that minimises
    ``sum_i w_i K((X_i - x) / h) (y_i - p(X_i - x)) ** 2``. Where x lies more than four local
    standard deviations from the rows in its window, the polynomial's slopes gradually give way to
    those of one global line, so predictions stay sensible in gaps and outside the data.

    Parameters
    ----------
    bandwidth : float, array-like or str, default="auto"
        In the data's units: the standard deviation of the Gaussian, or the radius of a compact
        kernel. One number, one for each feature, or a selector: "auto", "direct_plugin",
        "least_squares_cv", "gcv" or "aicc". A selector gives a constant feature the bandwidth 1,
        with a warning. Dates and durations in `X` count in seconds, and their bandwidth may be a
        duration.
    bandwidth_adjust : float, default=1.0
        Multiplies the bandwidth.
    kernel : str, default="gaussian"
        Or "epanechnikov", "biweight", "triweight", "tophat", "linear", "cosine", "exponential".
    degree : {0, 1, 2, 3}, default=1
        Of the local polynomial; 0 is the Nadaraya-Watson estimator.
    weighting : {"auto", "counts", "relative"}, default="auto"
        Whether a weight is a number of repeated rows, or matters only relative to the others.
        "auto" reads whole numbers as counts.
    binning : {"auto", "exact", "simple", "linear", "cubic"}, default="auto"
        "auto" keeps the accuracy promise, and "exact" sums directly. The others bin every row and
        read between nodes with that spline, for up to three features.
    bins_per_bandwidth : float or "auto", default="auto"
        Pham's h/b. A number is honoured as given, and voids the accuracy promise.
    correction : {"moments", "one_step", "least_squares", None}, default="moments"
        How the filters make up for the smoothing that binning adds.
    period : float, one per feature, or None, default=None
        For hours, angles and the like; None for a feature that is not periodic. For dates it may
        be a duration.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bandwidth in use, `bandwidth_adjust` included.
    effective_dof_ : float
        The trace of the smoother matrix.
    n_effective_ : float
        The sum of counts, or Kish's sample size for relative weights.
    cv_results_ : dict of ndarray
        The candidates and scores of a cross-validated bandwidth.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names.

    Examples
    --------
    >>> from kernsmooth import BinnedLocalLinearRegressor
    >>> X, y = [[0.0], [0.5], [1.0], [9.0], [10.0]], [1, 2, 3, 19, 21]
    >>> BinnedLocalLinearRegressor(bandwidth=0.3).fit(X, y).predict([[5], [20]]).round(6)
    array([11., 41.])
    """

    _COSTLY_ATTRIBUTES = ("effective_dof_",)

    def __init__(
        self,
        *,
        bandwidth: ArrayLike | str = "auto",
        bandwidth_adjust: float = 1.0,
        kernel: str = "gaussian",
        degree: int = 1,
        weighting: str = "auto",
        binning: str = "auto",
        bins_per_bandwidth: float | str = "auto",
        correction: str | None = "moments",
        period: Any = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.bandwidth_adjust = bandwidth_adjust
        self.kernel = kernel
        self.degree = degree
        self.weighting = weighting
        self.binning = binning
        self.bins_per_bandwidth = bins_per_bandwidth
        self.correction = correction
        self.period = period

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the smoother.

        Parameters
        ----------
        X : array-like or Dask collection of shape (n_samples, n_features)
        y : array-like or Dask collection of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A zero weight drops its row.

        Returns
        -------
        self
        """
        return self._fit_afresh(X, self._required(y), sample_weight)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows, under the settings of the first one.

        A selector chooses again for all the rows so far. With more than three features the rows
        are kept, so memory grows with them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return self._fit_further(X, self._required(y), sample_weight)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Compute the fit at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        return_std : bool, default=False
            Also return the fit's standard error, which follows the local noise.

        Returns
        -------
        fit : ndarray of shape (n_queries,)
        std : ndarray of shape (n_queries,)
            Only with `return_std`.
        """
        points = check_points(self, X)
        if not return_std:
            return self._model.predict(points)
        fit, variance, _, _ = self._model.predict_with_errors(points)
        return fit, np.sqrt(variance)

    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.95, kind: str = "confidence"
    ) -> Floats:
        """Compute a pointwise interval at each row, from the local noise and Student's t.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        coverage : float, default=0.95
        kind : {"confidence", "prediction"}, default="confidence"
            A confidence interval is for the smoother's expectation: it leaves out the smoother's
            bias. A prediction interval is for a new response with normal noise.

        Returns
        -------
        ndarray of shape (n_queries, 2)
            The lower and upper ends.
        """
        points = check_points(self, X)
        check_choice("kind", kind, ("confidence", "prediction"))
        if np.size(coverage) != 1:
            raise ValueError(f"coverage must be one number; got {coverage!r}.")
        share = check_shares("coverage", coverage, closed=False).item()
        fit, variance, noise, dof = self._model.predict_with_errors(points)
        # The quantile is slow to compute, but nearly linear in 1 / dof.
        inverse_dofs = np.linspace(1e-4, 1, 128) ** 2
        log_quantiles = np.log(special.stdtrit(1 / inverse_dofs, (1 + share) / 2))
        quantiles = np.exp(np.interp(1 / dof, inverse_dofs, log_quantiles))
        half_width = quantiles * np.sqrt(variance + noise if kind == "prediction" else variance)
        return np.column_stack([fit - half_width, fit + half_width])

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the coefficient of determination, as :func:`sklearn.metrics.r2_score` does.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        y : array-like of shape (n_queries,)
        sample_weight : array-like of shape (n_queries,), default=None

        Returns
        -------
        float
        """
        fit = self.predict(X)
        if (
            sample_weight is None
            and type(y) is np.ndarray
            and (y.shape, y.dtype) == (np.shape(fit), float)
        ):
            # In a search, r2_score's checks take as long as the prediction.
            with np.errstate(all="ignore"):
                errors, spread = y - fit, y - y.mean()
                share = np.einsum("i,i", errors, errors) / np.einsum("i,i", spread, spread)
            if np.isfinite(share):
                return 1 - float(share)
        return r2_score(y, fit, sample_weight=sample_weight)

    def gradient(self, X: ArrayLike) -> Floats:
        """Compute the local polynomial's slopes at each row; for degree 0, the fit's derivative.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        points = check_points(self, X)
        return self._model.gradient(points)

    def evaluate_grid(
        self, n_points: int | None = None, limits: Any = None
    ) -> tuple[tuple[Floats, ...], Floats]:
        """Compute the fit on a regular grid.

        Parameters
        ----------
        n_points : int, or one per feature, default=None
            Points along each axis: by default 1024, 256 and 64 for one, two and three features.
        limits : (low, high), or one pair per feature, default=None
            By default the range of the data. The ends may be dates or durations.

        Returns
        -------
        axes : tuple of ndarray
            One axis per feature.
        values : ndarray
            `values[i, j]` is the fit at `(axes[0][i], axes[1][j])`.
        """
        axes = grid_axes(self, n_points, limits)
        return axes, on_grid(self._model.predict, axes)

    @property
    def effective_dof_(self) -> float:
        """The trace of the smoother matrix."""
        return self._model.effective_dof

    @property
    def _model(self) -> LocalRegression:
        return cast(LocalRegression, self._fit.model)

    def _required(self, y: ArrayLike | None) -> ArrayLike:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return y

    def _settings(self, n_features: int) -> Settings:
        degree = self.degree
        if isinstance(degree, bool) or not isinstance(degree, Integral) or not 0 <= degree <= 3:
            raise ValueError(f"degree must be 0, 1, 2 or 3; got {degree!r}.")
        if n_terms(n_features, degree) > MOST_TERMS:
            raise ValueError(
                f"degree={degree} with {n_features} features gives each local fit more than "
                f"{MOST_TERMS} terms. Lower the degree, or use fewer features."
            )
        return self._shared_settings(n_features, int(degree))
