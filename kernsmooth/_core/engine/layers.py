"""What a summary's nodes hold: for each channel, sums of its values times powers of position.

A row's position z is its offset from its tile's anchor, in bins and after any shear. Such power
sums move exactly to any other centre, so binning approximates nothing but the kernel's weight.
"""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from kernsmooth._loops.jit import Floats, Integers
from kernsmooth._loops.powers import Expansion

Powers = tuple[int, ...]


class Channel(NamedTuple):
    """Each row's w**weight_power * r**response_power, r being its response less a level."""

    weight_power: int = 1
    response_power: int = 0
    order: int = 0  # the highest total power of z that its nodes hold


Channels = tuple[Channel, ...]  # the first is always the weight
WEIGHT = 0
WEIGHT_ONLY: Channels = (Channel(),)


def monomials(n_features: int, degree: int) -> list[Powers]:
    """The powers of the constant, then of each feature, then of the rest up to a total degree."""
    return [
        tuple(map(axes.count, range(n_features)))
        for order in range(degree + 1)
        for axes in itertools.combinations_with_replacement(range(n_features), order)
    ]


def divisors(powers: Powers) -> Iterator[Powers]:
    return itertools.product(*(range(power + 1) for power in powers))


def stepped(powers: Powers, axis: int, by: int) -> Powers:
    return (*powers[:axis], powers[axis] + by, *powers[axis + 1 :])


def last_axis(powers: Powers) -> int:
    return max(axis for axis, power in enumerate(powers) if power)


def expansion_of(sums: Sequence[tuple[Hashable, Powers]]) -> Expansion:
    """The binomial theorem for power sums, each named by its kind and its powers."""
    numbers = {name: number for number, name in enumerate(sums)}
    spans: list[tuple[int, ...]] = []
    terms: list[tuple[int, ...]] = []
    for kind, powers in sorted(sums, key=lambda name: -sum(name[1])):
        start = len(terms)
        for lower in divisors(powers):
            binomial = math.prod(map(math.comb, powers, lower))
            terms.append((numbers[kind, lower], binomial, *np.subtract(powers, lower)))
        spans.append((numbers[kind, powers], start, len(terms)))
    return Expansion(np.array(spans, np.int64), np.array(terms, np.int64))


class Layers:
    """The power sums, numbered. Each channel's plain sum has the number of the channel."""

    def __init__(self, channels: Channels, n_features: int) -> None:
        self.channels, self.n_features = channels, n_features
        names = [
            (number, powers)
            for number, channel in enumerate(channels)
            for powers in monomials(n_features, channel.order)
        ]
        names.sort(key=lambda name: sum(name[1]))
        self.numbers = {name: number for number, name in enumerate(names)}
        self.powers = np.array([powers for _, powers in names])
        self.have_powers = len(names) > len(channels)

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def expansion(self) -> Expansion:
        return expansion_of(list(self.numbers))

    @cached_property
    def factors(self) -> Integers:
        """For each layer after the plain sums: an earlier layer, and the z that multiplies it."""
        rows = [
            (self.numbers[channel, stepped(powers, last_axis(powers), -1)], last_axis(powers))
            for channel, powers in list(self.numbers)[len(self.channels) :]
        ]
        return np.array(rows, np.int64).reshape(-1, 2)

    def shifted(self, nodes: Floats, offsets: Floats) -> Floats:
        """`nodes[layer, tile]` as sums of the powers of z + `offsets[tile]`."""
        moved = np.flatnonzero(offsets.any(axis=1))
        if not len(moved):
            return nodes
        spans, terms = self.expansion
        matrices = np.zeros((len(moved), len(self), len(self)))
        targets = np.repeat(spans[:, 0], spans[:, 2] - spans[:, 1])
        factors = (offsets[moved, None] ** terms[:, 2:]).prod(axis=2)
        matrices[:, targets, terms[:, 0]] = terms[:, 1] * factors
        nodes = nodes.copy()
        nodes[:, moved] = (matrices @ nodes[:, moved].swapaxes(0, 1)).swapaxes(0, 1)
        return nodes

    def substitution(self, basis: Floats) -> Floats:
        """The matrix that turns these sums into those of the powers of `basis @ z`."""
        matrix = np.eye(len(self))
        for layer, (lower, axis) in enumerate(self.factors.tolist(), len(self.channels)):
            matrix[layer] = 0.0
            for (channel, powers), weight in zip(self.numbers, matrix[lower], strict=True):
                for other in range(self.n_features) if weight else ():
                    raised = self.numbers[channel, stepped(powers, other, 1)]
                    matrix[layer, raised] += weight * basis[axis, other]
        return matrix


layers_of = cache(Layers)
