"""What the two binned estimators share: their settings, streams and stored form."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kernsmooth._core.checks import check_choice, check_positive
from kernsmooth._core.description.noise import reads_weights
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.taps import check_filters
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.filters import CORRECTIONS, SPLINES
from kernsmooth._core.fitting.choice import selectors_for
from kernsmooth._core.fitting.fit import Fit, fitted
from kernsmooth._core.fitting.packing import pack_fit, pack_settings, unpack_fit
from kernsmooth._core.fitting.partitions import InMemory, Partitions
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.fitting.stream import Stream
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.sample import Totals
from kernsmooth._estimators.containers import is_lazy
from kernsmooth._estimators.fallback import warn_of_constant_features
from kernsmooth._estimators.storage import StoredEstimator
from kernsmooth._estimators.time_parameters import check_periods, lengths_in_seconds
from kernsmooth._estimators.validation import (
    check_bandwidth,
    check_header,
    check_points,
    check_sample,
    feature_kinds,
    require_fitted,
    unchanged_on_error,
)
from kernsmooth._loops.jit import Floats


class BinnedEstimator(StoredEstimator):
    """An estimator that is fitted by summarising its rows."""

    bandwidth: Any
    bandwidth_adjust: float
    kernel: str
    weighting: str
    binning: str
    bins_per_bandwidth: float | str
    correction: str | None
    period: Any
    _state: Stream

    @property
    def bandwidth_(self) -> Floats:
        """The bandwidth in use along each feature."""
        return self._fit.choice.bandwidth.copy()

    @property
    def n_effective_(self) -> float:
        """The sum of counts, or Kish's sample size for relative weights."""
        return self._totals.n_effective

    @property
    def cv_results_(self) -> dict[str, Floats]:
        """The candidates and scores of a cross-validated bandwidth."""
        if self._fit.choice.cv_results is None:
            raise AttributeError("cv_results_ exists only with a cross-validated bandwidth.")
        return {name: values.copy() for name, values in self._fit.choice.cv_results.items()}

    def merge(self, other: Self) -> Self:
        """Take in the rows of another fitted model, as if they had come through `partial_fit`.

        Parameters
        ----------
        other : estimator of the same class
            With the same settings and features. It is not altered.

        Returns
        -------
        self
        """
        if type(other) is not type(self):
            raise TypeError(f"Only another {type(self).__name__} can be merged; got {other!r}.")
        require_fitted(self)
        require_fitted(other)
        mine, theirs = (
            {
                "number of features": model.n_features_in_,
                "feature names": getattr(model, "feature_names_in_", None),
                "kinds of features": feature_kinds(model),
                **pack_settings(model._state.settings),
            }
            for model in (self, other)
        )
        if differing := [name for name in mine if not np.array_equal(mine[name], theirs[name])]:
            raise ValueError(
                f"The models differ in their {', '.join(differing)}. "
                "Merge only models that were fitted with the same settings and features."
            )
        with unchanged_on_error(self):
            return self._become(self._state.with_record(other._state.record()))

    def _settings(self, n_features: int) -> Settings:
        """The parameters, checked."""
        raise NotImplementedError

    def _fitted(self, partitions: Partitions, settings: Settings) -> Fit:
        return fitted(partitions, settings)

    @property
    def _fit(self) -> Fit:
        require_fitted(self)
        return self._state.fit

    @property
    def _totals(self) -> Totals:
        """With the weights read as the data bear out."""
        require_fitted(self)
        totals, weighting = self._state.totals, self._state.settings.weighting
        return self._fit.noise.totals if reads_weights(totals, weighting) else totals

    def _fit_afresh(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None) -> Self:
        with unchanged_on_error(self):
            if is_lazy(X):
                settings = self._settings(check_header(self, X, reset=True))
                partitions = _dask_partitions(X, y, sample_weight, settings)
            else:
                points = check_points(self, X, reset=True)
                settings = self._settings(points.shape[1])
                partitions = InMemory(check_sample(points, sample_weight, settings.weighting, y))
            return self._become(Stream.of(self._fitted(partitions, settings)))

    def _fit_further(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None) -> Self:
        if "_state" not in vars(self):
            return self._fit_afresh(X, y, sample_weight)
        stream, settings = self._state, self._state.settings
        with unchanged_on_error(self):
            if is_lazy(X):
                check_header(self, X)
                batch = fitted(_dask_partitions(X, y, sample_weight, settings), settings)
                return self._become(stream.with_record(batch.record))
            sample = check_sample(check_points(self, X), sample_weight, settings.weighting, y)
            return self._become(stream.with_batch(sample))

    def _become(self, state: Stream) -> Self:
        if not state.pending:
            warn_of_constant_features(self, state.base.choice.constant_features)
        self._state = state
        return self

    def _shared_settings(
        self, n_features: int, degree: int | None, bandwidth: Any = None
    ) -> Settings:
        """The settings of both estimators; `bandwidth` replaces the parameter if it is given."""
        kernel = KERNELS[check_choice("kernel", self.kernel, KERNELS)]
        binning = check_choice("binning", self.binning, ("auto", "exact", *SPLINES))
        if binning in SPLINES and n_features > MOST_BINNED_FEATURES:
            raise ValueError(
                f"binning={binning!r} takes at most 3 features, but X has {n_features}. "
                "Use binning='auto', which sums more features exactly."
            )
        bins = None
        if not (isinstance(self.bins_per_bandwidth, str) and self.bins_per_bandwidth == "auto"):
            bins = check_positive("bins_per_bandwidth, unless 'auto',", self.bins_per_bandwidth)
        correction = check_choice("correction", self.correction, CORRECTIONS)
        scheme = Scheme(kernel, binning, bins, correction)
        if bandwidth is None:
            given = lengths_in_seconds(self, "bandwidth", self.bandwidth)
            bandwidth = check_bandwidth(given, n_features, selectors_for(degree))
        adjust = check_positive("bandwidth_adjust", self.bandwidth_adjust)
        domain = Domain.open(n_features)
        if self.period is not None:
            domain = Domain(domain.bounds, check_periods(self))
        settings = Settings(scheme, bandwidth, adjust, self.weighting, domain, degree=degree)
        check_filters(settings.scheme, n_features, 2 * (degree or 0))
        return settings

    def _pack_model(self) -> dict[str, Any]:
        return pack_fit(self._state.fit)

    def _unpack_model(self, packed: dict[str, Any]) -> None:
        self.__dict__.pop("n_effective_", None)  # format 1 stored it
        self._state = Stream.of(unpack_fit(packed))


def _dask_partitions(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Partitions:
    from kernsmooth._estimators.partitions import dask_partitions  # Dask is an extra

    return dask_partitions(X, y, sample_weight, settings.weighting)
