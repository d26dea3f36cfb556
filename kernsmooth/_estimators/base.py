"""scikit-learn's base class, with quick ways through what searches and notebooks call."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

_IMMUTABLE = {type(None), bool, int, float, str}


class Estimator(BaseEstimator):
    """A search clones and sets parameters for every fit, which takes as long as a small fit."""

    # Properties that take long to compute. Notebooks and debuggers evaluate all that `dir` lists.
    _COSTLY_ATTRIBUTES: ClassVar[tuple[str, ...]] = ()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters by name: with `deep`, also those of any estimators among them."""
        parameters = {name: getattr(self, name) for name in _parameter_names(type(self).__init__)}
        if deep and any(hasattr(value, "get_params") for value in parameters.values()):
            return super().get_params(deep)
        return parameters

    def __sklearn_clone__(self) -> Self:
        state = vars(self)
        has_only_parameters = sorted(state) == _parameter_names(type(self).__init__)
        if has_only_parameters and _IMMUTABLE.issuperset(map(type, state.values())):
            return type(self)(**state)
        return super().__sklearn_clone__()

    def __dir__(self) -> list[str]:
        names = set(object.__dir__(self)).difference(self._COSTLY_ATTRIBUTES)
        return [name for name in names if hasattr(self, name)]


@cache
def _parameter_names(constructor: Callable[..., None]) -> list[str]:
    _, *parameters = inspect.signature(constructor).parameters.values()
    return sorted(p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
