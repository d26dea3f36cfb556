"""The plot of a density."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.contour import ContourSet

from kernsmooth._core.checks import check_choice
from kernsmooth._core.grids import density_on_grid
from kernsmooth._estimators.density import DensityEstimator
from kernsmooth._estimators.displays.base import (
    Display,
    color_bar,
    feature_views,
    final_model,
    grid_of,
    heat_map,
    scatter_some,
    some_rows,
    wrapped,
)
from kernsmooth._estimators.displays.keywords import CONTOURS, HEAT_MAP, LINE, check_keywords
from kernsmooth._estimators.displays.view import View
from kernsmooth._estimators.validation import check_shares, feature_labels
from kernsmooth._loops.jit import Floats

_N_DRAWS = 20_000  # they tell where the mass is
_COVERAGES = (0.25, 0.5, 0.75, 0.95)
_COLOR_KEYWORDS = "color", "colors", "cmap"


class DensityDisplay(Display):
    """A density: a curve for one feature; for two, the regions that hold given shares of its mass.

    Parameters
    ----------
    axes : tuple of ndarray
    values : ndarray
        As `evaluate_grid` returns them.
    feature_names : sequence of str
    levels : dict, default=None
        The density at the edge of the region that holds each share of the mass.
    points : ndarray of shape (n_samples, n_features), default=None
        Rows to show. At most 3,000 are drawn, picked at random.
    views : pair of View, default=None
        The scales of the two axes, and what they leave out. `from_estimator` works them out.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_ : matplotlib Line2D
        With one feature.
    contour_, regions_ : matplotlib QuadContourSet
        The outlines and, unless `fill` is False, the shading of two features' regions.
    mesh_, colorbar_ : matplotlib QuadMesh and Colorbar
        Of a heat map.
    """

    def __init__(
        self,
        *,
        axes: tuple[Floats, ...],
        values: Floats,
        feature_names: Sequence[str],
        levels: dict[float, float] | None = None,
        points: Floats | None = None,
        views: Sequence[View] | None = None,
    ) -> None:
        self.axes, self.values, self.feature_names = axes, values, feature_names
        self.levels, self.points, self.views = levels, points, views or (View(), View())

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        *,
        coverages: Sequence[float] | None = None,
        fill: bool = True,
        heatmap: bool = False,
        legend: bool = True,
        xscale: str = "linear",
        yscale: str = "linear",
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
            Rows to show: as ticks under a curve, or as dots.
        coverages : sequence of float, default=None
            Mark the densest regions that hold these shares of the mass. By default a curve and
            a heat map have none, and contours have 0.25, 0.5, 0.75 and 0.95.
        fill : bool, default=True
            Shade the area under a curve, or the regions within contours.
        heatmap : bool, default=False
            With two features, colour each point by its density. `norm="log"` shows the tails.
        legend : bool, default=True
            Explain the regions in a legend, and a heat map in a colour bar.
        xscale, yscale : {"linear", "log", "symlog"}, default="linear"
            A logarithmic axis shows a whole tail; "symlog" also takes zero and negative values.
            The density stays per unit of the feature.
        n_points, limits
            As for `evaluate_grid`. By default the points crowd where the mass is, and linear axes
            leave out long thin tails. An edge of the plot says how much mass lies beyond it.
        ax : matplotlib Axes, default=None
        **style
            For a curve, the properties of a matplotlib line. For contours, `color` or `colors` or
            `cmap`, `label`, `linewidths`, `linestyles`, `alpha` and `zorder`. For a heat map,
            `cmap`, `norm`, `vmin`, `vmax`, `alpha` and `zorder`.

        Returns
        -------
        DensityDisplay
        """
        model, points = final_model(estimator, DensityEstimator, 2, X)
        draws = model.sample(_N_DRAWS, random_state=0).clip(*model._model.limits().T)
        if model.n_features_in_ == 1:
            views = _curve_views(model, draws, limits, xscale, yscale)
        else:
            views = feature_views(model, draws, limits, (xscale, yscale), tail=0.01)
            coverages = _COVERAGES if coverages is None and not heatmap else coverages
        axes = grid_of(model, views[: model.n_features_in_], n_points)
        if n_points is None:
            axes = tuple(map(_crowded_at, axes, draws.T))
        levels = None
        if coverages is not None:
            shares = np.atleast_1d(check_shares("coverages", coverages, closed=False))
            levels = dict(zip(shares.tolist(), model.density_threshold(shares), strict=True))
        display = cls(
            axes=axes,
            values=density_on_grid(model._model.log_density, axes),
            feature_names=feature_labels(model),
            levels=levels,
            points=None if points is None else wrapped(model, points),
            views=views,
        )
        return display.plot(ax, fill=fill, heatmap=heatmap, legend=legend, **style)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        fill: bool = True,
        heatmap: bool = False,
        legend: bool = True,
        **style: Any,
    ) -> Self:
        """Draw on `ax`, or on a new figure. The other parameters are those of `from_estimator`."""
        if self.values.ndim == 1:
            asked = style | ({"heatmap": True} if heatmap else {})
            check_keywords(asked, LINE, "the curve of one feature", self.from_estimator)
            ax = self._use_axes(ax, self.feature_names[0], "Density")
            color = self._draw_curve(ax, fill, style)
        elif heatmap:
            asked = style | ({} if fill else {"fill": False})
            check_keywords(asked, HEAT_MAP, "a heat map", self.from_estimator)
            ax = self._use_axes(ax, *self.feature_names)
            color = self._draw_heat_map(ax, legend, style)
        else:
            check_keywords(style, CONTOURS, "contours", self.from_estimator)
            if len(clashing := [name for name in _COLOR_KEYWORDS if name in style]) > 1:
                raise TypeError(f"{' and '.join(map(repr, clashing))} clash. Pass only one.")
            ax = self._use_axes(ax, *self.feature_names)
            color = self._draw_regions(ax, fill, **style)
        if self.values.ndim == 2 and self.points is not None:
            scatter_some(ax, self.points[:, 0], self.points[:, 1], self.views)
        self.views[0].dress(ax, "x", color)
        self.views[1].dress(ax, "y", color)
        if self.values.ndim == 1 and self.views[1].scale == "log":
            self._span_heights(replace(self.views[1], high=self.values.max()))
        if legend and (self.levels or "label" in style):
            title, small = "Mass within" if self.levels else None, "small"
            place = _emptiest_corner(ax)
            ax.legend(title=title, loc=place, fontsize=small, title_fontsize=small, handlelength=1)
        return self

    def _draw_curve(self, ax: Axes, fill: bool, style: dict[str, Any]) -> Any:
        along = self.views[0]
        x, values = along.shown(self.axes[0]), self.values
        (self.line_,) = ax.plot(x, values, **style)
        color = self.line_.get_color()
        if fill:
            ax.fill_between(x, values, color=color, alpha=0.15, lw=0)
        for depth, (name, level) in enumerate(self._regions(), start=1):
            ax.fill_between(
                x, values, where=(values >= level).tolist(), color=color, alpha=0.2, lw=0
            )
            ax.fill([], [], color=color, alpha=1 - 0.85**fill * 0.8**depth, lw=0, label=name)
        if self.points is not None:
            rows = self.points[along.holds(self.points[:, 0]), 0]
            ticks, foot = along.shown(rows[some_rows(len(rows))]), ax.get_xaxis_transform()
            ax.vlines(ticks, 0, 0.025, color, alpha=0.5, lw=0.7, transform=foot)
        self.line_.sticky_edges.y.append(0.0)
        return color

    def _draw_heat_map(self, ax: Axes, legend: bool, style: dict[str, Any]) -> Any:
        if style.get("norm") == "log":
            style = {"vmin": 1e-5 * self.values.max()} | style  # tails fall without end
        values = self.values.clip(min=np.finfo(float).tiny)  # which a logarithm does not blank
        self.mesh_ = heat_map(ax, self.axes, values, self.views, **{"cmap": "Blues"} | style)
        if legend:
            self.colorbar_ = color_bar(self.mesh_, "Density")
        if self.levels:
            self._draw_regions(ax, False, color="C1")
        return "0.3"

    def _draw_regions(self, ax: Axes, fill: bool, label: str = "", **style: Any) -> Any:
        """Nested regions, which darken inwards."""
        regions = self._regions()
        colors = _nested_colors(ax, len(regions), style)
        grid = *map(View.shown, self.views, self.axes), self.values.T
        levels = [level for _, level in regions]
        alpha, linewidths = style.pop("alpha", 1.0), style.pop("linewidths", None)
        depths = np.arange(1, len(levels) + 1) / len(levels)
        shades = [
            to_rgba(c, alpha * (0.1 + 0.7 * d**1.5)) for c, d in zip(colors, depths, strict=True)
        ]
        if linewidths is None:
            linewidths = 0.3 if fill else 0.4 + 1.6 * depths**1.5
        if fill:
            self.regions_ = ax.contourf(
                *grid, levels=[*levels, np.inf], colors=shades, zorder=style.get("zorder", 1)
            )
        self.contour_ = ax.contour(
            *grid, levels=levels, colors=colors, alpha=alpha, linewidths=linewidths, **style
        )
        widths = np.resize(self.contour_.get_linewidth(), len(levels))
        for index, (name, _) in reversed(list(enumerate(regions))):
            key = {"label": f"{label}: {name}" if label else name, "lw": widths[index]}
            if fill:
                ax.fill([], [], facecolor=shades[index], edgecolor=colors[index], **key)
            else:
                ax.plot([], [], color=colors[index], **key)
        return colors[-1]

    def _regions(self) -> list[tuple[str, float]]:
        """The name and the level of each region, from the outermost in."""
        names = {level: f"{100 * share:g}%" for share, level in (self.levels or {}).items()}
        return [(names[level], level) for level in sorted(names)]


