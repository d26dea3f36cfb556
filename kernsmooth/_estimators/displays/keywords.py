"""A keyword either works or is refused by name: matplotlib lets some pass in silence."""

import difflib
import inspect
from collections.abc import Callable, Collection
from typing import Any

from matplotlib.lines import Line2D

LINE = {name.removeprefix("set_") for name in dir(Line2D) if name.startswith("set_")}
HEAT_MAP = {"cmap", "norm", "vmin", "vmax", "alpha", "zorder", "rasterized"}
CONTOURS = {"color", "colors", "cmap", "label", "linewidths", "linestyles", "alpha", "zorder"}
_OTHER_NAMES = {"log_scale": "xscale", "cbar": "legend", "levels": "coverages", "shade": "fill"}


def check_keywords(
    given: Collection[str], allowed: Collection[str], picture: str, method: Callable[..., Any]
) -> None:
    """Refuse what the `picture` has no use for, suggesting a style or a parameter of `method`."""
    for name in given:
        if name not in allowed:
            known = {*allowed, *inspect.signature(method).parameters} - {name, "style"}
            close = difflib.get_close_matches(_OTHER_NAMES.get(name, name), known, 1, 0.7)
            remedy = f"Did you mean {close[0]!r}?" if close else "Leave it out."
            raise TypeError(f"The keyword {name!r} does not apply to {picture}. {remedy}")
