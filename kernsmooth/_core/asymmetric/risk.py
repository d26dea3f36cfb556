"""The bandwidth whose estimate lies closest, in absolute error, to a pilot.

The pilot's bandwidth follows the discrepancy principle. While a kernel is too narrow, doubling its
width changes the estimate by noise alone, which is 0.4 of the estimate's standard deviation. Bias
adds to that, and the error is least at about the same ratio for every density.

Chen's estimate is its own pilot. Patil's has a bias of the first order, which levels off and can
even fall as the kernel widens, so a plain estimate is the pilot.

`benchmarks/asymmetric_selection.py` sets the constants.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernsmooth._core.asymmetric.chen import CHEN_METHODS
from kernsmooth._core.asymmetric.sketch import Sketch
from kernsmooth._loops.jit import Floats

_PILOT_RATIO = 0.7  # of the change to the noise; the best width is sqrt(2) times that at this ratio
# Very wide "sample_point" kernels draw a bell, which seems closer to a smooth pilot than it is to
# the truth. Its distance is raised by this power of the bandwidth over the pilot's.
_DOUBT = 0.15
_STEPS_PER_RUNG = 4  # candidates between two sketches, whose estimates are interpolated
_HOPELESS = 4.0  # times the least distance so far: no wider kernel recovers from that
_MOST_SWEEPS = 20  # over the features


class Candidates(NamedTuple):
    """One feature's bandwidths, and what each costs."""

    bandwidths: Floats
    distances: Floats  # of the margin's estimate from the pilot: its bias and its own noise
    roughness: Floats  # the factor by which it multiplies a joint estimate's second moment


def candidates(
    sketch: Sketch, method: str, least: float, most: float, is_alone: bool
) -> Candidates:
    """From `least` to `most`, in half octaves of the kernel's width and steps between them.

    A feature that `is_alone` needs only those that could be the best for its margin.
    """
    is_chen = method in CHEN_METHODS
    pilot_method, doubling = (method, 4.0) if is_chen else ("plain", 2.0)
    chosen = _pilot_bandwidth(sketch, pilot_method, doubling, least, most)
    if is_chen and is_alone:
        least = most = chosen
    n_rungs = 1 + math.ceil(2 * (math.log(most) - math.log(least)) / math.log(doubling))
    bandwidths = np.geomspace(least, most, (n_rungs - 1) * _STEPS_PER_RUNG + 1)
    pilot, estimates, closest = sketch.estimate(pilot_method, chosen).masses, [], math.inf
    for bandwidth in bandwidths[::_STEPS_PER_RUNG]:
        estimates.append(sketch.estimate(method, bandwidth))
        closest = min(closest, distance := np.abs(estimates[-1].masses - pilot).sum())
        if is_alone and distance > _HOPELESS * closest:
            break
    rungs, bandwidths = (
        np.array(estimates),
        bandwidths[: (len(estimates) - 1) * _STEPS_PER_RUNG + 1],
    )
    below, step = np.divmod(np.arange(len(bandwidths)), _STEPS_PER_RUNG)
    rises = np.diff(rungs, axis=0, append=rungs[-1:]) / _STEPS_PER_RUNG
    masses, deviations = (rungs[below] + step[:, None, None] * rises[below]).swapaxes(0, 1)
    distances = np.abs(masses - pilot).sum(axis=1)
    if method == "sample_point":
        distances *= np.maximum(bandwidths / chosen, 1.0) ** _DOUBT
    roughness = np.sqrt(masses**2 + sketch.n_rows * deviations**2).sum(axis=1) ** 2
    return Candidates(bandwidths, distances, np.maximum(roughness, 1.0))


def _pilot_bandwidth(
    sketch: Sketch, method: str, doubling: float, least: float, most: float
) -> float:
    bandwidth, previous = least / math.sqrt(doubling), -math.inf
    narrow = sketch.estimate(method, bandwidth)
    while bandwidth < most * doubling:
        wide = sketch.estimate(method, bandwidth * doubling)
        change, noise = np.abs(wide.masses - narrow.masses).sum(), narrow.deviations.sum()
        excess = math.log(max(change, 1e-100) / max(_PILOT_RATIO * noise, 1e-100))
        if excess > 0:
            bandwidth *= doubling ** (0.5 - excess / (excess - previous))
            break
        bandwidth, previous, narrow = bandwidth * doubling, excess, wide
    return min(bandwidth, most)


def least_risk(
    features: Sequence[Candidates], inflations: Floats, n_rows: float, method: str
) -> Floats:
    """A bandwidth for each feature, found one at a time.

    The squared error is that of the margins, plus what no margin shows: the noise that
    independent features would have together, and the bias from smoothing across a dependence.
    """
    pairs = zip(features, inflations, strict=True)
    biases = [f.distances**2 + _dependence_bias(f, each, method) ** 2 for f, each in pairs]
    picks = [int(squares.argmin()) for squares in biases]
    roughness = np.array([f.roughness[pick] for f, pick in zip(features, picks, strict=True)])
    for _ in range(_MOST_SWEEPS):
        before = picks.copy()
        for index, feature in enumerate(features):
            others = math.exp(min(np.log(np.delete(roughness, index)).sum(), 300.0))
            noise = 2 / math.pi * feature.roughness * (others - 1) / n_rows
            best = int((biases[index] + noise).argmin())
            # Half way, or the first feature would take all the smoothing upon itself.
            picks[index] = best + int((picks[index] - best) / 2)
            roughness[index] = feature.roughness[picks[index]]
        if picks == before:
            break
    return np.array([f.bandwidths[pick] for f, pick in zip(features, picks, strict=True)])


def _dependence_bias(feature: Candidates, inflation: float, method: str) -> Floats:
    """The absolute bias for normal features, one of which has this variance inflation factor."""
    widths = math.sqrt(2) / feature.roughness  # in standard deviations
    if method in CHEN_METHODS:
        return 0.5 * widths**2 * math.sqrt(inflation**2 - 1)
    return 0.64 * widths * math.sqrt(inflation - 1)
