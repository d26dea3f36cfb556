"""The pickle format: a version, the parameters, and plain arrays from which all is rebuilt."""

import inspect
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

FORMAT_VERSION = 1
_FITTED = {"_model", "_state"}  # where estimators keep their objects from the core


class StoredEstimator(BaseEstimator):
    """An estimator whose fitted state is pickled as plain data.

    Public attributes are stored as they are, so they must be plain too.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls):
            # A search asks for the signature thrice a fit, which takes as long as a small fit.
            cls.__init__.__signature__ = inspect.signature(cls.__init__)  # type: ignore[attr-defined]

    def _pack_model(self) -> dict[str, Any]:
        """The fitted state as numbers, strings and arrays, without what can be rebuilt."""
        raise NotImplementedError

    def _unpack_model(self, packed: dict[str, Any]) -> None:
        """Rebuild the fitted state. The parameters may have changed since `fit`: ignore them."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in _FITTED}
        # A request for metadata is an object of a private class of scikit-learn's.
        if (request := state.pop("_metadata_request", None)) is not None:
            state["metadata_requests"] = request._serialize()
        model = self._pack_model() if _FITTED & vars(self).keys() else None
        return {"format_version": FORMAT_VERSION, "attributes": state, "model": model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"This model was stored in format {state['format_version']}, but this kernsmooth "
                f"reads formats up to {FORMAT_VERSION}. Upgrade kernsmooth to open it."
            )
        self.__dict__.update(state["attributes"])
        if (requests := self.__dict__.pop("metadata_requests", None)) is not None:
            self._metadata_request = self.get_metadata_routing()
            for method, aliases in requests.items():
                for name, alias in aliases.items():
                    getattr(self._metadata_request, method).add_request(param=name, alias=alias)
        if state["model"] is not None:
            # Copies of memory-mapped arrays are writable, which the loops are compiled for.
            self._unpack_model(
                {
                    name: np.array(value) if isinstance(value, np.ndarray) else value
                    for name, value in state["model"].items()
                }
            )
