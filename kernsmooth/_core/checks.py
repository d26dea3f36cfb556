"""The refusals that both the core and the estimators make."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from kernsmooth._loops.jit import Floats


def check_choice(name: str, value: Any, choices: Collection[Any], also: str = "") -> Any:
    if not isinstance(value, str | None) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be {also}one of {listed}; got {value!r}.")
    return value


def check_positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}.")
    return float(value)


def require_finite(values: Floats, name: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"Input {name} contains NaN or infinity. Drop or impute those rows first.")
