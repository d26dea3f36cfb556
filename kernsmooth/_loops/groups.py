"""Pooling groups of rows, and how far they lie from a polynomial, block by block."""

import math

import numpy as np

from kernsmooth._loops.jit import Floats, Integers, loop, step

MEAN, WEIGHT, SQUARES, SCATTER, POINT = range(5)  # the columns of a group
MISFIT, MISFIT_DOF, WITHIN, TOTAL, OWN = range(5)  # the sums over a block
_LEAST_NOVELTY = 1e-10  # of a term's squared length, once the earlier terms are taken out


@loop
def pool_groups(
    cells: Integers,
    columns: Floats,
    means: Floats,
    weights: Floats,
    squares: Floats,
    scatter: Floats,
    pools: Floats,
) -> None:
    """Add each group to `pools[cell]`. Welford's updates keep ties exact."""
    for row in range(len(cells)):
        cell, weight = np.uint64(cells[row]), weights[row]
        before = pools[cell, WEIGHT]
        share, change = weight / (before + weight), means[row] - pools[cell, MEAN]
        pools[cell, MEAN] += share * change
        pools[cell, WEIGHT] = before + weight
        pools[cell, SQUARES] += squares[row]
        pools[cell, SCATTER] += before * share * change * change + scatter[row]
        for axis in range(len(columns)):
            pools[cell, POINT + axis] += share * (columns[axis, row] - pools[cell, POINT + axis])


@step
def _fill_terms(block: Floats, factors: Integers, terms: Floats) -> None:
    """Each monomial, and then the means, in standard deviations of the groups' means."""
    n_terms, middle = len(factors), block[len(block) // 2]
    for row in range(len(block)):
        precision = block[row, WEIGHT] / math.sqrt(block[row, SQUARES])
        terms[0, row] = precision
        for term in range(1, n_terms):
            column = POINT + factors[term, 1] - 1
            terms[term, row] = terms[factors[term, 0], row] * (block[row, column] - middle[column])
        terms[n_terms, row] = precision * (block[row, MEAN] - middle[MEAN])


@step
def _dot(terms: Floats, left: int, right: int, size: int) -> float:
    total = 0.0
    for row in range(size):
        total += terms[left, row] * terms[right, row]
    return total


@step
def _orthogonalise(terms: Floats, size: int) -> int:
    """By Gram and Schmidt's method, which leaves the residuals last. Returns the rank."""
    rank, last = 0, len(terms) - 1
    for term in range(len(terms)):
        before = _dot(terms, term, term, size)
        for earlier in range(term):
            overlap = _dot(terms, term, earlier, size)
            for row in range(size):
                terms[term, row] -= overlap * terms[earlier, row]
        after = _dot(terms, term, term, size)
        is_new = after > _LEAST_NOVELTY * before
        scale = 1.0 if term == last else 1 / math.sqrt(after) if is_new else 0.0
        for row in range(size):
            terms[term, row] *= scale
        rank += is_new and term < last
    return rank


@step
def _pool_pair(block: Floats, row: int, terms: Floats, pair: Floats) -> None:
    """The pair's scatter gains the difference of its residuals, and so none of the slope."""
    left, right, last = block[row], block[row + 1], len(terms) - 1
    weight = left[WEIGHT] + right[WEIGHT]
    share = right[WEIGHT] / weight
    a, b = math.sqrt(left[SQUARES]) / left[WEIGHT], math.sqrt(right[SQUARES]) / right[WEIGHT]
    absorbed = 0.0
    for term in range(last):
        absorbed += (a * terms[term, row] - b * terms[term, row + 1]) ** 2 / (a * a + b * b)
    gain = (a * terms[last, row] - b * terms[last, row + 1]) ** 2 / max(1 - absorbed, 0.05)
    scatter = left[SCATTER] + right[SCATTER] + left[WEIGHT] * share * gain
    squares = left[SQUARES] + right[SQUARES]
    for column in range(len(pair)):
        pair[column] = left[column] + share * (right[column] - left[column])
    pair[WEIGHT], pair[SQUARES], pair[SCATTER] = weight, squares, scatter


@loop
def fit_blocks_and_halve(groups: Floats, factors: Integers, terms: Floats, sums: Floats) -> None:
    """Fill `sums` for blocks of the ordered groups, and put their pairs at the start of `groups`.

    Blocks have half as many groups as `terms` has columns; the last one takes the rest too.
    """
    size = terms.shape[1] // 2
    for index in range(len(sums)):
        start = index * size
        block = groups[start : start + size if index + 1 < len(sums) else len(groups)]
        _fill_terms(block, factors, terms)
        sums[index, MISFIT_DOF] = len(block) - _orthogonalise(terms, len(block))
        sums[index, MISFIT] = _dot(terms, len(factors), len(factors), len(block))
        sums[index, WITHIN] = sums[index, TOTAL] = sums[index, OWN] = 0.0
        for row in range(len(block)):
            sums[index, WITHIN] += block[row, SCATTER]
            sums[index, TOTAL] += block[row, WEIGHT]
            sums[index, OWN] += block[row, SQUARES] / block[row, WEIGHT]
        for row in range(0, len(block) - 1, 2):
            _pool_pair(block, row, terms, groups[(start + row) // 2])
