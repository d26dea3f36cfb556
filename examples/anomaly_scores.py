"""Find the flights whose two delays fit together worst."""

from pathlib import Path

import numpy as np

from kernsmooth import DensityOutlierDetector
from kernsmooth.plotting import DensityDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
departure, arrival = flights[flights[:, 1] <= 120, 1:].T
X = np.column_stack([departure, arrival - departure])

detector = DensityOutlierDetector(contamination=0.0005)
is_outlier = detector.fit_predict(X) == -1
print(f"Flagged {is_outlier.sum()} of {len(X):,} flights. The oddest:")
scores = detector.score_samples(X)
for row in np.argsort(scores)[:5]:
    late, lost = X[row]
    print(f"left {late:+4.0f} min, then {lost:+4.0f} min on the way: log density {scores[row]:.1f}")

display = DensityDisplay.from_estimator(
    detector.estimator_, coverages=[0.5, 0.9, 0.99], limits=[(-50, 130), (-120, 210)]
)
display.ax_.scatter(*X[is_outlier].T, s=12, marker="x", color="C3", linewidths=0.8)
display.ax_.set(xlabel="Departure delay (minutes)", ylabel="Time lost on the way (minutes)")
display.figure_.savefig("anomaly_scores.png")
