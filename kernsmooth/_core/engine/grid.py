"""The binned part of a summary: tiles, and the sums on their nodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT, Channels, Layers, layers_of, monomials
from kernsmooth._core.engine.shear import basis_of, mapped
from kernsmooth._core.engine.tiles import Tiles, patch_nodes, tile_side
from kernsmooth._core.threads import spans
from kernsmooth._loops.jit import Floats, Integers

NODES_IN_CACHE = 2**15
_LEAST_VARIANCE = 1e-12  # within a node, in bins: less is rounding error


@dataclass(frozen=True)
class Grid:
    """Each operation is exact: it gives what binning the rows in that way would have given."""

    lattice: Lattice
    channels: Channels
    keys: Integers  # (n_tiles, n_features)
    nodes: Floats  # (n_layers, n_tiles, patch_size)
    # Where the layers have powers of position: a row amid each tile's rows, from which they are
    # taken. They then keep their digits, however narrow a cluster the tile holds.
    anchors: Floats  # (n_tiles, n_features)
    shear: Floats | None = None
    # The powers were estimated from the plain sums, as for a model stored in format 1. Filters
    # must then carry a moment's powers, for which the bins stay as fine as they are.
    is_blurred: bool = False

    @property
    def layers(self) -> Layers:
        return layers_of(self.channels, self.keys.shape[1])

    @property
    def basis(self) -> Floats:
        """From an offset in the data's units to a position z."""
        return basis_of(self.shear, self.lattice.scales)

    def corners(self) -> Floats:
        """Of the tiles, in the data's units."""
        return self.keys * tile_side(self.keys.shape[1]) / self.lattice.scales

    def node_offsets(self) -> Floats:
        """From a tile's corner to its nodes: (n_features, patch_size)."""
        return patch_nodes(self.keys.shape[1]) * self.lattice.bin_widths[:, None]

    def tile_weights(self) -> Floats:
        return self.nodes[WEIGHT].sum(axis=1)

    def take(self, tiles: slice | Integers) -> "Grid":
        keys, anchors = self.keys[tiles], self.anchors[tiles]
        return replace(self, keys=keys, nodes=self.nodes[:, tiles], anchors=anchors)

    def in_parts(self) -> Iterator["Grid"]:
        """A few tiles at a time, so that work on all their nodes stays in the cache."""
        return map(self.take, spans(len(self.keys), NODES_IN_CACHE // self.nodes.shape[2]))

    def places(self) -> Floats:
        """Of all the nodes: (n_features, n_tiles, patch_size)."""
        return self.corners().T[:, :, None] + self.node_offsets()[:, None]

    def centroids(self) -> Floats:
        """Likewise, the mean place of the rows on each node that has weight."""
        weights, widths = self.nodes[WEIGHT], self.lattice.bin_widths[:, None, None]
        firsts = [self.layers.numbers[WEIGHT, axis] for axis in monomials(len(widths), 1)[1:]]
        centroids = self.nodes[firsts]
        centroids /= np.where(weights > 0, weights, 1.0)
        centroids *= widths
        if self.shear is not None:
            centroids = np.einsum("ab,btn->atn", np.linalg.inv(self.shear), centroids)
        centroids += self.anchors.T[:, :, None]
        if not self.is_blurred:
            return centroids
        return centroids.clip(self.places() - 2 * widths, self.places() + 2 * widths)

    def split(self, tile: Integers, node: Integers) -> tuple[Floats, Floats]:
        """Steps from each node's centroid, to either side along each principal axis, and the
        changes in its channels there. Rows so placed have the covariances of its own."""
        weights = self.nodes[WEIGHT, tile, node]
        means = self._sums(WEIGHT, 1, tile, node) / weights
        squares = self._sums(WEIGHT, 2, tile, node) / weights
        variances, axes = np.linalg.eigh((squares - means * means[:, None]).T)
        lengths = np.sqrt(len(means) * variances.clip(0)).T
        steps = self._in_units(axes.transpose(2, 0, 1) * lengths[..., None])
        changes = np.zeros((len(self.channels), 2 * len(means), len(weights)))
        linear, squared = (self._channel(1, power) for power in (1, 2))
        sums = self.nodes[linear, tile, node]
        products = self._sums(linear, 1, tile, node) - sums * means
        rises = (
            np.einsum("an,nab->bn", products, axes) * lengths / variances.T.clip(_LEAST_VARIANCE)
        )
        changes[linear] = rises = np.concatenate([rises, -rises])
        gains = (2 * sums + rises) * (rises / weights)
        changes[squared] = gains - gains.mean(axis=0)
        return np.concatenate([steps, -steps]), changes

    def _channel(self, weight_power: int, response_power: int) -> int:
        return [channel[:2] for channel in self.channels].index((weight_power, response_power))

    def _sums(self, channel: int, order: int, tile: Integers, node: Integers) -> Floats:
        """Of the products of `order` coordinates of z, on each node: an axis for each factor."""
        n_features = self.keys.shape[1]
        layers = np.empty((n_features,) * order, np.int64)
        for axes in np.ndindex(layers.shape):
            layers[axes] = self.layers.numbers[channel, tuple(map(axes.count, range(n_features)))]
        return self.nodes[layers[..., None], tile, node]

    def _in_units(self, positions: Floats) -> Floats:
        offsets = positions * self.lattice.bin_widths
        return offsets if self.shear is None else mapped(np.linalg.inv(self.shear), offsets)

    def with_shear(self, shear: Floats | None) -> "Grid":
        if shear is self.shear or np.array_equal(shear, self.shear):  # type: ignore[arg-type]
            return self
        widths = self.lattice.bin_widths
        change = basis_of(shear, 1 / widths) * widths @ np.linalg.inv(self.basis * widths)
        nodes = np.tensordot(self.layers.substitution(change), self.nodes, 1)
        return replace(self, nodes=nodes, shear=shear)

    def with_anchors(self, anchors: Floats) -> "Grid":
        if not self.layers.have_powers:
            return self
        nodes = self.layers.shifted(self.nodes, mapped(self.basis, self.anchors - anchors))
        return replace(self, nodes=nodes, anchors=anchors)


def heaviest_anchors(keys: Integers, anchors: Floats, weights: Floats) -> Floats:
    """For each of some tiles, the anchor of the heaviest one with the same key."""
    order = np.argsort(-weights, kind="stable")
    numbers = Tiles.of_keys(keys[order]).find_keys(keys)
    return anchors[order[np.unique(numbers[order], return_index=True)[1]]][numbers]
