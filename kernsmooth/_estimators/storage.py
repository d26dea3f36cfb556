"""The pickle format: a version, the parameters, and plain arrays from which all is rebuilt."""

import inspect
import linecache
from typing import Any

import numpy as np

from kernsmooth._estimators.base import Estimator

FORMAT_VERSION = 2
_FITTED = {"_model", "_state"}  # where estimators keep their objects from the core


def name_publicly(package_file: str, *classes: type) -> None:
    """Make pickles name the classes as `kernsmooth.X`, the only path that is sure to stay.

    `inspect` then looks for their source in the package's own file, so its cached text gains them.
    """
    lines = [*linecache.getlines(package_file)]
    for cls in classes:
        first_line = len(lines) + vars(cls).get("__firstlineno__", 1)
        lines += linecache.getlines(inspect.getfile(cls))
        cls.__module__ = "kernsmooth"
        cls.__firstlineno__ = first_line  # type: ignore[attr-defined]
    linecache.cache[package_file] = 0, None, lines, package_file  # with no date, it is never stale


class StoredEstimator(Estimator):
    """An estimator whose fitted state is pickled as plain data.

    Public attributes are stored as they are, so they must be plain too.
    """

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
