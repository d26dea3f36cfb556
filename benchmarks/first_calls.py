"""The seconds that a first fit and query take with an empty cache, compiling included."""

import os
import subprocess
import sys
import tempfile

PROGRAM = """
import time, numpy as np, kernsmooth as ks
rng = np.random.default_rng(0)
X = rng.normal(size=(100_000, {n_features}))
y = np.sin(2 * X).sum(axis=1) + rng.normal(size=len(X))
start = time.perf_counter()
ks.{call}
print(f"{{time.perf_counter() - start:.1f}}", end="")
"""
REGRESSOR = "BinnedLocalLinearRegressor"
CALLS = {
    "`BinnedKDE`": "BinnedKDE().fit(X).pdf(X[:1000])",
    "The regressor": f"{REGRESSOR}().fit(X, y).predict(X[:1000])",
    "`AsymmetricKDE`": "AsymmetricKDE().fit(X).pdf(X[:1000])",
    "An adaptive density": "BinnedKDE(bandwidth='adaptive').fit(X).pdf(X[:1000])",
    "An adaptive regression": f"{REGRESSOR}(bandwidth='adaptive').fit(X, y).predict(X[:1000])",
    '`loss="bisquare"`': f"{REGRESSOR}(loss='bisquare').fit(X, y).predict(X[:1000])",
    '`loss="log_loss"`': f"{REGRESSOR}(loss='log_loss').fit(X, y > 0).predict(X[:1000])",
    "`ConditionalKDE`": "ConditionalKDE().fit(X, y).predict(X[:1000])",
    "`DensityOutlierDetector`": "DensityOutlierDetector().fit(X).predict(X[:1000])",
}


def seconds(call, n_features):
    command = [sys.executable, "-c", PROGRAM.format(call=call, n_features=n_features)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return subprocess.check_output(command, env=environment, text=True)


if __name__ == "__main__":
    print("| Seconds | 1 feature | 2 | 3 |\n|---|--:|--:|--:|")
    for number, (name, call) in enumerate(CALLS.items()):
        cells = [seconds(call, n_features) for n_features in (1, 2, 3)[: 3 if number < 3 else 1]]
        print("|", name, "|", " | ".join([*cells, "", ""][:3]), "|", flush=True)
