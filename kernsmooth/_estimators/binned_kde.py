"""The binned kernel density estimator."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from kernsmooth._core.checks import check_choice, require_finite
from kernsmooth._core.density.adaptive.model import AdaptiveDensity
from kernsmooth._core.density.model import BinnedDensity
from kernsmooth._core.domain import Domain
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._estimators.binned import BinnedEstimator
from kernsmooth._estimators.density import DensityEstimator
from kernsmooth._estimators.time_parameters import intervals_in_seconds
from kernsmooth._estimators.times import is_time
from kernsmooth._estimators.validation import (
    check_intervals,
    check_points,
    check_weights,
)
from kernsmooth._loops.jit import Floats

_ADAPTIVE_OPTIONS: dict[str, tuple[Any, ...]] = {
    "kernel": ("gaussian",),
    "binning": ("auto", "exact"),
    "bins_per_bandwidth": ("auto",),
    "correction": ("moments",),
    "boundary": ("reflect",),
    "whiten": (False,),
}


class BinnedKDE(DensityEstimator, BinnedEstimator):
    """Kernel density estimation in linear time, to a stated tolerance on any data.

    The estimate is ``f(x) = sum_i w_i K((x - X_i) / h) / (prod(h) sum_i w_i)``. With one to three
    features, crowded regions are binned and filtered with Pham's correction, on a lattice that
    follows the bandwidth; all other rows are summed exactly.

    Parameters
    ----------
    bandwidth : float, array-like or str, default="auto"
        In the data's units, as in :class:`sklearn.neighbors.KernelDensity`: the standard deviation
        of the Gaussian, or the radius of a compact kernel. One number, one for each feature, a
        covariance matrix for the Gaussian, or a selector: "auto", "scott", "silverman", "robust",
        "sheather_jones", "direct_plugin", "diffusion", "least_squares_cv" or "likelihood_cv".
        "adaptive" lets a Gaussian's width vary with place, for skewed or heavy-tailed data.
        A selector gives a constant feature the bandwidth 1, with a warning. Dates and durations
        in `X` count in seconds, and their bandwidth may be a duration.
    bandwidth_adjust : float, default=1.0
        Multiplies the bandwidth, or every width of an adaptive one.
    kernel : str, default="gaussian"
        Or "epanechnikov", "biweight", "triweight", "tophat", "linear", "cosine", "exponential".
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
        How the filter makes up for the smoothing that binning adds.
    bounds : (low, high), one pair per feature, "data" or None, default=None
        The support, with None for an open end. "data" puts it just outside the extremes. The ends
        may be dates or durations, where the feature is.
    boundary : {"reflect", "linear"}, default="reflect"
        The correction at the bounds. "linear" also suits a density that slopes there.
    period : float, one per feature, or None, default=None
        For hours, angles and the like; None for a feature that is not periodic. For dates it may
        be a duration.
    whiten : bool, default=False
        Make a selected bandwidth a multiple of the data's covariance, as SciPy does.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bandwidth in use, `bandwidth_adjust` included. If adaptive, its median over the rows.
    bandwidth_matrix_ : ndarray of shape (n_features, n_features)
        The matrix with ``bandwidth_ ** 2`` on its diagonal: the Gaussian's covariance.
    n_effective_ : float
        The sum of counts, or Kish's sample size for relative weights.
    cv_results_ : dict of ndarray
        The candidates and scores of a cross-validated bandwidth.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names.

    Examples
    --------
    >>> from kernsmooth import BinnedKDE
    >>> kde = BinnedKDE(bandwidth=1.0, kernel="epanechnikov").fit([[0], [1], [2]])
    >>> kde.pdf([[0.5], [9]]).round(3)
    array([0.375, 0.   ])
    """

    def __init__(
        self,
        *,
        bandwidth: ArrayLike | str = "auto",
        bandwidth_adjust: float = 1.0,
        kernel: str = "gaussian",
        weighting: str = "auto",
        binning: str = "auto",
        bins_per_bandwidth: float | str = "auto",
        correction: str | None = "moments",
        bounds: Any = None,
        boundary: str = "reflect",
        period: Any = None,
        whiten: bool = False,
    ) -> None:
        self.bandwidth = bandwidth
        self.bandwidth_adjust = bandwidth_adjust
        self.kernel = kernel
        self.weighting = weighting
        self.binning = binning
        self.bins_per_bandwidth = bins_per_bandwidth
        self.correction = correction
        self.bounds = bounds
        self.boundary = boundary
        self.period = period
        self.whiten = whiten

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Estimate the density of the rows.

        Parameters
        ----------
        X : array-like or Dask collection of shape (n_samples, n_features)
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A zero weight drops its row.

        Returns
        -------
        self
        """
        return self._fit_afresh(X, None, sample_weight)

    def partial_fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows, under the settings of the first one.

        A selector chooses again for all the rows so far. With more than three features the rows
        are kept, so memory grows with them.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return self._fit_further(X, None, sample_weight)

    def gradient(self, X: ArrayLike) -> Floats:
        """Compute the gradient of the density at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        points = check_points(self, X)
        return self._model.gradient(points)

    def loo_score_samples(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Floats:
        """Compute the log density at training rows, each without its own kernel.

        Counts leave out one copy of the row, and relative weights the whole row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Some or all of the training rows.
        sample_weight : array-like of shape (n_queries,), default=None
            The weights that those rows were fitted with.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        points = check_points(self, X)
        own, totals = check_weights(sample_weight, len(points)), self._totals
        if own is None:
            own = np.ones(1)
        require_finite(own, "sample_weight")
        if own.min() < 0:
            raise ValueError("sample_weight has negative values. Pass the weights given to fit.")
        own = np.minimum(own, 1.0) if totals.are_counts else own
        return self._model.loo_log_density(points, own / totals.unit)

    def local_bandwidth(self, X: ArrayLike) -> Floats:
        """Compute the bandwidth in use at each row, which is constant unless it is adaptive.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        points = check_points(self, X)
        require_finite(points, "X")
        if isinstance(self._model, AdaptiveDensity):
            return self._model.local_bandwidth(points)
        return np.tile(self.bandwidth_, (len(points), 1))

    @property
    def bandwidth_(self) -> Floats:
        """The bandwidth in use along each feature; if adaptive, its median over the rows."""
        source = self._model if self._fit.settings.is_adaptive else self._fit.choice
        return source.bandwidth.copy()

    @property
    def bandwidth_matrix_(self) -> Floats:
        """The bandwidth as a matrix: for the Gaussian kernel, its covariance."""
        return replace(self._fit.choice, bandwidth=self.bandwidth_).matrix

    @property
    def _model(self) -> BinnedDensity | AdaptiveDensity:  # type: ignore[override]
        return cast(BinnedDensity | AdaptiveDensity, self._fit.model)

    def _on_grid(self, axes: tuple[Floats, ...]) -> Floats:
        return self._model.on_grid(axes)

    def _settings(self, n_features: int) -> Settings:
        is_matrix = _is_matrix(self.bandwidth)
        matrix = _check_matrix(self.bandwidth, n_features, self.kernel) if is_matrix else None
        settings = self._shared_settings(n_features, None, matrix)
        check_choice("boundary", self.boundary, ("reflect", "linear"))
        if not isinstance(self.whiten, bool | np.bool_):
            raise ValueError(f"whiten must be True or False; got {self.whiten!r}.")
        if settings.is_adaptive:
            self._refuse_fixed_options()
        if self.bounds is None and self.boundary == "reflect" and not self.whiten:
            return settings
        domain, from_data = settings.domain, isinstance(self.bounds, str)
        if from_data:
            check_choice("bounds", self.bounds, ["data"], "None, (low, high) pairs or ")
        else:
            bounds = intervals_in_seconds(self, "bounds", self.bounds)
            domain = Domain(check_intervals("bounds", bounds, n_features), domain.periods)
        settings = replace(settings, domain=domain, bounds_from_data=from_data)
        settings = replace(settings, boundary=self.boundary, whiten=bool(self.whiten))
        _refuse_contradictions(settings)
        return settings

    def _refuse_fixed_options(self) -> None:
        for name, allowed in _ADAPTIVE_OPTIONS.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(
                    f"{name}={value!r} applies only to a fixed bandwidth. With "
                    f"bandwidth='adaptive', leave it at {allowed[0]!r}."
                )


def _is_matrix(bandwidth: Any) -> bool:
    return not np.isscalar(bandwidth) and np.asarray(bandwidth, dtype=object).ndim == 2


def _check_matrix(bandwidth: Any, n_features: int, kernel: str) -> Floats:
    if any(is_time(type(value)) for value in np.asarray(bandwidth).flat):
        raise TypeError("A bandwidth matrix holds variances. Give them in squared seconds.")
    matrix = np.array(bandwidth, dtype=np.float64)
    if kernel != "gaussian":
        raise ValueError(
            "A bandwidth matrix is a Gaussian's covariance. "
            "Use kernel='gaussian', or pass one bandwidth for each feature."
        )
    if matrix.shape != (n_features, n_features):
        raise ValueError(
            f"The bandwidth matrix has shape {matrix.shape}, but X has {n_features} feature(s). "
            f"Pass one of shape ({n_features}, {n_features})."
        )
    if np.isfinite(matrix).all() and matrix.diagonal().min() > 0:
        deviations = np.sqrt(matrix.diagonal())
        correlation = matrix / np.outer(deviations, deviations)
        if np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 1e-14:
            is_diagonal = np.count_nonzero(matrix) == n_features
            return deviations if is_diagonal else (matrix + matrix.T) / 2
    raise ValueError(
        "The bandwidth matrix must be finite, symmetric and positive definite. "
        "Pass a covariance matrix, or use a selector with whiten=True."
    )


def _refuse_contradictions(settings: Settings) -> None:
    domain = settings.domain
    is_periodic = domain.periods > 0
    has_bounds = domain.is_bounded or settings.bounds_from_data
    contradictions = {
        "A feature cannot have both bounds and a period, since a circle has no ends. Give it "
        "None for one of them.": np.isfinite(domain.bounds[is_periodic]).any()
        or (settings.bounds_from_data and is_periodic.all()),
        "boundary='linear' corrects at the bounds, but there are none. Pass bounds, or leave "
        "boundary out.": settings.boundary == "linear" and not has_bounds,
        "boundary='linear' corrects along each feature, which a full bandwidth matrix or "
        "whiten=True mixes. Use boundary='reflect'.": settings.boundary == "linear"
        and settings.is_skewed,
        "whiten=True shapes a selected bandwidth, but this one is numeric. Name a selector and "
        "scale it with bandwidth_adjust, or pass a matrix.": settings.whiten
        and not settings.selects,
        "whiten=True needs a covariance, which a feature with a period does not have. Pass a "
        "bandwidth matrix instead.": settings.whiten and settings.is_skewed and domain.is_periodic,
    }
    for message, holds in contradictions.items():
        if holds:
            raise ValueError(message)
