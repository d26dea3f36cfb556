"""One pass over the leaves of a tree for a whole block of queries, so that each leaf is read once.

The tree is laid out as in `direct.py`. A query starts at the leaf that is about the nearest, and
then takes the others in their order, unless all the weight at such a distance would be negligible.
So what it adds, and in what order, does not depend on the other queries.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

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
_WAITING = 6  # a list of the queries that need the node at hand
STATE_ROWS = 7
_ROOT: Any = np.int64(1)  # Numba would compile each step a second time for a literal


@step
def raise_shift(state: Floats, query: int, shift: float) -> float:
    """Put the total in a larger unit, and return the factor."""
    factor = math.exp(state[SHIFT, query] - shift)
    state[TOTAL, query] *= factor
    state[SHIFT, query], state[_NOTED, query] = shift, 0.0
    return factor


@step
def _raise_cutoff(state: Floats, query: int, log_share: float) -> None:
    if state[TOTAL, query] > 1.5 * state[_NOTED, query]:  # a logarithm for each leaf would be dear
        state[_NOTED, query] = state[TOTAL, query]
        cutoff = state[SHIFT, query] + math.log(state[TOTAL, query]) + log_share
        if cutoff > state[CUTOFF, query]:
            state[CUTOFF, query] = cutoff


@step
def _next_after(node: int) -> int:
    """The first node that lies beyond this one and all below it; 0 at the end."""
    while node % 2:
        node //= 2
    return node + (node > 0)


def sweeping(ceilings: Callable[..., Any], add_leaf: Callable[..., Any]) -> Callable[..., Any]:
    """The sweep for one kind of kernel, whose own arrays are its `terms`.

    `ceilings(terms, boxes, node, query)` bounds the log of the kernel on a node's box, for the
    group that starts at `query`. `add_leaf(terms, leaf, query, state)` adds a leaf's rows.
    """

    @step
    def nearest_leaf(terms: Any, boxes: Floats, query: int, state: Floats) -> int:
        node, place = _ROOT, query % GROUP
        while 2 * node < len(boxes):
            left = lane(ceilings(terms, boxes, 2 * node, query - place), place)
            right = lane(ceilings(terms, boxes, 2 * node + 1, query - place), place)
            goes_right = right > left and boxes[2 * node + 1, -1] > -math.inf
            node, state[CEILING, query] = 2 * node + goes_right, right if goes_right else left
        return node

    @step
    def list_waiting(terms: Any, boxes: Floats, node: int, enough: int, state: Floats) -> int:
        """List the queries that need a node, without a branch to mispredict for each."""
        count, width = 0, state.shape[1]
        for group in range(0, width if boxes[node, -1] > -math.inf else 0, GROUP):
            highest = ceilings(terms, boxes, node, group)
            if largest(highest - load8(state, CUTOFF * width + group)) >= 0:
                store(state, CEILING * width + group, highest)
                for query in range(np.uint64(group), np.uint64(group + GROUP)):
                    state[_WAITING, np.uint64(count)] = query
                    is_near = state[CEILING, query] >= state[CUTOFF, query]
                    count += is_near & (state[_FIRST, query] != node)
                if count >= enough:
                    break
        return count

    @step
    def sweep(terms: Any, boxes: Floats, log_share: float, state: Floats) -> None:
        """`log_share` is the log of the tolerance over the whole weight."""
        first_leaf, node, is_first = len(boxes) // 2, _ROOT, True
        while node:
            adds = is_first or node >= first_leaf
            count = list_waiting(terms, boxes, node, state.shape[1] if adds else 1, state)
            for place in range(count if adds else 0):
                query, leaf = int(state[_WAITING, place]), node
                if is_first:
                    state[_FIRST, query] = leaf = nearest_leaf(terms, boxes, query, state)
                add_leaf(terms, leaf - first_leaf, query, state)
                _raise_cutoff(state, query, log_share)
            if not is_first:
                node = 2 * node if count and not adds else _next_after(node)
            is_first = False

    return sweep
