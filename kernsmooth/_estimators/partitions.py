"""Fitting to Dask arrays and frames: each partition is summarised where it lies."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import key_split

from kernsmooth._core.fitting.partitions import Result
from kernsmooth._core.sample import Sample
from kernsmooth._estimators.containers import is_lazy, unlabelled
from kernsmooth._estimators.validation import check_column, check_sample, check_table, check_weights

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


def dask_partitions(X: Any, y: Any, weights: Any, weighting: str) -> DaskPartitions:
    """The partitions of X, each with its part of the other two, however those are held."""
    X, columns = unlabelled(X), {"y": unlabelled(y), "sample_weight": unlabelled(weights)}
    X = X.rechunk({1: -1}) if isinstance(X, da.Array) else X
    siblings = {name: column for name, column in columns.items() if _is_sibling(column, X)}
    tables = _bundled(X, siblings)
    others = {name: column for name, column in columns.items() if name not in siblings}
    parts = {name: _cut_like(X, tables, column, name) for name, column in others.items()}
    task = dask.delayed(partial(_checked, weighting))
    return DaskPartitions(
        [
            task(table, **{name: part[index] for name, part in parts.items()})
            for index, table in enumerate(tables)
        ]
    )


def _is_sibling(column: Any, X: Any) -> bool:
    """Whether both are Dask frames or series, in as many partitions."""
    are_frames = all(is_lazy(part) and not isinstance(part, da.Array) for part in (X, column))
    return are_frames and column.npartitions == X.npartitions


def _bundled(X: Any, siblings: dict[str, Any]) -> list[Any]:
    """Each partition as a delayed dict of X and its siblings.

    They must be optimised as one graph. Apart, each gets a shuffle and a row order of its own.
    """
    bundle = partial(_named, ("X", *siblings))
    if isinstance(X, da.Array):
        return [dask.delayed(bundle)(part) for part in X.to_delayed().ravel()]
    joint = X.map_partitions(
        bundle, *siblings.values(), meta=(None, object), enforce_metadata=False
    )
    with dask.config.set({"optimization.tune.active": False}):  # it fuses narrow reads of Parquet
        return joint.to_delayed()


def _named(names: Sequence[str], *parts: Any) -> dict[str, Any]:
    return dict(zip(names, parts, strict=True))


def _cut_like(X: Any, tables: Sequence[Any], column: Any, name: str) -> Sequence[Any]:
    """A column's part for each partition. Unknown lengths can take a pass over the data."""
    if column is None or np.isscalar(column):
        return [column] * len(tables)
    has_lengths = isinstance(X, da.Array) and not np.isnan(X.shape[0])
    if is_lazy(column):
        column = column if isinstance(column, da.Array) else column.to_dask_array()
        _warn_of_separate_shuffles(tables[0], column, name)
        if np.isnan(column.shape[0]):
            column = column.copy().compute_chunk_sizes()
    lengths = X.chunks[0] if has_lengths else dask.compute(*map(dask.delayed(_length), tables))
    if not is_lazy(column):
        column = da.from_array(check_column(column, name, sum(lengths)), name=False)
    elif len(column) != sum(lengths):
        raise ValueError(
            f"X has {sum(lengths)} rows, but {name} has {len(column)}. Pass one value per row."
        )
    return column.rechunk({0: lengths}).to_delayed().ravel()


def _length(table: dict[str, Any]) -> int:
    return len(table["X"])


def _warn_of_separate_shuffles(table: Any, column: da.Array, name: str) -> None:
    mine, theirs = (
        {key for key in part.__dask_graph__() if "shuffle" in key_split(key)}
        for part in (table, column)
    )
    if mine and theirs and mine.isdisjoint(theirs):
        warnings.warn(
            f"X and {name} come from separate shuffles, so their rows may be in different orders. "
            "Pass columns of one Dask frame rather than arrays, or persist the frame first.",
            stacklevel=2,
        )


def _checked(weighting: str, table: dict[str, Any], **others: Any) -> Sample | None:
    parts = table | others
    if not any(len(part) for part in parts.values() if np.ndim(part)):
        return None
    points = check_table(parts["X"])
    weights = check_weights(parts["sample_weight"], len(points))
    if weights is not None and not weights.any():
        return None
    return check_sample(points, weights, weighting, parts["y"])


def _unless_empty(function: Callable[[Sample], Any], sample: Sample | None) -> Any:
    return None if sample is None else function(sample)


def _joined(join: Callable[[Sequence[Any]], Any], *results: Any) -> Any:
    present = [result for result in results if result is not None]
    return join(present) if present else None
