"""Reading the arrays and frames of other libraries, wherever a cast to float would be wrong."""

import datetime
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from kernsmooth._estimators.times import Kind, in_seconds, is_time


def unlabelled(values: Any) -> Any:
    """The NumPy or Dask array inside an xarray `DataArray`; anything else as it is."""
    return values.data if hasattr(type(values), "variable") else values


def is_lazy(values: Any) -> bool:
    """Whether `values` is a Dask collection, or a `DataArray` around one."""
    return hasattr(unlabelled(values), "__dask_graph__")


def header_of(X: Any) -> Any:
    """One row in memory, with the columns and kinds of a Dask collection. It may hold NaN."""
    if not hasattr(X, "columns"):
        return np.zeros((1, *X.shape[1:]), X.dtype)
    if any(dtype.kind == "O" for dtype in X.dtypes):  # categories and objects may be anything
        return X.head(1, npartitions=-1)
    return X._meta.reindex([0])


def as_numbers(values: Any, name: str) -> tuple[Any, tuple[Kind, ...]]:
    """`values` in a form that is safe to cast to float, and the kind of each column.

    There are no kinds if all columns hold numbers. Text and masked values are refused.
    """
    values = unlabelled(values)
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values. Drop or fill those rows first.")
    if issparse(values) or (isinstance(values, np.ndarray) and values.dtype.kind in "fiub"):
        return values, ()  # scikit-learn refuses sparse matrices, by name
    if _is_plain_pandas(values):  # other libraries take longer to look at it than a small fit takes
        return values.to_numpy(), ()
    columns, is_table = _columns_unless_numeric(values)
    if not columns:
        return values, ()
    numbers, kinds = zip(*(_column_as_numbers(column, name) for column in columns), strict=True)
    table = np.column_stack(numbers) if len(numbers) > 1 else numbers[0][:, None]
    return table if is_table else numbers[0], () if set(kinds) == {"number"} else kinds


def _is_plain_pandas(values: Any) -> bool:
    """Whether `values` is a frame or a series that holds only NumPy's types of number."""
    if nw.dependencies.is_pandas_dataframe(values):
        dtypes = values.dtypes.tolist()
    elif nw.dependencies.is_pandas_series(values):
        dtypes = [values.dtype]
    else:
        return False
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes)


def _columns_unless_numeric(values: Any) -> tuple[list[np.ndarray], bool]:
    """The columns, unless their types say that all are numbers; and whether `values` is 2-D."""
    if nw.dependencies.is_pandas_index(values):
        values = values.to_series()
    elif (arrow := nw.dependencies.get_pyarrow()) and isinstance(values, arrow.RecordBatch):
        values = arrow.table(values)
    native = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(native, nw.Series):
        return [] if _is_numeric(native.dtype) else [_to_numpy(native)], False
    if isinstance(native, nw.DataFrame):
        is_numeric = all(map(_is_numeric, native.schema.values()))
        return [] if is_numeric else list(map(_to_numpy, native.iter_columns())), True
    array = _as_array(values)
    if array.dtype.kind in "fiubc" or not array.ndim:
        return [], False
    if array.ndim > 2:
        raise ValueError(f"Found an array of {array.ndim} dimensions. Pass rows and columns.")
    return list(array.T) if array.ndim == 2 else [array], array.ndim == 2


def _is_numeric(dtype: Any) -> bool:
    return dtype.is_numeric() or dtype == nw.Boolean


def _to_numpy(column: Any) -> np.ndarray:
    # pandas would give these two as objects, if they can be missing.
    if column.dtype == nw.Date:
        return column.cast(nw.Datetime("ms")).to_numpy()
    return (column.cast(nw.Float64) if column.dtype == nw.Boolean else column).to_numpy()


def _as_array(values: Any) -> np.ndarray:
    array = np.asarray(values)
    if isinstance(values, list | tuple) and array.ndim == 2 and array.dtype.kind in "mM":
        return np.array([list(row) for row in values], object)  # NumPy gave all columns one type
    return array


def _column_as_numbers(column: np.ndarray, name: str) -> tuple[np.ndarray, Kind]:
    types = set(map(type, column)) if column.dtype == object else {column.dtype.type}
    if any(issubclass(each, str | bytes) for each in types):
        raise ValueError(
            f"{name} holds text. Convert it to numbers or to dates, or encode it first."
        )
    if datetime.time in types:
        raise TypeError(f"{name} holds times of day. Convert them to durations since midnight.")
    if any(map(is_time, types)):
        return in_seconds(column)
    options = {"ensure_2d": False, "ensure_all_finite": False, "ensure_min_samples": 0}
    return check_array(column, dtype=np.float64, input_name=name, **options), "number"
