"""Ranking rows along a feature, and dealing those of like rank out into batches."""

from kernsmooth._loops.jit import Floats, Integers, loop


@loop
def interpolate(values: Floats, knots: Floats, heights: Floats, slopes: Floats) -> None:
    """`np.interp` in place, for a few knots. Counting them beats a search, which must branch."""
    for row in range(len(values)):
        value, passed = min(max(values[row], knots[0]), knots[len(knots) - 1]), 0
        for knot in range(1, len(knots)):
            passed += knots[knot] <= value
        values[row] = heights[passed] + slopes[passed] * (value - knots[passed])


@loop
def deal(rows: Integers, firsts: Integers, turns: Integers) -> None:
    """Replace each row's cell by its batch. A cell has those from `firsts[cell]` to the next's.

    `turns` starts as a copy of `firsts`.
    """
    for row in range(len(rows)):
        cell = rows[row]
        batch = rows[row] = turns[cell]
        turns[cell] = batch + 1 if batch + 1 < firsts[cell + 1] else firsts[cell]
