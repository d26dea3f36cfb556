"""Regression with a bandwidth that varies with place: at each, a mix of two neighbouring rungs."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.moments import Moment
from kernsmooth._core.kernels import GAUSSIAN
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.cells import quantiles_of
from kernsmooth._core.regression.tabulated import Tabulated
from kernsmooth._core.regression.trials import Trials
from kernsmooth._core.regression.widths import RUNG_RATIO, Rung
from kernsmooth._core.regression.windows import Windows, in_windows, reach_of
from kernsmooth._loops.jit import Floats

_NODES_PER_BANDWIDTH = (2.0, 1.2, 0.8)  # of the finest rung, in the table of places
_CURVE_NODES_PER_BANDWIDTH = 8.0  # the same, in the table of a curve of one feature
_ROWS_FOR_A_TABLE = 2**15
_FARTHEST = 1e3  # of the finest bandwidths outside the rows: from there the place is settled


class AdaptiveRegression(Regression):
    """`places` are those of the trials' cells on the ladder, and `model_at` builds a rung's fit."""

    def __init__(
        self,
        trials: Trials,
        places: Floats,
        rungs: list[Rung],
        model_at: Callable[[int], Regression],
        domain: Domain,
    ) -> None:
        self.domain, self._model_at = domain, model_at
        self._observations, self._cells = trials.observations, trials.cells
        self._models: dict[int, Regression] = {}
        self._log_bandwidths = np.log([rung.bandwidth for rung in rungs])
        finest, landmarks = trials.finest, trials.observations.landmarks
        self._margins = _FARTHEST * finest
        channels = np.array([np.ones(len(places)), places])
        self._reach = reach_of(self._cells.points, channels, GAUSSIAN, finest, domain.periods, 1e-3)
        self._places = Tabulated(1, landmarks, finest / _NODES_PER_BANDWIDTH[len(finest) - 1])
        self._curve = None
        if len(finest) == 1 and trials.observations.n_rows >= _ROWS_FOR_A_TABLE:
            spacing = np.minimum(finest, rungs[0].bandwidth) / _CURVE_NODES_PER_BANDWIDTH
            self._curve = Tabulated(1, landmarks, spacing)

    def predict(self, points: Floats) -> Floats:
        def fits(points: Floats) -> Floats:
            return self._mixed(points, 1, lambda model, at: model.predict(at)[None])

        if self._curve is None:
            return fits(points)[0]
        points = self.domain.wrapped(points)
        return self._curve.at(points, lambda at: (fits(at), self._solved_places(at)[1]))[0]

    def gradient(self, points: Floats) -> Floats:
        return self._mixed(points, points.shape[1], lambda model, at: model.gradient(at).T).T

    def predict_with_errors(self, points: Floats) -> Floats:
        results = self._mixed(points, 4, lambda model, at: model.predict_with_errors(at))
        if self._curve is not None:
            results[0] = self.predict(points)
        return results

    def fit_and_leverage(self, points: Floats) -> Floats:
        return self._mixed(points, 2, lambda model, at: model.fit_and_leverage(at))

    def local_bandwidth(self, points: Floats) -> Floats:
        return self._bandwidths_at(self._places_at(points))

    @cached_property
    def bandwidth(self) -> Floats:
        places = self._places_at(self._cells.points)
        return self._bandwidths_at(quantiles_of(places, self._cells.weights, [0.5]))[0]

    @cached_property
    def effective_dof(self) -> float:
        return self._observations.trace(self._cells, self.fit_and_leverage(self._cells.points)[1])

    def extent(self) -> Floats:
        return self._observations.landmarks[:, ::2]

    def _mixed(
        self, points: Floats, n_values: int, ask: Callable[[Regression, Floats], Floats]
    ) -> Floats:
        places, results = self._places_at(points), np.zeros((n_values, len(points)))
        for rung in range(int(places.min()), int(np.ceil(places.max())) + 1):
            if len(rows := np.flatnonzero(np.abs(places - rung) < 1)):
                if rung not in self._models:
                    self._models[rung] = self._model_at(rung)
                shares = 1 - np.abs(places[rows] - rung)
                results[:, rows] += shares * ask(self._models[rung], points[rows])
        return results

    def _bandwidths_at(self, places: Floats) -> Floats:
        rungs = np.arange(len(self._log_bandwidths))
        return np.exp([np.interp(places, rungs, logs) for logs in self._log_bandwidths.T]).T

    def _places_at(self, points: Floats) -> Floats:
        places = self._places.at(self.domain.wrapped(points), self._solved_places)[0]
        return places.clip(0, len(self._log_bandwidths) - 1)

    def _solved_places(self, points: Floats) -> tuple[Floats, np.ndarray]:
        """The mean place of the cells nearby; in a gap, one whose kernel reaches the nearest.

        Beyond the data's range it stays as it is, or rows ever further inside would decide the fit.
        """
        constant, has_ends = (0,) * points.shape[1], self._observations.periods == 0

        def solve(windows: Windows) -> Floats:
            count, total = windows.sums((Moment(constant, 0), Moment(constant, 1)))
            beyond = has_ends * (windows.queries - windows.queries.clip(*self.extent().T))
            gaps = windows.distances - np.linalg.norm(beyond * self._reach.scales, axis=1)
            reaching = np.log(np.maximum(gaps, 1.0)) / np.log(RUNG_RATIO)
            return np.array([np.maximum(total / count, reaching), windows.distances])

        points = self._observations.within(self._margins, points)
        results = in_windows(self._reach, points, solve)
        return results[:1], results[1] < 1.5
