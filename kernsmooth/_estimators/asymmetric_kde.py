"""The `AsymmetricKDE` estimator."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from kernsmooth._core.asymmetric.bandwidths import SELECTORS, select_bandwidth
from kernsmooth._core.asymmetric.chen import CHEN_METHODS
from kernsmooth._core.asymmetric.model import AsymmetricSettings, SortedSample, fit_density
from kernsmooth._core.asymmetric.patil import PATIL_METHODS
from kernsmooth._core.checks import check_choice, check_positive
from kernsmooth._core.description.noise import Noise, reads_weights
from kernsmooth._core.kernels import KERNELS
from kernsmooth._estimators.density import DensityEstimator
from kernsmooth._estimators.fallback import with_constant_features
from kernsmooth._estimators.time_parameters import intervals_in_seconds, lengths_in_seconds
from kernsmooth._estimators.validation import (
    check_bandwidth,
    check_intervals,
    check_points,
    check_sample,
    feature_labels,
    unchanged_on_error,
)
from kernsmooth._loops.jit import Floats

_DEFAULT_BOUNDS = {"gamma": (0, None), "beta": (0, 1)}
_BANDWIDTH_RANGE = 1e-280, 1e280


class AsymmetricKDE(DensityEstimator):
    """Kernel density estimation with kernels that lean away from the ends of the support.

    Patil's methods need no bounds. With p a rank scaled to (0, 1), the estimate is
    proportional to the sum over the rows z of ``k((x - z) / (h s))``, where s is 2 (1 - p) for
    the rows below x and 2 p for those above. They keep the mass inside a support that is not
    known, but are seldom more accurate than a plain estimate. Chen's gamma and beta kernels are
    for a support that is known. Every estimate has unit mass; with several features, the kernel is
    a product over them.

    Parameters
    ----------
    method : {"continuous", "stepwise", "sample_point", "gamma", "beta"}, default="continuous"
        The first three are Patil's: p is the rank of x interpolated between the rows (f2), the
        share of the rows at or below x (f1), or each row's own rank (f). "gamma" needs one bound
        and "beta" two.
    bandwidth : float, array-like of shape (n_features,) or str, default="auto"
        In the data's units. For Patil's methods it is h, the standard deviation of a Gaussian
        kernel or the radius of a compact one. For Chen's it is b: a kernel at a distance x from
        a bound has a variance of about b x. "auto" estimates the bandwidth with the least
        absolute error for this method and these rows. "scott", "silverman", "robust" and
        "quantile_spacing" are rules of thumb. A constant feature gets 1.0 from each, with a
        warning. Dates and durations in `X` count in seconds; their bandwidth may be a duration,
        and their bounds dates or durations.
    bandwidth_adjust : float, default=1.0
        Multiplies the bandwidth.
    kernel : str, default="gaussian"
        The k of Patil's methods. Also "epanechnikov", "biweight", "triweight", "tophat",
        "linear", "cosine" and "exponential".
    bounds : (low, high), or one pair per feature, default=None
        The support, with None for an open end. Patil's estimates are cut there and scaled back
        to unit mass. By default "gamma" takes (0, None) and "beta" (0, 1). For these two, rows
        exactly on a bound move about half a bandwidth inside and keep their share of the mass.
    weighting : {"auto", "counts", "relative"}, default="auto"
        Whether a weight is a number of repeated rows, or matters only in ratio to the others.
        "auto" reads whole numbers as counts if the data bear that out; `n_effective_` shows the
        reading.
    binning : {"auto", "exact"}, default="auto"
        With one feature, "auto" condenses crowded rows, at an error below 1e-4 of the density's
        peak. With several, it sums more than 10,000 rows to 1e-3 in the log density.

    Attributes
    ----------
    bandwidth_ : ndarray of shape (n_features,)
        The bandwidth in use, `bandwidth_adjust` included.
    n_effective_ : float
        The sum of the counts, or Kish's sample size for relative weights.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when `X` has column names.

    References
    ----------
    .. [1] Patil, S. B. Estimation of density using asymmetric kernels.
    .. [2] Chen, S. X. (1999). Beta kernel estimators for density functions.
    .. [3] Chen, S. X. (2000). Probability density function estimation using gamma kernels.

    Examples
    --------
    >>> from kernsmooth import AsymmetricKDE
    >>> X = [[0.1], [0.5], [1.4], [4.6]]
    >>> AsymmetricKDE(bandwidth=1.0).fit(X).pdf([[0.0], [1.0], [3.0]]).round(4)
    array([0.2058, 0.3543, 0.0791])
    >>> AsymmetricKDE(method="gamma").fit(X).cdf([[0.0], [100.0]])
    array([0., 1.])
    """

    def __init__(
        self,
        *,
        method: str = "continuous",
        bandwidth: ArrayLike | str = "auto",
        bandwidth_adjust: float = 1.0,
        kernel: str = "gaussian",
        bounds: Any = None,
        weighting: str = "auto",
        binning: str = "auto",
    ) -> None:
        self.method = method
        self.bandwidth = bandwidth
        self.bandwidth_adjust = bandwidth_adjust
        self.kernel = kernel
        self.bounds = bounds
        self.weighting = weighting
        self.binning = binning

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the density to the rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            Read as `weighting` says. A zero drops its row.

        Returns
        -------
        self
        """
        with unchanged_on_error(self):
            self._check_options()
            points = check_points(self, X, reset=True)
            given = lengths_in_seconds(self, "bandwidth", self.bandwidth)
            bandwidth = check_bandwidth(given, self.n_features_in_, SELECTORS)
            sample = check_sample(points, sample_weight, self.weighting)
            bounds = self._checked_bounds()
            rows = SortedSample.from_sample(sample)
            self._require_within(bounds, rows)
            noise = Noise(sample.totals)
            is_auto = isinstance(bandwidth, str) and bandwidth == "auto"
            if is_auto or reads_weights(sample.totals, self.weighting):
                noise = rows.noise(sample, self.weighting)
            if isinstance(bandwidth, str):
                choices = self.method, KERNELS[self.kernel], bounds
                selected = select_bandwidth(bandwidth, sample, noise, rows.columns, *choices)
                bandwidth = with_constant_features(self, selected)
            self.bandwidth_ = self._adjusted(bandwidth)
            self.n_effective_ = noise.n_effective
            is_exact = self.binning == "exact"
            settings = AsymmetricSettings(
                self.method, self.kernel, self.bandwidth_.copy(), bounds, is_exact
            )
            self._build(rows, settings)
        return self

    def _check_options(self) -> None:
        check_choice("method", self.method, PATIL_METHODS + CHEN_METHODS)
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("binning", self.binning, ("auto", "exact"))
        check_positive("bandwidth_adjust", self.bandwidth_adjust)
        if self.method in CHEN_METHODS and self.kernel != "gaussian":
            raise ValueError(
                f"method={self.method!r} has its own kernel, so kernel={self.kernel!r} has no "
                "meaning. Leave kernel at its default, or choose one of Patil's methods."
            )

    def _checked_bounds(self) -> Floats:
        given = _DEFAULT_BOUNDS.get(self.method) if self.bounds is None else self.bounds
        given = intervals_in_seconds(self, "bounds", given)
        bounds = check_intervals("bounds", given, self.n_features_in_)
        needed = {"gamma": 1, "beta": 2}.get(self.method)
        if needed and (np.isfinite(bounds).sum(axis=1) != needed).any():
            raise ValueError(
                f"method={self.method!r} needs exactly {needed} finite bound(s) for each feature; "
                f"got bounds={self.bounds!r}. Use 'gamma' for one bound and 'beta' for two."
            )
        return bounds

    def _require_within(self, bounds: Floats, rows: SortedSample) -> None:
        features = zip(feature_labels(self), rows.columns, bounds.tolist(), strict=True)
        for name, column, (low, high) in features:
            least, greatest = column.values[[0, -1]].tolist()
            if least < low:
                problem = f"{least}, below the lower bound {low}"
            elif greatest > high:
                problem = f"{greatest}, above the upper bound {high}"
            else:
                continue
            opening = "Negative values in data: feature" if least < low == 0 else "Feature"
            raise ValueError(
                f"{opening} {name!r} has the value {problem}. Widen `bounds`, or drop those rows."
            )

    def _adjusted(self, bandwidth: Floats) -> Floats:
        adjusted = [value * float(self.bandwidth_adjust) for value in bandwidth.tolist()]
        if not _BANDWIDTH_RANGE[0] <= min(adjusted) <= max(adjusted) <= _BANDWIDTH_RANGE[1]:
            raise ValueError(
                f"The bandwidth must lie between 1e-280 and 1e280; got {adjusted}. "
                "Choose another, or rescale the data."
            )
        return np.array(adjusted)

    def _build(self, rows: SortedSample, settings: AsymmetricSettings) -> None:
        self._model = fit_density(rows, settings)
        self._state = rows, settings

    def _pack_model(self) -> dict[str, Any]:
        rows, settings = self._state
        weights = None if (rows.weights == 1).all() else rows.weights
        return {"points": rows.points, "weights": weights, **asdict(settings)}

    def _unpack_model(self, packed: dict[str, Any]) -> None:
        self._build(
            SortedSample(packed.pop("points"), packed.pop("weights")), AsymmetricSettings(**packed)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.method in CHEN_METHODS and self.bounds is None
        return tags
