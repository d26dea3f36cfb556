"""The plot of a density."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from kernsmooth._estimators.density import DensityEstimator
from kernsmooth._estimators.displays.base import Display, bulk_limits, final_model, scatter_some
from kernsmooth._estimators.validation import check_intervals, feature_labels
from kernsmooth._loops.jit import Floats


class DensityDisplay(Display):
    """A density: a curve for one feature, or for two, contours labelled by the mass they hold.

    Parameters
    ----------
    axes : tuple of ndarray
    values : ndarray
        As `evaluate_grid` returns them.
    feature_names : sequence of str
    levels : dict, default=None
        For two features: the contour's density for each share of the mass.
    points : ndarray of shape (n_samples, 2), default=None
        Rows to show under the contours.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_ : matplotlib Line2D
        With one feature.
    contour_ : matplotlib QuadContourSet
        With two features.
    """

    def __init__(
        self,
        *,
        axes: tuple[Floats, ...],
        values: Floats,
        feature_names: Sequence[str],
        levels: dict[float, float] | None = None,
        points: Floats | None = None,
    ) -> None:
        self.axes, self.values, self.feature_names = axes, values, feature_names
        self.levels, self.points = levels, points

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        coverages: Sequence[float] = (0.25, 0.5, 0.75, 0.95),
        n_points: int | None = None,
        limits: Any = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Plot a fitted density of one or two features.

        Parameters
        ----------
        estimator : BinnedKDE or AsymmetricKDE
            Or a search or pipeline that ends in one; the axes are then the last step's.
        X : array-like of shape (n_samples, n_features), default=None
            Rows to show under the contours of two features.
        coverages : sequence of float, default=(0.25, 0.5, 0.75, 0.95)
            The share of the mass inside each contour.
        n_points, limits
            As for `evaluate_grid`. By default, long thin tails are left out.
        ax : matplotlib Axes, default=None
        **style
            Passed to matplotlib's `plot` or `contour`.

        Returns
        -------
        DensityDisplay
        """
        model, points = final_model(estimator, DensityEstimator, 2, X)
        n_features = model.n_features_in_
        bulk = np.quantile(model.sample(20_000, random_state=0), [0.01, 0.99], axis=0).T
        default = bulk_limits(bulk, np.array(model.evaluate_grid(2)[0]))
        given = check_intervals("limits", limits, n_features)
        axes, values = model.evaluate_grid(n_points, np.where(np.isfinite(given), given, default))
        levels = None
        if n_features == 2:
            levels = dict(zip(coverages, model.density_threshold(coverages), strict=True))
        names = feature_labels(model)
        display = cls(axes=axes, values=values, feature_names=names, levels=levels, points=points)
        return display.plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to matplotlib's `plot` or `contour`."""
        if self.values.ndim == 1:
            ax = self._use_axes(ax, self.feature_names[0], "Density")
            (self.line_,) = ax.plot(self.axes[0], self.values, **style)
            self.line_.sticky_edges.y.append(0.0)
            ax.fill_between(
                self.axes[0], self.values, color=self.line_.get_color(), alpha=0.15, lw=0
            )
            return self
        ax = self._use_axes(ax, *self.feature_names)
        if self.points is not None:
            scatter_some(ax, self.points[:, 0], self.points[:, 1])
        labels = {level: f"{100 * share:g}%" for share, level in (self.levels or {}).items()}
        style = style if "cmap" in style else {"colors": "C0"} | style
        self.contour_ = ax.contour(
            *self.axes, self.values.T, levels=sorted(labels) or None, **style
        )
        ax.set(xlim=self.axes[0][[0, -1]], ylim=self.axes[1][[0, -1]])
        ax.clabel(self.contour_, fmt=labels or None, fontsize="small")
        return self
