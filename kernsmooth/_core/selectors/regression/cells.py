"""Cutting a table down to the few thousand rows that a search can afford to smooth repeatedly."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.description.groups import Groups
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._core.regression.polynomial import n_terms
from kernsmooth._core.selectors.regression.table import Table
from kernsmooth._loops.jit import Floats

# For one, two and three features:
_CELLS_PER_BANDWIDTH = (5.0, 2.0, 1.5)
_NARROWEST = (1.5, 0.8, 0.75)  # bandwidth, in cells
_MOST_CELLS = (2**15, 2**12, 2**12)
_WIDEST = 128  # bandwidth, in cells
_WIDEST_CELL = 0.7  # in the table's units
_FEW_ROWS = 128  # for each feature: not worth pooling
_MOST_ROWS, _MOST_ENTRIES = 2048, 18_000  # of a subsample, and of its design matrix


class Cells(NamedTuple):
    """Groups, and the Gaussian bandwidths that they can judge."""

    rows: Groups
    floors: Floats
    ceilings: Floats
    share: float = 1.0  # of the table's weight, in a subsample
    is_cramped: bool = False  # finer cells were wanted, but would be too many


def cells_for(table: Table, bandwidth: Floats, detail: float = 1.0) -> Cells:
    """For bandwidths near this one. With more `detail`, cells are finer and used later."""
    rows, index = table.rows, table.n_features - 1
    if table.n_features > MOST_BINNED_FEATURES:
        return _subsample(table)
    if rows.size <= min(_FEW_ROWS * table.n_features * detail**2, _MOST_ROWS):
        return Cells(rows, table.floors, table.ceilings)
    wanted = bandwidth / (_CELLS_PER_BANDWIDTH[index] * detail)
    wanted = np.where(table.has_levels, table.floors, wanted)
    # Whole half octaves, so that a stream and a single fit cut the same cells.
    widths = 2 ** (np.floor(2 * np.log2(np.minimum(wanted, _WIDEST_CELL))) / 2)
    most, is_cramped = _MOST_CELLS[index] * detail ** (2 * index), False
    while True:
        rows = table.rows.in_cells(widths)
        if rows.size <= most:
            break
        rows = rows.take(np.argsort(-rows.weights)[: _n_needed(rows, table)])
        if rows.size <= most:
            break
        excess = np.log2(rows.size / most) / table.n_features
        widths, is_cramped = widths * 2 ** (np.ceil(2 * excess) / 2), True
    floors = np.where(widths > table.steps, _NARROWEST[index] * widths, 0.0)
    floors = floors.clip(table.floors, table.ceilings)
    ceilings = table.ceilings if index else np.minimum(table.ceilings, _WIDEST * detail * widths)
    return Cells(rows, floors, np.maximum(ceilings, floors), 1.0, is_cramped)


def _n_needed(rows: Groups, table: Table) -> int:
    """How many of the heaviest cells hold nearly all the weight. Long tails would take the rest."""
    totals = np.cumsum(-np.sort(-rows.weights))
    return int(totals.searchsorted(totals[-1] * (0.85 if table.has_tails else 0.999))) + 1


def _subsample(table: Table) -> Cells:
    """Rows at even steps along a slant, so that their units and order are of no account."""
    rows = table.rows
    size = min(rows.size, _MOST_ROWS, _MOST_ENTRIES // n_terms(table.n_features, table.degree))
    steps = (2 * np.arange(size, dtype=np.int64) + 1) * rows.size // (2 * size)
    some = rows.take(rows.slanting_order()[steps])
    return Cells(some, table.floors, table.ceilings, some.weights.sum() / rows.weights.sum())
