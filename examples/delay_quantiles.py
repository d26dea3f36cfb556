"""Draw quantile curves of flights' delay through the day, and check them on held-out flights."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split

from kernsmooth import ConditionalKDE
from kernsmooth.plotting import QuantileDisplay

flights = np.loadtxt(Path(__file__).with_name("flights.csv.gz"), delimiter=",", skiprows=1)
hours, new_hours, delays, new_delays = train_test_split(
    flights[:, :1] / 60, flights[:, 2], random_state=0
)

model = ConditionalKDE().fit(hours, delays)
levels = [0.1, 0.5, 0.75, 0.9, 0.95]
below = (new_delays[:, None] < model.predict(new_hours, levels)).mean(axis=0)
print(f"Shares of held-out flights below the curves at {levels}: {below.round(3)}")
for hour, on_time in zip((7, 19), model.cdf([[7], [19]], [60, 60]), strict=True):
    print(f"A flight at {hour}:00 is over an hour late with chance {1 - on_time:.1%}")

display = QuantileDisplay.from_estimator(model, hours, delays, levels)
display.ax_.set(xlabel="Scheduled departure (hour)", ylabel="Arrival delay (minutes)")
display.figure_.savefig("delay_quantiles.png")
