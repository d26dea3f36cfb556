"""Reading moments at any point from the filtered patches, which are computed on demand."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kernsmooth._core.engine.convolution import Convolution
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.moments import Moments, Sums
from kernsmooth._core.engine.tiles import Tiles, patch_size
from kernsmooth._core.engine.tree import spatial_order
from kernsmooth._core.threads import in_threads, spans
from kernsmooth._loops.jit import Floats, Integers, frozen
from kernsmooth._loops.powers import Expansion
from kernsmooth._loops.readout import centre_sums, read_patches

_MOST_RESIDENT_BYTES = 128 * 2**20
MOST_POINTS = 2**16  # in one read
_BATCH_BYTES = 64 * 2**20
_CHEAP = 4 * 10**7  # multiplications: below this, finding the tiles in use would save nothing


class Centring(NamedTuple):
    """How to take moments that are about their tiles' anchors, in bins, to the query."""

    anchors: Floats
    basis: Floats
    expansion: Expansion
    units: Floats  # of each moment in bandwidths
    bins: Floats


class Patches(NamedTuple):
    """The moments on the nodes of some tiles."""

    moments: Moments
    lattice: Lattice
    tiles: Tiles
    values: Floats  # (n_moments, n_tiles, patch_size)
    # For each tile: the first sum that needs no kept rows added, and the least that is trusted.
    levels: Floats  # (2, n_tiles)
    centring: Centring | None

    def read(self, points: Floats) -> Sums:
        """The binned moments at the points."""
        (table,) = self.room([len(points)])
        self.gather(points, table)
        return self.sums(table, len(points))

    def room(self, counts: list[int]) -> list[Floats]:
        """Tables for `gather`. One block for all is soon reused, where many would be paged in."""
        n_rows = len(self.values) + (len(self.centring.bins) if self.centring else 0)
        sizes = [n_rows * (count + -count % 8) for count in counts]
        block = np.empty(sum(sizes))
        return [
            block[end - size : end].reshape(n_rows, -1)
            for size, end in zip(sizes, accumulate(sizes), strict=True)
        ]

    def gather(self, points: Floats, table: Floats) -> Integers:
        """Read the nodes into the table; return the points for which they are not enough."""
        lattice, unsettled = self.lattice, np.empty(len(points), np.int64)
        values, positions = table[: len(self.values)], table[len(self.values) :]
        table[:, len(points) :] = 0.0
        points = lattice.snapped(points)
        rows = frozen(points), lattice.scales, self.tiles.finder(points), lattice.cubics
        frame = (None, positions) if self.centring is None else self.centring[:2]
        count = read_patches(
            *rows, self.values, self.levels[0], values, unsettled, *frame, positions
        )
        return unsettled[:count].copy()

    def sums(self, table: Floats, count: int) -> Sums:
        """From a table that `gather` has filled, whose memory they take over."""
        values, levers = table[: len(self.values)], table[len(self.values) :]
        if centring := self.centring:
            centre_sums(values, levers, centring.expansion, centring.units, centring.bins)
        else:
            levers = values[:1].copy() if len(values) > 1 else values  # a weight alone has no slope
        values, levers = values[: len(self.moments), :count], levers[:, :count]
        return Sums(self.moments, values, np.zeros(count), levers)

    def trusted(self, points: Floats, elsewhere: float) -> Floats:
        """The least first sum that is trusted at each point."""
        levels = np.append(self.levels[1], elsewhere)
        return levels[self.tiles.find_rows(points, self.lattice.scales)]


class Field:
    """Hands out patches. It keeps them if all would fit in memory; else they come in batches."""

    def __init__(
        self,
        convolution: Convolution,
        lattice: Lattice,
        moments: Moments,
        levels_of: Callable[[Integers, Floats, Integers], Floats],
        centring: Centring | None = None,
    ) -> None:
        self._convolution, self._lattice, self._moments = convolution, lattice, moments
        self._levels_of, self._centring = levels_of, centring
        self._n_moments = len(moments if centring is None else centring.units)
        self._tiles = convolution.tiles
        self._tile_bytes = 8 * self._n_moments * patch_size(len(lattice.scales))
        self._is_missing = np.ones(len(self._tiles), bool)
        fits = len(self._tiles) * self._tile_bytes <= _MOST_RESIDENT_BYTES
        self._resident = self._blank(self._tiles, slice(None)) if fits else None

    def covering(self, points: Floats) -> Iterator[tuple[Integers | None, Patches]]:
        """Batches of rows, None standing for all, each with patches that cover it."""
        if self._resident is None:
            yield from self._batches(points)
            return
        missing = np.flatnonzero(self._is_missing)
        if len(missing) * self._convolution.cost_per_tile > max(_CHEAP, 100 * len(points)):
            missing = missing[self._usage(self._find(points))[missing] > 0]
        if len(missing):  # threads that race here write the same values
            self._write(missing, self._resident, missing)
            self._is_missing[missing] = False
        yield None, self._resident

    def _batches(self, points: Floats) -> Iterator[tuple[Integers | None, Patches]]:
        numbers = self._find(points)
        used = np.flatnonzero(self._usage(numbers))
        # Tiles that lie together share most of the earlier passes.
        size = max(_BATCH_BYTES // self._tile_bytes, 1)
        places = self._tiles.keys[used].astype(float)
        used = used[spatial_order(places, np.ones(points.shape[1]), size)]
        batch_of = np.zeros(len(self._tiles) + 1, np.int64)  # the last is for rows with no tile
        batch_of[used] = np.arange(len(used)) // size
        batches = batch_of[numbers]
        for batch in range(batch_of.max() + 1):
            wanted = used[batch * size : (batch + 1) * size]
            patches = self._blank(Tiles.of_keys(self._tiles.keys[wanted]), wanted)
            if len(wanted):
                self._write(wanted, patches, np.arange(len(wanted)))
            yield np.flatnonzero(batches == batch), patches
            del patches

    def _find(self, points: Floats) -> Integers:
        def find(span: slice) -> Integers:
            return self._tiles.find_rows(self._lattice.snapped(points[span]), self._lattice.scales)

        return np.concatenate(in_threads(find, spans(len(points), 2**17)))

    def _usage(self, numbers: Integers) -> Integers:
        return np.bincount(numbers + 1, minlength=len(self._tiles) + 1)[1:]

    def _blank(self, tiles: Tiles, numbers: Integers | slice) -> Patches:
        values = np.empty((self._n_moments, len(tiles), patch_size(len(self._lattice.scales))))
        centring = self._centring and self._centring._replace(
            anchors=self._centring.anchors[numbers]
        )
        levels = np.empty((2, len(tiles)))
        return Patches(self._moments, self._lattice, tiles, values, levels, centring)

    def _write(self, wanted: Integers, patches: Patches, places: Integers) -> None:
        self._convolution.write(wanted, patches.values, places)
        patches.levels[:, places] = self._levels_of(
            self._tiles.keys[wanted], patches.values[0], places
        )
