"""The plot of a bandwidth search."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from kernsmooth._estimators.displays.base import Display, final_model
from kernsmooth._estimators.displays.keywords import LINE, check_keywords
from kernsmooth._estimators.displays.view import View
from kernsmooth._estimators.times import one_in_seconds
from kernsmooth._estimators.validation import feature_labels
from kernsmooth._loops.jit import Floats


class BandwidthDisplay(Display):
    """The score of each candidate bandwidth, with the best one marked.

    Parameters
    ----------
    bandwidths, scores : ndarray of shape (n_candidates,)
        Higher scores are better. Where a bandwidth repeats, its best score is drawn.
    label : str, default="bandwidth"
    best : float, default=None
        The bandwidth to mark; by default the one with the highest score.
    resources : ndarray of shape (n_candidates,), default=None
        What a halving search gave each candidate. Only equal resources give scores that can be
        compared, so each round has a curve of its own.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_, best_ : matplotlib Line2D
        The curve (of a halving search, the last round's), and the mark at the best bandwidth.
    lines_ : list of matplotlib Line2D
        The curve of each round.
    """

    def __init__(
        self,
        *,
        bandwidths: Floats,
        scores: Floats,
        label: str = "bandwidth",
        best: float | None = None,
        resources: Floats | None = None,
    ) -> None:
        self.bandwidths, self.scores, self.label = bandwidths, scores, label
        self.best, self.resources = best, resources

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, feature: int = 0, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Plot the scores of a fitted search.

        Parameters
        ----------
        estimator : a search such as GridSearchCV, or an estimator with a cross-validated bandwidth
            A search must be over numeric values of `bandwidth` or `bandwidth_adjust`.
        feature : int, default=0
            Whose bandwidth to show, where each feature has its own.
        ax : matplotlib Axes, default=None
        **style
            Passed to matplotlib's `plot`.

        Returns
        -------
        BandwidthDisplay
        """
        model = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        results = getattr(model, "cv_results_", {})
        if "params" in results:
            return cls(**_searched(model, feature)).plot(ax, **style)
        if results:
            label = f"bandwidth of {feature_labels(model)[feature]}"
            bandwidths, scores = results["bandwidth"][:, feature], results["score"]
            return cls(bandwidths=bandwidths, scores=scores, label=label).plot(ax, **style)
        raise ValueError(
            "The estimator has no cv_results_. Pass a fitted GridSearchCV, or a model that "
            "was fitted with a cross-validated bandwidth such as 'least_squares_cv'."
        )

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to matplotlib's `plot`."""
        check_keywords(style, LINE, "a curve", self.from_estimator)
        ax = self._use_axes(ax, self.label, "Cross-validated score")
        resources = np.zeros(len(self.scores)) if self.resources is None else self.resources
        self.lines_ = []
        for amount in np.unique(resources):
            label = None if self.resources is None else f"n_resources = {amount}"
            defaults: dict[str, Any] = {"marker": ".", "label": label}
            rows = resources == amount
            curve = _best_scores(np.asarray(self.bandwidths)[rows], np.asarray(self.scores)[rows])
            self.lines_ += ax.plot(*curve, **defaults | style)
        self.line_ = self.lines_[-1]
        best = curve[0][np.nanargmax(curve[1])] if self.best is None else self.best
        self.best_ = ax.axvline(best, color="0.4", linestyle=":", label=f"best: {best:.3g}")
        View(min(self.bandwidths), max(self.bandwidths), "log").dress(ax, "x")
        lows, highs = zip(
            *(_around_the_peak(line.get_ydata()) for line in self.lines_), strict=True
        )
        self._span_heights(View(min(lows), max(highs)))
        ax.legend()
        return self


def _best_scores(bandwidths: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The distinct bandwidths in order, and the best score of each."""
    distinct, places = np.unique(bandwidths, return_inverse=True)
    best = np.full(len(distinct), np.nan)
    np.fmax.at(best, places, scores)
    return distinct, best


def _around_the_peak(scores: Any) -> tuple[float, float]:
    """The worst candidates can be so bad that they would hide the peak."""
    least, middle, peak = np.quantile(scores[np.isfinite(scores)], [0, 0.5, 1])
    return max(least, peak - 8 * (peak - middle)) if peak > middle else least, peak


def _width_along(bandwidth: Any, feature: int) -> float:
    if np.ndim(bandwidth) == 2:
        return bandwidth[feature][feature] ** 0.5
    return one_in_seconds(bandwidth[feature] if np.ndim(bandwidth) else bandwidth)[0]


def _searched(search: Any, feature: int) -> dict[str, Any]:
    """The display's parameters, for the bandwidth parameter that a search varied most."""
    results = search.cv_results_
    scores = results.get("mean_test_score", results.get(f"mean_test_{search.refit}"))
    found = []
    for key, values in results.items():
        name = key.removeprefix("param_").rpartition("__")[2]
        if key.startswith("param_") and name in ("bandwidth", "bandwidth_adjust"):
            rows = [i for i, v in enumerate(values.tolist()) if not isinstance(v, str | None)]
            widths = [_width_along(values[i], feature) for i in rows]
            if rows and scores is not None:
                found.append((name, np.array(widths, dtype=float), rows))
    if not found:
        raise ValueError(
            "The search has no single score over numeric values of bandwidth or "
            "bandwidth_adjust. Put one of them in its grid."
        )
    name, bandwidths, rows = max(found, key=lambda curve: len(np.unique(curve[1])))
    winner = getattr(search, "best_index_", None)
    best = bandwidths[rows.index(winner)] if winner in rows else None
    if best is None and name == "bandwidth" and hasattr(search, "best_estimator_"):
        best = final_model(search, BaseEstimator, np.inf)[0].bandwidth_[feature]  # a selector won
    return {
        "label": name,
        "bandwidths": bandwidths,
        "scores": scores[rows],
        "best": best,
        "resources": results["n_resources"][rows] if "n_resources" in results else None,
    }
