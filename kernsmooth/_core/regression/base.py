"""What every fitted regression answers, whatever its loss and bandwidth."""

from abc import ABC, abstractmethod

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._loops.jit import Floats


class Regression(ABC):
    """Answers are on the scale of y."""

    domain: Domain

    @property
    @abstractmethod
    def bandwidth(self) -> Floats:
        """Along each feature; the median over the rows, if it varies."""

    @property
    @abstractmethod
    def effective_dof(self) -> float:
        """The trace of the smoother matrix."""

    @abstractmethod
    def predict(self, points: Floats) -> Floats: ...

    @abstractmethod
    def gradient(self, points: Floats) -> Floats:
        """The local polynomial's slopes; for a local constant, which has none, its derivative."""

    @abstractmethod
    def predict_with_errors(self, points: Floats) -> Floats:
        """Rows: the fit, its variance, the noise's variance, and that one's degrees of freedom."""

    @abstractmethod
    def fit_and_leverage(self, points: Floats) -> Floats:
        """Rows: the fit, and the weight in it of a row of unit weight at that point."""

    @abstractmethod
    def extent(self) -> Floats:
        """The box around the rows: (n_features, 2)."""

    def limits(self) -> Floats:
        """The range of the data, or the period; a constant feature gets a bandwidth each way."""
        limits = self.extent()
        limits = limits + np.outer(self.bandwidth * (limits[:, 0] == limits[:, 1]), [-1, 1])
        return np.where(np.isfinite(self.domain.box), self.domain.box, limits)
