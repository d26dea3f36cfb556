"""The local polynomial fit of some rows at themselves, for one bandwidth after another."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernsmooth._core.kernels import GAUSSIAN, Kernel
from kernsmooth._core.polynomial import terms_of
from kernsmooth._core.selectors.regression_rows import Rows, joined
from kernsmooth._core.tree import spatial_order
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.local_fit import FULL_SLOPE_DISTANCE
from kernsmooth._loops.selection import LANES, Windows, sum_products, sum_slopes

# Of a row's own weight. What its neighbours leave undecided falls back on the global line.
_RIDGE = 1e-7
_MOST_WRAPPED = 3  # features, since each triples the rows


class Smoother:
    """Rows laid out for the loops. Those beyond where the kernel falls to `level` are skipped."""

    def __init__(
        self,
        rows: Rows,
        periods: Floats,
        degree: int,
        kernel: Kernel = GAUSSIAN,
        level: float = 1e-5,
    ) -> None:
        self.rows, self.n_terms = rows, len(terms_of(len(periods), degree))
        self._kernel, self._reach = kernel, kernel.reach(level)
        self._factors = _factors(len(periods), max(degree, 1))
        for axis in np.flatnonzero(periods)[:_MOST_WRAPPED]:
            turn = periods * (np.arange(len(periods)) == axis)
            rows = joined([rows._replace(points=rows.points + k * turn) for k in (-1, 0, 1)])
        order = spatial_order(rows.points, np.ones(len(periods)), LANES)
        order = np.append(order, np.full(-rows.size % LANES, order[-1]))
        self._points = np.ascontiguousarray(rows.points[order].T)
        self._values = np.array([rows.weights[order], rows.means[order]])
        self._values[0, rows.size :] = 0.0
        # Along the first feature: the highest value up to each vector, and the lowest from it on.
        vectors = self._points[0].reshape(-1, LANES)
        self._highest = np.maximum.accumulate(vectors.max(axis=1))
        self._lowest = np.minimum.accumulate(vectors.min(axis=1)[::-1])[::-1].copy()
        self._near = np.ones((len(vectors), len(self._factors) + 2, LANES))

    def at(self, bandwidth: Floats) -> "Trial":
        column, reach = self.rows.points[:, 0], self._reach * bandwidth[0]
        spans = [
            self._highest.searchsorted(column - reach),
            self._lowest.searchsorted(column + reach, "right"),
        ]
        windows = Windows(
            self._points / bandwidth[:, None],
            self._values,
            self.rows.points / bandwidth,
            np.array(spans),
            self._kernel.code,
            self._reach**2,
            self._factors,
            self._near,
        )
        products = np.empty((self.rows.size, self.n_terms, self.n_terms + 1))
        sum_products(windows, products)
        return Trial(self.rows, windows, products, _solved(products, self.rows))


@cache
def _factors(n_features: int, degree: int) -> Integers:
    """For each term, its last feature and the term that this multiplies."""
    powers = terms_of(n_features, degree).powers
    terms = {tuple(row): term for term, row in enumerate(powers.tolist())}
    linear = 1 + powers.argmax(axis=1)
    rests = [terms.get(tuple(row), 0) for row in (powers - powers[linear]).tolist()]
    return np.column_stack([rests, linear])


def _solved(products: Floats, rows: Rows) -> Floats:
    """The normal equations, solved for the responses and for the first unit vector."""
    gram, sides = products[..., :-1].copy(), np.zeros((*products.shape[:2], 2))
    diagonal = np.einsum("qii->qi", gram)
    diagonal += 1e-12 * diagonal + _RIDGE * (rows.squares / rows.weights)[:, None]
    sides[..., 0], sides[:, 0, 1] = products[..., -1], 1.0
    return np.linalg.solve(gram, sides)


@dataclass
class Trial:
    """The fit at one bandwidth."""

    rows: Rows
    _windows: Windows
    _products: Floats
    _solutions: Floats

    @property
    def coefficients(self) -> Floats:
        """Of each row's local polynomial, in bandwidths."""
        return self._solutions[..., 0]

    @property
    def leverages(self) -> Floats:
        """The weight in each row's fit of a row of unit weight there."""
        return self._solutions[:, 0, 1]

    @cached_property
    def residuals(self) -> Floats:
        return self.rows.means - self.coefficients[:, 0]

    @cached_property
    def errors(self) -> Floats:
        """Each row's weighted sum of squared residuals."""
        return self.rows.weights * self.residuals**2 + self.rows.scatter

    @cached_property
    def dof(self) -> float:
        """The trace of the smoother matrix."""
        return float((self.rows.squares * self.leverages).sum())

    def left_out_errors(self) -> Floats:
        """As `errors`, from fits without the row, whose slopes give way as the estimator's do."""
        rows, own = self.rows, self.rows.squares / self.rows.weights
        inflation = 1 / np.maximum(1 - own * self.leverages, _RIDGE / 2)
        others = np.maximum(self._products[:, 0, 0] - own, _RIDGE * own)
        from_mean = rows.means - (self._products[:, 0, -1] - own * rows.means) / others
        distance = np.sqrt(np.maximum(others * self.leverages * inflation - 1, 1.0))
        scale = np.minimum(FULL_SLOPE_DISTANCE / distance, 1.0)
        residuals = scale * inflation * self.residuals + (1 - scale) * from_mean
        return rows.weights * residuals**2 + inflation**2 * rows.scatter

    @cached_property
    def error_slopes(self) -> Floats:
        """The derivatives of the total error in the log bandwidths of a Gaussian kernel."""
        return np.einsum("q,qa->a", -2 * self.rows.weights * self.residuals, self._slopes[:, 0])

    def trace_slopes(self, charges: Floats) -> Floats:
        """The same for the leverages, summed with these weights."""
        return np.einsum("q,qa->a", charges, self._slopes[:, 1])

    @cached_property
    def _slopes(self) -> Floats:
        slopes = np.empty((self.rows.size, 2, self.rows.points.shape[1]))
        sum_slopes(self._windows, self._solutions, slopes)
        return slopes
