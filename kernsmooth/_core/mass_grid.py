"""A grid whose points follow a density's mass, for tails and peaks that an even grid steps over.

Each axis cuts space into slabs. Draws from the density tell what share of the mass a slab holds,
and the slabs where the trapezoid rule is furthest from that share are cut first. They are
halved, since even steps integrate best; only mass that the grid has not yet seen is cut at a draw.
"""

from collections.abc import Callable

import numpy as np

from kernsmooth._core.grids import density_on_grid
from kernsmooth._loops.jit import Floats

_FIRST_POINTS = 9
# A round cuts the slabs whose error is at least this share of the worst. Cutting more would take
# fewer rounds, but waste points: one axis's error also shows, thinly spread, along the others.
_WORST_SHARE = 0.25
_GROWTH = 16  # a round adds at most one point in this many, so the last adds few that are needless
_UNSEEN = 1e-9  # of its share: a slab with less has no end within six bandwidths of a peak
_ASSUMED_ERROR = 0.005  # of a slab's mass, so that spare points go where the mass is


def grid_mass(axes: tuple[Floats, ...], values: Floats) -> float:
    """The integral by the trapezoid rule."""
    return float(np.einsum("i,i", _marginal(axes, values, 0), _trapezoid_weights(axes[0])))


class MassGrid:
    """`draws` come from the density, and the grid spans `limits`, of shape (n_features, 2)."""

    def __init__(
        self, log_density: Callable[[Floats], Floats], draws: Floats, limits: Floats
    ) -> None:
        self._log_density, self._draws = log_density, np.sort(draws.T)
        inner = self._draws[:, np.linspace(0, len(draws) - 1, _FIRST_POINTS, dtype=int)[1:-1]]
        self.axes = tuple(
            np.union1d(points.clip(*ends), ends) for points, ends in zip(inner, limits, strict=True)
        )
        self.values = density_on_grid(log_density, self.axes)

    def refine(self, n_points: int, tolerance: float = 0.0) -> None:
        """Cut slabs until each axis has `n_points`, or all masses are right to `tolerance`."""
        while True:
            unfinished = [i for i, axis in enumerate(self.axes) if len(axis) < n_points]
            proposals = {feature: self._proposed_cuts(feature) for feature in unfinished}
            worst = max((errors.max(initial=0) for _, errors in proposals.values()), default=0)
            mass_error = abs(grid_mass(self.axes, self.values) - 1)
            if not (worst > 0 and max(worst, mass_error) > tolerance):
                return
            for feature, (cuts, errors) in proposals.items():
                length, wanted = len(self.axes[feature]), (errors >= _WORST_SHARE * worst).sum()
                if count := min(wanted, n_points - length, length // _GROWTH + 1):
                    self._insert(feature, np.sort(cuts[np.argsort(-errors, kind="stable")[:count]]))

    def _proposed_cuts(self, feature: int) -> tuple[Floats, Floats]:
        """A point inside each slab that has room for one, and the error of that slab's mass."""
        axis, draws = self.axes[feature], self._draws[feature]
        heights, widths = _marginal(self.axes, self.values, feature), np.diff(axis)
        masses = (heights[:-1] + heights[1:]) / 2 * widths
        ranks = np.searchsorted(draws, axis)
        shares, noise = np.diff(ranks) / len(draws), np.sqrt(np.diff(ranks)) / len(draws)
        errors = np.maximum(np.abs(masses - shares) - 2 * noise, _ASSUMED_ERROR * masses)
        medians = draws[((ranks[:-1] + ranks[1:]) // 2).clip(max=len(draws) - 1)]
        cuts = np.where(masses < _UNSEEN * shares, medians, axis[:-1] + widths / 2)
        has_room = (axis[:-1] < cuts) & (cuts < axis[1:])
        return cuts[has_room], errors[has_room]

    def _insert(self, feature: int, cuts: Floats) -> None:
        axes, places = list(self.axes), np.searchsorted(self.axes[feature], cuts)
        axes[feature] = cuts
        values = density_on_grid(self._log_density, tuple(axes))
        self.values = np.insert(self.values, places, values, axis=feature)
        axes[feature] = np.insert(self.axes[feature], places, cuts)
        self.axes = tuple(axes)


def _marginal(axes: tuple[Floats, ...], values: Floats, feature: int) -> Floats:
    """The integral over the other features, at each point of this one's axis."""
    values = np.moveaxis(values, feature, 0)
    for axis in reversed(axes[:feature] + axes[feature + 1 :]):
        values = np.einsum("...i,i", values, _trapezoid_weights(axis))
    return values


def _trapezoid_weights(axis: Floats) -> Floats:
    return np.convolve(axis[1:] - axis[:-1], [0.5, 0.5])
