"""Drawing from the mixture of kernels that a summary stands for."""

from collections.abc import Callable

import numpy as np

from kernsmooth._core.engine.summary import WEIGHT, Summary
from kernsmooth._core.kernels import Kernel
from kernsmooth._loops.jit import Floats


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
        if n_samples < len(self.points):
            rows = np.searchsorted(self._cumulative, rng.random(n_samples))
        else:
            rows = np.repeat(np.arange(len(self.points)), rng.multinomial(n_samples, self._shares))
            rng.shuffle(rows)
        noise = self._kernel.draw(rng, n_samples, self.points.shape[1])
        offsets = np.einsum("ab,nb->na", self._roots[0], noise)
        kept = np.flatnonzero(rows >= self._n_nodes)
        offsets[kept] = np.einsum("ab,nb->na", self._roots[1], noise[kept])
        offsets += self.points.take(rows, axis=0)
        return offsets


def accepted(propose: Callable[[int], Floats], n_samples: int, n_features: int) -> Floats:
    """Call `propose(how many are missing)` until it has given `n_samples` rows."""
    parts, missing = [np.empty((0, n_features))], n_samples
    while missing > 0:
        parts.append(propose(missing)[:missing])
        missing -= len(parts[-1])
    return np.concatenate(parts)
