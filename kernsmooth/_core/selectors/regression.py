"""The regressor's selectors, by name."""

from kernsmooth._core.selectors.density import DENSITY_SELECTORS
from kernsmooth._core.selectors.problem import Selector

REGRESSION_SELECTORS: dict[str, Selector] = {"auto": DENSITY_SELECTORS["robust"]}
