"""Gauss-Legendre rules on given panels."""

import numpy as np

from kernsmooth._core.distribution import places_in_runs
from kernsmooth._loops.jit import Floats

_FEW, _MANY = 2, 16
_NODES, _WEIGHTS = np.hstack([np.polynomial.legendre.leggauss(order) for order in (_MANY, _FEW)])


def gauss_legendre(edges: Floats, is_narrow: np.ndarray | bool = False) -> tuple[Floats, Floats]:
    """Sorted nodes and their weights. A panel over which the integrand barely bends gets two."""
    counts = np.where(is_narrow, _FEW, np.full(len(edges) - 1, _MANY))
    rule = places_in_runs(counts) + np.repeat(np.where(counts == _FEW, _MANY, 0), counts)
    half_widths = np.repeat(np.diff(edges) / 2, counts)
    nodes = np.repeat(edges[:-1], counts) + half_widths * (1 + _NODES[rule])
    return nodes, half_widths * _WEIGHTS[rule]
