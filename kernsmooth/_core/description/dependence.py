"""The design effect of a regression's responses, from how far neighbouring groups disagree.

Groups are pooled in pairs, again and again. At each level, their lack of fit to a low polynomial in
small blocks is set against the scatter within them. For independent rows the ratio is 1, until the
blocks are so wide that the curve shows, and then it leaps. Copies, clusters and autocorrelation
raise it gently, to a plateau. `benchmarks/noise.py` sets the constants.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from kernsmooth._core.description.groups import Groups
from kernsmooth._core.description.reading import Reading, is_clear
from kernsmooth._loops.groups import POINT, TOTAL, WITHIN, fit_blocks_and_halve
from kernsmooth._loops.jit import Floats, Integers

_DEGREES = {1: 3, 2: 2, 3: 2}  # of the blocks' polynomials, by number of features; else a line
_MOST_BLOCKS = 256  # that are read at one level: they give its ratio to 5%
_WILD_BLOCK = 7.0  # standard deviations of lack of fit: such a block holds a jump or a peak
_ROUNDING = 1e-13  # of the responses: less scatter is no noise
_LEAP = 3.3  # from one level to the next; noise at most about doubles
_FLAT = (1.3, 1.1)  # the most that a plateau rises, beyond chance: with one feature, and more
_MOST_FEATURES = 2  # with more, a curve emerges as gently as noise does, so only ties are judged
_LEAST_VALUES = 24  # of some feature: on a smaller grid, every point may have a mean of its own
_LEAST_GROUPS = 16  # of one feature, for fewer cannot be told from a curve even off a grid
_SOME_GROUPS = 2**12  # that show whether they lie on a grid
_LEAST_SERIAL = 1.45  # the ratio for pairs of rows, at an autocorrelation of about 0.25
_LEAST_DOF = 30.0  # of a plateau: a few groups that differ are a curve
_SURE_DOF = 90.0  # of a plateau that overrules independence at finer levels
_FULL_DOF = 40.0  # more give a level no more say, since the coarser ones are nearer a bandwidth
# Neighbouring nodes share rows: along each axis, groups that are m nodes wide lose this over m of
# their lack of fit, as independent rows show. Under two nodes wide, they show little but that.
_NODE_LOSS = 0.9


class Level(NamedTuple):
    ratio: float  # of the lack of fit to the scatter
    size: float  # of a group, in independent rows
    dof: float
    is_finest: bool = False

    @property
    def effect(self) -> float:
        """The ratio, with the scatter that dependence hides put back."""
        return self.size * self.ratio / (self.size - 1 + self.ratio)

    @property
    def error(self) -> float:
        """The standard error of the ratio's logarithm."""
        return math.sqrt(2 / self.dof)


def design_effect(groups: Groups, blurs: Floats) -> Reading:
    """Over what the ordered groups' squares say: 1 unless it is clearly more.

    `blurs` has, for each feature, how much the groups overlap along it: 1 for cubic nodes.
    """
    levels, n_features = list(_levels(groups, blurs)), len(blurs)
    unsure = Reading(None, levels[0].effect if levels else math.inf)
    if not (levels := _before_the_curve(levels)):
        return unsure
    found = _best_plateau(levels, n_features)
    if is_clear(levels[0].effect, math.inf) and not blurs.any():
        if n_features > 1 and _most_values(groups) < _LEAST_VALUES:
            return unsure
        if not found and levels[0].is_finest and _are_off_grid(groups):
            found = _height(levels[:1])  # such ties are no accident, so the doubt is against them
    return Reading(found[0] if is_clear(*found) else 1.0, _ceiling(levels)) if found else unsure


def _ceiling(levels: list[Level]) -> float:
    """The most that the effect can be, by all the levels together."""
    dofs = np.array([level.dof for level in levels])
    mean = np.average([level.effect for level in levels], weights=dofs)
    return float(mean * math.exp(3 * math.sqrt(2 / dofs.sum())))


def _best_plateau(levels: list[Level], n_features: int) -> tuple[float, float] | None:
    """The height of the finest plateau, or of a higher one that is long and sure; and its dof."""
    found = None
    for start, level in enumerate(levels):
        if n_features > _MOST_FEATURES and not level.is_finest:
            break
        if not (run := _plateau(levels[start:], _FLAT[n_features > 1])):
            continue
        height = _height(run[:2] if n_features > 1 and level.is_finest else run)
        is_sure = len(run) > 3 and sum(level.dof for level in run[1:]) >= _SURE_DOF
        if is_sure and (not found or height[0] > _FLAT[0] * found[0]):
            found = height
        elif not found and (level.is_finest or n_features == 1):
            # Dependence shows between neighbours already. A rough curve only begins to there.
            least = max(math.exp(3 * levels[0].error), 1.0 if level.is_finest else _LEAST_SERIAL)
            is_serial = levels[0].ratio > least
            found = height if is_serial else (1.0, height[1])
    return found


def _are_off_grid(groups: Groups) -> bool:
    """Whether gaps vary at random; with several features, whether some one has few ties."""
    if groups.points.shape[1] > 1:
        return _most_values(groups) > min(groups.size, _SOME_GROUPS) / 2
    gaps = np.diff(groups.points[:, 0])
    ratios = np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1])
    return groups.size >= _LEAST_GROUPS and bool(np.median(ratios) < 0.6)  # 1/3 if at random


