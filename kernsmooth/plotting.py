"""Plots of fitted models, in the style of scikit-learn's displays. Needs matplotlib."""

from kernsmooth._estimators.displays.bandwidth import BandwidthDisplay
from kernsmooth._estimators.displays.density import DensityDisplay
from kernsmooth._estimators.displays.quantile import QuantileDisplay
from kernsmooth._estimators.displays.smoother import SmootherDisplay

__all__ = ["BandwidthDisplay", "DensityDisplay", "QuantileDisplay", "SmootherDisplay"]
