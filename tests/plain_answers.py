"""What a random case should answer, and how nearly the manual promises that it does."""

from functools import cache

import naive
import naive_asymmetric
import numpy as np
from samples import FAR_TOLERANCE, NEAR_TOLERANCE, REGRESSION_TOLERANCE, is_binned

from kernsmooth import AsymmetricKDE
from kernsmooth import BinnedLocalLinearRegressor as Regressor

EXACT = 1e-9
INTEGRATED_TOLERANCE = {1: 1e-3, 2: 1e-2, 3: 1e-2}
OTHER_KERNELS_REGRESSION_TOLERANCE = {1: 1e-3, 2: 2e-2, 3: 2e-2}
TIED = {"ties", "spike", "sentinel", "huge sentinel"}
MOST_TERMS = 3e5  # in the plain sum at one query


def circuits(case):
    """Each feature's period, or twice the distance between its bounds, or infinity."""
    periods = np.array(case.options.get("period", [None] * case.n_features), float)
    return np.fmin(periods, 2 * (case.box[1] - case.box[0]))


def n_turns(case, bandwidth):
    """How many circuits the plain sum must take on each side."""
    reach = 25 if case.options["kernel"] == "exponential" else 8
    # Far along one axis, a skewed kernel is highest many images away along another.
    reach *= 40 if case.has_matrix else 1
    return 1 + int((reach * bandwidth / circuits(case)).max())


def has_few_images(case):
    lengths, given = circuits(case), case.options["bandwidth"]
    if case.selects:
        bandwidth = np.where(np.isinf(lengths), 1, lengths / 4)
    else:
        bandwidth = np.sqrt(np.diag(given)) if case.has_matrix else given
    n_images = (2 * n_turns(case, bandwidth) + 1) ** np.isfinite(lengths).sum()
    n_images *= 2 ** np.isfinite(case.box).any(axis=0).sum()
    return n_images * (len(case.X) + 2000) * (5 if case.has_integrated_promise else 1) <= MOST_TERMS


def has_formula(case):
    """Whether plain NumPy gives the answer, to the digits that are promised, in a moment."""
    if case.kind is AsymmetricKDE:
        is_small = len(case.X) <= 40 and np.abs(case.X).max() <= 1e3
        return is_small and not (case.rows[:, None] == case.box).any()
    if "whiten" in case.options:  # rounding a nearly singular matrix changes the plain sum
        scaled = case.rows - np.average(case.X, axis=0, weights=case.weights)
        scaled = scaled * np.sqrt(case.weights[case.weights > 0, None])
        scaled /= np.linalg.norm(scaled, axis=0) + 1e-300
        if len(scaled) <= case.n_features or np.linalg.cond(scaled) > 100:
            return False
    return "boundary" not in case.options and has_few_images(case)


def has_promise(case):
    """Whether something is promised, and there is an answer from elsewhere to hold it to."""
    if case.shape in TIED and not (case.is_gaussian or case.is_exact):
        return False
    if case.kind is AsymmetricKDE and not case.is_exact:
        return case.shape not in ("ties", "spike")  # so few values are not condensed
    if "boundary" in case.options:
        return case.stratum.group == "gaussian"
    return has_formula(case)


@cache
def plain_regression(case):
    """The textbook fits, and whether each query is supported."""
    rows, bandwidth = case.taking(case.weights > 0), case.model.bandwidth_
    origin, count = np.zeros(case.n_features), n_turns(case, bandwidth)
    turns = naive.images(origin, period=case.options.get("period"), count=count)
    X = np.concatenate(case.wrapped(rows.X) + turns[:, None])
    y, weights = np.tile(rows.y, len(turns)), np.tile(rows.weights, len(turns))
    smoother = bandwidth, case.options["degree"], case.options["kernel"], weights
    return naive.local_fit(X, y, case.wrapped(case.queries), *smoother)


def plain_asymmetric_density(case):
    rows, options = case.taking(case.weights > 0), case.options
    weights = rows.weights / rows.weights.sum() * case.model.n_effective_
    bounds = options.get("bounds", [(None, None)] * case.n_features)
    terms, masses = 1.0, 1.0
    for feature, bandwidth in enumerate(case.model.bandwidth_):
        kernels = rows.X[:, feature], weights, options["method"], bandwidth, options["kernel"]
        terms *= naive_asymmetric.kernel_matrix(case.queries[:, feature], *kernels, bounds[feature])
        masses *= naive_asymmetric.row_masses(*kernels, bounds[feature])
    return terms @ weights / (masses @ weights)


@cache
def plain_log_density(case):
    """By the formula; failing that by the exact path, which the case itself does not take."""
    if not has_formula(case):
        assert not case.is_exact and (case.kind is AsymmetricKDE or is_binned(case.model))
        return case.fixed.having(binning="exact").model.score_samples(case.queries)
    if case.kind is AsymmetricKDE:
        with np.errstate(divide="ignore"):
            return np.log(plain_asymmetric_density(case))
    options, model = case.options, case.model
    domain = {name: options[name] for name in ("bounds", "period") if name in options}
    domain["count"] = n_turns(case, model.bandwidth_)
    bandwidth = model.bandwidth_matrix_ if case.has_matrix else model.bandwidth_
    kernel = options["kernel"]
    return naive.log_density(case.X, case.queries, bandwidth, kernel, case.weights, **domain)


def regression_errors(case, got):
    exact, supported = plain_regression(case)
    table = REGRESSION_TOLERANCE if case.is_gaussian else OTHER_KERNELS_REGRESSION_TOLERANCE
    tolerance = EXACT if case.is_exact else table[case.n_features]
    y = case.y[case.weights > 0]
    # Where y is constant, the promise would be for more digits than a float has.
    return np.abs(got - exact)[supported], max(tolerance * y.std(), 1e-12 * (1 + np.abs(y).max()))


def density_errors(case, got):
    exact = plain_log_density(case)
    if case.kind is AsymmetricKDE and not case.has_integrated_promise:
        errors = np.abs(np.exp(got - exact.max()) - np.exp(exact - exact.max()))
        return errors, EXACT if case.is_exact else 1e-4
    differences = np.abs(np.subtract(got, exact, out=np.zeros(len(got)), where=got != exact))
    if case.has_integrated_promise:
        # Over draws from an even mixture of f and g, the mean of 2 |f - g| / (f + g) is the error.
        return 2 * np.tanh(differences / 2).mean(), INTEGRATED_TOLERANCE[case.n_features]
    errors = differences / np.where(np.isfinite(exact), np.maximum(1, exact.max() - exact), 1)
    if case.is_exact:
        return errors, EXACT
    whitening = np.linalg.inv(np.linalg.cholesky(case.model.bandwidth_matrix_)).T
    is_near = [(((case.rows - q) @ whitening) ** 2).sum(axis=1).min() <= 16 for q in case.queries]
    near, far = NEAR_TOLERANCE[case.n_features], FAR_TOLERANCE[case.n_features]
    return errors, np.where(is_near, near, far)


def assert_keeps_promise(case, got):
    """`got` answers `case.queries` as the plain sum does."""
    assert not np.isnan(got).any(), case
    errors, allowed = (regression_errors if case.kind is Regressor else density_errors)(case, got)
    worst = np.max(errors / allowed)  # raises if nothing was compared
    assert worst <= 1, case
