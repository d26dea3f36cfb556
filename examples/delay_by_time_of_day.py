"""Tune a smoother in a pipeline, and plot flights' delay against their time of departure."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kernsmooth import BinnedLocalLinearRegressor
from kernsmooth.plotting import SmootherDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
minutes, delays = flights[:, :1], flights[:, 2]

pipeline = make_pipeline(FunctionTransformer(lambda X: X / 60), BinnedLocalLinearRegressor())
grid = {
    "binnedlocallinearregressor__bandwidth": np.geomspace(0.25, 4, 9),
    "binnedlocallinearregressor__degree": [0, 1, 2],
}
search = GridSearchCV(pipeline, grid, cv=KFold(shuffle=True, random_state=0)).fit(minutes, delays)
print("Best:", search.best_estimator_[-1])

display = SmootherDisplay.from_estimator(search, coverage=0.95)
display.ax_.set(xlabel="Scheduled departure (hour)", ylabel="Mean arrival delay (minutes)")
display.figure_.savefig("delay_by_time_of_day.png")
