"""Which interval a fitted regression gives, by its loss."""

from dataclasses import replace
from typing import cast

from kernsmooth._core.conditional.intervals import prediction_interval
from kernsmooth._core.fitting.fit import Fit
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.families import FAMILIES
from kernsmooth._core.regression.intervals import score_interval, student_interval
from kernsmooth._core.regression.losses import are_whole
from kernsmooth._core.sample import Totals
from kernsmooth._loops.jit import Floats


def student_or_score(fit: Fit, points: Floats, coverage: float, with_noise: bool = False) -> Floats:
    """For the smoother's expectation or, `with_noise`, for a new response of that variance."""
    values, variance, noise, dof = cast(Regression, fit.model).predict_with_errors(points)
    variance = variance + noise if with_noise else variance
    if (family := FAMILIES.get(fit.settings.loss)) is not None:
        return score_interval(values, variance, family, coverage)
    return student_interval(values, variance, dof, coverage)


def for_new_responses(fit: Fit, totals: Totals, points: Floats, coverage: float) -> Floats:
    """From the distribution of the residuals nearby."""
    loss = fit.settings.loss
    if loss == "log_loss":
        raise ValueError(
            "A yes-or-no response has no prediction interval, so loss='log_loss' takes only "
            "kind='confidence'. The chance of a yes is what predict gives."
        )
    rows = replace(fit.record.subsample.rows, totals=totals)
    are_counts = loss == "poisson" and are_whole(rows.responses)
    ends = prediction_interval(cast(Regression, fit.model), rows, points, coverage, are_counts)
    if ends is None:  # too few residuals to show their distribution: take it to be normal
        return student_or_score(fit, points, coverage, with_noise=True)
    return ends.clip(0.0) if loss == "poisson" else ends
