"""Fitting to Dask arrays and frames: each partition is summarised where it lies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.fitting.choice import selected_choice
from kernsmooth._core.fitting.record import Record, glimpse_of, joint_record, problem_of, record_of
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.fitting.state import Fit, coarseness, fitted, lattice_for, refitted
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._estimators.validation import check_sample, check_table, check_weights

_FAN_IN = 8
_PILOT_ROWS = 2**15
_MOST_PASSES = 8


def header_of(X: Any) -> Any:
    """One row in memory, with the collection's shape and column names."""
    if hasattr(X, "columns"):
        import pandas as pd

        return pd.DataFrame(np.zeros((1, len(X.columns))), columns=X.columns)
    return np.zeros((1, *X.shape[1:]))


def fitted_by_partition(X: Any, y: Any, weights: Any, settings: Settings) -> Fit:
    partitions = _aligned(X, y, weights)
    if not settings.selects:
        record = _reduced(partitions, settings, lambda sample: fitted(sample, settings).record)
        return refitted(record, settings)
    lattice = _pilot_lattice(partitions, settings)
    for _ in range(_MOST_PASSES):
        record = _reduced(partitions, settings, partial(_record, settings, lattice))
        choice = selected_choice(problem_of(record, settings), settings)
        if coarseness(record, choice, settings).max() == 1:
            break
        lattice = lattice_for(choice, record.glimpse, settings)
    return refitted(record, settings, choice)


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


def _on_partition(
    function: Callable[[Sample], Any], weighting: str, X: Any, y: Any, weights: Any
) -> Any:
    """`function` of the partition's rows, or None if none has weight."""
    if not len(X):
        return None
    points = check_table(X)
    weights = check_weights(weights, len(points))
    if weights is not None and not weights.any():
        return None
    return function(check_sample(points, weights, weighting, y))


def _each(
    partitions: Sequence[tuple[Any, ...]], settings: Settings, function: Callable[[Sample], Any]
) -> list[Any]:
    task = dask.delayed(partial(_on_partition, function, settings.weighting), pure=False)
    return [task(*partition) for partition in partitions]


def _reduced(
    partitions: Sequence[tuple[Any, ...]], settings: Settings, summarise: Callable[[Sample], Record]
) -> Record:
    records = _each(partitions, settings, summarise)
    while len(records) > 1:
        groups = (records[start : start + _FAN_IN] for start in range(0, len(records), _FAN_IN))
        records = [dask.delayed(_join)(*group) for group in groups]
    return _present(dask.compute(*records))[0]


def _record(settings: Settings, lattice: Lattice | None, sample: Sample) -> Record:
    summary, glimpse = record_of(sample, settings, lattice, glimpse_of(sample, settings))
    return Record(summary.detached(), glimpse)


def _join(*records: Record | None) -> Record | None:
    present = [record for record in records if record is not None]
    return joint_record(present) if present else None


def _present(results: Sequence[Any]) -> list[Any]:
    if all(result is None for result in results):
        raise ValueError("X has no rows, or all sample weights are zero. Pass at least one row.")
    return [result for result in results if result is not None]


def _pilot_lattice(partitions: Sequence[tuple[Any, ...]], settings: Settings) -> Lattice | None:
    """The lattice for the bandwidth of a few rows from each partition, shrunk to suit them all."""
    if not settings.scheme.is_binned(len(settings.domain.periods)):
        return None
    count = max(_PILOT_ROWS // len(partitions), 8)

    def few_rows(sample: Sample) -> Sample:
        n_rows = len(sample.points)
        return sample.take(np.random.default_rng(n_rows).choice(n_rows, min(count, n_rows), False))

    parts = _present(dask.compute(*_each(partitions, settings, few_rows)))
    points = np.concatenate([part.points for part in parts])
    weights = np.concatenate(
        [np.full(len(p.points), p.totals.n_rows / len(p.points)) for p in parts]
    )
    responses = None if parts[0].responses is None else np.concatenate([p.responses for p in parts])
    pilot = fitted(weighted_sample(points, weights, responses, "relative"), settings)
    n_rows = sum(part.totals.n_rows for part in parts)
    shrinkage = (len(points) / n_rows) ** (1 / (points.shape[1] + 4))
    choice = replace(pilot.choice, bandwidth=pilot.choice.bandwidth * shrinkage)
    return lattice_for(choice, pilot.record.glimpse._replace(n_rows=n_rows), settings)
