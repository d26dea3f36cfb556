"""Moving sums of powers to another centre, by the binomial theorem."""

from typing import Any, NamedTuple

from kernsmooth._loops.jit import Integers, step


class Expansion(NamedTuple):
    """Each sum of powers of z + offset, as terms in the sums of lower powers of z."""

    # A row for each sum: its number, its first term, and one past its last. The highest powers
    # come first, so that sums can be moved in place.
    spans: Integers
    terms: Integers  # a row for each: the lower sum, the binomial, and the powers of the offset


@step
def raised(factor: Any, offset: Any, power: int) -> Any:
    """`factor * offset**power`, for numbers or vectors."""
    while power > 0:
        factor, power = factor * offset, power - 1
    return factor
