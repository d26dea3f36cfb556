"""What the displays share."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

from kernsmooth._estimators.validation import check_points, require_fitted
from kernsmooth._loops.jit import Floats

_MOST_DOTS = 3000


class Display:
    """Holds what is to be drawn; `plot` draws it, and sets `ax_` and `figure_`."""

    def _use_axes(self, ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
        self.ax_ = plt.subplots(layout="constrained")[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self.ax_.set(xlabel=xlabel, ylabel=ylabel)
        return self.ax_


def final_model(estimator: Any, kind: type, most_features: int, X: Any = None) -> tuple[Any, Any]:
    """The fitted model inside a search or pipeline, and `X` as that model sees it."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        X = X if X is None or len(estimator) == 1 else estimator[:-1].transform(X)
        return final_model(estimator[-1], kind, most_features, X)
    if not isinstance(estimator, kind):
        raise TypeError(f"Cannot plot a {type(estimator).__name__}. Pass a fitted {kind.__name__}.")
    model: Any = estimator
    require_fitted(model)
    if model.n_features_in_ > most_features:
        raise ValueError(
            f"This plot takes at most {most_features} feature(s), but the model has "
            f"{model.n_features_in_}. Fit a model to the features that you want to see."
        )
    return model, None if X is None else check_points(model, X)


def bulk_limits(quantiles: Floats, whole: Floats) -> Floats:
    """The `whole` range of each feature, less any thin tail that would squeeze the rest.

    Both are of shape (n_features, 2); the `quantiles` enclose the bulk.
    """
    spread = np.ptp(quantiles, axis=1, keepdims=True)
    is_far = (np.abs(whole - quantiles) > 0.5 * spread) & (spread > 0)
    return np.where(is_far, quantiles + 0.1 * spread * [-1, 1], whole)


def scatter_some(ax: Axes, x: Floats, y: Floats) -> Any:
    """Dots for the rows, or for a random few of many."""
    rows = np.random.default_rng(0).choice(len(x), min(len(x), _MOST_DOTS), replace=False)
    size, alpha = (12, 0.6) if len(rows) < 500 else (5, 0.25)
    return ax.scatter(x[rows], y[rows], size, "0.4", alpha=alpha, linewidths=0, zorder=0.5)
