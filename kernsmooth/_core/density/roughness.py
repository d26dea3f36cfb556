"""The integral of a fitted density's square."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.stats import qmc

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary
from kernsmooth._loops.jit import Floats

_QUANTILE_COUNTS = (1031, 8209, 65537, 262147)  # primes, to fall in with no run of equal kernels
_TOLERANCE = 1e-6
_N_DRAWS, _N_EVEN_POINTS, _N_SLABS = 2**14, 2**16, 64


class Density(Protocol):
    def log_density(self, points: Floats) -> Floats: ...

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats: ...

    def ppf(self, shares: Floats) -> Floats: ...


def roughness_of_gaussians(
    summary: Summary,
    domain: Domain,
    bandwidth: Floats,
    correlation: Floats | None,
    density_at: Callable[[Floats, Floats | None], Density],
) -> float:
    """The mean, over the training rows, of the estimate with twice the kernel's variance."""
    points, values, n_nodes = summary.as_rows()
    points, total = domain.folded(points), 0.0
    parts = [(slice(n_nodes, None), np.zeros(summary.n_features))] * (n_nodes < len(points))
    if n_nodes and (lattice := summary.lattice):  # binning has already spread the nodes
        blur = lattice.spline.variance * (lattice.bin_widths / bandwidth) ** 2
        parts.append((slice(n_nodes), blur))
    for rows, blur in parts:
        factors, wider = np.sqrt(2 - blur), None
        if correlation is not None:
            wider = (2 * correlation - np.diag(blur)) / np.outer(factors, factors)
        heights = np.exp(density_at(bandwidth * factors, wider).log_density(points[rows]))
        total += (heights * values[WEIGHT, rows]).sum()
    return float(total / values[WEIGHT].sum())


def roughness_on_a_line(density: Density) -> float:
    """The mean height at even quantiles, which miss no mass however it is scattered."""
    mean = math.inf
    for count in _QUANTILE_COUNTS:
        points = density.ppf((np.arange(count) + 0.5) / count)[:, None]
        mean, previous = float(np.exp(density.log_density(points)).mean()), mean
        if abs(mean - previous) <= _TOLERANCE * mean:
            break
    return mean


def roughness_in_space(density: Density) -> float:
    """By two fixed sets of points, blended with Veach and Guibas's (1995) power heuristic.

    Sobol points, stretched to follow the margins, are far more accurate where they are dense.
    Draws from the density find what lies between them.
    """
    # Slabs that were fitted to the same draws would bias the result.
    draws, guides = np.split(density.draw(np.random.default_rng(0), 2 * _N_DRAWS), 2)
    n_features = draws.shape[1]
    n_even = _N_EVEN_POINTS if n_features <= 4 else _N_EVEN_POINTS // 64
    shares = qmc.Sobol(n_features, scramble=False).random(n_even) + 0.5 / n_even
    marks = np.linspace(0, 1, _N_SLABS + 1)
    points = np.vstack([draws, shares])
    log_even = np.full(len(points), math.log(n_even))  # how thickly the Sobol points lie
    slabs = np.quantile(guides, marks, axis=0)
    for column, edges in zip(points.T, slabs.T, strict=True):
        column[_N_DRAWS:] = np.interp(column[_N_DRAWS:], marks, edges)
        widths = np.maximum(np.diff(edges), np.spacing(np.abs(edges[1:])))
        log_even -= np.log(_N_SLABS * widths)[edges[1:-1].searchsorted(column)]
    log_heights = density.log_density(points)
    log_drawn = log_heights + math.log(_N_DRAWS)
    log_own = np.append(log_drawn[:_N_DRAWS], log_even[_N_DRAWS:])
    return float(
        np.exp(2 * log_heights + log_own - np.logaddexp(2 * log_drawn, 2 * log_even)).sum()
    )
