"""Quantile curves beside spline quantile regression and boosting.

Run it for the study of pinball loss; `run.py quantiles` times the jobs.
"""

import warnings

import numpy as np
from harness import Job
from quantile_designs import DESIGNS, LEVELS, QUERIES, boosted_quantiles, spline_quantiles
from scipy import stats

from kernsmooth import ConditionalKDE

SAMPLES = {1_000: 8, 20_000: 2}  # how many are drawn of each size


def our_quantiles(X, y, queries):
    return ConditionalKDE().fit(X, y).predict(queries, LEVELS)


def jobs():
    queries = np.random.default_rng(1).random((100_000, 1))
    queries[: len(QUERIES), 0] = QUERIES
    for name in ("Wave, growing noise", "Skew that turns round", "Fork"):
        design = DESIGNS[name]
        X, y = design.draw(10**6, 0)
        yield Job(
            f"Three quantiles, 1e6 rows, 1e5 queries: {name.lower()}",
            lambda X=X, y=y: our_quantiles(X, y, queries),
            lambda X=X, y=y: boosted_quantiles(X, y, queries),
            "HistGradientBoostingRegressor",
            50,
            lambda *both, d=design: [d.excess_loss(side[: len(QUERIES)]) for side in both],
        )


def print_study():
    """Our pinball loss above the true quantiles', over each peer's."""
    print("| Design | Rows | Over splines' | Over boosting's |\n|---|--:|--:|--:|")
    methods, ratios = (our_quantiles, spline_quantiles, boosted_quantiles), []
    for name, design in DESIGNS.items():
        for n_rows, count in SAMPLES.items():
            samples = [design.draw(n_rows, 100 + seed) for seed in range(count)]
            ours, *peers = (
                np.mean([design.excess_loss(method(X, y, QUERIES[:, None])) for X, y in samples])
                for method in methods
            )
            ratios.append(ours / np.array(peers))
            print(
                f"| {name} | {n_rows:,} | {ratios[-1][0]:.2f} | {ratios[-1][1]:.3f} |", flush=True
            )
    print("| Geometric mean | | {:.2f} | {:.3f} |".format(*stats.gmean(ratios)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the spline fits often stop at their limit of iterations
    print_study()
