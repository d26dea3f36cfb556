"""The local polynomial: its terms, the moments that it needs, and the fit from those moments."""

import math
from functools import cache, cached_property

import numpy as np

from kernsmooth._core.engine.layers import WEIGHT, last_axis, monomials, stepped
from kernsmooth._core.engine.moments import Moment, Moments, Sums
from kernsmooth._core.responses import RESIDUAL
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.local_fit import LANES, fit_locally

MOST_TERMS = 300
_UNDERFLOW = 1e-280  # of a sum of squared weights, whose digits are then gone


def n_terms(n_features: int, degree: int) -> int:
    return math.comb(n_features + degree, degree)


class Terms:
    """The monomials up to a degree: the constant, then each feature, then the rest."""

    def __init__(self, n_features: int, degree: int) -> None:
        terms = monomials(n_features, degree)
        self.powers = np.array(terms)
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
        # For each term but the constant: an earlier term, and the feature that multiplies it.
        lower = [(terms.index(stepped(t, last_axis(t), -1)), last_axis(t)) for t in terms[1:]]
        self.factors = np.array([(0, 0), *lower], np.int64)

    def __len__(self) -> int:
        return len(self.powers)


terms_of = cache(Terms)


def _padded(table: Floats, length: int) -> Floats:
    if table.shape[1] == length and table.flags.c_contiguous and table.flags.writeable:
        return table
    padded = np.ones((len(table), length))
    padded[:, : table.shape[1]] = table
    return padded


class LocalFit:
    """The fit to the residuals at some queries.

    All but `values` needs `in_full`. In the notation of `_loops/local_fit.py`, the local
    covariance of the terms is L L'. `doubt` and `grain` are empty where they do not matter.
    """

    def __init__(
        self, sums: Sums, terms: Terms, doubt: Floats, grain: Floats, in_full: bool = False
    ) -> None:
        self.sums, self._terms = sums, terms
        count = len(sums.shifts)
        length = count + -count % LANES
        levers = np.broadcast_to(sums.levers[: len(doubt)], (len(doubt), count))
        values, levers, grain = (_padded(table, length) for table in (sums.values, levers, grain))
        factor = np.empty((len(terms) * (len(terms) + 3), length if in_full else LANES))
        fits = np.empty((2, length))
        layout = terms.gram, terms.cross, doubt, grain, terms.factors
        fit_locally(values, levers, *layout, factor, fits)
        self.values, self.slope_scale = fits[:, :count]
        self._factor = factor.reshape(len(terms) + 3, len(terms), -1)[:-3, :, :count]

    def means(self, rows: Integers | int) -> Floats:
        """Moments over the sum of weights."""
        return self.sums.values[rows] / self.sums.values[0]

    def coefficients(self) -> Floats:
        """Of each term but the constant: (n_terms - 1, n_queries)."""
        local = np.einsum("ijq,iq->jq", self._whitener[1:, 1:], self._factor[1:, 0])
        return self.slope_scale * local

    def solution(self) -> Floats:
        """Of the normal equations as they stand, however far the query: (n_terms, n_queries)."""
        slopes = np.einsum("ijq,iq->jq", self._whitener[1:, 1:], self._factor[1:, 0])
        rise = np.einsum("tq,tq->q", slopes, self.means(self._terms.gram[0, 1:]))
        return np.vstack([self.means(self._terms.cross[0]) - rise, slopes])

    def leverage(self) -> Floats:
        """The weight in the fit of a row of unit weight that lies on the query."""
        squared_distance = np.einsum("iq,iq->q", self._factor[0, 1:], self._factor[0, 1:])
        return (1 + self.slope_scale * squared_distance) * np.exp(-self.sums.log_weight())

    def residual_variance(self, squared_residual: int) -> Floats:
        """The local mean square about the local polynomial, given the row of w r**2."""
        cross = self.means(self._terms.cross)
        explained = np.einsum("ijq,jq->iq", self._whitener, cross)
        return np.maximum(self.means(squared_residual) - (explained**2).sum(axis=0), 0.0)

    def variance_factors(self, first_squared: int) -> tuple[Floats, Floats, Floats]:
        """Over the noise's variance: that of the fit, what the fit absorbs, and the local mean's.

        The design's moments under the squared kernel start at the row `first_squared`. A window
        whose squared weights underflow counts as one row.
        """
        gram, is_faded = self._terms.gram, self.sums.values[first_squared] < _UNDERFLOW
        squared = self.means(gram + first_squared) / self.sums.values[0]
        if is_faded.any():
            squared[..., is_faded] = self.means(gram)[..., is_faded]
        of_mean = squared[0, 0]
        squared = np.einsum(
            "ikq,jkq->ijq", np.einsum("ijq,jkq->ikq", self._whitener, squared), self._whitener
        )
        at_query = np.ones(self._factor[0].shape)  # the loop never writes the constant's entry
        at_query[1:] = -self.slope_scale * self._factor[0, 1:]
        variance = np.einsum("iq,ijq,jq->q", at_query, squared, at_query)
        return np.maximum(variance, 0.0), np.einsum("iiq->q", squared), of_mean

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
