"""Print every ratio beside its target, with the error of both sides.

Usage: python benchmarks/run.py [group ...]
"""

import importlib
import os
import subprocess
import sys
import tempfile
import warnings

from harness import report

GROUPS = [
    "density",
    "regression",
    "asymmetric",
    "density_selection",
    "regression_selection",
    "streaming",
    "many_features",
    "awkward",
    "limits",
    "outliers",
]
FIRST_SEARCH = """
import time, numpy as np, kernsmooth, sklearn.model_selection as selection
X, start = np.random.default_rng(0).normal(size=(327_346, 1)), time.perf_counter()
selection.GridSearchCV(kernsmooth.BinnedKDE(), {"bandwidth": np.geomspace(0.03, 1, 20)}).fit(X)
print(f"{time.perf_counter() - start:.2f}", end="")
"""


def print_first_searches():
    with tempfile.TemporaryDirectory() as cache:
        command, environment = (
            [sys.executable, "-c", FIRST_SEARCH],
            os.environ | {"NUMBA_CACHE_DIR": cache},
        )
        cold, warm = (
            subprocess.check_output(command, env=environment, text=True) for _ in range(2)
        )
    print(f"The first search takes {cold} s with compiling (target 5), and {warm} s from the cache")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn about their grids
    for group in sys.argv[1:] or GROUPS:
        module = importlib.import_module(group)
        print(f"\n## {group}\n")
        report(module.jobs())
        if group == "density":
            print_first_searches()
        if group == "streaming":
            module.print_sizes()
