"""Fit a Parquet data set that is larger than the memory that the fit may take."""

import tempfile
import tracemalloc

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.diagnostics import ProgressBar

from kernsmooth import BinnedKDE

N_FILES, ROWS_PER_FILE, ALLOWED_BYTES = 60, 500_000, 64e6

with tempfile.TemporaryDirectory() as folder:
    rng = np.random.default_rng(0)
    for number in range(N_FILES):
        batch = pd.DataFrame({"seconds": rng.gamma(3, size=ROWS_PER_FILE)})
        batch.to_parquet(f"{folder}/{number}.parquet", use_dictionary=False)
    BinnedKDE().fit(batch)  # compiles the loops, so that only the fit is measured below

    latencies = dd.read_parquet(folder)
    tracemalloc.start()
    with ProgressBar(), dask.config.set(num_workers=2):  # each worker holds one file at a time
        density = BinnedKDE().fit(latencies)
    peak = tracemalloc.get_traced_memory()[1]

data_bytes = 8 * density.n_effective_
print(f"Fitted {data_bytes / 1e6:.0f} MB of rows with {peak / 1e6:.0f} MB of allocations")
print(f"Bandwidth {density.bandwidth_[0]:.4f} s; 99th percentile {density.ppf(0.99):.3f} s")
assert peak < ALLOWED_BYTES < data_bytes
