"""Keeping a few wild responses from widening the bandwidth for all the other rows."""

import numpy as np
from scipy import ndimage

from kernsmooth._core.description.copies import distinct_rows
from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.groups import Groups
from kernsmooth._core.sample import Sample
from kernsmooth._core.ties import merged_ties
from kernsmooth._loops.jit import Floats, Integers

# A group is wild if its variance is `_WILD` times that which all but `_FEW` of the groups stay
# under: about 6 standard deviations of normal noise. `benchmarks/noise.py` sets these.
_FEW, _WILD = 0.04, 6.0
_LEAST_FEW = 10  # groups, if that is no more than half of them
_GAP, _FAR = 2.0, 5.0  # in variance: from the next lower one, unless this far over that limit
_LOCALLY_WILD = 25.0  # times its neighbours' median variance, so that noisy stretches stay noisy
_HARMLESS = 0.003  # of all the rows' usual variance: ten such rows widen a bandwidth by under 3%
_NEIGHBOURS = 3  # on each side
_SOME_NODES = 2**14  # that show the usual variance
_NODES_PER_ROW = 4  # along each feature


def without_wild(groups: Groups, evidence: Evidence) -> Groups:
    """The evidence's groups, less the wild ones; or less the wild rows, where those are known."""
    if evidence.n_nodes and groups.size > 2 * _SOME_NODES:  # whose scatter needs no neighbours
        some = groups.take(slice(None, None, groups.size // _SOME_NODES | 1))
        some = some.take(~_are_single(some))
    elif (some := groups.in_middle()).size < groups.size:
        some = some.ordered()
    if 0 < some.size < groups.size and not _could_matter(groups, some):
        return groups
    if evidence.squared_weights is None and groups.scatter.any():
        return _without_wild_rows(groups, evidence.sample)
    groups = groups.ordered()
    return groups.take(are_tame(groups, are_nodes=evidence.n_nodes > 0))


def _could_matter(groups: Groups, some: Groups) -> bool:
    """Whether one response is far enough out to move the bandwidth. If not, no order is needed."""
    noise = _usual(_variances(some)) * groups.weights.sum()
    furthest = groups.scatter + groups.own_weights * (groups.means - np.median(some.means)) ** 2
    return bool(furthest.max() > _HARMLESS * noise)


def _variances(rows: Groups) -> Floats:
    """Within each ordered group; for a single row, how far it sticks out from both neighbours."""
    beside = np.pad(rows.means, 1, "reflect")
    lefts, rights = rows.means - beside[:-2], rows.means - beside[2:]
    # Where means only rise or only fall, their steps may be the curve's.
    is_spike = _are_single(rows) & (lefts * rights > 0)
    return rows.scatter / rows.weights + is_spike * np.minimum(lefts**2, rights**2)


def _are_single(rows: Groups) -> np.ndarray:
    return rows.own_weights > rows.weights / 1.5


def _without_wild_rows(groups: Groups, sample: Sample) -> Groups:
    """The groups of the sample's ties, made again if some of its distinct rows are wild."""
    both = distinct_rows(sample)
    points, responses, weights = both.points[:, :-1], both.points[:, -1], both.weights
    rows = Groups(points, responses, weights, weights**2, np.zeros(len(weights)))
    rows = rows.take(weights > 1e-100 * weights.max()).ordered()
    if (is_tame := are_tame(rows, are_nodes=False)).all():
        return groups
    rows, own = rows.take(is_tame), groups.squares.sum() / groups.weights.sum()
    tame = Groups.of_ties(merged_ties(Sample(rows.points, rows.weights, sample.totals, rows.means)))
    return tame._replace(squares=own * tame.weights).ordered()


def are_tame(rows: Groups, are_nodes: bool) -> np.ndarray:
    """Which ordered groups have no variance far beyond both the others' and their neighbours'.

    A group of several rows is judged by its scatter alone, so a narrow peak is not wild.
    """
    is_tame = np.ones(rows.size, bool)
    if rows.size <= 2 * _NEIGHBOURS:
        return is_tame
    is_single, variances = _are_single(rows), rows.scatter / rows.weights
    limit, steps = _WILD * _usual(_variances(rows)), np.diff(np.pad(rows.means, 1, "reflect")) ** 2
    is_suspect = variances + is_single * np.maximum(steps[1:], steps[:-1]) > limit
    if is_suspect.any() and limit:
        # A row within a run of wild ones is like its neighbours.
        is_suspect |= is_single & ndimage.maximum_filter1d(is_suspect, 2 * _NEIGHBOURS - 1)
        suspects = np.flatnonzero(is_suspect)
        reach = _NODES_PER_ROW ** rows.points.shape[1] if are_nodes else _NEIGHBOURS
        offsets = rows.means[suspects] - _medians(rows.means, suspects, reach)
        around = _medians(variances + is_single * steps[1:] / 2, suspects, 3 * reach)
        found = variances[suspects] + is_single[suspects] * offsets**2
        is_tame[suspects] = found < np.maximum(_past_the_tail(found, limit), _LOCALLY_WILD * around)
    return is_tame


def _usual(variances: Floats) -> float:
    """The most, bar a few, of those that are not 0, as most are with rare events."""
    positive = variances[variances > 0]
    n_few = max(int(_FEW * len(positive)), _LEAST_FEW)
    rank = len(positive) - 1 - min(n_few, len(positive) // 2)
    return float(np.partition(positive, rank)[rank]) if len(positive) else 0.0


def _past_the_tail(variances: Floats, limit: float) -> float:
    """The least variance over the limit that stands apart. A long tail is the noise's own."""
    ranked = np.sort(np.append(variances, limit / _GAP))
    is_apart = (ranked[1:] > _GAP * ranked[:-1]) & (ranked[1:] > limit)
    return float(ranked[1:][is_apart].min(initial=_FAR * limit))


def _medians(values: Floats, middles: Integers, reach: int) -> Floats:
    """Of windows around these places, which slide inwards at the ends."""
    width = min(2 * reach + 1, len(values))
    starts = (middles - reach).clip(0, len(values) - width)
    return np.median(values[starts[:, None] + np.arange(width)], axis=1)
