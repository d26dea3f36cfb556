"""How far the main jobs are from what the machine and scikit-learn allow, and how they scale."""

import peers
from harness import Job
from peers import BANDWIDTHS, noisy_curve, normal

from kernsmooth import BinnedKDE, BinnedLocalLinearRegressor


def searches():
    for size in ("1e3", "1e4", "1e6"):
        X = normal(int(float(size)))
        calls = (lambda m=model, X=X: peers.search(m, X) for model in (BinnedKDE(), peers.Idle()))
        yield Job(f"density search, n = {size}", *calls, "do-nothing estimator", 0)
    y = noisy_curve(X)
    models = BinnedLocalLinearRegressor(), peers.Idle()
    calls = (lambda model=model: peers.search(model, X, y) for model in models)
    yield Job("regression search, n = 1e6", *calls, "do-nothing estimator", 0)


def jobs():
    yield from searches()
    for n_features in (1, 2, 3):
        X, h = normal(10**7, n_features), BANDWIDTHS[n_features]
        y = noisy_curve(X)

        def density(n_rows, X=X, h=h):
            return BinnedKDE(bandwidth=h).fit(X[:n_rows]).score_samples(X[: n_rows // 10])

        def regression(n_rows, X=X, y=y, h=h):
            model = BinnedLocalLinearRegressor(bandwidth=h).fit(X[:n_rows], y[:n_rows])
            return model.predict(X[: n_rows // 10])

        name = f"density fit, {n_features}-D, n = 1e7"
        yield Job(name, lambda X=X, h=h: BinnedKDE(bandwidth=h).fit(X), X.sum, "one read", 0)
        for job in (density, regression):
            name = f"{job.__name__}, {n_features}-D, 1e7 rows and 1e6 queries"
            calls = (lambda job=job, n=n: job(n) for n in (10**7, 10**6))
            yield Job(name, *calls, "a tenth of each", 1 / 12)
