"""The distribution of the standardised residuals, pooled over all the rows.

It is a transformation kernel estimate (Ruppert and Cline, 1994): each pass smooths the normal
scores that the last one gave, so the kernel is narrow at peaks and edges, and wide in the tails.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from kernsmooth._core.conditional.curves import pilot_of, smoothed_shares
from kernsmooth._core.rules import quantiles
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._loops.jit import Floats, Integers

_CELLS = 2048
_PASSES = 2  # one blurs a sharp edge, and three leave the shape too little between two modes
_WIDTH = 1.5  # of the kernel, times n ** -0.25; benchmarks/quantiles.py is the study
_HEAD_START = 20  # rows added to that n, with which intervals keep their coverage from 20 rows up
_LEAST_UNIT = 1e-3  # of the residuals' scale, for when most of them are equal
_MARGIN, _FARTHEST = 3.0, 30.0  # of the table, beyond the rows and in all
# One row's worth of weight has tails like Student's t with this many degrees of freedom.
_TAIL_POWER = 3.0
_LEAST_SLOPE = 1e-7  # of the scores, so that the density is positive in every gap


class Pooled(NamedTuple):
    """Normal scores at even steps of asinh((residual - centre) / unit), joined by lines."""

    centre: float
    unit: float
    start: float
    step: float
    scores: Floats

    def cdf(self, residuals: Floats) -> Floats:
        return special.ndtr(self._scores_and_slopes(residuals)[0])

    def log_density(self, residuals: Floats) -> Floats:
        scores, slopes = self._scores_and_slopes(residuals)
        stretch = self.step * np.hypot(self.unit, residuals - self.centre)
        return np.log(slopes / math.sqrt(2 * math.pi)) - np.log(stretch) - scores**2 / 2

    def quantiles(self, shares: Floats) -> Floats:
        scores = special.ndtri(shares)
        cells = np.searchsorted(self.scores[1:-1], scores)
        places = cells + (scores - self.scores[cells]) / np.diff(self.scores)[cells]
        return self.centre + self.unit * np.sinh(self.start + self.step * places)

    def _scores_and_slopes(self, residuals: Floats) -> tuple[Floats, Floats]:
        places = (np.arcsinh((residuals - self.centre) / self.unit) - self.start) / self.step
        cells = places.clip(0, len(self.scores) - 2).astype(np.int64)
        slopes = np.diff(self.scores).take(cells)
        return self.scores.take(cells) + slopes * (places - cells), slopes


class Residuals(NamedTuple):
    """The cells of a `Pooled` table in which rows' ends lie: a function of them is a look-up."""

    pooled: Pooled
    cells: Integers  # (n_ends, n_rows)

    def middles(self) -> Floats:
        """Of the cells."""
        centre, unit, start, step, _ = self.pooled
        return centre + unit * np.sinh(start + step * (np.arange(_CELLS) + 0.5))

    def means(self, table: Floats) -> Floats:
        """Between each row's ends, of a bounded function given for each cell."""
        if len(self.cells) == 1:
            return table.take(self.cells[0])
        sums, (first, last) = np.cumsum(table), self.cells
        return (sums.take(last) - sums.take(first) + table.take(first)) / (last - first + 1)


def pooled(residuals: Floats, rows: Sample, n_independent: float, adjust: float) -> Residuals:
    """From `residuals[end, row]`, which it overwrites. Each row lies evenly between its ends."""
    quartiles = quantiles(pilot_of(replace(rows, points=residuals.T)), np.array([0.25, 0.5, 0.75]))
    centre, unit = quartiles[1].mean(), max(np.ptp(quartiles), _LEAST_UNIT)
    places = residuals  # in place, since a pass over many rows costs little more than its memory
    places -= centre
    places /= unit
    np.arcsinh(places, out=places).clip(-_FARTHEST, _FARTHEST, out=places)
    edges = np.linspace(places.min() - _MARGIN, places.max() + _MARGIN, _CELLS + 1)
    step = (edges[-1] - edges[0]) / _CELLS
    places -= edges[0]
    places /= step
    cells = places.astype(np.int64)
    shares = _histogram(cells, rows.weights)
    scores = 1.35 * edges  # a normal's quartiles are this far apart
    for _ in range(_PASSES):
        scores = _rescored(scores, shares, edges, n_independent, adjust)
    return Residuals(
        Pooled(float(centre), float(unit), float(edges[0]), float(step), scores), cells
    )


def _histogram(cells: Integers, weights: Floats | None) -> Floats:
    """The share of the weight in each cell, where a row spans `cells[0]` to `cells[-1]`."""
    if len(cells) == 1:
        masses = np.bincount(cells[0], weights, _CELLS).astype(float)
    else:
        heights = (1.0 if weights is None else weights) / (cells[1] - cells[0] + 1)
        rises = np.bincount(cells[0], heights, _CELLS) - np.bincount(cells[1] + 1, heights, _CELLS)
        masses = np.cumsum(rises).clip(0.0)
    return masses / masses.sum()


def _rescored(scores: Floats, shares: Floats, edges: Floats, n: float, adjust: float) -> Floats:
    """Normal scores at the cells' `edges`, from smoothing their `shares` along the old `scores`."""
    middles = (scores[1:] + scores[:-1]) / 2
    width = min(adjust * _WIDTH * (n + _HEAD_START) ** -0.25, 1.0)  # the scores' own spread
    # Drawing the rows together takes away the variance that the kernel adds.
    mean = middles @ shares
    shrunk = mean + (middles - mean) / math.sqrt(1 + width**2)
    smooth = smoothed_shares(weighted_sample(shrunk[:, None], shares), width, scores)
    masses = n * np.diff(smooth, prepend=0.0, append=1.0).clip(0.0)
    below = (np.cumsum(masses)[:-1] + special.expit(_TAIL_POWER * edges)) / (n + 1)
    above = (np.cumsum(masses[::-1])[-2::-1] + special.expit(-_TAIL_POWER * edges)) / (n + 1)
    scores = special.ndtri(np.minimum(below, above)) * np.sign(above - below)
    return np.maximum.accumulate(scores) + _LEAST_SLOPE * edges
