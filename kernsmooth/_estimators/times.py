"""Dates and durations as seconds, so that neither their unit nor their zone matters.

A date counts from 1970 in UTC, and one without a zone is taken to be in UTC.
"""

import datetime
from typing import Any, Literal

import numpy as np

from kernsmooth._loops.jit import Floats

Kind = Literal["number", "date", "duration"]

# pandas' Timestamp, Timedelta and NaT derive from the first two.
_TIMES = datetime.date, datetime.timedelta, np.datetime64, np.timedelta64
_KINDS: dict[str, Kind] = {"M": "date", "m": "duration"}
_UNITS = "s", "ms", "us", "ns", "ps", "fs", "as"  # each a thousandth of the last
_BLOCK = 2**15  # values whose intermediate results stay in the cache


def is_time(kind: type) -> bool:
    """Whether objects of this class are dates or durations, pandas' periods included."""
    return issubclass(kind, _TIMES) or hasattr(kind, "start_time")


def in_seconds(times: np.ndarray) -> tuple[Floats, Kind]:
    """A 1-D array of dates, or of durations, in seconds. A missing one becomes NaN."""
    if times.dtype == object:
        times = _typed(times)
    unit = np.datetime_data(times.dtype)[0]
    if times.dtype.kind == "m" and unit in ("Y", "M"):
        raise ValueError("Months and years have no fixed length. Give the duration in days.")
    if unit not in _UNITS:
        unit = "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    per_second, seconds = 1000 ** _UNITS.index(unit), np.empty(len(ticks))
    for start in range(0, len(ticks), _BLOCK):
        # Whole seconds are split off before rounding, so that every unit rounds alike.
        block = ticks[start : start + _BLOCK]
        whole = block // per_second
        np.add(whole, (block - whole * per_second) / per_second, seconds[start : start + _BLOCK])
    seconds[np.isnat(times)] = np.nan
    return seconds, _KINDS[times.dtype.kind]


def one_in_seconds(value: Any) -> tuple[Any, Kind]:
    """A date or duration in seconds; anything else as it is."""
    if not is_time(type(value)):
        return value, "number"
    seconds, kind = in_seconds(np.array([_numpy_time(value)]))
    return seconds.item(), kind


def _typed(objects: np.ndarray) -> np.ndarray:
    """Objects, of which some are dates or durations, as an array of NumPy's type for them."""
    is_present = [is_time(type(value)) and value == value for value in objects]
    present = [_numpy_time(value) for value in objects[is_present]]
    others = objects[np.logical_not(is_present)]
    if len(set(map(type, present))) > 1 or not all(map(_is_missing, others)):
        raise TypeError(
            "A column mixes dates, durations and other values. Give each column one type."
        )
    typed = np.array(present or [np.datetime64("NaT", "s")])
    times = np.full(len(objects), "NaT", typed.dtype)
    times[is_present] = typed
    return times


def _is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA will not say.
    return value is None or str(value == value) != "True"


def _numpy_time(value: Any) -> np.datetime64 | np.timedelta64:
    value = getattr(value, "start_time", value)
    if hasattr(value, "to_numpy"):  # pandas' own conversion keeps nanoseconds
        return value.to_numpy()
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return np.timedelta64(value)
    if getattr(value, "tzinfo", None):
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value)
