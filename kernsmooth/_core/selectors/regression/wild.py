"""Keeping a few wild responses from widening the bandwidth for all the other rows."""

import numpy as np

from kernsmooth._core.description.groups import Groups
from kernsmooth._loops.jit import Floats, Integers

# A group is wild if its variance is `_WILD` times that which all but `_FEW` of the groups stay
# under: 7.5 standard deviations of normal noise, and one row in a thousand of lognormal noise.
_FEW, _WILD = 0.03, 12.0
_LEAST_FEW = 10  # groups, if that is no more than a quarter of them
_LOCALLY_WILD = 25.0  # times its neighbours' median variance, so that noisy stretches stay noisy
_NEIGHBOURS = 3  # on each side
_NODES_PER_ROW = 4  # along each feature


def tamed(rows: Groups, are_nodes: bool) -> Groups:
    """The ordered groups, less any variance that is far beyond the others' and their neighbours'.

    A wild group's mean moves towards its neighbours' by no more than one row could have moved it,
    so a narrow peak keeps its height.
    """
    if rows.size <= 4 * _NEIGHBOURS:
        return rows
    shares = np.minimum(rows.own_weights / rows.weights, 1.0)  # of one row in its group
    beside = np.pad(rows.means, 1, "reflect")
    lows, highs = np.minimum(beside[2:], beside[:-2]), np.maximum(beside[2:], beside[:-2])
    variances = rows.scatter / rows.weights
    usual = _usual(variances + (shares * (rows.means - rows.means.clip(lows, highs))) ** 2)
    jumps = np.maximum(highs - rows.means, rows.means - lows)
    suspects = np.flatnonzero(variances + (shares * jumps) ** 2 > _WILD * usual)
    if not len(suspects) or not usual:
        return rows
    reach = _NODES_PER_ROW ** rows.points.shape[1] if are_nodes else _NEIGHBOURS
    offsets = rows.means[suspects] - _medians(rows.means, suspects, reach)
    found = variances[suspects] + (shares[suspects] * offsets) ** 2
    around = _medians(variances + (shares * np.diff(beside[1:])) ** 2 / 2, suspects, 3 * reach)
    is_wild = found > np.maximum(_WILD * usual, _LOCALLY_WILD * around)
    wild, offsets, found = suspects[is_wild], offsets[is_wild], found[is_wild]
    means, scatter, pulls = rows.means.copy(), rows.scatter.copy(), np.sqrt(found * shares[wild])
    means[wild] -= offsets.clip(-pulls, pulls)
    scatter[wild] = np.minimum(variances[wild], around[is_wild]) * rows.weights[wild]
    return rows._replace(means=means, scatter=scatter)


def _usual(variances: Floats) -> float:
    """The most, bar a few, of those that are not 0, as most are with rare events."""
    positive = variances[variances > 0]
    n_few = max(int(_FEW * len(variances)), _LEAST_FEW)
    rank = len(positive) - 1 - min(n_few, len(positive) // 4)
    return float(np.partition(positive, rank)[rank]) if len(positive) else 0.0


def _medians(values: Floats, middles: Integers, reach: int) -> Floats:
    """Of windows around these places, which slide inwards at the ends."""
    width = min(2 * reach + 1, len(values))
    starts = (middles - reach).clip(0, len(values) - width)
    return np.median(values[starts[:, None] + np.arange(width)], axis=1)
