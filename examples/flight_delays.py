"""Search the bandwidth for the arrival delays of 327,346 flights, and plot the result."""

import time
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt
from sklearn.model_selection import GridSearchCV

from kernsmooth import BinnedKDE
from kernsmooth.plotting import BandwidthDisplay, DensityDisplay

delays = np.loadtxt(
    Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1, usecols=[2], ndmin=2
)

start = time.perf_counter()
search = GridSearchCV(BinnedKDE(), {"bandwidth": np.geomspace(0.5, 30, 20)}).fit(delays)
seconds = time.perf_counter() - start
print(f"Best bandwidth: {search.best_params_['bandwidth']:.2f} minutes")
print(f"Searched 20 bandwidths x 5 folds on {len(delays):,} flights in {seconds:.2f} s")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
DensityDisplay.from_estimator(search, ax=left)
BandwidthDisplay.from_estimator(search, ax=right)
left.set_xlabel("Arrival delay (minutes)")
right.set_xlabel("Bandwidth (minutes)")
figure.savefig("flight_delays.png")
print("Saved flight_delays.png")
