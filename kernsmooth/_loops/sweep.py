"""One pass over the leaves of a tree for a whole block of queries, so that each leaf is read once.

The tree is laid out as in `direct.py`. A query starts at the leaf that is about the nearest, and
then takes the others in their order, unless all the weight at such a distance would be negligible.
So what it adds, and in what order, does not depend on the other queries.
"""

import math
from collections.abc import Callable
from typing import Any

from kernsmooth._loops.jit import Floats, step
from kernsmooth._loops.simd import lane, largest, load8, store

LEAF = 128  # rows
GROUP = 8  # queries whose ceilings are found at once; a block holds whole groups
# The rows of `state`, which has a column for each query:
TOTAL = 0  # the sum so far, over exp(SHIFT)
SHIFT = 1
CUTOFF = 2  # the log of the kernel below which rows are skipped; infinite for a mere filler
CEILING = 3  # the log of the kernel's greatest value on the leaf at hand
_NOTED = 4  # the total from which the cutoff was last worked out
_FIRST = 5  # the leaf at which the query started
STATE_ROWS = 6


@step
def raise_shift(state: Floats, query: int, shift: float) -> float:
    """Put the total in a larger unit, and return the factor."""
    factor = math.exp(state[SHIFT, query] - shift)
    state[TOTAL, query] *= factor
    state[SHIFT, query], state[_NOTED, query] = shift, 0.0
    return factor


def sweeping(ceilings: Callable[..., Any], add_leaf: Callable[..., Any]) -> Callable[..., Any]:
    """The sweep for one kind of kernel, whose own arrays are its `terms`.

    `ceilings(terms, boxes, node, query)` bounds the log of the kernel on a node's box, for the
    group that starts at `query`. `add_leaf(terms, leaf, query, state)` adds a leaf's rows.
    """

    @step
    def nearest_leaf(terms: Any, boxes: Floats, query: int) -> int:
        node, place = 1, query % GROUP
        while 2 * node < len(boxes):
            left = lane(ceilings(terms, boxes, 2 * node, query - place), place)
            right = lane(ceilings(terms, boxes, 2 * node + 1, query - place), place)
            node = 2 * node + (right > left and boxes[2 * node + 1, -1] > -math.inf)
        return node

    @step
    def visit(terms: Any, leaf: int, query: int, log_share: float, state: Floats) -> None:
        add_leaf(terms, leaf, query, state)
        if state[TOTAL, query] > 1.5 * state[_NOTED, query]:
            state[_NOTED, query] = state[TOTAL, query]
            cutoff = state[SHIFT, query] + math.log(state[TOTAL, query]) + log_share
            state[CUTOFF, query] = max(state[CUTOFF, query], cutoff)

    @step
    def sweep(terms: Any, boxes: Floats, log_share: float, state: Floats) -> None:
        """`log_share` is the log of the tolerance over the whole weight."""
        first_leaf, width = len(boxes) // 2, state.shape[1]
        node = 0  # which stands for each query's own first leaf
        while True:
            is_wanted = False
            for group in range(0, width if boxes[max(node, 1), -1] > -math.inf else 0, GROUP):
                highest = ceilings(terms, boxes, max(node, 1), group)
                if not largest(highest - load8(state, CUTOFF * width + group)) >= 0:
                    continue
                if 0 < node < first_leaf:
                    is_wanted = True
                    break
                store(state, CEILING * width + group, highest)
                for query in range(group, group + GROUP):
                    if state[CEILING, query] < state[CUTOFF, query]:
                        continue
                    if node == 0:
                        state[_FIRST, query] = nearest_leaf(terms, boxes, query)
                    elif node == state[_FIRST, query]:
                        continue
                    leaf = node if node else int(state[_FIRST, query])
                    visit(terms, leaf - first_leaf, query, log_share, state)
            if is_wanted or node == 0:
                node = max(2 * node, 1)
                continue
            while node % 2:
                node //= 2
            if node == 0:
                return
            node += 1

    return sweep
