"""The plot of a bandwidth search."""

from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from sklearn.pipeline import Pipeline

from kernsmooth._estimators.displays.base import Display
from kernsmooth._estimators.validation import feature_labels
from kernsmooth._loops.jit import Floats


class BandwidthDisplay(Display):
    """The score of each candidate bandwidth, with the best one marked.

    Parameters
    ----------
    bandwidths, scores : ndarray of shape (n_candidates,)
        Higher scores are better. Where a bandwidth repeats, its best score is drawn.
    label : str, default="bandwidth"

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_, best_ : matplotlib Line2D
        The curve, and the mark at its peak.
    """

    def __init__(self, *, bandwidths: Floats, scores: Floats, label: str = "bandwidth") -> None:
        self.bandwidths, self.scores, self.label = bandwidths, scores, label

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, feature: int = 0, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Plot the scores of a fitted search.

        Parameters
        ----------
        estimator : GridSearchCV, or an estimator with a cross-validated bandwidth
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
            label, bandwidths, scores = _searched(model, feature)
        elif results:
            label = f"bandwidth of {feature_labels(model)[feature]}"
            bandwidths, scores = results["bandwidth"][:, feature], results["score"]
        else:
            raise ValueError(
                "The estimator has no cv_results_. Pass a fitted GridSearchCV, or a model that "
                "was fitted with a cross-validated bandwidth such as 'least_squares_cv'."
            )
        return cls(bandwidths=bandwidths, scores=scores, label=label).plot(ax, **style)

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw on `ax`, or on a new figure. `style` goes to matplotlib's `plot`."""
        ax = self._use_axes(ax, self.label, "Cross-validated score")
        bandwidths, places = np.unique(self.bandwidths, return_inverse=True)
        scores = np.full(len(bandwidths), np.nan)
        np.fmax.at(scores, places, self.scores)
        style.setdefault("marker", ".")
        (self.line_,) = ax.plot(bandwidths, scores, **style)
        best = bandwidths[np.nanargmax(scores)]
        self.best_ = ax.axvline(best, color="0.4", linestyle=":", label=f"best: {best:.3g}")
        ax.set_xscale("log")
        if bandwidths[-1] < 300 * bandwidths[0]:
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        # The worst candidates can be so bad that they would hide the peak.
        least, middle, peak = np.quantile(scores[np.isfinite(scores)], [0, 0.5, 1])
        if peak - least > 8 * (peak - middle) > 0:
            ax.set_ylim(peak - 8 * (peak - middle), peak + 0.4 * (peak - middle))
        ax.legend()
        return self


def _width_along(bandwidth: Any, feature: int) -> float:
    if np.ndim(bandwidth) == 2:
        return bandwidth[feature][feature] ** 0.5
    return bandwidth[feature] if np.ndim(bandwidth) else bandwidth


def _searched(search: Any, feature: int) -> tuple[str, Floats, Floats]:
    """The name, values and mean scores of the bandwidth parameter that a search varied."""
    results = search.cv_results_
    scores = results.get("mean_test_score", results.get(f"mean_test_{search.refit}"))
    found = []
    for key, values in results.items():
        name = key.removeprefix("param_").rpartition("__")[2]
        if key.startswith("param_") and name in ("bandwidth", "bandwidth_adjust"):
            rows = [i for i, v in enumerate(values.tolist()) if not isinstance(v, str | None)]
            widths = [_width_along(values[i], feature) for i in rows]
            if rows and scores is not None:
                found.append((name, np.array(widths, dtype=float), scores[rows]))
    if not found:
        raise ValueError(
            "The search has no single score over numeric values of bandwidth or "
            "bandwidth_adjust. Put one of them in its grid."
        )
    return max(found, key=lambda curve: len(np.unique(curve[1])))
