"""Hiding the methods that take batches from a regressor whose loss must reread the rows."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any


class NeedsAllRowsError(ValueError, AttributeError):
    """As an AttributeError, it tells scikit-learn's tools that the method is not there."""


class in_one_pass:
    """Decorates a method that sees each row only once."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method
        update_wrapper(self, method)  # type: ignore[arg-type]

    def __get__(self, estimator: Any, owner: type | None = None) -> Callable[..., Any]:
        if estimator is not None:
            state = vars(estimator).get("_state")
            if (estimator.loss if state is None else state.settings.loss) == "bisquare":
                raise NeedsAllRowsError(
                    f"loss='bisquare' must reread the rows, which {self._method.__name__} cannot "
                    "do. Call fit on all the rows, as a Dask collection if they are too many."
                )
        return self._method.__get__(estimator, owner)
