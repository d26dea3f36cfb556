"""Find the flights whose two delays fit together worst, by their leave-one-out density."""

from pathlib import Path

import numpy as np

from kernsmooth import BinnedKDE
from kernsmooth.plotting import DensityDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
departure, arrival = flights[flights[:, 1] <= 120, 1:].T
X = np.column_stack([departure, arrival - departure])

density = BinnedKDE(bandwidth=[2, 4]).fit(X)
scores = density.loo_score_samples(X)  # in sample, a lone row would vouch for itself
oddest = np.argsort(scores)[:5]
for (late, lost), score in zip(X[oddest], scores[oddest], strict=True):
    print(f"left {late:+4.0f} min, then {lost:+4.0f} min on the way: log density {score:.1f}")

limits = [(-50, 125), (-120, 210)]
display = DensityDisplay.from_estimator(density, X, coverages=[0.5, 0.9, 0.99], limits=limits)
display.ax_.scatter(*X[oddest].T, marker="x", color="C3")
display.ax_.set(xlabel="Departure delay (minutes)", ylabel="Time lost on the way (minutes)")
display.figure_.savefig("anomaly_scores.png")
