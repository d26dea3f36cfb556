"""What every selector is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import Noise
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._loops.jit import Floats


@dataclass(frozen=True)
class Problem(Evidence):
    """The evidence, and the estimator that the bandwidth is for.

    A selector that the bins hold back returns about two of them. The fit then bins more finely,
    and asks again.
    """

    scheme: Scheme
    noise: Noise  # of the joint rows; a rule of thumb is given independent ones
    boundary: str = "reflect"  # a density's correction at its bounds
    degree: int = 0  # of a regression's local polynomial


class Selection(NamedTuple):
    bandwidth: Floats  # for the scheme's kernel; 0 for a constant feature
    cv_results: dict[str, Floats] | None = None


Selector = Callable[[Problem], Selection]
