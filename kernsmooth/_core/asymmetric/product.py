"""The densities of several features: each row's kernel is a product, and all rows are summed."""

from collections.abc import Sequence
from typing import NoReturn, Protocol

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.column import in_whole_vectors
from kernsmooth._core.asymmetric.patil import PatilKernels
from kernsmooth._core.asymmetric.patil_masses import row_masses
from kernsmooth._core.checks import require_finite
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.log_sums import log_sum_exp
from kernsmooth._loops.patil import apply_two_piece

_TERMS_PER_TASK = 2**19


class Factor(Protocol):
    """One feature's factor in the kernel of each row."""

    values: Floats
    bounds: Floats
    is_compact: bool

    def apply(self, queries: Floats, terms: Floats) -> Floats | float:
        """Multiply `terms[query, row]` by a compact factor, or add the log of another.

        Returns the log of a part that is left out, being the same for all rows.
        """

    def heights(self, queries: Floats, rows: Integers) -> Floats:
        """The factor of each row at its query, over its value at the row itself."""

    def masses(self) -> Floats:
        """The integral of each row's factor."""

    def limits(self) -> Floats: ...


class PatilFactor:
    def __init__(self, kernels: PatilKernels, values: Floats) -> None:
        self._kernels, self.values, self.bounds = kernels, values, kernels.bounds
        self.is_compact, self.limits = kernels.kernel.is_compact, kernels.limits
        rates = self._rates(values, kernels.rows_set_scales)
        self._rows = tuple(in_whole_vectors(array, 1.0) for array in (values, *rates))

    def _rates(self, values: Floats, sets_scales: bool) -> tuple[Floats, ...]:
        if not sets_scales:
            return (np.ones(len(values)),) * 2
        return tuple(1 / scale for scale in self._kernels.scales(self._kernels.ranks(values)))

    def apply(self, queries: Floats, terms: Floats) -> float:
        rates = self._rates(queries, not self._kernels.rows_set_scales)
        apply_two_piece(self._kernels.kernel.code, self._rows, (queries, *rates), terms)
        return 0.0

    def heights(self, queries: Floats, rows: Integers) -> Floats:
        values = self.values[rows]
        lower, upper = self._rates(values if self._kernels.rows_set_scales else queries, True)
        radii = np.maximum((queries - values) * lower, (values - queries) * upper)
        return self._kernels.kernel.profile(radii)

    def masses(self) -> Floats:
        return row_masses(self._kernels)[np.searchsorted(self._kernels.column.values, self.values)]


class ProductDensity:
    """`log_masses` are the integrals of the rows' kernels."""

    def __init__(self, factors: Sequence[Factor], log_weights: Floats, log_masses: Floats) -> None:
        self._factors, self._is_compact = factors, factors[0].is_compact
        self._bounds = np.array([factor.bounds for factor in factors]).T
        self._log_mass = special.logsumexp(log_weights + log_masses)
        self._shares = np.exp(log_weights + log_masses - self._log_mass)
        log_weights = in_whole_vectors(log_weights, -np.inf)
        self._first_terms = np.exp(log_weights) if self._is_compact else log_weights

    def log_density(self, points: Floats) -> Floats:
        require_finite(points, "X")
        tasks = spans(len(points), _TERMS_PER_TASK // len(self._first_terms))
        out = np.concatenate(in_threads(lambda span: self._log_sums(points[span]), tasks))
        out[((points < self._bounds[0]) | (points > self._bounds[1])).any(axis=1)] = -np.inf
        return out - self._log_mass

    def _log_sums(self, points: Floats) -> Floats:
        terms, out = np.tile(self._first_terms, (len(points), 1)), np.empty(len(points))
        pairs = zip(self._factors, points.T.copy(), strict=True)
        left_out = sum(factor.apply(queries, terms) for factor, queries in pairs)
        if self._is_compact:
            with np.errstate(divide="ignore"):
                return np.log(terms.sum(axis=1))
        log_sum_exp(terms, out)
        return out + left_out

    def limits(self) -> Floats:
        return np.array([factor.limits() for factor in self._factors])

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        rows = rng.choice(len(self._shares), n_samples, p=self._shares)
        return np.column_stack([_draw_factor(factor, rows, rng) for factor in self._factors])

    def cdf(self, _: Floats) -> NoReturn:
        raise ValueError("A distribution function needs a density of one feature.")

    ppf = cdf


def _draw_factor(factor: Factor, rows: Integers, rng: np.random.Generator) -> Floats:
    """One draw from the factor of each of `rows`, by rejection from a two-sided exponential.

    Every factor falls at least exponentially once it is below 1 / e, and never exceeds 1.5.
    """
    distinct, places = np.unique(rows, return_inverse=True)
    left, right = (_fall_distances(factor, distinct, side)[places] for side in (-1.0, 1.0))
    draws, waiting = np.empty(len(rows)), np.arange(len(rows))
    while len(waiting):
        side, level = rng.random((2, len(waiting)))
        depths = rng.standard_exponential(len(waiting))
        scales = np.where(
            side * (left + right)[waiting] < left[waiting], -left[waiting], right[waiting]
        )
        draws[waiting] = factor.values[rows[waiting]] + scales * depths
        heights = _heights_within_bounds(factor, draws[waiting], rows[waiting])
        waiting = waiting[level * 1.5 * np.exp(1 - depths) >= heights]
    return draws


def _fall_distances(factor: Factor, rows: Integers, side: float) -> Floats:
    """The least power of two at which each row's factor is below 1 / e, on one side."""
    powers = np.full(len(rows), -1050)
    for stride in 2 ** np.arange(10, -1, -1):
        tried = factor.values[rows] + np.ldexp(side, powers + stride)
        powers += stride * (_heights_within_bounds(factor, tried, rows) > np.exp(-1))
    return np.ldexp(2.0, powers)


def _heights_within_bounds(factor: Factor, queries: Floats, rows: Integers) -> Floats:
    inside = np.clip(queries, *factor.bounds)
    with np.errstate(over="ignore"):
        return np.where(inside == queries, factor.heights(inside, rows), 0.0)
