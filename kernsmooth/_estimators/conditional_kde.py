"""The conditional density estimator."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from kernsmooth._core.checks import check_positive, require_finite
from kernsmooth._core.conditional.curves import Smoother
from kernsmooth._core.conditional.model import ConditionalDensity, conditional_density
from kernsmooth._core.domain import Domain
from kernsmooth._estimators.density import generator_of, summed_log_density
from kernsmooth._estimators.storage import StoredEstimator
from kernsmooth._estimators.time_parameters import check_periods
from kernsmooth._estimators.validation import (
    check_column,
    check_intervals,
    check_points,
    check_sample,
    check_shares,
    required_y,
    unchanged_on_error,
)
from kernsmooth._loops.jit import Floats


class ConditionalKDE(StoredEstimator):
    """The distribution of one response given the features: quantiles, density and draws.

    The response is ``location(x) + scale(x) * z``. The two curves are local regressions, and z has
    a kernel density estimate, whose shape varies with x where the rows show that it does. Every
    bandwidth is chosen from the data. Quantile curves never cross.

    The response is treated as continuous. A rounded value is spread over its step, and a value that
    many rows share, such as no rain, becomes a narrow peak.

    Parameters
    ----------
    bandwidth_adjust : float, default=1.0
        Multiplies every bandwidth.
    weighting : {"auto", "counts", "relative"}, default="auto"
        Whether a weight is a number of repeated rows, or matters only relative to the others.
        "auto" reads whole numbers as counts if the data bear that out.
    period : float, one per feature, or None, default=None
        Of the features, for hours, angles and the like; None for a feature that is not periodic.
    bounds : (low, high), default=None
        Of the response. Either end may be None.

    Attributes
    ----------
    n_effective_ : float
        The sum of counts, or Kish's sample size for relative weights.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names.

    Examples
    --------
    >>> import numpy as np
    >>> from kernsmooth import ConditionalKDE
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(1, 10, size=(50_000, 1))
    >>> y = X[:, 0] * rng.exponential(size=50_000)
    >>> ConditionalKDE(bounds=(0, None)).fit(X, y).predict([[3], [6]], [0.1, 0.5, 0.9]).round()
    array([[ 0.,  2.,  7.],
           [ 1.,  4., 14.]])
    """

    _model: ConditionalDensity

    def __init__(
        self,
        *,
        bandwidth_adjust: float = 1.0,
        weighting: str = "auto",
        period: Any = None,
        bounds: Any = None,
    ) -> None:
        self.bandwidth_adjust = bandwidth_adjust
        self.weighting = weighting
        self.period = period
        self.bounds = bounds

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the distribution.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            A zero weight drops its row.

        Returns
        -------
        self
        """
        with unchanged_on_error(self):
            points = check_points(self, X, reset=True)
            domain = replace(Domain.open(points.shape[1]), periods=check_periods(self))
            adjust = check_positive("bandwidth_adjust", self.bandwidth_adjust)
            low, high = check_intervals("bounds", self.bounds, 1)[0].tolist()
            require_finite(points, "X")
            responses = self._responses(y, len(points))
            sample = check_sample(domain.wrapped(points), sample_weight, self.weighting, responses)
            assert sample.responses is not None
            if sample.responses.min() < low or sample.responses.max() > high:
                raise ValueError(
                    f"y has values outside bounds=({low}, {high}). "
                    "Widen the bounds, or drop those rows."
                )
            smoother = Smoother(domain, self.weighting, adjust)
            sample = smoother.as_read(sample)
            self._model = conditional_density(sample, smoother, (low, high))
            self.n_effective_ = sample.totals.n_effective
        return self

    def predict(self, X: ArrayLike, quantiles: ArrayLike = 0.5) -> Floats:
        """Compute quantiles of the response at each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        quantiles : float or array-like of shape (n_levels,), default=0.5
            Strictly between 0 and 1.

        Returns
        -------
        ndarray of shape (n_queries,) for a float, or else (n_queries, n_levels)
        """
        points = self._points(X)
        levels = check_shares("quantiles", quantiles, closed=False)
        return self._model.quantiles(points, levels.ravel()).reshape(len(points), *levels.shape)

    def logpdf(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Compute the log density of each response, given its row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        y : array-like of shape (n_queries,)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        points = self._points(X)
        return self._model.log_density(points, self._responses(y, len(points)))

    def pdf(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Compute the density of each response, given its row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        y : array-like of shape (n_queries,)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        return np.exp(self.logpdf(X, y))

    def cdf(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Compute the chance of a response below each one, given its row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        y : array-like of shape (n_queries,)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        points = self._points(X)
        return self._model.cdf(points, self._responses(y, len(points)))

    def sample(self, X: ArrayLike, random_state: Any = None) -> Floats:
        """Draw one response for each row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        random_state : int, RandomState, Generator or None, default=None

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        points = self._points(X)
        return self._model.draw(points, generator_of(random_state))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the summed log density of the responses, given their rows.

        A response of zero density counts as about -708, so that a search can always rank.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
        y : array-like of shape (n_queries,)
        sample_weight : array-like of shape (n_queries,), default=None
            Multiplies each row's log density.

        Returns
        -------
        float
        """
        points = self._points(X)
        sample = check_sample(points, sample_weight, y=self._responses(y, len(points)))
        assert sample.responses is not None
        return summed_log_density(self._model.log_density(sample.points, sample.responses), sample)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _points(self, X: ArrayLike) -> Floats:
        points = check_points(self, X)
        require_finite(points, "X")
        return points

    def _responses(self, y: ArrayLike | None, n_rows: int) -> Floats:
        responses = check_column(required_y(self, y), "y", n_rows)
        require_finite(responses, "y")
        return responses

    def _pack_model(self) -> dict[str, Any]:
        return self._model.packed()

    def _unpack_model(self, packed: dict[str, Any]) -> None:
        # Copies of memory-mapped arrays are writable, which the loops are compiled for.
        self._model = ConditionalDensity.unpacked(copy.deepcopy(packed))
