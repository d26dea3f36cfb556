"""How finely to summarise: before the bandwidth is known, and after."""

import numpy as np

from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import WEIGHT
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.fitting.choice import FALLBACK_BANDWIDTH, Choice
from kernsmooth._core.fitting.record import Record, problem_of, summary_for
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.rules import peak_deviation, standard_deviations
from kernsmooth._core.sample import Sample, weighted_sample
from kernsmooth._core.selectors.regression.choices import REGRESSION_SELECTORS
from kernsmooth._core.subsample import Subsample, random_rows, subsample_of
from kernsmooth._loops.jit import Floats

_NORMAL_FACTOR = 1.2  # a little wide, since bins need only half their headroom
_PILOT_ROWS = 2**11  # are selected for in a tenth of the time that all are
# Dear bins spare a second pass if they have this share of the wanted fineness, and no more than
# twice the nodes to filter. The pilot's bandwidth is scaled towards the middle of that range;
# a whole subsample gives it to about 15%.
_LEAST_FINENESS, _PILOT_SCALING = 0.9, (0.85, 1.05)  # if some feature is flat, and if none is
_FLAT = 2.0  # standard deviations: so wide a bandwidth stays as it is with more rows
_FEW_NODES = 2**16  # are filtered in about the time of one large query
_CURVE_DETAIL = 2  # a curve of one feature mostly needs a narrower kernel than its density does


def pilot_lattice(subsample: Subsample, settings: Settings) -> Lattice | None:
    """For a first guess at the bandwidth."""
    rows = subsample.rows
    if not settings.bins(rows.totals.n_rows):
        return None
    bandwidth = _normal_reference(subsample, settings)
    if rows.responses is not None and rows.n_features == 1:
        bandwidth /= _CURVE_DETAIL
    elif rows.responses is not None:  # bins that are too fine along several features are dear
        selected = _selected_for_few(rows, settings)
        bandwidth = np.where(selected > 0, selected, bandwidth)
    bandwidth = np.where(bandwidth > 0, bandwidth, FALLBACK_BANDWIDTH) * settings.adjust
    # A likelihood's flat score would notice bins that do not follow the data's units.
    is_rounded = not (settings.has_dear_bins or settings.bandwidth == "likelihood_cv")
    return lattice_for(Choice(bandwidth.clip(1e-300, 1e300)), subsample, settings, is_rounded)


def _normal_reference(subsample: Subsample, settings: Settings) -> Floats:
    """The bandwidth of a normal density that is as peaked as each feature's distinct values."""
    rows, ties, extremes = subsample
    deviations = np.array([peak_deviation(np.unique(column)) for column in (ties or rows).points.T])
    if extremes is not None:
        deviations = np.where(deviations > 0, deviations, np.ptp(extremes, axis=1))
    ratio = _NORMAL_FACTOR * settings.scheme.kernel.canonical_ratio(rows.n_features)
    return ratio * deviations * rows.totals.n_rows ** (-1 / (rows.n_features + 4))


def _selected_for_few(rows: Sample, settings: Settings) -> Floats:
    """A regression's default bandwidth for some of the rows, carried over to all of them."""
    some = rows if settings.has_dear_bins else rows.take(random_rows(len(rows.points), _PILOT_ROWS))
    few = weighted_sample(some.points, some.weights, some.responses, "relative")
    record = Record(summary_for(settings, None, few), subsample_of(few))
    bandwidth = REGRESSION_SELECTORS["auto"](problem_of(record, settings)).bandwidth
    is_active = bandwidth < _FLAT * standard_deviations(few)
    factor = (len(few.points) / rows.totals.n_rows) ** (1 / (is_active.sum() + 4))
    if settings.has_dear_bins:
        factor *= _PILOT_SCALING[bool(is_active.all())]
    return np.where(is_active, bandwidth * factor, bandwidth)


def lattice_for(
    choice: Choice, subsample: Subsample, settings: Settings, is_rounded: bool = True
) -> Lattice | None:
    if len(choice.constant_features) == len(choice.bandwidth):
        return None  # the fallback bandwidth says nothing of the rows to come
    rows, bandwidth = subsample.rows, narrowest_width(choice, settings)
    return settings.stored_lattice(bandwidth, rows.points, rows.totals.n_rows, is_rounded)


def narrowest_width(choice: Choice, settings: Settings) -> Floats:
    """What the bins must resolve along each feature."""
    if settings.domain.is_open or choice.correlation is not None:
        return choice.narrowest()
    return settings.domain.capped(choice.bandwidth, settings.scheme.kernel)


def coarseness(summary: Summary, choice: Choice, settings: Settings) -> Floats:
    """How many times too wide the bins are for the promise, along each feature; at least 1."""
    needed = settings.scheme.lattice(narrowest_width(choice, settings))
    if summary.grid is None or needed is None:
        return np.ones(1)
    ratios = np.array(needed.scales) * settings.least_headroom / summary.grid.lattice.scales
    return np.where(ratios > 1 + 1e-9, ratios, 1.0)


def can_stay(summary: Summary, wanted: Lattice | None, settings: Settings) -> bool:
    """Whether the bins, once coarsened, are near enough to the wanted ones to spare a pass."""
    if summary.grid is None or wanted is None:
        return summary.grid is None
    if settings.has_dear_bins:
        fineness = np.divide(summary.grid.lattice.scales, wanted.scales)
        spare = np.log2(fineness.clip(1))  # whole octaves of which are coarsened away
        n_nodes = summary.grid.nodes[WEIGHT].size / 2 ** np.floor(spare).sum()
        is_lean = (spare % 1).sum() <= 1 or n_nodes <= _FEW_NODES
        return bool(is_lean and fineness.min() >= _LEAST_FINENESS)
    has_room = np.divide(wanted.scales, summary.grid.lattice.scales).max() <= 2  # half of it
    return has_room and summary.grid.lattice.nests_with(wanted)
