"""The local polynomial: its terms, the moments that it needs, and the fit from those moments."""

import itertools
import math
from functools import cache, cached_property

import numpy as np

from kernsmooth._core.engine.moments import Moment, Moments, Sums
from kernsmooth._core.engine.summary import RESIDUAL, WEIGHT
from kernsmooth._core.engine.tiles import MOST_BINNED_FEATURES
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.local_fit import LANES, fit_locally

MOST_TERMS = 300
# A cubic spline misses a moment by a 720th of its fourth derivative; this leaves a margin.
_BINNING_NOISE = 0.04


def n_terms(n_features: int, degree: int) -> int:
    return math.comb(n_features + degree, degree)


class Terms:
    """The monomials up to a degree: the constant, then each feature, then the rest."""

    def __init__(self, n_features: int, degree: int) -> None:
        self.powers = np.array(
            [
                np.bincount(np.array(axes, np.int64), minlength=n_features)
                for order in range(degree + 1)
                for axes in itertools.combinations_with_replacement(range(n_features), order)
            ]
        )
        products = [
            tuple(row)
            for row in (self.powers[:, None] + self.powers).reshape(-1, n_features).tolist()
        ]
        rows = {powers: row for row, powers in enumerate(dict.fromkeys(products))}
        self.gram = np.array([rows[powers] for powers in products]).reshape(len(self), -1)
        self.cross = len(rows) + np.arange(len(self))
        self.design_moments: Moments = tuple(Moment(powers, WEIGHT) for powers in rows)
        responses = tuple(Moment(tuple(powers), RESIDUAL) for powers in self.powers.tolist())
        self.moments = self.design_moments + responses
        # Along each axis, the term whose square is the highest derivative that binning misses.
        numbers = {tuple(powers): term for term, powers in enumerate(self.powers.tolist())}
        steps = 2 * np.eye(n_features, dtype=int)[:MOST_BINNED_FEATURES]
        lowered = np.maximum(self.powers[:, None] - steps, 0).tolist()
        self.lower = np.array([[numbers[tuple(powers)] for powers in row] for row in lowered])

    def __len__(self) -> int:
        return len(self.powers)

    def binning_noise(self, bins: Floats) -> Floats:
        """How far binning at h/b = `bins` can put each term's local variance out, by axis."""
        return _BINNING_NOISE * np.array([0, 1, 1, 4])[self.powers] / bins**4


terms_of = cache(Terms)


class LocalFit:
    """The fit at some queries, to residuals from a line with coefficients `trend` on the terms.

    All but `values` needs `in_full`. In the notation of `_loops/local_fit.py`, the local
    covariance of the terms is L L'.
    """

    def __init__(
        self, sums: Sums, terms: Terms, noise: Floats, trend: Floats, in_full: bool = False
    ) -> None:
        self.sums, self._terms, self._trend = sums, terms, trend
        count = len(sums.shifts)
        values, binned = np.ascontiguousarray(sums.values), sums.binned
        if count % LANES:
            padding = np.ones((len(values) + 1, -count % LANES))
            values, binned = np.hstack([values, padding[1:]]), np.append(binned, padding[0])
        factor = np.empty((len(terms) * (len(terms) + 1), len(binned) if in_full else LANES))
        fits = np.empty((2, len(binned)))
        fit_locally(
            values, binned, terms.gram, terms.cross, noise, terms.lower, trend, factor, fits
        )
        self.values, self.slope_scale = fits[:, :count]
        self._factor = factor.reshape(len(terms) + 1, len(terms), -1)[:-1, :, :count]

    def means(self, rows: Integers | int) -> Floats:
        """Moments over the sum of weights."""
        return self.sums.values[rows] / self.sums.values[0]

    def coefficients(self) -> Floats:
        """Of each term but the constant, with the trend: (n_terms - 1, n_queries)."""
        local = np.einsum("ijq,iq->jq", self._whitener[1:, 1:], self._factor[1:, 0])
        return self._trend[1:, None] + self.slope_scale * local

    def leverage(self) -> Floats:
        """The weight in the fit of a row of unit weight that lies on the query."""
        squared_distance = np.einsum("iq,iq->q", self._factor[0, 1:], self._factor[0, 1:])
        return (1 + self.slope_scale * squared_distance) * np.exp(-self.sums.log_weight())

    def residual_variance(self, squared_residual: int) -> Floats:
        """The local mean square about the local polynomial, given the row of w r**2."""
        cross = self.means(self._terms.cross)
        explained = np.einsum("ijq,jq->iq", self._whitener, cross)
        return np.maximum(self.means(squared_residual) - (explained**2).sum(axis=0), 0.0)

    def variance_factors(self, first_squared: int) -> tuple[Floats, Floats]:
        """The fit's variance over the noise's, and the share of the noise that the fit absorbs.

        The design's moments under the squared kernel start at the row `first_squared`.
        """
        squared = self.means(self._terms.gram + first_squared) / self.sums.values[0]
        squared = np.einsum(
            "ikq,jkq->ijq", np.einsum("ijq,jkq->ikq", self._whitener, squared), self._whitener
        )
        at_query = np.ones(self._factor[0].shape)  # the loop never writes the constant's entry
        at_query[1:] = -self.slope_scale * self._factor[0, 1:]
        variance = np.einsum("iq,ijq,jq->q", at_query, squared, at_query)
        return np.maximum(variance, 0.0), np.einsum("iiq->q", squared)

    @cached_property
    def _whitener(self) -> Floats:
        """The matrices that make the terms orthonormal under each query's kernel."""
        size, _, count = self._factor.shape
        whitener = np.zeros((size, size, count))
        whitener[np.arange(size), np.arange(size)] = 1.0
        whitener[1:, 0] = -self.means(self._terms.gram[0, 1:])
        for i in range(1, size):
            whitener[i] -= np.einsum("jq,jkq->kq", self._factor[i, 1:i], whitener[1:i])
            whitener[i] /= self._factor[i, i]
        return whitener
