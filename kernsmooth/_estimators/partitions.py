"""Fitting to Dask arrays and frames: each partition is summarised where it lies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from kernsmooth._core.fitting.partitions import Result
from kernsmooth._core.sample import Sample
from kernsmooth._estimators.validation import check_sample, check_table, check_weights

_FAN_IN = 8  # results that one task joins


@dataclass(frozen=True)
class DaskPartitions:
    samples: Sequence[Any]  # each a delayed `Sample`, or a delayed None where no row has weight

    def reduce(
        self, function: Callable[[Sample], Result], join: Callable[[Sequence[Result]], Result]
    ) -> Result:
        results = self._each(function)
        while len(results) > 1:
            groups = (results[start : start + _FAN_IN] for start in range(0, len(results), _FAN_IN))
            results = [dask.delayed(partial(_joined, join))(*group) for group in groups]
        (result,) = dask.compute(*results)
        if result is None:
            raise ValueError(
                "X has no rows, or all sample weights are zero. Pass at least one row."
            )
        return result

    def mapped(self, change: Callable[[Sample], Sample]) -> "DaskPartitions":
        return replace(self, samples=self._each(change))

    def _each(self, function: Callable[[Sample], Any]) -> list[Any]:
        task = dask.delayed(partial(_unless_empty, function))
        return [task(sample) for sample in self.samples]


def header_of(X: Any) -> Any:
    """One row in memory, with the collection's shape and column names."""
    if hasattr(X, "columns"):
        import pandas as pd

        return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
    return np.zeros((1, *X.shape[1:]))


def dask_partitions(X: Any, y: Any, weights: Any, weighting: str) -> DaskPartitions:
    task = dask.delayed(partial(_checked, weighting))
    return DaskPartitions([task(*partition) for partition in _aligned(X, y, weights)])


def _aligned(X: Any, *columns: Any) -> list[tuple[Any, ...]]:
    """Each partition of X as a delayed object, with its part of each column."""
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1})
    parts = [_delayed_parts(X)]
    for column in columns:
        if column is None or np.isscalar(column):
            parts.append([column] * X.npartitions)
            continue
        lengths_unknown = not any(
            isinstance(part, da.Array) and not np.isnan(part.shape[0]) for part in (X, column)
        )
        if not (lengths_unknown and getattr(column, "npartitions", 0) == X.npartitions):
            lengths, column = _as_array(X).chunks[0], _as_array(column)
            if len(column) != sum(lengths):
                raise ValueError(
                    f"X has {sum(lengths)} rows, but y or sample_weight has {len(column)}. "
                    "Pass one value per row."
                )
            column = column.rechunk({0: lengths})
        parts.append(_delayed_parts(column))
    return list(zip(*parts, strict=True))


def _as_array(values: Any) -> da.Array:
    """With known chunk lengths, which can take a pass over the data."""
    array = values.to_dask_array() if hasattr(values, "to_dask_array") else da.asarray(values)
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def _delayed_parts(collection: Any) -> list[Any]:
    parts = collection.to_delayed()
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _checked(weighting: str, X: Any, y: Any, weights: Any) -> Sample | None:
    if not len(X):
        return None
    points = check_table(X)
    weights = check_weights(weights, len(points))
    if weights is not None and not weights.any():
        return None
    return check_sample(points, weights, weighting, y)


def _unless_empty(function: Callable[[Sample], Any], sample: Sample | None) -> Any:
    return None if sample is None else function(sample)


def _joined(join: Callable[[Sequence[Any]], Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return join(present) if present else None
