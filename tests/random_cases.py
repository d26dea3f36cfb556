"""Seeded random options and data, drawn evenly from each estimator, size and path."""

import itertools
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import naive
import numpy as np
from samples import SHAPES, curve, queries_around

from kernsmooth import AsymmetricKDE, BinnedKDE
from kernsmooth import BinnedLocalLinearRegressor as Regressor

RULES = ["auto", "scott", "silverman", "robust"]
SEARCHES = ["direct_plugin", "least_squares_cv"]
SELECTORS = {
    BinnedKDE: [*RULES, *SEARCHES, "likelihood_cv"],
    Regressor: ["auto", *SEARCHES, "gcv", "aicc"],
    AsymmetricKDE: [*RULES, "quantile_spacing"],
}
WEIGHTS = {
    "no": lambda rng, n: np.ones(n),
    "count": lambda rng, n: np.append(1.0, rng.integers(0, 4, n - 1)),
    "even": lambda rng, n: rng.random(n) * 10.0 ** rng.integers(-30, 3),
    "uneven": lambda rng, n: rng.lognormal(sigma=3, size=n),
}
SIZES = {
    "gaussian": [3000, 12_000],  # crowded enough to bin
    "other": [12_000, 40_000],  # the same, under the other kernels
    "sparse": [1, 2, 7, 40, 300],  # the default path keeps most of so few rows
    "exact": [1, 2, 7, 40, 300],
}
N_DRAWS = 160  # for an integrated error


class Stratum(NamedTuple):
    kind: type
    n_features: int
    group: str  # a key of SIZES


