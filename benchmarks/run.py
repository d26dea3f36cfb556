"""Print every ratio, with the error of both sides, and mark those that fall short.

Usage: python benchmarks/run.py [group ...]
"""

import importlib
import sys
import warnings

from harness import report

GROUPS = [
    "density",
    "regression",
    "asymmetric",
    "density_selection",
    "adaptive_density",
    "regression_selection",
    "streaming",
    "many_features",
    "regression_adaptive",
    "regression_losses",
    "quantiles",
    "limits",
    "outliers",
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn about their grids
    for group in sys.argv[1:] or GROUPS:
        module = importlib.import_module(group)
        print(f"\n## {group}\n")
        report(module.jobs())
        if group == "streaming":
            module.print_sizes()
