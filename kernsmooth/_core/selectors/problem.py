"""What every selector is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice, Scheme
from kernsmooth._core.engine.summary import Summary, summarise
from kernsmooth._core.sample import Sample
from kernsmooth._loops.jit import Floats


class Condensed(NamedTuple):
    """How to read a sample that was rebuilt from a summary, as a stream's is.

    Its first rows are the nodes of a fine lattice, and its responses are their means. Its totals
    are still those of the original rows.
    """

    n_nodes: int
    bin_widths: Floats
    raw_points: Floats  # about a thousand of the original rows, to show rounding and ties
    scatter: Floats | None  # the variance of the responses within each row


@dataclass(frozen=True)
class Problem:
    """Finite rows inside their domain, and the estimator that the bandwidth is for."""

    sample: Sample
    scheme: Scheme
    domain: Domain
    condensed: Condensed | None = None
    # Gives a summary at least as fine as the lattice. A fit lends its own, so as to bin only once.
    summarise: Callable[[Sample, Lattice], Summary] = summarise


class Selection(NamedTuple):
    bandwidth: Floats  # for the scheme's kernel; 0 for a constant feature
    cv_results: dict[str, Floats] | None = None


Selector = Callable[[Problem], Selection]
