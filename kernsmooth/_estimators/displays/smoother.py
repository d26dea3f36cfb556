"""The plot of a regression."""

import warnings
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from kernsmooth._estimators.displays.base import Display, bulk_limits, final_model, scatter_some
from kernsmooth._estimators.regressor import BinnedLocalLinearRegressor
from kernsmooth._estimators.validation import check_column, feature_labels
from kernsmooth._loops.jit import Floats


class SmootherDisplay(Display):
    """A regression on one feature: the fit, its band and the data.

    Parameters
    ----------
    grid, fit : ndarray of shape (n_points,)
    band : ndarray of shape (n_points, 2), default=None
    data : tuple of two ndarray, default=None
        The feature and the response. At most 3,000 rows are drawn, picked at random.
    feature_name, response_name : str

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_ : matplotlib Line2D
    band_, scatter_ : matplotlib Collection or None
    """

    def __init__(
        self,
        *,
        grid: Floats,
        fit: Floats,
        band: Floats | None = None,
        data: tuple[Floats, Floats] | None = None,
        feature_name: str = "x0",
        response_name: str = "y",
    ) -> None:
        self.grid, self.fit, self.band, self.data = grid, fit, band, data
        self.feature_name, self.response_name = feature_name, response_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        coverage: float | None = 0.95,
        kind: str = "confidence",
        n_points: int | None = None,
        limits: Any = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Plot a fitted regressor of one feature.

        Parameters
        ----------
        estimator : BinnedLocalLinearRegressor
            Or a search or pipeline that ends in one; the axis is then the last step's.
        X : array-like of shape (n_samples, 1), default=None
        y : array-like of shape (n_samples,), default=None
            Rows to show under the fit.
        coverage, kind
            As for `predict_interval`. A `coverage` of None leaves the band out.
        n_points, limits
            As for `evaluate_grid`. By default, long thin tails of `X` are left out.
        ax : matplotlib Axes, default=None
        **style
            Passed to matplotlib's `plot`.

        Returns
        -------
        SmootherDisplay
        """
        model, points = final_model(estimator, BinnedLocalLinearRegressor, 1, X)
        if limits is None and points is not None:
            points = model._model.domain.wrapped(points)
            bulk = np.quantile(points, [0.005, 0.995], axis=0).T
            limits = bulk_limits(bulk, np.array(model.evaluate_grid(2)[0]))
        (grid,), fit = model.evaluate_grid(n_points, limits)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            band = (
                None if coverage is None else model.predict_interval(grid[:, None], coverage, kind)
            )
        data = None
        if points is not None and y is not None:
            data = points[:, 0], check_column(y, "y", len(points))
        names = {
            "feature_name": feature_labels(model)[0],
            "response_name": getattr(y, "name", "") or "y",
        }
        return cls(grid=grid, fit=fit, band=band, data=data, **names).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to matplotlib's `plot`."""
        ax = self._use_axes(ax, self.feature_name, self.response_name)
        (self.line_,) = ax.plot(self.grid, self.fit, **style)
        self.band_ = self.scatter_ = None
        if self.band is not None:
            color = self.line_.get_color()
            self.band_ = ax.fill_between(self.grid, *self.band.T, color=color, alpha=0.25, lw=0)
        if self.data is not None:
            x, y = self.data
            self.scatter_ = scatter_some(ax, x, y)
            # Neither wild responses nor a wide band in a gap may flatten the fit.
            bulk = np.quantile(y, [0.025, 0.975])
            bulk = np.array([[min(bulk[0], self.fit.min()), max(bulk[1], self.fit.max())]])
            ax.set_ylim(*bulk_limits(bulk, np.array([ax.get_ylim()]))[0])
            margin = 0.02 * (self.grid[-1] - self.grid[0])
            ax.set_xlim(self.grid[0] - margin, self.grid[-1] + margin)
        return self