STRATA = [
    *itertools.starmap(Stratum, itertools.product([BinnedKDE, Regressor], [1, 2, 3], SIZES)),
    *(Stratum(kind, 5, "sparse") for kind in (BinnedKDE, Regressor)),
    *(Stratum(AsymmetricKDE, 1, group) for group in SIZES),
    *(Stratum(AsymmetricKDE, n_features, "sparse") for n_features in (2, 3)),
]


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def on_grid(values):
    """Multiples of 2**-30, which most shifts move without rounding."""
    return np.round(np.multiply(values, 2**30)) / 2**30


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    seed: tuple[int, int]
    stratum: Stratum
    options: dict
    shape: str
    weighting: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def __repr__(self):
        data = f"{self.X.shape} {self.shape} rows with {self.weighting} weights"
        return f"random_case{self.seed}: {self.kind.__name__}(**{self.options}) on {data}"

    def arrays(self, rows=slice(None)):
        return self.X[rows], self.y[rows], None if self.weighting == "no" else self.weights[rows]

    def having(self, **options):
        return replace(self, options=self.options | options)

    def taking(self, rows):
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def repeated(self):
        """With each row as many times as its count."""
        rows = np.repeat(np.arange(len(self.X)), self.weights.astype(int))
        return replace(self.taking(rows), weighting="no")

    def moved(self, shift=0.0, scale=1.0):
        """The same problem in other units."""

        def ends(pair):
            return tuple(end if end is None else end * scale + shift for end in pair)

        options = dict(self.options)
        if not isinstance(bandwidth := options["bandwidth"], str):
            options["bandwidth"] = np.multiply(bandwidth, scale ** max(np.ndim(bandwidth), 1))
        if "bounds" in options:
            options["bounds"] = [ends(pair) for pair in options["bounds"]]
        if "period" in options:
            options["period"] = [period and period * scale for period in options["period"]]
        return replace(self, options=options, X=self.X * scale + shift)

    def wrapped(self, points):
        periods = self.options.get("period", [None] * self.n_features)
        return np.column_stack([x % p if p else x for x, p in zip(points.T, periods, strict=True)])

    @cached_property
    def model(self):
        return self.kind(**self.options).fit(*self.arrays())

    @cached_property
    def fixed(self):
        """The case with the bandwidth that was selected."""
        if not self.selects:
            return self
        if self.options.get("whiten"):
            return self.having(bandwidth=self.model.bandwidth_matrix_, whiten=False)
        return self.having(bandwidth=self.model.bandwidth_)

    @cached_property
    def queries(self):
        """Draws where the promise is on an integral; otherwise points at every distance."""
        rng = np.random.default_rng(self.seed)
        if self.has_integrated_promise:
            models = self.model, self.fixed.having(binning="exact").model
            points = np.vstack([model.sample(N_DRAWS // 2, rng) for model in models])
        else:
            rows = rng.choice(self.X, 8, p=self.weights / self.weights.sum())
            around = queries_around(rng, self.rows, self.model.bandwidth_, 24)
            points = np.vstack([rows, around])
        return on_grid(points).clip(*self.box)

    @property
    def kind(self):
        return self.stratum.kind

    @property
    def n_features(self):
        return self.stratum.n_features

    @property
    def rows(self):
        return self.X[self.weights > 0]

    @property
    def box(self):
        pairs = np.array(self.options.get("bounds", [(None, None)] * self.n_features), float)
        return np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T

    @property
    def selects(self):
        return isinstance(self.options["bandwidth"], str)

    @property
    def is_gaussian(self):
        return self.options["kernel"] == "gaussian"

    @property
    def has_matrix(self):
        return "whiten" in self.options or np.ndim(self.options["bandwidth"]) == 2

    @property
    def is_exact(self):
        """Whether the manual promises exact sums."""
        if self.kind is AsymmetricKDE:
            return self.n_features > 1 or len(self.X) <= 512
        return self.n_features > 3 or self.stratum.group == "exact"

    @property
    def has_integrated_promise(self):
        return self.kind is not Regressor and not (self.is_gaussian or self.is_exact)


def random_bounds(rng, X, sides):
    gap = pick(rng, [0, 2**-6, 1])
    ends = zip((X.min(axis=0) - gap).tolist(), (X.max(axis=0) + gap).tolist(), strict=True)
    return [
        (low if "low" in side else None, max(high, low + 1) if "high" in side else None)
        for (low, high), side in zip(ends, sides, strict=True)
    ]


def random_smoothing(rng, stratum):
    """The kernel, the bandwidth and the path, and a width for each feature."""
    kind, n_features, group = stratum
    is_gaussian = {"gaussian": True, "other": False}.get(group, rng.random() < 0.55)
    kernel = "gaussian" if is_gaussian else pick(rng, naive.KERNELS[1:])
    narrowest = -2 + (0.6 if group == "other" else 0.4) * min(n_features, 3)
    widths = 10 ** rng.uniform(narrowest, 0.3) * rng.uniform(0.5, 2, n_features)
    is_line = kind is BinnedKDE and n_features == 1
    selector = pick(rng, SELECTORS[kind] + ["sheather_jones", "diffusion"] * is_line)
    options = {"kernel": kernel, "bandwidth": pick(rng, [float(widths[0]), widths, selector])}
    return options | ({"binning": "exact"} if group == "exact" else {}), widths


def random_options(rng, stratum, X):
    kind, n_features, group = stratum
    options, widths = random_smoothing(rng, stratum)
    sides = [pick(rng, ["", "low", "high", "low high", "period"]) for _ in range(n_features)]
    sides = sides[:2] + [""] * (n_features - 2) if rng.random() < 0.4 else [""] * n_features
    if kind is AsymmetricKDE:
        chen = ["gamma", "beta"] if group != "other" else []
        options["method"] = pick(rng, ["continuous", "stepwise", "sample_point", *chen])
        if side := {"gamma": "low", "beta": "low high"}.get(options["method"]):
            sides, options["kernel"] = [side] * n_features, "gaussian"
    elif "period" in sides:
        options["period"] = [pick(rng, [3.0, 24.0]) if s == "period" else None for s in sides]
    if kind is Regressor:
        return options | {"degree": pick(rng, [0, 1, 1, 2, 3][: 5 if n_features < 4 else 3])}
    if set(sides) - {"", "period"}:
        options["bounds"] = random_bounds(rng, X, sides)
    may_be_skewed = kind is BinnedKDE and options["kernel"] == "gaussian" and n_features > 1
    if kind is BinnedKDE and "bounds" in options and rng.random() < 0.3:
        options["boundary"] = "linear"
    elif may_be_skewed and rng.random() < 0.4:
        root = np.eye(n_features) + np.tril(rng.normal(size=(n_features, n_features)), -1) / 2
        matrix = {"bandwidth": root @ root.T * np.outer(widths, widths)}
        whitened = {"bandwidth": pick(rng, RULES), "whiten": True}
        options |= pick(rng, [matrix, matrix if "period" in options else whitened])
    return options


def stratum_of(seed):
    return STRATA[seed % len(STRATA)]


def random_case(seed, attempt):
    rng, stratum = np.random.default_rng([seed, attempt]), stratum_of(seed)
    n_rows = pick(rng, SIZES[stratum.group])
    shape, weighting = pick(rng, SHAPES), pick(rng, ["no", *WEIGHTS])
    X = on_grid(SHAPES[shape](rng, (n_rows, stratum.n_features)))
    y = curve(X) + pick(rng, [0, 0.3]) * rng.normal(size=n_rows) + pick(rng, [0, 1000])
    weights, options = WEIGHTS[weighting](rng, n_rows), random_options(rng, stratum, X)
    return Case((seed, attempt), stratum, options, shape, weighting, X, y, weights)


shared_case = cache(random_case)  # properties share a case's fit and its plain sums


def first_case(seed, conditions):
    """The first of a seed's cases that meets the conditions."""
    for attempt in range(1000):
        case = shared_case(seed, attempt)
        if all(condition(case) for condition in conditions):
            return case
    raise LookupError(f"No case of {stratum_of(seed)} meets {conditions}.")
