"""Tell grape varieties apart with one density for each class, and Bayes' rule."""

import numpy as np
from matplotlib import pyplot as plt
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from kernsmooth import BinnedKDE
from kernsmooth.plotting import DensityDisplay

wine = load_wine()
features = ["alcohol", "flavanoids"]
X = wine.data[:, [wine.feature_names.index(name) for name in features]]
X_train, X_test, y_train, y_test = train_test_split(X, wine.target, random_state=0)

densities = [BinnedKDE(whiten=True).fit(X_train[y_train == label]) for label in range(3)]
log_joint = [density.score_samples(X_test) + np.log(density.n_effective_) for density in densities]
print(f"Accuracy: {np.mean(np.argmax(log_joint, axis=0) == y_test):.0%} of {len(y_test)} wines")

figure, ax = plt.subplots(layout="constrained")
for label, density in enumerate(densities):
    DensityDisplay.from_estimator(
        density, coverages=[0.5, 0.9], ax=ax, color=f"C{label}", label=wine.target_names[label]
    )
    ax.scatter(*X_test[y_test == label].T, s=15, color=f"C{label}")
ax.set(xlabel=features[0], ylabel=features[1], xlim=(10.8, 15.2), ylim=(0, 4.6))
figure.savefig("bayes_classifier.png")
