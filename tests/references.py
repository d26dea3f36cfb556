"""Real data, and values that R computed on them. `data/README.md` has the credits."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DATA = Path(__file__).parent / "data"
_ENTRIES = json.loads((DATA / "reference.json").read_text())


def load(name, *columns):
    path = (
        DATA.parents[1] / "examples/flights.csv.gz" if name == "flights" else DATA / f"{name}.csv"
    )
    return pd.read_csv(path)[list(columns)].to_numpy(float)


def for_entries(*prefixes):
    """Parametrise `entry` and its `data` over the quantities that start with a prefix."""
    cases = [
        pytest.param(entry, load(entry["dataset"], *entry["columns"]), id=entry["id"])
        for entry in _ENTRIES
        if entry["quantity"].startswith(prefixes)
    ]
    return pytest.mark.parametrize(("entry", "data"), cases)


def points_of(entry):
    return np.array(entry["points"], float).reshape(len(entry["points"]), -1)
