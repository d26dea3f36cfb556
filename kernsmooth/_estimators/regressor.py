"""The binned local polynomial regressor."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from kernsmooth._core.checks import check_choice, require_finite
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.fitting.fit import Fit, fitted
from kernsmooth._core.fitting.partitions import Partitions
from kernsmooth._core.fitting.robust import robustly_fitted
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.grids import on_grid
from kernsmooth._core.regression.adaptive import AdaptiveRegression
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.families import FAMILIES
from kernsmooth._core.regression.losses import LOSSES
from kernsmooth._core.regression.polynomial import MOST_TERMS, n_terms
from kernsmooth._estimators.binned import BinnedEstimator
from kernsmooth._estimators.grids import grid_axes
from kernsmooth._estimators.intervals import for_new_responses, student_or_score
from kernsmooth._estimators.rereading import in_one_pass
from kernsmooth._estimators.validation import check_points, check_shares, required_y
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
        "least_squares_cv", "gcv" or "aicc". "adaptive" lets a Gaussian kernel's width vary with
        place, for up to three features. A selector gives a constant feature the bandwidth 1, with
        a warning. Dates and durations in `X` count in seconds, and their bandwidth may be a
        duration.
    bandwidth_adjust : float, default=1.0
        Multiplies the bandwidth.
    kernel : str, default="gaussian"
        Or "epanechnikov", "biweight", "triweight", "tophat", "linear", "cosine", "exponential".
    degree : {"auto", 0, 1, 2, 3}, default="auto"
        Of the local polynomial; 0 is the Nadaraya-Watson estimator. "auto" is 1, or 2 with an
        adaptive bandwidth and one or two features.
    loss : {"squared_error", "bisquare", "log_loss", "poisson"}, default="squared_error"
        "bisquare" discounts wild responses. "log_loss" is for y between 0 and 1, and "poisson" for
        y of 0 or more; their polynomial is the logit or the log of the fit. Results are always on
        the scale of y. Under the default, a fit to nothing but 0 and 1 is clipped to [0, 1].
    weighting : {"auto", "counts", "relative"}, default="auto"
        Whether a weight is a number of repeated rows, or matters only relative to the others.
        "auto" reads whole numbers as counts if the data bear that out; `n_effective_` shows the
        reading.
    binning : {"auto", "exact", "simple", "linear", "cubic"}, default="auto"
        "auto" keeps the accuracy promise, and "exact" sums directly. The others bin every row and
        read between nodes with that spline, for up to three features.
    bins_per_bandwidth : float or "auto", default="auto"
        The bandwidth over the bin width. More bins are more accurate, and cost time and memory.
        A number is honoured as given, and voids the accuracy promise.
    correction : {"moments", "one_step", "least_squares", None}, default="moments"
        How the filters make up for the smoothing that binning adds.
    period : float, one per feature, or None, default=None
        For hours, angles and the like; None for a feature that is not periodic. For dates it may
        be a duration.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bandwidth in use, `bandwidth_adjust` included; if adaptive, its median over the rows.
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
        degree: int | str = "auto",
        loss: str = "squared_error",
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
        self.loss = loss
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
        return self._fit_afresh(X, required_y(self, y), sample_weight)

    @in_one_pass
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows, under the settings of the first one.

        A selector chooses again for all the rows so far. With more than three features the rows
        are kept, so memory grows with them. `loss="bisquare"` cannot take batches.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return self._fit_further(X, required_y(self, y), sample_weight)

    @in_one_pass
    def merge(self, other: Self) -> Self:
        """Take in the rows of another fitted model, as if they had come through `partial_fit`.

        Parameters
        ----------
        other : BinnedLocalLinearRegressor
            With the same settings and features, and any loss but "bisquare". It is not altered.

        Returns
        -------
        self
        """
        return super().merge(other)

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
            return self._clipped(self._model.predict(points))
        fit, variance, _, _ = self._model.predict_with_errors(points)
        return self._clipped(fit), np.sqrt(variance)

    def predict_interval(
        self, X: ArrayLike, coverage: float = 0.95, kind: str = "confidence"
    ) -> Floats:
        """Compute a pointwise interval at each row, from the local noise.

        A confidence interval is Student's, or Wilson's score interval for "log_loss" and "poisson".

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        coverage : float, default=0.95
        kind : {"confidence", "prediction"}, default="confidence"
            A confidence interval is for the smoother's expectation: it leaves out the smoother's
            bias. A prediction interval is for a new response, and follows the spread and skew of
            the residuals nearby; with "poisson" its ends are counts, if y is. "log_loss" has none.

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
        if kind == "prediction":
            return self._clipped(for_new_responses(self._fit, self._totals, points, share))
        return self._clipped(student_or_score(self._fit, points, share))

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
        slopes = self._model.gradient(points)
        if self._is_clipped:
            slopes[np.abs(self._model.predict(points) - 0.5) > 0.5] = 0.0
        return slopes

    def local_bandwidth(self, X: ArrayLike) -> Floats:
        """Compute the bandwidth in use at each row. It is constant unless it is adaptive.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        points = check_points(self, X)
        require_finite(points, "X")
        if isinstance(model := self._model, AdaptiveRegression):
            return model.local_bandwidth(points)
        return np.tile(self.bandwidth_, (len(points), 1))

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
        return axes, self._clipped(on_grid(self._model.predict, axes))

    @property
    def bandwidth_(self) -> Floats:
        """The bandwidth in use along each feature; if it is adaptive, the median over the rows."""
        if self._fit.settings.is_adaptive:
            return self._model.bandwidth.copy()
        return super().bandwidth_

    @property
    def effective_dof_(self) -> float:
        """The trace of the smoother matrix."""
        return self._model.effective_dof

    @property
    def _model(self) -> Regression:
        return cast(Regression, self._fit.model)

    @property
    def _is_clipped(self) -> bool:
        return self._fit.settings.loss == "squared_error" and self._fit.is_yes_or_no

    def _clipped(self, values: Floats) -> Floats:
        return values.clip(0, 1) if self._is_clipped else values

    def _fitted(self, partitions: Partitions, settings: Settings) -> Fit:
        return (robustly_fitted if settings.loss == "bisquare" else fitted)(partitions, settings)

    def _settings(self, n_features: int) -> Settings:
        is_adaptive = isinstance(self.bandwidth, str) and self.bandwidth == "adaptive"
        settings = self._shared_settings(n_features, self._degree(n_features, is_adaptive))
        if is_adaptive and n_features > MOST_BINNED_FEATURES:
            raise ValueError(
                f"bandwidth='adaptive' takes at most 3 features, but X has {n_features}. "
                "Use bandwidth='auto', or fewer features."
            )
        if is_adaptive and not settings.scheme.kernel.is_gaussian:
            raise ValueError(
                f"bandwidth='adaptive' needs kernel='gaussian'; got {self.kernel!r}. "
                "Leave the kernel at its default, or use bandwidth='auto'."
            )
        return replace(settings, loss=check_choice("loss", self.loss, LOSSES))

    def _degree(self, n_features: int, is_adaptive: bool) -> int:
        degree = self.degree
        if isinstance(degree, str) and degree == "auto":
            degree = 2 if is_adaptive and n_features <= 2 else 1
        if isinstance(degree, bool) or not isinstance(degree, Integral) or not 0 <= degree <= 3:
            raise ValueError(f"degree must be 0, 1, 2 or 3, or 'auto'; got {degree!r}.")
        if n_terms(n_features, int(degree)) > MOST_TERMS:
            raise ValueError(
                f"degree={degree} with {n_features} features gives each local fit more than "
                f"{MOST_TERMS} terms. Lower the degree, or use fewer features."
            )
        return int(degree)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.loss = "squared_error"  # format 1 had no other
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in tuple(FAMILIES)
        return tags
