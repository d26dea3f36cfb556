"""Calibration curves without bins: how often the event happens, by its predicted probability."""

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from kernsmooth import BinnedLocalLinearRegressor

X, y = make_classification(30_000, n_informative=2, n_redundant=10, random_state=42)
X_train, X_rest, y_train, y_rest = train_test_split(X, y, train_size=2000, random_state=0)
X_held, X_test, y_held, y_test = train_test_split(X_rest, y_rest, test_size=0.5, random_state=0)

grid = np.linspace(0, 1, 300)[:, None]
figure, axes = plt.subplots(figsize=(5, 4.5), layout="constrained")
axes.plot([0, 1], [0, 1], "k:")
for classifier in (LogisticRegression(), GaussianNB()):
    name = type(classifier.fit(X_train, y_train)).__name__
    held, tested = (classifier.predict_proba(rows)[:, [1]] for rows in (X_held, X_test))
    curve = BinnedLocalLinearRegressor(loss="log_loss", bandwidth="adaptive").fit(held, y_held)
    before, after = log_loss(y_test, tested), log_loss(y_test, curve.predict(tested))
    print(f"{name}: log loss {before:.3f}, and {after:.3f} through its calibration curve")
    axes.plot(grid, curve.predict(grid), label=name)
    axes.fill_between(grid[:, 0], *curve.predict_interval(grid).T, alpha=0.3)
axes.set(xlabel="Predicted probability", ylabel="Observed share")
axes.legend()
figure.savefig("calibration_curve.png")
print("Saved calibration_curve.png")
