"""Turning what users pass into clean arrays and numbers, or saying why it cannot be done."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from kernsmooth._core.checks import check_choice, require_finite
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._loops.jit import Floats


@contextmanager
def unchanged_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Put the estimator back as it was if fitting fails or is interrupted."""
    before = vars(estimator).copy()
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def require_fitted(estimator: BaseEstimator) -> None:
    if "n_effective_" not in vars(estimator):
        name = type(estimator).__name__
        raise NotFittedError(f"This {name} instance is not fitted yet. Call 'fit' first.")


def _refuse_non_numbers(values: Any, name: str) -> None:
    """Refuse what a cast to float would accept, and get wrong."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Drop or fill those rows first.")
    if isinstance(values, list | tuple):
        values = np.asarray(values)
    dtypes: Any = getattr(values, "dtypes", getattr(values, "dtype", None))
    for dtype in list(dtypes) if hasattr(dtypes, "__len__") and np.ndim(dtypes) else [dtypes]:
        kind = getattr(dtype, "kind", None)
        if kind in ("f", "i", "u", "b"):
            continue
        if kind == "O":  # objects, such as categories, may be anything
            types = set(map(type, np.asarray(values, dtype=object).flat))
            kind = "M" if types & {np.datetime64, np.timedelta64} else "U" if str in types else kind
        if kind in ("M", "m") or str(dtype).startswith(("Date", "Duration", "Time")):
            raise TypeError(
                f"{name} holds datetimes or durations, whose unit can differ between calls. "
                "Convert them to numbers in a unit of your choice, such as seconds."
            )
        if kind in ("U", "S", "T") or str(dtype) in ("str", "string", "String"):
            raise ValueError(f"{name} holds text. Convert it to numbers, or encode it first.")


def _is_clean(values: Any, ndim: int) -> bool:
    return (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and values.ndim == ndim
        and values.size > 0
        and values.flags.aligned
    )


def _plain(array: Floats) -> Floats:
    return np.require(array, requirements=["ALIGNED", "ENSUREARRAY"])


def check_points(estimator: BaseEstimator, X: ArrayLike, *, reset: bool = False) -> Floats:
    """`X` as a 2-D float64 array, maybe the caller's own. Finiteness is left to a later pass."""
    if not reset:
        require_fitted(estimator)
    points: Any = X
    if _is_clean(X, 2) and not hasattr(estimator, "feature_names_in_"):
        # scikit-learn would find nothing, and take longer over it than a small fit takes.
        if reset:
            estimator.n_features_in_ = points.shape[1]
        if points.shape[1] == estimator.n_features_in_:
            return points
    if hasattr(X, "__dask_graph__"):  # scikit-learn would not see a lazy frame's column names
        X = points.compute()
    _refuse_non_numbers(X, "X")
    points = validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    return _plain(points)


def check_table(X: ArrayLike) -> Floats:
    """Like `check_points`, for rows that no estimator's features are to be checked against."""
    points: Any = X
    if not _is_clean(X, 2):
        _refuse_non_numbers(X, "X")
        points = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    return _plain(points)


def check_column(values: ArrayLike, name: str, n_rows: int) -> Floats:
    """One float64 for each row."""
    column: Any = values
    if not _is_clean(values, 1):
        _refuse_non_numbers(values, name)
        column = check_array(
            values, dtype=np.float64, ensure_2d=False, ensure_all_finite=False, input_name=name
        )
        column = _plain(column_or_1d(column, warn=True) if name == "y" else column)
    if column.shape != (n_rows,):
        raise ValueError(
            f"{name} has shape {column.shape}, but X has {n_rows} rows. Pass one value per row."
        )
    return column


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        return np.full(n_rows, float(sample_weight))
    return check_column(sample_weight, "sample_weight", n_rows)


def check_sample(
    points: Floats,
    sample_weight: ArrayLike | None,
    weighting: str = "auto",
    y: ArrayLike | None = None,
) -> Sample:
    """The rows that have weight, with their totals."""
    check_choice("weighting", weighting, ("auto", "counts", "relative"))
    weights = check_weights(sample_weight, len(points))
    responses = None if y is None else check_column(y, "y", len(points))
    sample = weighted_sample(points, weights, responses, weighting)
    if len(sample.points) < len(points):  # no later pass will see the dropped rows
        require_finite(points, "X")
        if responses is not None:
            require_finite(responses, "y")
    return sample


def check_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_shares(name: str, value: ArrayLike, *, closed: bool) -> Floats:
    """A scalar or 1-D array of probabilities, which may be 0 or 1 only if `closed`."""
    shares = np.asarray(value, dtype=np.float64)
    low, high = shares.min(initial=0.5), shares.max(initial=0.5)
    if not (0 <= low <= high <= 1 if closed else 0 < low <= high < 1) or shares.ndim > 1:
        span = "from 0 to 1" if closed else "strictly between 0 and 1"
        raise ValueError(f"{name} must be a number, or a 1-D array of numbers, {span}.")
    return shares


def check_bandwidth(bandwidth: Any, n_features: int, selectors: Collection[str]) -> Floats | str:
    """A selector's name, or one positive number for each feature."""
    if isinstance(bandwidth, str):
        return check_choice("bandwidth", bandwidth, selectors, "a positive number or ")
    is_ragged = isinstance(bandwidth, list | tuple) and any(map(np.ndim, bandwidth))
    values = np.array(None if is_ragged else bandwidth)
    if values.dtype.kind not in "fiu" or not all(0 < v < math.inf for v in values.flat):
        raise ValueError(
            f"bandwidth must be positive and finite, or a selector's name; got {bandwidth!r}."
        )
    if values.shape not in ((), (n_features,)):
        raise ValueError(
            f"bandwidth has shape {values.shape}, but X has {n_features} feature(s). "
            "Pass one number, or one for each feature."
        )
    return np.full(n_features, values, dtype=np.float64)


def check_intervals(name: str, intervals: Any, n_features: int) -> Floats:
    """`(low, high)` or one such pair per feature, as (n_features, 2) with open ends infinite."""
    form = f"{name} must be (low, high), or one such pair for each of the {n_features} feature(s)"
    try:
        is_one_pair = intervals is None or all(np.ndim(end) == 0 for end in intervals)
        pairs = [intervals] * n_features if is_one_pair else intervals
        ends = np.array(
            [
                (-np.inf if low is None else low, np.inf if high is None else high)
                for low, high in ((None, None) if pair is None else pair for pair in pairs)
            ],
            dtype=np.float64,
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{form}; got {intervals!r}.") from error
    if ends.shape != (n_features, 2) or not (ends[:, 0] < ends[:, 1]).all():
        raise ValueError(f"{form}, with low below high; got {intervals!r}.")
    return ends


def feature_labels(estimator: BaseEstimator) -> list[str]:
    """How messages and plots name the features."""
    names = getattr(estimator, "feature_names_in_", None)
    return [f"x{i}" for i in range(estimator.n_features_in_)] if names is None else list(names)
