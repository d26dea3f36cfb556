"""How the residuals' distribution departs from the pooled one, from place to place.

A residual's pooled share u is uniform overall. At one place its density is a cosine series, whose
coefficients are the local means of the cosines (Efromovich, 2007). Each is a regression with a
bandwidth of its own, and most often none stands out from the noise.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from kernsmooth._core.conditional.curves import Curve, Smoother
from kernsmooth._core.conditional.pooled import Residuals
from kernsmooth._core.conditional.rows import Rows
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, frozen
from kernsmooth._loops.series import integrate_series, invert_series

_MOST_ORDER = 48
_PATIENCE = 4  # orders without a term end the series; symmetry alone removes every other one
_LEAST_FELT = 5e-4  # so do terms that move the distribution function by less, in root mean square
_NODES_PER_ORDER, _FEWEST_NODES = 4, 32
_ROWS_PER_TASK = 2**15


class Series(NamedTuple):
    """The density of u at some places: straight between even nodes, positive, and of mass 1."""

    cosines: Floats  # (n_terms, n_nodes)
    coefficients: Floats  # (n_terms, n_places)
    floor: float

    def cdf_and_density(self, shares: Floats) -> Floats:
        """At one u for each place."""
        if not len(self.cosines):
            return np.array([shares, np.ones(len(shares))])
        return self._run(integrate_series, shares[:, None], 2).T

    def quantiles(self, levels: Floats) -> Floats:
        """At `levels[place, k]`, or at `levels[0, k]` everywhere."""
        if not len(self.cosines):
            return levels
        shape = self.coefficients.shape[1], levels.shape[1]
        return self._run(invert_series, np.broadcast_to(levels, shape), shape[1])

    def _run(self, loop: Callable[..., None], given: Floats, n_results: int) -> Floats:
        results = np.empty((len(given), n_results))

        def run(span: slice) -> None:
            coefficients = np.ascontiguousarray(self.coefficients[:, span])
            part, scratch = frozen(given[span].copy()), np.empty((2, self.cosines.shape[1]))
            loop(self.cosines, coefficients, self.floor, part, scratch, results[span])

        in_threads(run, spans(len(given), _ROWS_PER_TASK))
        return results


class Shape(NamedTuple):
    terms: dict[int, Curve]  # by order, along the ranks
    floor: float  # of the density, where the series dips below it

    def at(self, ranks: Floats) -> Series:
        n_nodes = max(_NODES_PER_ORDER * max(self.terms, default=0), _FEWEST_NODES)
        angles = np.outer(list(self.terms), np.linspace(0, math.pi, n_nodes + -n_nodes % 8))
        coefficients = np.array([term.at(ranks) for term in self.terms.values()])
        return Series(2 * np.cos(angles), coefficients.reshape(len(angles), len(ranks)), self.floor)


def shape_of(residuals: Residuals, rows: Rows, smoother: Smoother, design_effect: float) -> Shape:
    terms: dict[int, Curve] = {}
    last_felt = 0
    shares = special.ndtr(residuals.pooled.scores)
    middles, widths = (shares[1:] + shares[:-1]) / 2, np.diff(shares)
    for order in range(1, _MOST_ORDER + 1):
        cosines = np.cos(order * math.pi * middles) * np.sinc(order * widths / 2)  # cells' means
        smooth = smoother.evident(rows.at_ranks(residuals.means(cosines)), 0.0, design_effect)
        if smooth.curve.fit is not None:
            terms[order] = smooth.curve
            if math.sqrt(2 * smooth.explained) / (math.pi * order) > _LEAST_FELT:
                last_felt = order
        if order >= last_felt + _PATIENCE:
            break
    # Rows cannot tell a density below their own noise from none.
    return Shape(terms, rows.sample.totals.n_effective**-0.5)
