"""The local polynomial fit of some rows at themselves, for one bandwidth after another."""

import numpy as np

from kernsmooth._core.description.dependence import monomial_factors
from kernsmooth._core.description.groups import Groups, joined
from kernsmooth._core.engine.tree import spatial_order
from kernsmooth._core.kernels import GAUSSIAN, Kernel
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats
from kernsmooth._loops.local_fit import FULL_SLOPE_DISTANCE
from kernsmooth._loops.self_smoothing import LANES, Fits, Windows, smooth_rows

# Of a row's own weight. What its neighbours leave undecided falls back on the global line.
_RIDGE = 1e-7
_TERMS_IN_TASK, _MOST_TASKS = 2**16, 16  # in vectors: about 0.5 ms, which repays a thread
_MOST_WRAPPED = 3  # features, since each multiplies the rows


class Smoother:
    """Rows laid out for the loops. Those beyond where the kernel falls to `level` are skipped."""

    def __init__(
        self,
        rows: Groups,
        periods: Floats,
        degree: int,
        kernel: Kernel = GAUSSIAN,
        level: float = 1e-4,
    ) -> None:
        self._rows, self._n_terms = rows, len(monomial_factors(len(periods), degree))
        self._ridges = _RIDGE * rows.own_weights
        self._kernel, self._reach = kernel, kernel.reach(level)
        self._factors = monomial_factors(len(periods), max(degree, 1))
        rows = _with_images(rows, periods)
        order = spatial_order(rows.points, np.ones(len(periods)), LANES)
        order = np.append(order, np.full(-rows.size % LANES, order[-1]))
        self._points = np.ascontiguousarray(rows.points[order].T)
        self._values = np.array([rows.weights[order], rows.means[order]])
        self._values[0, rows.size :] = 0.0
        # Along the first feature: the highest value up to each vector, and the lowest from it on.
        vectors = self._points[0].reshape(-1, LANES)
        self._highest = np.maximum.accumulate(vectors.max(axis=1))
        self._lowest = np.minimum.accumulate(vectors.min(axis=1)[::-1])[::-1].copy()

    def at(self, bandwidth: Floats, with_slopes: bool = False) -> "Trial":
        rows, n_terms, reach = self._rows, self._n_terms, self._reach * bandwidth[0]
        firsts = self._highest.searchsorted(rows.points[:, 0] - reach)
        stops = self._lowest.searchsorted(rows.points[:, 0] + reach, "right")
        points = self._points / bandwidth[:, None]
        queries = np.divide(rows.points, bandwidth, order="C")
        shapes = (n_terms,), (), (2,), (2, len(bandwidth) * with_slopes)
        fits = Fits(*(np.empty((rows.size, *shape)) for shape in shapes))

        def smooth(some: slice) -> None:
            windows = Windows(
                points,
                self._values,
                queries[some],
                np.array([firsts[some], stops[some]]),
                self._kernel.code,
                self._reach**2,
                self._factors,
                np.ones((len(self._lowest), len(self._factors) + 2, LANES)),
                np.empty((n_terms, n_terms + 2)),
            )
            smooth_rows(windows, self._ridges[some], Fits(*(field[some] for field in fits)))

        n_tasks = 1 + int((stops - firsts).sum()) * n_terms // _TERMS_IN_TASK
        in_threads(smooth, spans(rows.size, -(-rows.size // min(n_tasks, _MOST_TASKS))))
        return Trial(rows, fits)


def _with_images(rows: Groups, periods: Floats) -> Groups:
    """Continued for a period each way along a periodic feature; with several, for half of one."""
    axes = np.flatnonzero(periods)[:_MOST_WRAPPED]
    for axis in axes:
        turn = periods * (np.arange(len(periods)) == axis)
        margin = periods[axis] / min(len(axes), 2)
        low, high = rows.points[:, axis].min() - margin, rows.points[:, axis].max() + margin
        rows = joined([rows._replace(points=rows.points + k * turn) for k in (-1, 0, 1)])
        rows = rows.take((low <= rows.points[:, axis]) & (rows.points[:, axis] <= high))
    return rows


class Trial:
    """The fit at one bandwidth."""

    def __init__(self, rows: Groups, fits: Fits) -> None:
        self.rows, self._fits = rows, fits
        self.coefficients = fits.coefficients  # of each row's local polynomial, in bandwidths
        self.leverages = fits.leverages  # the weight in its fit of a row of unit weight there
        self.residuals = rows.means - fits.coefficients[:, 0]
        self.errors = rows.weights * self.residuals**2 + rows.scatter
        self.dof = float((rows.squares * fits.leverages).sum())

    def left_out_errors(self) -> Floats:
        """As `errors`, from fits without the row, whose slopes give way as the estimator's do."""
        rows, own, (weights, responses) = self.rows, self.rows.own_weights, self._fits.totals.T
        # A dependent row takes its neighbours along, but never more than the fit rests on.
        alone = (1 - rows.weights * self.leverages).clip(_RIDGE / 2, 1.0)
        left = np.maximum(alone ** (own / rows.weights), alone / 2)
        own = np.where(own > 1.001 * rows.weights, (1 - left) / self.leverages, own)
        inflation = 1 / np.maximum(1 - own * self.leverages, _RIDGE / 2)
        others = np.maximum(weights - own, _RIDGE * own)
        from_mean = rows.means - (responses - own * rows.means) / others
        distance = np.sqrt(np.maximum(others * self.leverages * inflation - 1, 1.0))
        scale = np.minimum(FULL_SLOPE_DISTANCE / distance, 1.0)
        residuals = scale * inflation * self.residuals + (1 - scale) * from_mean
        return rows.weights * residuals**2 + inflation**2 * rows.scatter

    def error_slopes(self) -> Floats:
        """The derivatives of the total error in the log bandwidths of a Gaussian kernel."""
        pulls = -2 * self.rows.weights * self.residuals
        return np.einsum("q,qa->a", pulls, self._fits.slopes[:, 0])

    def trace_slopes(self, charges: Floats) -> Floats:
        """The same for the leverages, summed with these weights."""
        return np.einsum("q,qa->a", charges, self._fits.slopes[:, 1])
