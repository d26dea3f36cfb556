"""The plot of a conditional distribution."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib import cbook
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from kernsmooth._core.checks import require_finite
from kernsmooth._estimators.conditional_kde import ConditionalKDE
from kernsmooth._estimators.displays.base import (
    Display,
    feature_views,
    final_model,
    grid_of,
    response_view,
    scatter_some,
    wrapped,
)
from kernsmooth._estimators.displays.keywords import LINE, check_keywords
from kernsmooth._estimators.displays.view import View
from kernsmooth._estimators.validation import check_column, check_shares, feature_labels
from kernsmooth._loops.jit import Floats

_N_STAND_INS = 20_000


class QuantileDisplay(Display):
    """Quantile curves of a response against one feature, over the data.

    Parameters
    ----------
    grid : ndarray of shape (n_points,)
    quantiles : ndarray of shape (n_levels,)
        The levels.
    curves : ndarray of shape (n_points, n_levels)
    data : tuple of two ndarray, default=None
        The feature and the response. At most 3,000 rows are drawn, picked at random.
    feature_name, response_name : str
    views : pair of View, default=None
        The scales of the two axes, and what they leave out. `from_estimator` works them out.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    lines_ : list of matplotlib Line2D
        One for each level.
    scatter_ : matplotlib Collection or None
    """

    def __init__(
        self,
        *,
        grid: Floats,
        quantiles: Floats,
        curves: Floats,
        data: tuple[Floats, Floats] | None = None,
        feature_name: str = "x0",
        response_name: str = "y",
        views: Sequence[View] | None = None,
    ) -> None:
        self.grid, self.quantiles, self.curves, self.data = grid, quantiles, curves, data
        self.feature_name, self.response_name = feature_name, response_name
        self.views = views or (View(), View())

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        quantiles: ArrayLike = (0.05, 0.25, 0.5, 0.75, 0.95),
        *,
        legend: bool = True,
        xscale: str = "linear",
        yscale: str = "linear",
        n_points: int | None = None,
        limits: Any = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Plot a fitted conditional distribution of one feature.

        Parameters
        ----------
        estimator : ConditionalKDE
            Or a search or pipeline that ends in one; the axis is then the last step's.
        X : array-like of shape (n_samples, 1), default=None
        y : array-like of shape (n_samples,), default=None
            Rows to show as dots.
        quantiles : float or array-like of shape (n_levels,), default=(0.05, 0.25, 0.5, 0.75, 0.95)
        legend : bool, default=True
            Name each curve's level, after the `label` if there is one.
        xscale, yscale : {"linear", "log", "symlog"}, default="linear"
        n_points : int, default=None
            Along the feature: by default 1024.
        limits : (low, high), default=None
            Of the feature. By default, a linear axis leaves out long thin tails.
        ax : matplotlib Axes, default=None
        **style
            The properties of a matplotlib line, for every curve.

        Returns
        -------
        QuantileDisplay
        """
        model, points = final_model(estimator, ConditionalKDE, 1, X, y)
        levels = check_shares("quantiles", quantiles, closed=False).ravel()
        if not len(levels):
            raise ValueError("quantiles is empty. Pass at least one level.")
        rows = _stand_ins(model) if points is None else wrapped(model, points)
        views = feature_views(model, rows, limits, [xscale], 0.005)
        (grid,) = grid_of(model, views, n_points)
        curves, responses = model._model.quantiles(grid[:, None], levels), None
        if y is not None:
            responses = check_column(y, "y", len(rows))
            require_finite(responses, "y")
        return cls(
            grid=grid,
            quantiles=levels,
            curves=curves,
            data=None if responses is None else (rows[:, 0], responses),
            feature_name=feature_labels(model)[0],
            response_name=getattr(y, "name", "") or "y",
            views=[*views, response_view(curves, None, responses, yscale)],
        ).plot(ax, legend=legend, **style)

    def plot(self, ax: Axes | None = None, *, legend: bool = True, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. The other parameters are those of `from_estimator`."""
        check_keywords(style, LINE, "quantile curves", self.from_estimator)
        ax = self._use_axes(ax, self.feature_name, self.response_name)
        style = cbook.normalize_kwargs(style, Line2D)
        name, x = style.pop("label", ""), self.views[0].shown(self.grid)
        self.lines_ = []
        for level, curve in zip(self.quantiles, self.curves.T, strict=True):
            label = f"{name} {100 * level:g}%".lstrip()
            own: dict[str, Any] = {"linewidth": 2.5 if level == 0.5 else 1.5, "label": label}
            self.lines_ += ax.plot(x, curve, **own | style)
        if legend:
            ax.legend(reverse=bool(self.quantiles[0] < self.quantiles[-1]))  # as the curves lie
        self.scatter_ = None if self.data is None else scatter_some(ax, *self.data, self.views)
        self.views[0].dress(ax, "x")
        self.views[1].dress(ax, "y")
        self._span_heights(self.views[1])
        return self


def _stand_ins(model: Any) -> Floats:
    """Rows that are spread about as the training rows were."""
    shares, (values, ranks) = np.linspace(0, 1, _N_STAND_INS), model._model.ranks.knots[0]
    if not len(values):  # a periodic feature has no ranks
        return shares[:, None] * model._model.domain.periods
    return np.interp(shares, ranks, values)[:, None]
