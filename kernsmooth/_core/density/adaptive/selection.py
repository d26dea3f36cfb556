"""Which windows to use: each hands its rows on to its children as far as they fit them better.

The constants come from the studies in `benchmarks/adaptive_density.py`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from kernsmooth._core.density.adaptive.rungs import Rungs
from kernsmooth._core.density.adaptive.windows import Split, distinct, summed
from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.window_fits import fit_gaussians

_PRIOR_ROWS = 8.0  # hold back the covariance of a window with few rows, while windows are judged
# A split must gain this much log likelihood, in units of what it would gain by chance.
_PRICE, _PRICE_PER_LOG_ROW = 1.7, 0.3
_SPARSE_PRICES = (2.7, 2.0, 1.4)  # more where rows are sparse, for one, two and three features
_DISCOUNT = (1.0, 0.85, 0.55)  # likewise: many parameters vary less by chance
_LEAST_NEARNESS = 0.01
_HOPE = 0.7  # the softness with which children's own splits count towards their parent's
_DOUBT = 0.3  # and that of the decision itself
_SURE = 0.02  # a chance this near to 0 or 1 is rounded to it, so that few rungs serve any place
# Unless its parent's split was promising, a window is tried only if it is this many doublings
# above the pilot, and holds this many times the rows that could pay for a split.
_ALWAYS_TRIED, _UNHINTED_ROWS = (1, 2, 2), 4
_PROMISE = (1.0, 0.5, 0.0)  # how far a promising split may fall short of its price
_FARTHEST_KEY = 2**40  # beyond it float64 cannot place a child
_FAINTEST = 1e-4  # rows: a window that keeps fewer is dropped


class Portion(NamedTuple):
    """Windows of one rung with their shares. Over all rungs, the shared windows sum to one."""

    keys: Integers
    shares: Floats
    moments: Floats

    def take(self, rows: np.ndarray) -> "Portion":
        return Portion(self.keys[rows], self.shares[rows], self.moments[rows])

    def occupied(self) -> "Portion":
        return self.take(self.shares * self.moments[:, 0, 0] > _FAINTEST)


class _Trial(NamedTuple):
    """Splits that were tried, and what each gains over its price."""

    parents: Integers
    split: Split
    profits: Floats
    is_promising: np.ndarray
    chance_gain: float


@dataclass
class Selection:
    """The windows that were looked at, from the widest rung down, and the splits among them."""

    rungs: Rungs
    keys: list[Integers]
    moments: list[Floats]
    trials: list[_Trial]

    @classmethod
    def explored(cls, rungs: Rungs) -> "Selection":
        keys = rungs.lattices[0].covering(rungs.outline.extent)
        self = cls(rungs, [keys], [rungs.moments(0, keys)], [])
        is_hinted = np.ones(len(keys), bool)
        for rung in range(len(rungs.lattices) - 1):
            if (trial := self._tried(rung, is_hinted)) is None:
                break
            self.trials.append(trial)
            is_hinted = trial.split.down(trial.is_promising.astype(float)) > 0.1
        return self

    def chosen(self, adjust: float = 1.0) -> list[Portion]:
        """The shares of each rung's windows, moved to rungs that are `adjust` times as wide."""
        whole, part = divmod(abs(math.log2(adjust)), 1)
        moves = [1.0] * min(int(whole), len(self.rungs.lattices)) + [part] * (part > 0)
        chances = self._chances()
        for move in moves if adjust > 1 else ():
            chances = self._widened(chances, move)
        portions, arrived = [], np.ones(len(self.keys[0]))
        for rung, chance in enumerate(chances):
            portions.append(Portion(self.keys[rung], arrived * (1 - chance), self.moments[rung]))
            if rung < len(self.trials):
                trial = self.trials[rung]
                arrived = trial.split.down((arrived * chance)[trial.parents])
        for move in moves if adjust < 1 else ():
            portions = self._narrowed(portions, move)
        return portions

    def _tried(self, rung: int, is_hinted: np.ndarray) -> _Trial | None:
        """Measure the children of the windows that might gain from a split."""
        rungs, keys = self.rungs, self.keys[rung]
        coarse, fine = rungs.lattices[rung : rung + 2]
        n_features, height = keys.shape[1], rungs.heights[rung]
        n_halved = int(np.count_nonzero(fine.bandwidth < coarse.bandwidth))
        chance_gain = _chance_gain(n_features, n_halved)
        nearness = _nearness(self.moments[rung])
        counts = self.moments[rung][:, 0, 0] / nearness
        unhinted = _UNHINTED_ROWS if height >= _ALWAYS_TRIED[n_features - 1] else math.inf
        is_full = counts > (1 + chance_gain) * np.where(is_hinted, 1, unhinted)
        parents = np.flatnonzero(is_full & (np.abs(keys).max(axis=1) < _FARTHEST_KEY))
        if not len(parents):
            return None
        split = Split(keys[parents], coarse, fine)
        moments, counts = rungs.moments(rung + 1, split.children), counts[parents]
        self.keys.append(split.children)
        self.moments.append(moments)
        # The parents' moments are taken from their children's, so that binning errors cancel.
        joint = split.moments_up(moments)
        gains = split.up(self._likelihoods(rung + 1, moments)) - self._likelihoods(rung, joint)
        gains += n_halved * math.log(2) * joint[:, 0, 0]
        prices = _prices(counts, height, rungs.sparseness(counts, coarse.bandwidth), n_features)
        # With several features, much of a tight cluster is held by windows that it only grazes.
        units = chance_gain * (nearness[parents] if n_features > 1 else 1.0)
        profits = gains - units * prices
        return _Trial(
            parents, split, profits, profits > -units * _PROMISE[n_features - 1], chance_gain
        )

    def _likelihoods(self, rung: int, moments: Floats) -> Floats:
        least = self.rungs.least_deviations(self.rungs.lattices[rung].bandwidth)
        fits, likelihoods = np.zeros(moments.shape), np.empty(len(moments))
        fit_gaussians(moments, _PRIOR_ROWS, np.tile(least, (len(moments), 1)), fits, likelihoods)
        return likelihoods

    def _chances(self) -> list[Floats]:
        """The part of its share that each window hands on, worked out from the finest rung up."""
        chances = [np.zeros(len(keys)) for keys in self.keys]
        worth = np.zeros(len(self.keys[-1]))
        for rung, trial in reversed(list(enumerate(self.trials))):
            profits = trial.profits + trial.split.up(worth)
            softness = math.sqrt(trial.chance_gain)
            soft = expit(profits / (_DOUBT * softness))
            chances[rung][trial.parents] = np.clip((soft - _SURE) / (1 - 2 * _SURE), 0, 1)
            worth = np.zeros(len(self.keys[rung]))
            worth[trial.parents] = _HOPE * np.logaddexp(0, profits / _HOPE)
        return chances

    def _widened(self, chances: list[Floats], move: float) -> list[Floats]:
        """A window splits only as far as its children did, and above all the keenest of them."""
        widened = [chance.copy() for chance in chances]
        for rung, trial in enumerate(self.trials):
            below, own = chances[rung + 1], chances[rung][trial.parents]
            keenest = trial.split.up(below**2) / np.maximum(trial.split.up(below), _SURE)
            widened[rung][trial.parents] -= move * np.maximum(own - keenest, 0)
        return widened

    def _narrowed(self, portions: list[Portion], move: float) -> list[Portion]:
        """Every window hands the part `move` of its share on, unless it is on the finest rung."""
        lattices, narrowed = self.rungs.lattices, []
        nothing = portions[0].take(np.arange(0))
        keys, shares = nothing.keys, nothing.shares
        for rung, portion in enumerate([*portions, nothing][: len(lattices)]):
            portion = portion.occupied()
            can_split = np.abs(portion.keys).max(axis=1, initial=0) < _FARTHEST_KEY
            handed = portion.shares * move * (can_split & (rung + 1 < len(lattices)))
            keys, places = distinct(np.concatenate([keys, portion.keys]))
            shares = summed(places, np.append(shares, portion.shares - handed))
            narrowed.append(
                Portion(keys, shares, self.rungs.moments(rung, keys)) if len(keys) else nothing
            )
            keys, shares = nothing.keys, nothing.shares
            if handed.any():
                split = Split(portion.keys[handed > 0], *lattices[rung : rung + 2])
                keys, shares = split.children, split.down(handed[handed > 0])
        return narrowed


def _nearness(moments: Floats) -> Floats:
    """From 1 down, as a window's rows lie far out in it: more rows then make the same count."""
    n_features = moments.shape[1] - 1
    squares = np.einsum("ijj->i", moments[:, 1:, 1:]) / moments[:, 0, 0].clip(1e-300)
    excess = np.maximum(squares - n_features, 0.0)
    return np.exp(-excess / 4).clip(_LEAST_NEARNESS)


def _prices(counts: Floats, height: int, sparseness: Floats, n_features: int) -> Floats:
    """Where rows are dense the pilot is a guide: splits are likelier above it than below."""
    guidance = min(max(height - 0.5, -1), 1.5)
    prices = _PRICE + _PRICE_PER_LOG_ROW * np.log1p(counts)
    return prices + sparseness * _SPARSE_PRICES[n_features - 1] - (1 - sparseness) * guidance


def _chance_gain(n_features: int, n_halved: int) -> float:
    """What children gain over a parent that is right, relative to that with one feature."""
    freedom = (1 + n_features / 2 + n_features * (n_features + 2) / 8) / 2 ** (n_features / 2)
    return (2**n_halved - 1) * freedom / (1.875 / math.sqrt(2)) * _DISCOUNT[n_features - 1]
