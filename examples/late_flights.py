"""The share of flights that arrive late, by how late they left, with its 95% band."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt

from kernsmooth import BinnedLocalLinearRegressor

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
departure_delay, is_late = flights[:, [1]], flights[:, 2] > 15

model = BinnedLocalLinearRegressor(loss="log_loss", bandwidth="adaptive")
model.fit(departure_delay, is_late)

some = np.array([[-10], [0], [15], [30], [45], [90]])
for [minutes], share, (low, high) in zip(
    some, model.predict(some), model.predict_interval(some), strict=True
):
    print(f"Leaving {minutes:3d} minutes late: {share:6.1%} arrive late ({low:.1%} to {high:.1%})")

grid = np.linspace(-35, 90, 500)[:, None]
figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
axes.plot(grid, model.predict(grid))
axes.fill_between(grid[:, 0], *model.predict_interval(grid).T, alpha=0.3)
axes.set(xlabel="Departure delay (minutes)", ylabel="Share over 15 minutes late on arrival")
figure.savefig("late_flights.png")
print("Saved late_flights.png")
