"""Summaries for many bandwidths from one: Pham's "bin once, try many bandwidths"."""

import numpy as np

from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.merging import merged
from kernsmooth._core.engine.summary import Summary
from kernsmooth._loops.jit import Floats


def rung_bandwidths(finest: Floats, widest: Floats, ratio: float) -> Floats:
    """From `finest`, in steps of `ratio`, until every feature has reached `widest`."""
    n_steps = np.ceil(np.log(widest / finest).max() / np.log(ratio) - 1e-9)
    return finest * ratio ** np.arange(max(n_steps, 0) + 1)[:, None]


class Ladder:
    """Rungs at `bandwidths`, of shape (n_rungs, n_features), from the finest to the widest.

    Each reads the coarsest summary that serves it, so together they take little more memory than
    the first.
    """

    def __init__(self, summary: Summary, scheme: Scheme, bandwidths: Floats) -> None:
        self._summaries, self.scheme, self.bandwidths = {-1: summary}, scheme, bandwidths

    def __len__(self) -> int:
        return len(self.bandwidths)

    def summary(self, rung: int) -> Summary:
        """An exact coarsening of the one below. Those of wider rungs wait until they are needed."""
        if rung not in self._summaries:
            finer = self.summary(rung - 1)
            self._summaries[rung] = merged([finer], self.scheme.lattice(self.bandwidths[rung]))
        return self._summaries[rung]
