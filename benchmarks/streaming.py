"""Streams and Dask. Run as a script, this streams 1e9 rows and prints its peak memory."""

import pickle
import subprocess
import sys

import dask.array as da
import numpy as np
from harness import Job

from kernsmooth import BinnedKDE

BANDWIDTH, N_BATCHES = 0.04, 1000


def normal_rows():
    return np.random.default_rng(0).normal(size=(10**7, 1))


def streamed(X):
    model, batches = BinnedKDE(bandwidth=BANDWIDTH), np.split(X, 10)
    for number in range(N_BATCHES):
        model.partial_fit(batches[number % 10])
    return model.pdf([[0]])


def jobs():
    X = normal_rows()
    yield Job(
        "1e9 rows in batches of 1e6",
        lambda: streamed(X),
        lambda: [BinnedKDE(bandwidth=BANDWIDTH).fit(X) for _ in range(N_BATCHES // 10)],
        "100 of our fits to 1e7",
        1 / 1.5,
    )
    rows = da.random.default_rng(0).normal(size=(10**8, 1), chunks=(5 * 10**6, 1)).persist()
    yield Job(
        "1e8 persisted rows, Dask's threads",
        lambda: BinnedKDE(bandwidth=BANDWIDTH).fit(rows),
        lambda: da.histogram(rows[:, 0], bins=1024, range=(-6, 6))[0].compute(),
        "dask.array.histogram",
        1.5,
    )


def print_sizes():
    subprocess.run([sys.executable, __file__], check=True)
    size = len(pickle.dumps(BinnedKDE().fit(normal_rows())))
    print(f"BinnedKDE() fitted to 1e7 rows pickles to {size / 1e6:.2f} MB (target 1)")


if __name__ == "__main__":
    streamed(normal_rows())
    with open("/proc/self/status") as status:  # ru_maxrss would carry over the parent's peak
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(f"Streaming 1e9 rows peaks at {peak / 1e3:.0f} MB resident (target 500)")
