"""How long do passengers wait once a flight is late? No wait is negative."""

from pathlib import Path

import numpy as np

from kernsmooth import BinnedKDE
from kernsmooth.plotting import DensityDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
waits = flights[flights[:, 1] > 0, 1:2] - 0.5  # the middle of each whole minute

ax = None
for label, options in {
    "no bound": {},
    "reflected at 0": {"bounds": (0, None)},
    "local linear at 0": {"bounds": (0, None), "boundary": "linear"},
}.items():
    density = BinnedKDE(bandwidth=4, **options).fit(waits)
    below_zero, median = density.cdf([[0]])[0], density.ppf(0.5)
    print(f"{label}: {below_zero:.1%} of the mass below zero, median {median:.1f} minutes")
    ax = DensityDisplay.from_estimator(density, limits=(-15, 90), ax=ax, label=label).ax_
ax.set_xlabel("Departure delay of late flights (minutes)")
ax.legend()
ax.figure.savefig("waiting_times.png")
