"""When do badly delayed flights really leave? A period of 24 joins midnight to midnight."""

from pathlib import Path

import numpy as np

from kernsmooth import BinnedKDE
from kernsmooth.plotting import DensityDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
scheduled, delays = flights[:, :1], flights[:, 1]
hours = (scheduled + delays[:, None]) / 60  # beyond 24 for those that slipped past midnight

ax = None
for label, rows in {"on time": delays <= 0, "over two hours late": delays > 120}.items():
    density = BinnedKDE(bandwidth=0.5, period=24).fit(hours[rows])
    print(f"{label}: {density.cdf([[4]])[0]:.1%} leave between midnight and four")
    ax = DensityDisplay.from_estimator(density, ax=ax, label=label).ax_
ax.set(xlabel="Hour of departure", xticks=range(0, 25, 3))
ax.legend()
ax.figure.savefig("delays_around_the_clock.png")
