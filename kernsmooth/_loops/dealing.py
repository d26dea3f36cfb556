"""Dealing the rows of each cell out into its batches, in turn."""

from kernsmooth._loops.jit import Integers, loop


@loop
def deal(rows: Integers, firsts: Integers, turns: Integers) -> None:
    """Replace each row's cell by its batch. A cell has those from `firsts[cell]` to the next's.

    `turns` starts as a copy of `firsts`.
    """
    for row in range(len(rows)):
        cell = rows[row]
        batch = rows[row] = turns[cell]
        turns[cell] = batch + 1 if batch + 1 < firsts[cell + 1] else firsts[cell]
