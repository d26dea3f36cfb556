"""The losses, and the responses that each can take."""

import numpy as np

from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.regression.families import FAMILIES
from kernsmooth._core.responses import RESIDUAL, SQUARED_RESIDUAL
from kernsmooth._loops.jit import Floats

LOSSES = ("squared_error", "bisquare", *FAMILIES)
_ROUNDING = 1e-9
_RANGES = {
    "log_loss": "between 0 and 1. Code the classes as 0 and 1, or pass shares with their counts "
    "as sample_weight",
    "poisson": "of 0 or more. For responses of either sign, use loss='squared_error'",
}


def check_responses(responses: Floats, loss: str) -> None:
    """Refuse responses that the loss cannot score. Binning refuses those that are not finite."""
    if loss in FAMILIES:
        least, greatest = responses.min(), responses.max()
        if least < 0 or greatest > FAMILIES[loss].largest_response:
            raise ValueError(
                f"y runs from {least:g} to {greatest:g}, but loss={loss!r} takes values "
                f"{_RANGES[loss]}."
            )


def are_whole(some_responses: Floats | None) -> bool:
    """Whether a likelihood's responses are outcomes, rather than shares or rates."""
    return some_responses is not None and not (some_responses % 1).any()


def are_yes_or_no(summary: Summary, some_responses: Floats | None) -> bool:
    """Whether every response is 0 or 1: then y (1 - y) sums to 0 in every node and kept row."""
    if some_responses is not None and (some_responses != (some_responses > 0)).any():
        return False
    values, level = summary.as_rows()[1], summary.level
    residuals, squares = values[[RESIDUAL, SQUARED_RESIDUAL]] / values[WEIGHT]
    if np.abs(level + residuals - 0.5).max() > 0.5 + _ROUNDING:
        return False
    products = level * (1 - level) + (1 - 2 * level) * residuals - squares
    return bool(np.abs(products).max() < _ROUNDING)
