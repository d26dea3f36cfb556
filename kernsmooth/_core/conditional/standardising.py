"""The location and the scale of a response, by Fisher's scoring.

Each round smooths the scores of the residuals' own distribution, so heavy tails are clipped and a
sharp edge is made use of. The scores come from projecting on ramps (Cox, 1985), which needs no
derivative of a density.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from kernsmooth._core.conditional.curves import Curve, Smooth, Smoother
from kernsmooth._core.conditional.pooled import Pooled, Residuals, pooled
from kernsmooth._core.conditional.rows import Rows
from kernsmooth._core.rules import quantiles
from kernsmooth._loops.jit import Floats

# benchmarks/quantiles.py is the study for these.
_KNOTS = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])  # the shares at which ramps meet
_RIDGE = 10.0  # rows
_NODES = (np.arange(500) + 0.5) / 500
_LEAST_CREDIT = 1e-100
_LEAST_SCALE = 1e-9  # of the response's spread, for when it has no noise


class Frame(NamedTuple):
    """The two curves, and their values at some rows: left out, if they were fitted to those."""

    location: Curve
    log_scale: Curve  # along the ranks
    locations: Floats
    log_scales: Floats  # of the batches
    design_effect: float  # of the scale, which stands for that of the shape too

    def at(self, rows: Rows) -> "Frame":
        locations, log_scales = self.location.at(rows.sample.points), self.log_scale.at(rows.ranks)
        return self._replace(locations=locations, log_scales=log_scales)

    def residuals(self, rows: Rows, adjust: float = 1.0) -> Residuals:
        residuals = rows.ends - self.locations
        residuals *= rows.spread(np.exp(-self.log_scales))
        n_independent = rows.sample.totals.n_effective / self.design_effect
        return pooled(residuals, rows.sample, n_independent, adjust)


def first_frame(rows: Rows, smoother: Smoother, is_centred: bool) -> Frame:
    """A start that wild responses cannot move far."""
    middles = rows.ends.mean(axis=0)
    location = Smooth(Curve(None), rows.sample, 1.0)
    if not is_centred:
        low, centre, high = _quantiles(middles, rows, [0.02, 0.5, 0.98])
        clipped = middles.clip(low, high)
        credits = _credits(clipped - centre, middles - centre, clipped != middles)
        pulls = replace(rows.sample, responses=middles)
        location = smoother.robust(rows.at_points(clipped), 1, pulls, credits)
    locations, design_effect = location.left_out(), location.design_effect
    sizes = np.abs(rows.ends - locations).mean(axis=0)
    least = max(0.2 * _quantiles(sizes, rows, [0.5])[0], _LEAST_SCALE)
    logs = smoother.evident(rows.at_ranks(np.log(sizes + least)), None, design_effect)
    return Frame(location.curve, logs.curve, locations, logs.left_out(), design_effect)


def next_frame(
    frame: Frame, rows: Rows, smoother: Smoother, is_centred: bool, adapts: bool = False
) -> Frame:
    """One round of scoring. If it `adapts`, the location's bandwidth varies with place."""
    residuals = frame.residuals(rows)
    knots, *scores = _scores(residuals.pooled, rows.sample.totals.n_effective / frame.design_effect)
    middles = residuals.middles()
    shifts, stretches = (np.interp(middles, knots, score) for score in scores)
    moves = residuals.means(shifts) * rows.spread(np.exp(frame.log_scales))
    steps = rows.at_points(frame.locations + moves)
    if is_centred:  # the errors of a mean show where a sharp edge tells the location far better
        location = smoother.evident(steps, level=0.0)
    else:
        is_far = (middles < knots[0]) | (middles > knots[-1])
        credits = residuals.means(_credits(shifts, middles - np.median(knots), is_far))
        pulls = replace(rows.sample, responses=frame.locations + moves / credits)
        if adapts:
            location = smoother.adaptive(pulls, credits, frame.design_effect)
        else:
            degree = 2 if pulls.n_features <= 2 else 1
            location = smoother.robust(steps, degree, pulls, credits, frame.design_effect)
    logs = smoother.evident(rows.at_ranks(residuals.means(stretches), plus=frame.log_scales))
    values = location.left_out(), logs.left_out()
    return Frame(location.curve, logs.curve, *values, logs.design_effect)


def _credits(steps: Floats, distances: Floats, is_far: np.ndarray) -> Floats:
    """Weights under which far rows pull from their `distances` as hard as their clipped `steps`.

    Clipped steps would never reach a thin tail that the last curve missed; weights do at once.
    """
    return np.divide(steps, distances, out=np.ones(len(steps)), where=is_far).clip(
        _LEAST_CREDIT, 1.0
    )


def _scores(distribution: Pooled, n_rows: float) -> tuple[Floats, Floats, Floats]:
    """Knots, and the Newton steps in location and log scale that a residual there calls for."""
    knots, residuals = distribution.quantiles(_KNOTS), distribution.quantiles(_NODES)
    ramps = (residuals - knots[:-1, None]) / np.diff(knots)[:, None]
    slopes = ((ramps > 0) & (ramps < 1)) / np.diff(knots)[:, None]
    ramps = ramps.clip(0, 1)
    # How each ramp's mean moves with the location, and with the log of the scale.
    by_shift, by_stretch = slopes.mean(axis=1), (slopes * residuals).mean(axis=1)
    covariance = np.cov(ramps)
    covariance += np.diag(covariance.diagonal()) * _RIDGE / n_rows
    root = linalg.cholesky(covariance)
    # A score that only rises keeps the location from jumping between modes.
    shift = optimize.nnls(root, linalg.solve(root.T, by_shift))[0]
    stretch = linalg.solve(covariance, by_stretch)
    stretch -= shift * (stretch @ by_shift) / (shift @ by_shift)  # blind to a wrong location
    heights = np.tri(len(knots), len(knots) - 1, -1) - ramps.mean(axis=1)
    return knots, heights @ shift / (shift @ by_shift), heights @ stretch / (stretch @ by_stretch)


def _quantiles(values: Floats, rows: Rows, shares: list[float]) -> Floats:
    return quantiles(replace(rows.sample, points=values[:, None]), np.array(shares))[:, 0]
