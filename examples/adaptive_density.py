"""Compare a fixed and an adaptive bandwidth on the skewed departure delays of 5,000 flights."""

from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt

from kernsmooth import BinnedKDE

delays = np.loadtxt(
    Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1, usecols=[1], ndmin=2
)
X, held_out = np.split(np.random.default_rng(0).permutation(delays), [5000])
minutes = np.linspace(-30, 400, 2000)[:, None]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
heights, edges = np.histogram(held_out, np.r_[-30:20:2, 20:401:10] + 0.5)
left.stairs(
    heights / np.diff(edges) / len(held_out), edges, fill=True, color="0.88", label="other flights"
)
for bandwidth, line_width in (("auto", 0.8), ("adaptive", 1.8)):
    model = BinnedKDE(bandwidth=bandwidth).fit(X)
    score = model.score(held_out) / len(held_out)
    print(f"{bandwidth}: held-out log likelihood {score:.2f} a flight")
    left.plot(minutes, model.pdf(minutes), linewidth=line_width, label=f'"{bandwidth}"')
    right.plot(minutes, model.local_bandwidth(minutes), linewidth=line_width)
left.set(xlabel="Departure delay (minutes)", ylabel="Density", yscale="log", ylim=(1e-6, 0.2))
right.set(xlabel="Departure delay (minutes)", ylabel="Bandwidth (minutes)", yscale="log")
left.legend()
figure.savefig("adaptive_density.png")
print("Saved adaptive_density.png")
