"""What the displays share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

from kernsmooth._core.checks import require_finite
from kernsmooth._estimators.displays.view import View, bulk_limits
from kernsmooth._estimators.grids import grid_axes
from kernsmooth._estimators.time_parameters import intervals_in_seconds
from kernsmooth._estimators.validation import (
    check_intervals,
    check_points,
    feature_kinds,
    require_fitted,
)
from kernsmooth._loops.jit import Floats

_MOST_DOTS = 3000


class Display:
    """Holds what is to be drawn; `plot` draws it, and sets `ax_` and `figure_`."""

    def _use_axes(self, ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
        self.ax_ = plt.subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self.ax_.set(xlabel=xlabel, ylabel=ylabel)
        self._earlier_heights = self.ax_.dataLim.intervaly.copy()
        return self.ax_

    def _span_heights(self, view: View) -> None:
        """Scale the y axis to this view and to earlier plots, whatever was drawn beyond it."""
        if np.isfinite([view.low, view.high]).all():
            low, high = self._earlier_heights
            self.ax_.dataLim.intervaly = min(low, view.low), max(high, view.high)
            self.ax_.autoscale_view()


def final_model(
    estimator: Any, kind: type, most_features: float, X: Any = None, y: Any = None
) -> tuple[Any, Any]:
    """The fitted model inside a search or pipeline, and `X` as that model sees it."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        X = X if X is None or len(estimator) == 1 else estimator[:-1].transform(X)
        return final_model(estimator[-1], kind, most_features, X, y)
    if not isinstance(estimator, kind):
        raise TypeError(f"Cannot plot a {type(estimator).__name__}. Pass a fitted {kind.__name__}.")
    model: Any = estimator
    require_fitted(model)
    if model.n_features_in_ > most_features:
        raise ValueError(
            f"This plot takes at most {most_features} feature(s), but the model has "
            f"{model.n_features_in_}. Fit a model to the features that you want to see."
        )
    if X is None and y is not None:
        raise ValueError("y is drawn against X, which is missing. Pass both, or neither.")
    if X is None:
        return model, None
    points = check_points(model, X)
    require_finite(points, "X")
    return model, points


def date_features(model: Any) -> list[bool]:
    """Whether each feature's axis is one of dates. With a period, it is one of durations."""
    origin = np.full((1, model.n_features_in_), -1.0)
    is_periodic = (wrapped(model, origin) != origin)[0]
    return ((np.array(feature_kinds(model)) == "date") & ~is_periodic).tolist()


def feature_views(
    model: Any, points: Floats, limits: Any, scales: Sequence[str], tail: float
) -> list[View]:
    """What to show of each feature, judging by the `points`. See `View.of`."""
    limits = intervals_in_seconds(model, "limits", limits)
    given = check_intervals("limits", limits, model.n_features_in_)
    features = zip(
        points.T, model._model.limits(), given, scales, date_features(model), strict=False
    )
    return [View.of(*feature, tail=tail) for feature in features]


def response_view(curves: Floats, band: Floats | None, y: Floats | None, scale: str) -> View:
    """All of the `curves`, and as much of the band and the responses as does not flatten them."""
    shown = curves[np.isfinite(curves)]
    if y is not None:
        shown = np.append(shown, _without_wild_ends(y, shown) if scale == "linear" else y)
    if band is not None:
        room = np.inf if y is None else np.ptp(shown) / 2
        ends = _without_wild_ends(band[np.isfinite(band)], shown)
        shown = np.append(shown, ends.clip(shown.min() - room, shown.max() + room))
    if scale == "log" and shown.max() > 0:
        shown = shown[shown > 0]
    whole = np.array([shown.min(), shown.max()])
    return View.of(shown if y is None else y, whole, whole, scale)


def _without_wild_ends(values: Floats, kept: Floats) -> Floats:
    """The range of the values, less tails that lie far beyond both their bulk and `kept`."""
    if not len(values):
        return values
    low, high = np.quantile(values, [0.025, 0.975], method="nearest")
    bulk = np.array([[min(low, kept.min()), max(high, kept.max())]])
    return bulk_limits(bulk, np.array([[values.min(), values.max()]]))[0]


def wrapped(model: Any, points: Floats) -> Floats:
    """The points, with each periodic feature in its first period."""
    domain = getattr(model._model, "domain", None)
    return points if domain is None else domain.wrapped(points)


def grid_of(model: Any, views: Sequence[View], n_points: Any) -> tuple[Floats, ...]:
    """Axes that look even, with as many points as `evaluate_grid` would take."""
    counts = map(len, grid_axes(model, n_points, None))
    return tuple(view.grid(count) for view, count in zip(views, counts, strict=True))


def some_rows(n_rows: int) -> Any:
    return np.random.default_rng(0).choice(n_rows, min(n_rows, _MOST_DOTS), replace=False)


def scatter_some(ax: Axes, x: Floats, y: Floats, views: Sequence[View] = (View(), View())) -> Any:
    """Dots for the rows in view, or for a random few of many."""
    rows = np.flatnonzero(views[0].holds(x) & views[1].holds(y))
    rows = rows[some_rows(len(rows))]
    size, alpha = (12, 0.6) if len(rows) < 500 else (5, 0.25)
    x, y = views[0].shown(x[rows]), views[1].shown(y[rows])
    return ax.scatter(x, y, size, "0.3", alpha=alpha, linewidths=0, zorder=1.5)


def heat_map(
    ax: Axes, axes: Sequence[Floats], values: Floats, views: Sequence[View], **style: Any
) -> Any:
    """A colour for each point of the grid, where it is not NaN."""
    edges = [np.concatenate([x[:1], x[:-1] / 2 + x[1:] / 2, x[-1:]]) for x in axes]
    x, y = (view.shown(ends) for view, ends in zip(views, edges, strict=True))
    style.setdefault("rasterized", True)  # or a vector file holds every cell
    return ax.pcolormesh(x, y, values.T, **style)


def color_bar(mesh: Any, label: str) -> Any:
    """With a pointed end where values lie beyond the colours."""
    values, (low, high) = mesh.get_array(), mesh.get_clim()
    extend = ("neither", "min", "max", "both")[(values < low).any() + 2 * (values > high).any()]
    return mesh.figure.colorbar(mesh, ax=mesh.axes, label=label, extend=extend)
