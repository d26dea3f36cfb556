"""Drawing from the mixture of kernels that a summary stands for."""

from collections.abc import Callable

import numpy as np
from numpy.random import default_rng

from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.kernels import Kernel
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats

_DRAWS_PER_TASK = 2**16


class Mixture:
    """A kernel on each kept row, and a narrower one on each node, which binning has spread."""

    def __init__(
        self, summary: Summary, kernel: Kernel, bandwidth: Floats, correlation: Floats | None
    ) -> None:
        self._kernel = kernel
        self.points, values, self._n_nodes = summary.as_rows()
        self._shares = values[WEIGHT] / values[WEIGHT].sum()
        self._cumulative = np.cumsum(self._shares[:-1])
        shape = node_shape = np.eye(len(bandwidth)) if correlation is None else correlation
        if self._n_nodes and summary.lattice is not None:
            blur = summary.lattice.spline.variance * (summary.lattice.bin_widths / bandwidth) ** 2
            node_shape = shape - np.diag(np.minimum(blur / kernel.variance(len(bandwidth)), 0.99))
        self._roots = [bandwidth[:, None] * np.linalg.cholesky(s) for s in (node_shape, shape)]

    def draw(self, rng: np.random.Generator, n_samples: int) -> Floats:
        draws = np.empty((n_samples, self.points.shape[1]))
        chunks = spans(n_samples, max(_DRAWS_PER_TASK, 2 * len(self.points)))
        # Each chunk has a generator of its own, so threads change nothing.
        seeds = rng.integers(2**63, size=len(chunks))
        in_threads(
            lambda i: self._fill(default_rng(seeds[i]), draws[chunks[i]]), range(len(chunks))
        )
        return draws

    def _fill(self, rng: np.random.Generator, draws: Floats) -> None:
        if len(draws) < len(self.points) / 4:
            rows = np.searchsorted(self._cumulative, rng.random(len(draws)))
        else:
            counts = rng.multinomial(len(draws), self._shares)
            rows = np.repeat(np.arange(len(counts)), counts)
            rng.shuffle(rows)
        noise = self._kernel.draw(rng, *draws.shape)
        offsets = _times(self._roots[0], noise)
        kept = np.flatnonzero(rows >= self._n_nodes)
        offsets[kept] = _times(self._roots[1], noise[kept])
        np.add(self.points.take(rows, axis=0), offsets, out=draws)


def _times(root: Floats, noise: Floats) -> Floats:
    is_diagonal = np.count_nonzero(root) == len(root)
    return noise * root.diagonal() if is_diagonal else np.einsum("ab,nb->na", root, noise)


def accepted(propose: Callable[[int], Floats], n_samples: int, n_features: int) -> Floats:
    """Call `propose(how many are missing)` until it has given `n_samples` rows."""
    parts, missing = [], n_samples
    while missing > 0:
        parts.append(propose(missing)[:missing])
        missing -= len(parts[-1])
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, n_features)), *parts])
