"""Turning what users pass into clean arrays and numbers, or saying why it cannot be done."""

import math
import warnings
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
from kernsmooth._estimators.containers import as_numbers, header_of, is_lazy, unlabelled
from kernsmooth._estimators.times import Kind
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
    if "n_features_in_" not in vars(estimator):
        name = type(estimator).__name__
        raise NotFittedError(f"This {name} instance is not fitted yet. Call 'fit' first.")


def _is_clean(values: Any, ndim: int) -> bool:
    return (
        type(values) is np.ndarray
        and values.dtype == np.float64
        and values.ndim == ndim
        and values.size > 0
        and values.flags.aligned
    )


def check_points(estimator: BaseEstimator, X: ArrayLike, *, reset: bool = False) -> Floats:
    """`X` as a 2-D float64 array, maybe the caller's own. Finiteness is left to a later pass.

    Dates and durations become seconds. `reset` notes the features' number, names and kinds.
    """
    points = _checked_features(estimator, X, reset)
    if reset and points.shape[1] > 4 * len(points) + 8:  # wider than any sample worth smoothing
        warnings.warn(
            f"X has {len(points)} row(s) of {points.shape[1]} features. Each row must be one "
            "observation: if they are in the columns, as SciPy has them, pass X.T.",
            stacklevel=2,
        )
    return points


def check_header(estimator: BaseEstimator, X: Any, *, reset: bool = False) -> int:
    """Check the features of a Dask collection, as `check_points` would; return their number."""
    return _checked_features(estimator, header_of(unlabelled(X)), reset).shape[1]


def _checked_features(estimator: BaseEstimator, X: Any, reset: bool) -> Floats:
    if reset:
        vars(estimator).pop("_feature_kinds", None)
    else:
        require_fitted(estimator)
    if _is_clean(X, 2) and "feature_names_in_" not in vars(estimator):
        # scikit-learn would find nothing, and take longer over it than a small fit takes.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    if is_lazy(X):  # scikit-learn would not see a lazy frame's column names
        X = X.compute()
    numbers, kinds = as_numbers(X, "X")
    validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
    points = _as_floats(numbers, "X", estimator=estimator)
    if reset:
        estimator.n_features_in_ = points.shape[1]
    elif points.shape[1] != estimator.n_features_in_:
        raise ValueError(
            f"X has {points.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )
    if reset and kinds:
        estimator._feature_kinds = kinds
    for feature, kind in enumerate(kinds):
        require_kind(estimator, feature, kind, "X")
    return points


def _as_floats(numbers: Any, name: str, ndim: int = 2, estimator: Any = None) -> Floats:
    array = numbers
    if type(numbers) is np.ndarray and numbers.dtype.kind in "fiub":
        array = numbers.astype(np.float64, copy=False)
    if not _is_clean(array, ndim):
        options = {"ensure_2d": ndim == 2, "ensure_all_finite": False, "estimator": estimator}
        array = check_array(array, dtype=np.float64, input_name=name, **options)
    return np.require(array, requirements=["ALIGNED", "ENSUREARRAY"])


def check_values(estimator: BaseEstimator, X: Any) -> tuple[Floats, tuple[int, ...]]:
    """Like `check_points`, but with one feature `X` may be a scalar or 1-D too.

    Also returns the shape that the results should have.
    """
    require_fitted(estimator)
    X = X.compute() if is_lazy(X) else X
    if estimator.n_features_in_ > 1 or (ndim := len(np.shape(X))) > 1:
        points = check_points(estimator, X)
        return points, (len(points),)
    numbers, kinds = as_numbers(X if ndim else np.atleast_1d(X), "X")
    for kind in kinds:
        require_kind(estimator, 0, kind, "X")
    values = _as_floats(numbers, "X", ndim=1)
    return values[:, None], values.shape if ndim else ()


def check_table(X: ArrayLike) -> Floats:
    """Like `check_points`, for rows that no estimator's features are to be checked against."""
    points: Any = X
    return points if _is_clean(X, 2) else _as_floats(as_numbers(X, "X")[0], "X")


def required_y(estimator: BaseEstimator, y: ArrayLike | None) -> ArrayLike:
    """`y`, or the error that scikit-learn's checks expect of a missing one."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    return y


def check_column(values: ArrayLike, name: str, n_rows: int) -> Floats:
    """One float64 for each row."""
    column: Any = values
    if not _is_clean(values, 1):
        numbers, kinds = as_numbers(column.compute() if is_lazy(values) else values, name)
        if kinds:
            raise TypeError(
                f"{name} holds dates or durations, which only X may. "
                "Convert them to numbers in a unit of your choice, such as seconds."
            )
        column = _as_floats(numbers, name, ndim=1)
        column = column_or_1d(column, warn=True) if name == "y" and column.ndim > 1 else column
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
        return check_choice("bandwidth", bandwidth, selectors, "a positive number, a duration or ")
    if isinstance(bandwidth, float) and 0 < bandwidth < math.inf:  # as in a search, at every fit
        return np.array([bandwidth] * n_features)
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


def feature_kinds(estimator: BaseEstimator) -> tuple[Kind, ...]:
    """What each feature was when the estimator was fitted: "number", "date" or "duration"."""
    return vars(estimator).get("_feature_kinds") or ("number",) * estimator.n_features_in_


def require_kind(estimator: BaseEstimator, feature: int, kind: Kind, name: str) -> None:
    """Numbers always do, as seconds. But numbers that were fitted may be in any unit."""
    if kind not in ("number", fitted := feature_kinds(estimator)[feature]):
        raise TypeError(
            f"{name} has a {kind} for feature {feature_labels(estimator)[feature]!r}, which was "
            f"given as {fitted}s. Pass {fitted}s for that feature."
        )
