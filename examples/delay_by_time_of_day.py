"""Tune a smoother in a pipeline, and plot flights' delay against their time of departure."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kernsmooth import BinnedLocalLinearRegressor
from kernsmooth.plotting import SmootherDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
minutes, delays = flights[:, :1], flights[:, 2]

pipeline = make_pipeline(FunctionTransformer(lambda X: X / 60), BinnedLocalLinearRegressor())
grid = {"binnedlocallinearregressor__bandwidth": np.geomspace(0.1, 4, 12)}
# The same flight leaves at the same minute each day, so whole minutes are held out together.
search = GridSearchCV(pipeline, grid, cv=GroupKFold()).fit(minutes, delays, groups=minutes[:, 0])
print(f"Best bandwidth: {search.best_estimator_[-1].bandwidth_[0]:.2f} hours")

display = SmootherDisplay.from_estimator(search, coverage=0.95)
display.ax_.set(xlabel="Scheduled departure (hour)", ylabel="Mean arrival delay (minutes)")
display.figure_.savefig("delay_by_time_of_day.png")
