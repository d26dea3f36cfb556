"""The plot of a regression."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial import KDTree

from kernsmooth._core.checks import require_finite
from kernsmooth._core.grids import on_grid
from kernsmooth._estimators.displays.base import (
    Display,
    color_bar,
    feature_views,
    final_model,
    grid_of,
    heat_map,
    response_view,
    scatter_some,
    wrapped,
)
from kernsmooth._estimators.displays.keywords import HEAT_MAP, LINE, check_keywords
from kernsmooth._estimators.displays.view import View, bulk_limits
from kernsmooth._estimators.regressor import BinnedLocalLinearRegressor
from kernsmooth._estimators.validation import check_column, feature_labels
from kernsmooth._loops.jit import Floats

_N_STAND_INS = 20_000
_SUPPORT = 2.0  # bandwidths from a row, as in the accuracy promise


class SmootherDisplay(Display):
    """A regression: for one feature the fit, its band and the data; for two, the fitted surface.

    Parameters
    ----------
    grid : ndarray of shape (n_points,), or a pair of them
    fit : ndarray of shape (n_points,) or (n_points, n_points)
        A surface is left blank where it is NaN.
    band : ndarray of shape (n_points, 2), default=None
    data : tuple of two ndarray, default=None
        What to draw as dots: the feature and the response, or the two features. At most 3,000
        rows are drawn, picked at random.
    feature_name : str, or a pair of them
    response_name : str
    views : pair of View, default=None
        The scales of the two axes, and what they leave out. `from_estimator` works them out.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    scatter_ : matplotlib Collection or None
    line_, band_ : matplotlib Line2D, and Collection or None
        With one feature.
    mesh_, colorbar_ : matplotlib QuadMesh and Colorbar
        With two features.
    """

    def __init__(
        self,
        *,
        grid: Any,
        fit: Floats,
        band: Floats | None = None,
        data: tuple[Floats, Floats] | None = None,
        feature_name: Any = "x0",
        response_name: str = "y",
        views: Sequence[View] | None = None,
    ) -> None:
        self.grid, self.fit, self.band, self.data = grid, fit, band, data
        self.feature_name, self.response_name = feature_name, response_name
        self.views = views or (View(), View())

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        coverage: float | str | None = "auto",
        kind: str = "confidence",
        legend: bool = True,
        xscale: str = "linear",
        yscale: str = "linear",
        n_points: int | None = None,
        limits: Any = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Plot a fitted regressor of one or two features.

        A surface is left blank beyond two bandwidths from the training rows.

        Parameters
        ----------
        estimator : BinnedLocalLinearRegressor
            Or a search or pipeline that ends in one; the axes are then the last step's.
        X : array-like of shape (n_samples, n_features), default=None
        y : array-like of shape (n_samples,), default=None
            Rows to show as dots.
        coverage, kind
            As for `predict_interval`, with one feature. "auto" is 0.95; None leaves the band out.
        legend : bool, default=True
            Give a surface a colour bar, and a curve that has a `label` a legend.
        xscale, yscale : {"linear", "log", "symlog"}, default="linear"
            A logarithmic axis shows a whole tail; "symlog" also takes zero and negative values.
        n_points, limits
            As for `evaluate_grid`. By default, linear axes leave out long thin tails. An edge of
            the plot says what share of the rows lies beyond it.
        ax : matplotlib Axes, default=None
        **style
            For a curve, the properties of a matplotlib line. For a surface, `cmap`, `norm`,
            `vmin`, `vmax`, `alpha` and `zorder`.

        Returns
        -------
        SmootherDisplay
        """
        model, points = final_model(estimator, BinnedLocalLinearRegressor, 2, X, y)
        places, stand_ins = _training_rows(model)
        rows = stand_ins if points is None else wrapped(model, points)
        responses = None if y is None else check_column(y, "y", len(rows))
        views = feature_views(model, rows, limits, (xscale, yscale), 0.005)
        axes, names = grid_of(model, views, n_points), feature_labels(model)
        fit = model._clipped(on_grid(model._model.predict, axes))
        parts: dict[str, Any] = {"response_name": getattr(y, "name", "") or "y"}
        if len(axes) == 1:
            band = None if coverage is None else _band(model, axes[0], coverage, kind)
            if responses is not None:
                require_finite(responses, "y")
                parts["data"] = rows[:, 0], responses
            views.append(response_view(fit, band, responses, yscale))
            parts |= {"grid": axes[0], "band": band, "feature_name": names[0]}
        else:
            asked = {"coverage": coverage not in ("auto", None), "kind": kind != "confidence"}
            unused = [name for name, is_set in asked.items() if is_set]
            check_keywords(unused, (), "a surface, which has no band", cls.from_estimator)
            fit[_are_far(axes, places, model)] = np.nan
            parts |= {"grid": axes, "feature_name": names}
            parts["data"] = None if points is None else tuple(rows.T)
        return cls(fit=fit, views=views, **parts).plot(ax, legend=legend, **style)

    def plot(self, ax: Axes | None = None, *, legend: bool = True, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. The other parameters are those of `from_estimator`."""
        if np.ndim(self.fit) == 1:
            check_keywords(style, LINE, "the curve of one feature", self.from_estimator)
            ax = self._use_axes(ax, self.feature_name, self.response_name)
            self._draw_curve(ax, legend, style)
        else:
            check_keywords(style, HEAT_MAP, "a surface", self.from_estimator)
            ax = self._use_axes(ax, *self.feature_name)
            self._draw_surface(ax, legend, style)
        self.scatter_ = None if self.data is None else scatter_some(ax, *self.data, self.views)
        self.views[0].dress(ax, "x")
        self.views[1].dress(ax, "y")
        self._span_heights(self.views[1])
        return self

    def _draw_curve(self, ax: Axes, legend: bool, style: dict[str, Any]) -> None:
        x = self.views[0].shown(self.grid)
        (self.line_,) = ax.plot(x, self.fit, **style)
        self.band_ = None
        if self.band is not None:
            color = self.line_.get_color()
            self.band_ = ax.fill_between(x, *self.band.T, color=color, alpha=0.25, lw=0, zorder=1.6)
        if legend and "label" in style:
            ax.legend()

    def _draw_surface(self, ax: Axes, legend: bool, style: dict[str, Any]) -> None:
        shown = self.fit[np.isfinite(self.fit)]
        if len(shown) and "norm" not in style:  # a few wild fits must not take all the colours
            low, high = bulk_limits(*np.quantile(shown, [0.01, 0.99, 0, 1]).reshape(2, 1, 2))[0]
            style = {"vmin": low, "vmax": high} | style
        self.mesh_ = heat_map(ax, self.grid, self.fit, self.views, **style)
        if legend:
            self.colorbar_ = color_bar(self.mesh_, f"Fitted {self.response_name}")


def _training_rows(model: Any) -> tuple[Floats, Floats]:
    """The places where the model has weight, and rows that are spread as that weight is."""
    places, channels, _ = model._fit.record.summary.as_rows()
    shares = np.cumsum(channels[0]) / channels[0].sum()
    picks = np.searchsorted(shares, (np.arange(_N_STAND_INS) + 0.5) / _N_STAND_INS)
    return places, places[picks].clip(*model._model.limits().T)


def _band(model: Any, grid: Floats, coverage: float | str, kind: str) -> Floats:
    with _bare_arrays():
        return model.predict_interval(grid[:, None], 0.95 if coverage == "auto" else coverage, kind)


def _are_far(axes: tuple[Floats, ...], places: Floats, model: Any) -> Any:
    """Whether each point of the grid has no row within reach of the bandwidth there."""
    tree = KDTree(places / model.bandwidth_)

    def distances(points: Floats) -> Floats:
        with _bare_arrays():
            widening = (model.local_bandwidth(points) / model.bandwidth_).max(axis=1)
        return tree.query(points / model.bandwidth_)[0] / widening

    return on_grid(distances, axes) > _SUPPORT


def _bare_arrays() -> Any:
    """A grid has no feature names, which scikit-learn would warn of."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)
