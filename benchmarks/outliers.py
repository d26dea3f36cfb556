"""DensityOutlierDetector beside IsolationForest and LocalOutlierFactor.

Usage: python benchmarks/outliers.py    (ROC AUC and the share flagged; `run.py outliers` times)
"""

import warnings
from collections import defaultdict
from functools import partial

import numpy as np
from harness import Job
from outlier_designs import DESIGNS, correlated, real, simulated
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import robust_scale

from kernsmooth import BinnedKDE, DensityOutlierDetector

SIZES = {10: 300, 11: 1000, 12: 3000}  # by seed; the default was chosen on other seeds


def ours(X, estimator=None):
    return DensityOutlierDetector(estimator=estimator).fit(X).score_samples(X)


def forest(X):
    return IsolationForest(random_state=0).fit(X).score_samples(X)


def local_factor(X):
    """It needs features in like units, which the others do not."""
    return LocalOutlierFactor().fit(robust_scale(X)).negative_outlier_factor_


METHODS = {
    "Ours": ours,
    "Ours over `BinnedKDE()`": partial(ours, estimator=BinnedKDE()),
    'Ours over `"adaptive"`': partial(ours, estimator=BinnedKDE(bandwidth="adaptive")),
    "`IsolationForest`": forest,
    "`LocalOutlierFactor`": local_factor,
}


def aucs(X, is_odd):
    return [roc_auc_score(is_odd, -method(X)) for method in METHODS.values()]


def print_table(title, columns, results):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, values in results.items():
        print(f"| {name} |", " | ".join(f"{mean:.3f}" for mean in np.mean(values, axis=0)), "|")


def print_aucs():
    by_design, by_features, by_data = defaultdict(list), defaultdict(list), defaultdict(list)
    for seed, n_rows in SIZES.items():
        for design in DESIGNS:
            for n_features in (1, 2, 3, 4, 6, 10, 20):
                result = aucs(*simulated(design, n_rows, n_features, seed))
                by_features[n_features].append(result)
                if n_features <= 6:
                    by_design[design.__name__.replace("_", " ")].append(result)
        for name, X, is_odd in real(seed):
            by_data[name].append(aucs(X, is_odd))
    by_design["all"] = np.concatenate(list(by_design.values()))
    print_table("Design, 1 to 6 features", METHODS, by_design)
    print_table("Features", METHODS, by_features)
    print_table("Real rows", METHODS, by_data)


def new_share(n_rows, n_features, seed):
    X, _ = simulated(DESIGNS[seed % len(DESIGNS)], n_rows + 2000, n_features, seed)
    X = np.random.default_rng(seed).permutation(X)
    return np.mean(DensityOutlierDetector().fit(X[:n_rows]).predict(X[n_rows:]) == -1)


def print_shares():
    features, seeds = (1, 2, 6, 20), range(3 * len(DESIGNS))
    results = {
        n_rows: [[new_share(n_rows, n_features, seed) for n_features in features] for seed in seeds]
        for n_rows in (50, 300, 2000)
    }
    print_table("New rows flagged, of 0.05: rows", [f"{d} features" for d in features], results)


def jobs():
    for n_rows, n_features in [(10**5, 1), (10**5, 2), (10**5, 3), (10**4, 6), (10**4, 20)]:
        X, _ = simulated(correlated, n_rows, n_features, 0)
        name = f"outliers among {n_rows:,} x {n_features}"
        for peer, peer_name in (forest, "IsolationForest"), (local_factor, "LocalOutlierFactor"):
            yield Job(name, partial(ours, X), partial(peer, X), peer_name, 1.0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # LocalOutlierFactor warns of ties
    print_aucs()
    print_shares()
