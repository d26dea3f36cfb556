"""Local likelihood regression at one bandwidth, for yes/no answers, shares and counts."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from kernsmooth._core.checks import require_finite
from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import FEW_ROWS, Scheme
from kernsmooth._core.engine.moments import Moment
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.dispersion import Dispersion, dispersion_of, residual_sums
from kernsmooth._core.regression.families import POISSON
from kernsmooth._core.regression.newton import (
    LocalPolynomials,
    least_squares,
    local_polynomials,
)
from kernsmooth._core.regression.observations import Observations
from kernsmooth._core.regression.polynomial import terms_of
from kernsmooth._core.regression.tabulated import Tabulated
from kernsmooth._core.regression.windows import Windows, in_windows, reach_of
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.local_fit import FULL_SLOPE_DISTANCE
from kernsmooth._loops.windows import SQUARED_CURVATURE, SQUARED_ERROR

Question = Callable[["LocalLikelihood", Windows, LocalPolynomials], list[Floats]]

# For one, two and three features: how many there are, at least, to a standard deviation of the
# kernel and to the range of the bulk of the rows. Tested in tests/test_likelihood.py.
_CELLS = ((10.0, 512), (3.0, 48), (1.5, 16))
_NODES = ((4.0, 128), (2.5, 32), (1.3, 12))
_ROUGH_KERNEL = (8.0, 2.5, 2.0)  # times as many, for a kernel with a kink or a jump
_LEAST_WEIGHTS = (1e-7, 1e-5, 1e-4)  # of the kernel
_POOLED_STEP, _EXACT_STEP = 1e-2, 1e-6  # Newton's last, in standard errors; it leaves its square
_FARTHEST = 1e6  # bandwidths outside the rows: from there the fit no longer changes
_MOST_GROWTH = 4.0  # of a rate over the largest count: a polynomial's exponential can run away
_UNDECIDED = 1e-5  # a slope's scale, below which it is rounding that limits the distance
_MOST_RESIDUALS = 2**12  # cells whose fits tell the overall dispersion


class LocalLikelihood(Regression):
    """Newton's method runs over pooled cells, at the nodes of a lattice that queries interpolate.

    Few rows, many features and `binning="exact"` are solved from the rows, query by query.
    """

    def __init__(
        self,
        observations: Observations,
        scheme: Scheme,
        bandwidth: Floats,
        degree: int,
        domain: Domain,
    ) -> None:
        self.domain, self._bandwidth, self._family = domain, bandwidth, observations.family
        self._observations, self._kernel = observations, scheme.kernel
        cells, n_features = observations.cells, len(bandwidth)
        self._terms = terms_of(n_features, degree)
        self._tables: dict[Question, Tabulated] = {}
        self._is_pooled = scheme.is_binned(n_features) and observations.n_rows > FEW_ROWS
        level = 1e-24  # a slope can rest on rows of little weight
        if self._is_pooled:
            widths, level = self._spacing(_CELLS), _LEAST_WEIGHTS[n_features - 1]
            cells = cells.pooled(widths, observations.corner(widths))[0]
        self._cells = cells
        greatest = _MOST_GROWTH * max(
            (cells.totals / cells.weights).max(), 1 / observations.n_trials
        )
        self._ceiling = np.log(greatest) if self._family is POISSON else np.inf
        widths = domain.capped(bandwidth, scheme.kernel)
        self._reach = reach_of(*self._cells, scheme.kernel, widths, domain.periods, level)

    def predict(self, points: Floats) -> Floats:
        return self._family.mean(self._answer(LocalLikelihood._predictor, 1, points)[0])

    def gradient(self, points: Floats) -> Floats:
        if len(self._terms) == 1:
            steps = np.diag(1e-4 * self._bandwidth)
            rises = [self.predict(points + step) - self.predict(points - step) for step in steps]
            return np.column_stack(rises) / (2 * steps.diagonal())
        predictors, *slopes = self._answer(LocalLikelihood._slopes, 1 + points.shape[1], points)
        return (self._family.variance(predictors) * slopes).T * self._reach.scales

    def predict_with_errors(self, points: Floats) -> Floats:
        predictors, *logs = self._answer(LocalLikelihood._errors, 3, points)
        spread, dispersion = np.exp(logs)
        variances, n_rows = self._family.variance(predictors), self._cells.weights.sum()
        # However steep the polynomial, no fit is surer than if all the rows lay at its query, nor
        # less sure than a line that is carried as far as its slope goes from a single row.
        shares = (variances * spread).clip(1 / n_rows, 1 + FULL_SLOPE_DISTANCE**2)
        of_fit = dispersion * variances * shares
        noise = variances * dispersion / self._observations.n_trials
        return np.array([self._family.mean(predictors), of_fit, noise, np.full_like(noise, np.inf)])

    def fit_and_leverage(self, points: Floats) -> Floats:
        predictors, log_leverages = self._answer(LocalLikelihood._leverage, 2, points)
        leverages = np.exp(log_leverages) * self._family.variance(predictors)
        return np.array([self._family.mean(predictors), leverages / self._observations.own_weight])

    @cached_property
    def effective_dof(self) -> float:
        return self._observations.trace(self._cells, self.fit_and_leverage(self._cells.points)[1])

    @property
    def bandwidth(self) -> Floats:
        return self._bandwidth

    def extent(self) -> Floats:
        return self._observations.landmarks[:, ::2]

    def _answer(self, question: Question, n_values: int, points: Floats) -> Floats:
        points = self.domain.wrapped(points)
        if not self._is_pooled:
            require_finite(points, "X")
            return self._solved(question, points)[0]
        if question not in self._tables:
            landmarks = self._observations.landmarks
            self._tables[question] = Tabulated(n_values, landmarks, self._spacing(_NODES))
        return self._tables[question].at(points, partial(self._solved, question))

    def _solved(self, question: Question, points: Floats) -> tuple[Floats, np.ndarray]:
        """The answers, and where they are smooth: there the slopes have not begun to give way."""

        def solve(windows: Windows) -> Floats:
            tolerance = _POOLED_STEP if self._is_pooled else _EXACT_STEP
            fits = local_polynomials(windows, self._terms, self._family, tolerance)
            is_smooth = (fits.plain.slope_scale == 1) & (windows.distances < 1)
            return np.array([*question(self, windows, fits), is_smooth])

        points = self._observations.within(_FARTHEST * self._bandwidth, points)
        results = in_windows(self._reach, points, solve)
        return results[:-1], results[-1] > 0

    def _predictor(self, _: Windows, fits: LocalPolynomials) -> list[Floats]:
        predictors = np.einsum("tq,tq->q", self._terms_at_query(fits), fits.coefficients)
        return [np.minimum(predictors, self._ceiling)]

    def _slopes(self, windows: Windows, fits: LocalPolynomials) -> list[Floats]:
        slopes = fits.coefficients[1 : 1 + len(self._bandwidth)] * _slope_scale(fits)
        [predictors] = self._predictor(windows, fits)
        return [predictors, *slopes * (predictors < self._ceiling)]

    def _leverage(self, windows: Windows, fits: LocalPolynomials) -> list[Floats]:
        return [*self._predictor(windows, fits), np.log(fits.leverages)]

    def _errors(self, windows: Windows, fits: LocalPolynomials) -> list[Floats]:
        """The predictor, and the logs of its sandwich variance and of the local dispersion."""
        terms = self._terms
        squares = tuple(Moment(m.powers, SQUARED_CURVATURE) for m in terms.design_moments)
        moments = (*terms.moments, *squares, Moment(squares[0].powers, SQUARED_ERROR))
        sums = windows.sums(moments, self._family.link, fits.coefficients)
        first = len(terms.moments)
        sums[terms.cross] = self._terms_at_query(fits)
        influence = least_squares(sums[:first], terms).solution()
        spread = np.einsum("iq,ijq,jq->q", influence, sums[terms.gram + first], influence)
        of_residuals = np.array([sums[-1], sums[first], fits.plain.sums.values[0]])
        local = self._dispersion.local(of_residuals, self._dispersion.overall)
        return [*self._predictor(windows, fits), *np.log([np.maximum(spread, 1e-300), local])]

    def _terms_at_query(self, fits: LocalPolynomials) -> Floats:
        """Far from the rows, they give way to their means over the window."""
        at_query = (1 - _slope_scale(fits)) * fits.plain.means(self._terms.gram[0])
        at_query[0] = 1.0
        return at_query

    @cached_property
    def _dispersion(self) -> Dispersion:
        cells = self._cells
        some = cells.take(np.arange(0, len(cells.points), 1 + len(cells.points) // _MOST_RESIDUALS))
        predictors, log_leverages = self._answer(LocalLikelihood._leverage, 2, some.points)
        sums = residual_sums(some, self._observations, predictors, np.exp(log_leverages))
        return dispersion_of(self._observations, sums)

    def _spacing(self, counts: tuple[tuple[float, int], ...]) -> Floats:
        n_features = len(self._bandwidth)
        per_deviation, per_bulk = counts[n_features - 1]
        per_deviation *= 1 if self._kernel.is_gaussian else _ROUGH_KERNEL[n_features - 1]
        spacing = self._bandwidth * self._kernel.variance(n_features) ** 0.5 / per_deviation
        bulk = self._observations.bulk
        return np.where(bulk > 0, np.minimum(spacing, bulk / per_bulk), spacing)


def _slope_scale(fits: LocalPolynomials) -> Floats:
    """That of least squares, but none off the plane in which a window's rows lie."""
    scale = fits.plain.slope_scale
    return scale * np.minimum(scale / _UNDECIDED, 1.0) ** 2
