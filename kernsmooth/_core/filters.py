"""Filter design: the taps a_j that make binning and convolving act as a given kernel.

Binning with a spline k_b and convolving with the taps smooths with the equivalent kernel
sum_j a_j k_b(. - jb) (Pham, eq. 3.3). Its target is K(u) u**l. Lengths here are in bandwidths.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import interpolate, linalg, optimize, sparse, special

from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats, frozen

CORRECTIONS = ("moments", "one_step", "least_squares", None)

_TOLERANCE = 1e-12  # of a moment condition, relative
_JUST_INSIDE = np.nextafter([1.0], 0.0)  # a compact kernel's radius
_SPARE_NODES = 3  # beyond a compact kernel's radius, since h' can exceed h
_NODES_PER_PANEL = {1: 12, 2: 6, 3: 4}  # of the least-squares quadrature, by number of features


@dataclass(frozen=True)
class Spline:
    """A binning kernel: the centred B-spline that spans `order` bins. Lengths are in bins."""

    name: str
    order: int

    @property
    def variance(self) -> float:
        return self.order / 12

    def __call__(self, x: ArrayLike) -> Floats:
        return self.series(np.ones(1), x)

    def twice(self) -> "Spline":
        """The spline convolved with itself."""
        return Spline(f"{self.name} twice", 2 * self.order)

    def series(self, taps: Floats, x: ArrayLike) -> Floats:
        """The sum over j of a_j k(x - j), for centred taps."""
        knots = self._knots(len(taps))
        curve = interpolate.BSpline(knots, np.pad(taps, self.order), self.order - 1)
        edge = (len(taps) + self.order) / 2
        return curve(np.clip(x, -edge, edge))

    def basis(self, n_taps: int, x: Floats) -> sparse.csr_array:
        """The matrix of k(x - j), with a column for each centred tap."""
        padded = interpolate.BSpline.design_matrix(x, self._knots(n_taps), self.order - 1)
        return padded[:, self.order : -self.order]

    def quadrature(self, n_taps: int, radius: float, n_nodes: int) -> tuple[Floats, Floats]:
        """Gauss-Legendre nodes and weights for x > 0, as far as a series reaches.

        Panels end at the knots, and at `radius`, where a compact kernel does.
        """
        edge = (n_taps + self.order - 1) / 2
        ends = np.unique(np.clip(np.append(self._knots(n_taps), radius), 0, edge))
        nodes, weights = special.roots_sh_legendre(n_nodes)
        widths = np.diff(ends)[:, None]
        return (ends[:-1, None] + widths * nodes).ravel(), (widths * weights).ravel()

    def _knots(self, n_taps: int) -> Floats:
        """The knots of a series with `order` zero taps added at each end."""
        count = n_taps + 3 * self.order
        return np.arange(count, dtype=np.float64) - (count - 1) / 2


SPLINES = {
    spline.name: spline for spline in (Spline("simple", 1), Spline("linear", 2), Spline("cubic", 4))
}


@lru_cache(maxsize=256)
def design_filter(
    kernel: Kernel,
    bins_per_bandwidth: tuple[float, ...],
    powers: tuple[int, ...],
    *,
    spline: Spline,
    read_out: bool,
    correction: str | None,
    reach: float,
) -> Floats:
    """Centred, read-only taps whose equivalent kernel approximates K(u) prod(u_i ** powers[i]).

    With `read_out`, the spline is applied a second time, to read between the nodes. Taps of a
    kernel that never vanishes end at `reach` bandwidths along each axis, and the moment
    conditions are put on the taps that remain. Those of a compact kernel end at its corrected
    radius h', or for least squares within the box |u_i| < 1.
    """
    spline = spline.twice() if read_out else spline
    design = _Design(kernel, bins_per_bandwidth, powers, spline, reach)
    if correction == "least_squares":
        return frozen(design.least_squares())
    if correction == "moments":
        taps = design.normalised(design.covering(design.solved_scale()))
    elif correction == "one_step":
        taps = design.normalised(design.sampled(design.one_step_scale()))
    else:
        taps = design.uncorrected()
    return frozen(_mirrored(taps * _outer(design.monomials), powers))


class _Design:
    """The equations of one filter, on the nodes u = jb/h with every j >= 0.

    Two kinds of moment are matched (eq. 3.5 and 3.6). The leading one is the mass, with a factor
    u_i for each odd power; the next ones have a further u_i**2. The ratio of a next moment to the
    leading one is the `spread` along that axis. It depends only on `scale`, the paper's h'/h.
    """

    def __init__(
        self,
        kernel: Kernel,
        bins_per_bandwidth: tuple[float, ...],
        powers: tuple[int, ...],
        spline: Spline,
        reach: float,
    ) -> None:
        self.kernel, self.powers, self.spline, self.reach = kernel, powers, spline, reach
        self.bins = np.array(bins_per_bandwidth, dtype=float)
        self.mass = math.exp(kernel.log_mass(len(powers)))
        self.ends_in_jump = kernel.is_compact and kernel.profile(_JUST_INSIDE) > _TOLERANCE
        if kernel.is_compact:
            last = np.ceil(self.bins) + _SPARE_NODES
        else:
            last = np.floor(reach * self.bins * (1 + _TOLERANCE))
        self.nodes = [np.arange(n + 1) / bins for n, bins in zip(last, self.bins, strict=True)]
        self.monomials = [u**power for u, power in zip(self.nodes, powers, strict=True)]

        self.odd = np.array(powers) % 2
        even = np.array(powers) + self.odd
        self.leading_moment = kernel.moment(*even)
        next_moments = [kernel.moment(*row) for row in even + 2 * np.eye(len(even), dtype=int)]
        self.kernel_spread = np.array(next_moments) / self.leading_moment
        # Binning adds v (b/h)**2 to the spread, and three times that for an odd power.
        self.wanted = self.kernel_spread - (1 + 2 * self.odd) * spline.variance / self.bins**2
        # A node off an axis stands for its mirror image too.
        self._to_moments = [
            np.where(u > 0, 2, 1) * u ** np.array([[power], [power + 2]])
            for u, power in zip(self.nodes, even, strict=True)
        ]

    def sampled(self, scale: Floats) -> Floats:
        """The profile at the nodes, for a bandwidth h' (eq. 3.4)."""
        return self.kernel.profile(self._radii(scale))

    def covering(self, scale: Floats) -> Floats:
        """Like `sampled`, but continuous in h' for a profile that ends in a jump, as the tophat's.

        A node at the jump counts by the share of its bin that lies inside.
        """
        if not self.ends_in_jump:
            return self.sampled(scale)
        radii = self._radii(scale)
        share = np.clip(0.5 + (1 - radii) * np.mean(self.bins * scale), 0, 1)
        return self.kernel.profile(np.minimum(radii, _JUST_INSIDE)) * share

    def uncorrected(self) -> Floats:
        """K at the nodes, times the volume of a bin (eq. 2.4)."""
        profile = self.sampled(np.ones_like(self.bins))
        self._require(self._leading(profile) > 0)
        return profile / (self.mass * self.bins.prod())

    def normalised(self, profile: Floats) -> Floats:
        """`profile` over the C that gives the right leading moment (eq. 3.5)."""
        leading = self._leading(profile)
        self._require(leading > 0)
        return profile * (self.leading_moment / leading)

    def one_step_scale(self) -> Floats:
        """The right side of eq. 3.6 at h' = h."""
        self._require_room()
        spread = self._spread(self.sampled(np.ones_like(self.bins)))
        self._require(all(spread > 0) and all(self.wanted > 0))
        scale = np.sqrt(self.wanted / spread)
        self._require(not self.kernel.is_compact or all(scale <= [u[-1] for u in self.nodes]))
        return scale

    def solved_scale(self) -> Floats:
        """The root of eq. 3.6: along every axis if one is found, or else summed over the axes."""
        self._require_room()
        # Under a positive power the tap at zero vanishes, so the spread is at least a bin's.
        least = np.sign(self.powers) / self.bins**2
        self._require(all(self.wanted > least - _TOLERANCE))
        wanted = np.maximum(self.wanted, least + _TOLERANCE)
        # Exact where sums over the nodes equal integrals, as for a well-sampled Gaussian. The
        # floor of a third of a bin keeps the profile from underflowing within the widest bracket.
        guess = np.maximum(np.sqrt(wanted / self.kernel_spread), 1 / (3 * self.bins))

        def excess(factor: Floats | float) -> Floats:
            return (self._spread(self.covering(guess * factor)) - wanted) / self.kernel_spread

        if np.abs(excess(1.0)).max() < _TOLERANCE:
            return guess
        if len(set(zip(self.bins, self.powers, strict=True))) > 1:  # the axes differ
            found = optimize.root(excess, np.ones_like(guess), tol=_TOLERANCE)
            if np.abs(found.fun).max() < 100 * _TOLERANCE and all(found.x > 0):
                return guess * found.x
        for widest in (1.02, 1.3, 12.0):
            if excess(1 / widest).sum() <= 0 <= excess(widest).sum():
                return guess * optimize.brentq(lambda x: excess(x).sum(), 1 / widest, widest)
        raise self._refusal(
            f"no taps within {self.reach:.3g} bandwidths have the kernel's moments",
            "Raise bins_per_bandwidth, or cut less of the kernel's tail.",
        )

    def least_squares(self) -> Floats:
        """All the taps that minimise the L2 distance to the target, given the moments."""
        self._require_room()
        compact = self.kernel.is_compact
        halves = [u[u < 1] if compact else u for u in self.nodes]
        axes = [np.concatenate([-u[:0:-1], u]) for u in halves]
        leading = _outer(u**odd for u, odd in zip(axes, self.odd, strict=True))
        self._require(all(len(u) > 1 for u in halves))
        rows, moments = [leading], [self.leading_moment]
        for axis, u in enumerate(np.ix_(*axes)):
            if len(halves[axis]) > 1 + self.odd[axis]:  # one odd pair of taps fixes one moment
                rows.append(leading * u**2)
                moments.append(self.leading_moment * self.wanted[axis])

        solved = self._solve_gram(np.stack([self._projections(leading.shape), *rows], axis=-1))
        free, responses = solved[..., 0], solved[..., 1:]
        conditions = np.reshape(rows, (len(rows), -1))
        multipliers = np.linalg.solve(
            conditions @ responses.reshape(-1, len(rows)), moments - conditions @ free.ravel()
        )
        return free + responses @ multipliers

    def _projections(self, shape: tuple[int, ...]) -> Floats:
        """The integrals c_j of the target against each shifted spline."""
        nodes, matrices = [], []
        for n_taps, bins, power in zip(shape, self.bins, self.powers, strict=True):
            x, weights = self.spline.quadrature(n_taps, bins, _NODES_PER_PANEL[len(shape)])
            basis = self.spline.basis(n_taps, x) + (-1) ** power * self.spline.basis(n_taps, -x)
            nodes.append(x / bins)
            matrices.append(basis.T * (weights / bins * (x / bins) ** power))
        return _along_axes(matrices, self.kernel.profile(_radii(nodes))) / self.mass

    def _solve_gram(self, stacked: Floats) -> Floats:
        """Divide by the Gram matrix of the shifted splines, which is banded along each axis."""
        overlaps = self.spline.twice()(np.arange(self.spline.order))
        for axis, n_taps in enumerate(stacked.shape[:-1]):
            factor = linalg.cholesky_banded(np.tile(overlaps[:n_taps, None], n_taps), lower=True)
            moved = np.moveaxis(stacked, axis, 0)
            solved = linalg.cho_solve_banded((factor, True), moved.reshape(n_taps, -1))
            stacked = np.moveaxis(solved.reshape(moved.shape), 0, axis)
        return stacked

    def _radii(self, scale: Floats) -> Floats:
        return _radii(u / factor for u, factor in zip(self.nodes, scale, strict=True))

    def _spread(self, profile: Floats) -> Floats:
        """That of the taps profile * u**l, or zero if they all vanish."""
        moments = _along_axes(self._to_moments, profile)
        next_moments = moments[tuple(np.eye(profile.ndim, dtype=int))]
        return next_moments / (moments.flat[0] or 1.0)

    def _leading(self, profile: Floats) -> float:
        """The leading moment of the taps profile * u**l."""
        return _along_axes(self._to_moments, profile).flat[0]

    def _require_room(self) -> None:
        if any(self.wanted < -_TOLERANCE):
            needed = np.max(self.bins * np.sqrt(1 - self.wanted / self.kernel_spread))
            raise self._refusal(
                "binning alone smooths more than the bandwidth",
                f"Raise bins_per_bandwidth above {needed:.3g}.",
            )

    def _require(self, enough_taps: bool) -> None:
        if not enough_taps:
            raise self._refusal(
                f"too few taps remain to represent it at power {sum(self.powers)}",
                "Raise bins_per_bandwidth.",
            )

    def _refusal(self, cause: str, remedy: str) -> ValueError:
        given = ", ".join(f"{bins:.4g}" for bins in self.bins)
        return ValueError(
            f"With bins_per_bandwidth={given} and the {self.kernel.name} kernel, {cause}. {remedy}"
        )


def _outer(factors: Iterable[Floats]) -> Floats:
    return reduce(np.multiply.outer, factors)


def _radii(axes: Iterable[Floats]) -> Floats:
    return np.sqrt(reduce(np.add.outer, (u * u for u in axes)))


def _along_axes(matrices: Iterable[Floats], values: Floats) -> Floats:
    """Multiply each axis of `values` by its own matrix, dense or sparse."""
    for matrix in matrices:
        values = (matrix @ values.reshape(len(values), -1)).T.reshape(*values.shape[1:], -1)
    return values


def _mirrored(taps: Floats, powers: tuple[int, ...]) -> Floats:
    """Extend taps from j >= 0 to all j, without the zeros at their ends."""
    for axis, power in enumerate(powers):
        taps = np.moveaxis(taps, axis, 0)
        last = np.flatnonzero(taps.reshape(len(taps), -1).any(axis=1))[-1]
        taps = np.concatenate([(-1) ** power * taps[last:0:-1], taps[: last + 1]])
        taps = np.moveaxis(taps, 0, axis)
    return np.ascontiguousarray(taps)