def _most_values(groups: Groups) -> int:
    """That any one feature has among some of the groups: few on a grid, but for rounding."""
    picks = np.linspace(0, groups.size - 1, min(groups.size, _SOME_GROUPS)).astype(np.int64)
    gaps = np.diff(np.sort(groups.points[picks], axis=0), axis=0)
    return 1 + int((gaps > 1e-9 * gaps.max(axis=0)).sum(axis=0).max())


def _levels(groups: Groups, blurs: Floats) -> Iterator[Level]:
    n_features = len(blurs)
    factors = monomial_factors(n_features, _DEGREES.get(n_features, 1))
    size = 1 << (2 * len(factors) - 1).bit_length()
    table = np.column_stack([*groups[1:], groups.points])
    for column in table.T[POINT:]:  # so that no power overflows
        column -= column[len(column) // 2]
        column /= np.abs(column).max() or 1.0
    rounding = (_ROUNDING * np.median(np.abs(groups.means[:: groups.size // 64 + 1]))) ** 2
    n_blurred, terms = int(np.count_nonzero(blurs)), np.empty((len(factors) + 1, 2 * size))
    first = n_blurred if blurs.max() > 0.5 else 0
    for index in range((len(table) // size).bit_length()):
        sums = np.empty((len(table) // size, 5))
        fit_blocks_and_halve(table, factors, terms, sums)
        table = table[: len(table) // 2]
        if index >= first:
            sums = sums[:: (len(sums) - 1) // _MOST_BLOCKS + 1]
            sums[:, WITHIN] *= sums[:, WITHIN] > rounding * sums[:, TOTAL]
            loss = _NODE_LOSS / 2 ** (index / max(n_blurred, 1))
            if level := _level_of(sums, math.prod((1 - blurs * loss).tolist())):
                yield level._replace(is_finest=index == first)


def _level_of(sums: Floats, kept: float) -> Level | None:
    """Noisy blocks count for no more than typical ones, and wild ones not at all."""
    misfit, dofs, within, total, own = sums.T
    room = total - kept * own
    noise = within / np.maximum(room, 1e-3 * total)
    if room.sum() < 0.05 * total.sum() or not len(positive := np.sort(noise[noise > 0])):
        return None
    says = 1 / (noise + positive[len(positive) // 2])
    misfit, noise = misfit * says / (kept * dofs), noise * says
    typical = 2 * np.sort(misfit[noise > 0])[len(positive) // 2]
    limits = typical * np.maximum(noise, 0.5) * (1 + _WILD_BLOCK * np.sqrt(2 / dofs))
    counted = dofs * (misfit <= limits)
    expected = counted @ noise
    ratio = (counted @ misfit) / expected
    if not ratio > 0:
        return None
    size = (counted @ (total / own)) / (kept * counted.sum())
    return Level(ratio, max(size, 1.0), expected**2 / (counted @ noise**2))


def _before_the_curve(levels: list[Level]) -> list[Level]:
    """Up to a leap, or to a level that a coarser one falls far short of: noise does neither."""
    for index, level in enumerate(levels):
        if not is_clear(level.ratio, math.inf):
            continue
        before = min(levels[index - 1].ratio if index else math.inf, level.size)
        has_leapt = not level.is_finest and level.ratio > _LEAP * max(before, 1.0)
        falls = (
            level.effect > 2 * later.effect * math.exp(3 * math.hypot(level.error, later.error))
            for later in levels[index + 1 :]
        )
        if has_leapt or any(falls):
            return levels[:index]
    return levels


def _plateau(levels: list[Level], rise: float) -> list[Level]:
    """The levels, from the first, that do not clearly exceed those before them; or none."""
    run = levels[:1]
    for level in levels[1:]:
        dofs = [min(before.dof, _FULL_DOF) for before in run]
        height = sum(dof * before.ratio for dof, before in zip(dofs, run, strict=True)) / sum(dofs)
        if level.ratio > rise * height * math.exp(1.5 * math.hypot(level.error, run[-1].error)):
            break
        run.append(level)
    return run if len(run) > 1 and sum(level.dof for level in run) >= _LEAST_DOF else []


def _height(run: list[Level]) -> tuple[float, float]:
    """A plateau's design effect, and its degrees of freedom.

    Clusters lie whole within the finest groups. Dependence that builds up from level to level also
    reaches across the groups' edges, and what that hides about equals the correction.
    """
    are_ties = run[0].is_finest
    run = run if are_ties or len(run) < 3 else run[1:]
    says = [min(level.dof, _FULL_DOF) for level in run]
    values = [level.effect if are_ties else level.ratio for level in run]
    height = sum(say * value for say, value in zip(says, values, strict=True)) / sum(says)
    return height, sum(says) ** 2 / sum(s**2 / v.dof for s, v in zip(says, run, strict=True))


@cache
def monomial_factors(n_features: int, degree: int) -> Integers:
    """For each monomial, by degree: the two earlier ones that it is the product of.

    The second is linear. The constant's row means nothing.
    """
    features = range(1, n_features + 1)
    terms = [
        term
        for order in range(degree + 1)
        for term in itertools.combinations_with_replacement(features, order)
    ]
    places = {term: place for place, term in enumerate(terms)}
    return np.array([(0, 0), *((places[term[:-1]], term[-1]) for term in terms[1:])])
