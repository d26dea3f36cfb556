"""The densities of several features, where each row's kernel is a product."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NoReturn, Protocol

import numpy as np
from scipy import special

from kernsmooth._core.asymmetric.patil import PatilKernels
from kernsmooth._core.asymmetric.patil_masses import rough_masses, row_masses
from kernsmooth._core.checks import require_finite
from kernsmooth._core.engine.blocked import Leaves, blocks_of, first_state
from kernsmooth._core.engine.tree import spatial_order
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import in_threads
from kernsmooth._loops import sweep
from kernsmooth._loops.asymmetric_products import Products, sum_chen, sum_compact, sum_patil
from kernsmooth._loops.jit import Floats, Integers, aligned_zeros

_TERMS_PER_TASK = 2**27  # Ctrl-C waits for a task
_ROUGH_TOLERANCE, _EXACT_TOLERANCE = 1e-5, 1e-12  # the share of a sum that may be left out


class Factor(Protocol):
    """One feature's factor in the kernel of each row."""

    values: Floats
    bounds: Floats

    @property
    def typical_width(self) -> float: ...

    def row_lines(self) -> list[Floats]:
        """The rows, as `Products` holds them."""

    def query_lines(self, queries: Floats) -> tuple[list[Floats], Floats | float]:
        """The same for queries, and the log of a part of the factor that all rows share."""

    def heights(self, queries: Floats, rows: Integers) -> Floats:
        """The factor of each row at its query, over its value at the row itself."""

    def masses(self, is_rough: bool) -> Floats:
        """The integral of each row's factor."""

    def limits(self) -> Floats: ...


class PatilFactor:
    def __init__(self, kernels: PatilKernels, values: Floats) -> None:
        self._kernels, self.values, self.bounds = kernels, values, kernels.bounds
        self.typical_width, self.limits = kernels.bandwidth, kernels.limits

    def _rates(self, values: Floats) -> list[Floats]:
        return [1 / scale for scale in self._kernels.scales(self._kernels.ranks(values))]

    def row_lines(self) -> list[Floats]:
        return [self.values, *(self._rates(self.values) if self._kernels.rows_set_scales else ())]

    def query_lines(self, queries: Floats) -> tuple[list[Floats], float]:
        if self._kernels.rows_set_scales:
            return [queries, *np.ones((2, len(queries)))], 0.0
        return [queries, *self._rates(queries)], 0.0

    def heights(self, queries: Floats, rows: Integers) -> Floats:
        values = self.values[rows]
        lower, upper = self._rates(values if self._kernels.rows_set_scales else queries)
        radii = np.maximum((queries - values) * lower, (values - queries) * upper)
        return self._kernels.kernel.profile(radii)

    def masses(self, is_rough: bool) -> Floats:
        if is_rough:
            return rough_masses(self._kernels, self.values)
        return row_masses(self._kernels)[np.searchsorted(self._kernels.column.values, self.values)]


class ProductDensity:
    """`log_masses` are the integrals of the rows' kernels. Chen's factors have no `kernel`."""

    def __init__(
        self,
        factors: Sequence[Factor],
        kernel: Kernel | None,
        log_weights: Floats,
        log_masses: Floats,
        is_rough: bool,
    ) -> None:
        self._factors, self._kernel, self._is_rough = factors, kernel, is_rough
        self._bounds = np.array([factor.bounds for factor in factors]).T
        self._scales = np.array([1 / factor.typical_width for factor in factors])
        log_weights = log_weights - log_weights.max()
        self._log_mass = special.logsumexp(log_weights + log_masses)
        self._shares = np.exp(log_weights + log_masses - self._log_mass)
        self._weights = np.exp(log_weights).clip(1e-300)

    def log_density(self, points: Floats) -> Floats:
        require_finite(points, "X")
        leaves, out = self._leaves, np.empty(len(points))
        inside = np.clip(points, *self._bounds)
        parts = [factor.query_lines(x) for factor, x in zip(self._factors, inside.T, strict=True)]
        queries = np.array([line for lines, _ in parts for line in lines])

        def sum_block(rows: Integers) -> None:
            state = first_state(rows)
            is_real = state[sweep.CUTOFF] < np.inf
            self._sweep(leaves, queries.take(rows, axis=1), state)
            with np.errstate(divide="ignore"):
                out[rows[is_real]] = (np.log(state[sweep.TOTAL]) + state[sweep.SHIFT])[is_real]

        in_threads(sum_block, blocks_of(inside, self._scales, _TERMS_PER_TASK // len(self._shares)))
        out[(points != inside).any(axis=1)] = -np.inf
        return out + sum(log_part for _, log_part in parts) - self._log_mass

    def _sweep(self, leaves: Leaves, queries: Floats, state: Floats) -> None:
        loop: Callable[..., None] = sum_chen
        if self._kernel is not None:
            loop = sum_compact if self._kernel.is_compact else sum_patil
        code, depths = self._kernel.code if self._kernel else -1, aligned_zeros((sweep.LEAF,))
        terms = Products(leaves.coordinates, leaves.values, queries, code, self._is_rough, depths)
        tolerance = _ROUGH_TOLERANCE if self._is_rough else _EXACT_TOLERANCE
        loop(terms, leaves.boxes, leaves.log_share(tolerance), state)

    @cached_property
    def _leaves(self) -> Leaves:
        """The last leaf is filled with weightless copies of a row."""
        points = np.column_stack([factor.values for factor in self._factors])
        order = spatial_order(points, self._scales, sweep.LEAF)
        order = np.pad(order, (0, -len(order) % sweep.LEAF), "edge")
        lines = [line for factor in self._factors for line in factor.row_lines()]
        table = aligned_zeros((len(lines) + 1, len(order)))
        for source, target in zip([*lines, self._weights], table, strict=True):
            source.take(order, out=target, mode="clip")
        table[-1, len(points) :] = 0.0
        return Leaves(table[:-1], table[-1:])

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
