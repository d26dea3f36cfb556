"""Fits at one bandwidth after another, quick and rough, for choosing between them."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.cells import Cells, quantiles_of, summed
from kernsmooth._core.regression.dispersion import Dispersion, dispersion_of, residual_sums
from kernsmooth._core.regression.families import NORMAL
from kernsmooth._core.regression.newton import local_polynomials
from kernsmooth._core.regression.observations import Observations
from kernsmooth._core.regression.polynomial import Terms, terms_of
from kernsmooth._core.regression.windows import Windows, in_windows, reach_of
from kernsmooth._loops.jit import Floats, Integers

# For one, two and three features: the least number of cells to a bandwidth and to the data's range,
# for the cells at which polynomials are fitted, and for those that they are fitted to.
_CENTRES = ((2.2, 32), (1.4, 12), (0.85, 6))
_ROWS = ((5.0, 256), (2.0, 32), (0.85, 12))
_BLOCKS = ((1.0, 2),) * 3  # and for those in which the noise is measured
_FLAT_AROUND = 0.4  # of a period: this Gaussian's area is the period, so it has one parameter
_LEAST_WEIGHTS = (1e-4, 1e-4, 1e-3)  # of the kernel
_FEW_EVENTS = 0.05
_TOLERANCE = 0.3  # of Newton's last step, in standard errors
_MOST_UNDERSTATED = 3.0  # a block's dispersion, by chance
_ROUNDING = 1e-9  # of the overall dispersion: the least local one


class Grid(NamedTuple):
    cells: Cells
    parents: Integers  # of the finest cells


class Trial(NamedTuple):
    """A polynomial around the centre of each cell of a grid, which serves the whole of that."""

    grid: Grid
    bandwidth: Floats
    terms: Terms
    coefficients: Floats
    leverages: Floats

    def at(self, points: Floats, parents: Integers) -> Floats:
        """Rows: the linear predictor and the leverage, at points that lie in these cells."""
        offsets = ((points - self.grid.cells.points[parents]) / self.bandwidth).T
        predictors = np.zeros(len(points))
        for coefficients, powers in zip(self.coefficients, self.terms.powers, strict=True):
            term = coefficients[parents]
            for axis in np.repeat(np.arange(len(powers)), powers):
                term *= offsets[axis]
            predictors += term
        return np.array([predictors, self.leverages[parents]])


class Trials:
    """Gaussian fits no narrower than `finest`, each judged on the same fine `cells`."""

    def __init__(self, observations: Observations, finest: Floats) -> None:
        self.observations, self.finest, self._family = observations, finest, observations.family
        rows, self._extents = observations.cells, np.ptp(observations.landmarks, axis=1)
        self._is_pooled = len(finest) <= MOST_BINNED_FEATURES
        self.cells, self._parents = rows, np.arange(len(rows.points))
        if self._is_pooled:
            # Whole half octaves, so that a stream and a single fit mostly cut the same cells.
            widest = self._widths(np.inf, _ROWS)
            steps = np.round(2 * np.log2(self._widths(finest, _CENTRES) / widest))
            widths = widest * 2 ** (np.minimum(steps, 0) / 2)
            self._cell_widths, self._corner = widths, observations.corner(widths)
            self.cells, self._parents = rows.pooled(widths, self._corner)
        self._grids = {(0.0,) * len(finest): Grid(self.cells, np.arange(len(self.cells.points)))}

    def fit(self, bandwidth: Floats, degree: int) -> Trial:
        centres, rows = self.grid(bandwidth), self.grid(bandwidth, _ROWS).cells
        periods, terms = self.observations.periods, terms_of(len(bandwidth), degree)

        def solve(windows: Windows) -> Floats:
            fits = local_polynomials(windows, terms, self._family, _TOLERANCE)
            # A window of like answers spends no degree of freedom, whatever its leverage.
            return np.vstack([fits.coefficients, fits.leverages / (1 + _FEW_EVENTS / fits.events)])

        level = _LEAST_WEIGHTS[min(len(bandwidth), MOST_BINNED_FEATURES) - 1]
        reach = reach_of(rows.points, rows.channels, GAUSSIAN, bandwidth, periods, level)
        results = in_windows(reach, centres.cells.points, solve)
        return Trial(centres, bandwidth, terms, results[:-1], results[-1])

    def widest(self, n_ranges: float) -> Floats:
        """This many times the data's range; around a period, a width that is just about flat."""
        periods = self.observations.periods
        return np.where(periods > 0, _FLAT_AROUND * periods, n_ranges * self._extents)

    def loss(self, predictors: Floats) -> Floats:
        """Each fine cell's deviance, but for a constant."""
        cells = self.cells
        if self._family is NORMAL:  # the same, with less rounding
            return cells.weights * (cells.totals / cells.weights - predictors) ** 2
        return 2 * (cells.weights * self._family.cumulant(predictors) - cells.totals * predictors)

    def dof(self, predictors: Floats, leverages: Floats) -> Floats:
        """Each fine cell's share of the degrees of freedom."""
        variances = self._family.variance(predictors)
        return np.minimum(self.cells.squared_weights * variances * leverages, 1.0)

    def dispersion(self, trial: Trial) -> tuple[Dispersion, Floats]:
        """From the residuals of a close fit: the overall one, and each fine cell's sums for it."""
        rows = self.observations.cells
        fits = trial.at(rows.points, trial.grid.parents[self._parents])
        sums = residual_sums(rows, self.observations, *fits)
        return dispersion_of(self.observations, sums), summed(sums, self._parents)

    def local_dispersions(self, trial: Trial) -> Floats:
        """Around each fine cell. Each estimate borrows from that of a block twice as wide."""
        dispersion, sums = self.dispersion(trial)
        blocks = [self.grid(k * trial.bandwidth, _BLOCKS).parents for k in (16, 8, 4, 2)]
        nested = [summed(sums, parents)[:, parents] for parents in blocks]
        usual = quantiles_of(dispersion.pearson(nested[-1]), self.cells.weights, [0.75])[0]
        usual = max(usual, 0.0 if self._family is NORMAL else 1.0)
        local = np.full(len(self.cells.points), dispersion.overall)
        for block in nested:  # a wild response must not pass for noise in the blocks around it
            plausible = np.maximum(usual, _MOST_UNDERSTATED * dispersion.pearson(block))
            local = dispersion.local(block, np.minimum(local, plausible))
        return np.maximum(local, _ROUNDING * dispersion.overall)

    def grid(self, bandwidth: Floats, counts: tuple[tuple[float, int], ...] = _CENTRES) -> Grid:
        """The fine cells pooled in steps of octaves, so that several bandwidths share a grid."""
        doublings = np.zeros(len(bandwidth))
        if self._is_pooled:
            ratios = self._widths(bandwidth, counts) / self._cell_widths
            per_octave = 1 if len(ratios) == 1 else 2  # with more features, spare cells are dear
            doublings = np.maximum(np.floor(per_octave * np.log2(ratios) + 1e-9), 0) / per_octave
        if (key := tuple(doublings.tolist())) not in self._grids:
            self._grids[key] = Grid(
                *self.cells.pooled(self._cell_widths * 2**doublings, self._corner)
            )
        return self._grids[key]

    def _widths(self, bandwidth: Floats | float, counts: tuple[tuple[float, int], ...]) -> Floats:
        per_bandwidth, per_extent = counts[len(self._extents) - 1]
        extents = np.where(self._extents > 0, self._extents, 1.0)
        return np.minimum(bandwidth / per_bandwidth, extents / per_extent)