def _nested_colors(ax: Axes, count: int, style: dict[str, Any]) -> Any:
    """A colour for each region, by the keywords that this takes out of `style`."""
    given = {name: style.pop(name) for name in _COLOR_KEYWORDS if name in style}
    if "cmap" in given:
        return colormaps.get_cmap(given["cmap"])(np.linspace(1, 0.25, count)[::-1])
    color = given.popitem()[1] if given else ax.plot([], [])[0].get_color()
    return np.resize(to_rgba_array(color), (count, 4))


def _curve_views(model: Any, draws: Floats, limits: Any, xscale: str, yscale: str) -> list[View]:
    check_choice("yscale", yscale, ("linear", "log"))
    (view,) = feature_views(model, draws, limits, [xscale], tail=0.01 if yscale == "linear" else 0)
    # The draws can miss an outlier, but the distribution function does not.
    below, up_to = model._model.cdf(np.array([view.low, view.high]))
    low, high = model._model.limits()[0]
    shares = below * (view.low > low), (1 - up_to) * (view.high < high)
    # Between far rows the density falls by hundreds of decades.
    heights = np.exp(model._model.log_density(draws))
    floor = heights[heights > 0].min() / 2 if yscale == "log" else 0.0
    return [replace(view, shares_beyond=shares), View(floor, scale=yscale)]


def _emptiest_corner(ax: Axes) -> Any:
    """matplotlib's own choice of a place for the legend does not see contours."""
    contours = [each for each in ax.collections if isinstance(each, ContourSet)]
    if not contours:
        return "best"
    ax.autoscale_view()
    vertices = np.vstack([path.vertices for each in contours for path in each.get_paths()])
    places = (ax.transScale + ax.transLimits).transform(vertices)
    corners = {
        "upper right": (1, 1),
        "upper left": (0, 1),
        "lower right": (1, 0),
        "lower left": (0, 0),
    }
    return min(
        corners, key=lambda name: np.exp(-8 * np.abs(places - corners[name]).max(axis=1)).sum()
    )


def _crowded_at(axis: Floats, draws: Floats) -> Floats:
    """The axis with more points where the mass is, so that no narrow peak or lone row is missed."""
    inside = np.sort(draws[(axis[0] < draws) & (draws < axis[-1])])
    step = 1 + len(inside) // len(axis)
    loneliest = np.argsort(-np.diff(inside))[: len(axis) // 8]
    return np.unique(
        np.concatenate([axis, inside[::step], inside[loneliest], inside[loneliest + 1]])
    )
