"""The least-squares line through all the rows, read from their summary."""

from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.summary import RESIDUAL, SQUARED_RESIDUAL, WEIGHT, Summary
from kernsmooth._core.engine.tiles import patch_nodes
from kernsmooth._core.engine.trend import inverse_covariance
from kernsmooth._loops.jit import Floats


class GlobalFit(NamedTuple):
    """The line fitted to the summary's residuals."""

    slopes: Floats
    precision: Floats  # the inverse of the design's covariance
    residual_variance: float


def global_fit(summary: Summary, can_slope: np.ndarray) -> GlobalFit:
    """Exact for binned rows too: a spline keeps their mean, and adds its own variance."""
    n_features, total = summary.n_features, summary.totals.weight
    # Each group is a kept row or a tile: a place, and sums over its rows' offsets from there.
    places, sums = summary.points, summary.values[: SQUARED_RESIDUAL + 1]
    firsts, second = np.zeros((2, 0, n_features)), np.zeros((n_features, n_features))
    n_tiles = len(summary.keys)
    if n_tiles:
        assert summary.lattice is not None
        widths = summary.lattice.bin_widths
        offsets = patch_nodes(n_features) * widths[:, None]
        tile_sums = summary.nodes[: SQUARED_RESIDUAL + 1].sum(axis=2)
        places, sums = np.vstack([summary.node_origins(), places]), np.hstack([tile_sums, sums])
        firsts = np.einsum("ctn,an->cta", summary.nodes[: RESIDUAL + 1], offsets)
        second = np.einsum("n,an,bn->ab", summary.nodes[WEIGHT].sum(axis=0), offsets, offsets)
        blur = tile_sums[WEIGHT].sum() * summary.lattice.spline.variance * widths**2
        second -= np.diag(blur)
    places = places - places[sums[WEIGHT].argmax()]
    places -= (np.einsum("n,na->a", sums[WEIGHT], places) + firsts[WEIGHT].sum(axis=0)) / total
    units = np.maximum(np.abs(places).max(axis=0), np.sqrt(np.abs(second.diagonal()) / total))
    units[units == 0] = 1.0  # in these units no square overflows
    places, firsts, second = places / units, firsts / units, second / units / units[:, None]
    mixed = np.einsum("na,nb->ab", places[:n_tiles], firsts[WEIGHT])
    products = np.einsum("n,na,nb->ab", sums[WEIGHT], places, places) + mixed + mixed.T + second
    if n_tiles:  # a constant feature is left with rounding error alone
        can_slope = can_slope & (products.diagonal() > 1e-8 * blur / units**2)
    precision = inverse_covariance(products / total, can_slope)
    cross = (np.einsum("n,na->a", sums[RESIDUAL], places) + firsts[RESIDUAL].sum(axis=0)) / total
    slopes = precision @ cross
    mean, mean_square = sums[RESIDUAL:].sum(axis=1) / total
    variance = max(mean_square - mean**2 - slopes @ cross, 0.0)
    return GlobalFit(slopes / units, precision / units / units[:, None], variance)
