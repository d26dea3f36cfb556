"""Rows that can be read again and again, a partition at a time. An array is one partition."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from kernsmooth._core.sample import Sample

Result = TypeVar("Result")


class Partitions(Protocol):
    def reduce(
        self, function: Callable[[Sample], Result], join: Callable[[Sequence[Result]], Result]
    ) -> Result:
        """One pass: `function` of each partition that has weight, joined in their order."""

    def mapped(self, change: Callable[[Sample], Sample]) -> "Partitions":
        """The same partitions as `change` leaves them: with other weights, say."""


class InMemory(NamedTuple):
    sample: Sample

    def reduce(
        self, function: Callable[[Sample], Result], join: Callable[[Sequence[Result]], Result]
    ) -> Result:
        return function(self.sample)

    def mapped(self, change: Callable[[Sample], Sample]) -> "InMemory":
        return InMemory(change(self.sample))
