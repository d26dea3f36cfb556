"""What the gaps between a feature's ascending, distinct values show."""

import numpy as np

from kernsmooth._loops.jit import Floats

_SLACK = 0.07  # of a step: minutes in hours to three decimals are this far off
_LEAST_SHARE = 0.75  # of the gaps, that must be whole steps
_MOST_GAPS = 512  # show their distribution well enough
# A clump is this many times narrower than the other rows, over the square of their share: a few
# scattered rows are more likely outliers than the rest an atom.
_CLUMP_RATIO = 2e3
_LEAST_OTHERS = 8  # wide gaps: fewer only part some clusters


def _some_gaps(values: Floats) -> Floats:
    return np.sort(np.diff(values)[:: len(values) // _MOST_GAPS + 1])


def grid_step(values: Floats) -> float:
    """The step that most gaps are multiples of; 0 if there is none."""
    gaps = _some_gaps(values)
    for guess in gaps[[(len(gaps) - 1) // 2, len(gaps) // 16]] if len(gaps) else ():
        step = gaps[np.abs(gaps - guess) <= 2 * _SLACK * guess].mean()
        multiples = np.minimum(gaps, 1e9 * step) / step
        is_whole = np.abs(multiples - np.maximum(multiples.round(), 1)) <= _SLACK
        if is_whole.mean() >= _LEAST_SHARE or (len(gaps) > 2 and is_whole[:-1].all()):
            return float(step)
    return 0.0


def tie_tolerance(values: Floats) -> float:
    """The gap below which values are equal but for noise, as 0.1 + 0.2 and 0.3 are.

    The gaps' logarithms are split in two (Otsu, 1979). It is 0 unless the parts are far apart.
    """
    logs = np.log(_some_gaps(values))
    if len(logs) <= _LEAST_OTHERS:
        return 0.0
    n_narrow, sums = np.arange(1, len(logs)), logs.cumsum()
    n_wide = len(logs) - n_narrow
    narrow, wide = sums[:-1] / n_narrow, (sums[-1] - sums[:-1]) / n_wide
    split = (n_narrow * n_wide * (wide - narrow) ** 2)[: len(logs) - _LEAST_OTHERS].argmax()
    share = n_wide[split] / len(logs)
    is_parted = logs[-_LEAST_OTHERS] > (middle := (wide[split] + narrow[split]) / 2)
    least = np.log(_CLUMP_RATIO * (1 - share) / share**3 + _CLUMP_RATIO)  # for gaps, not widths
    return float(np.exp(middle)) if is_parted and wide[split] - narrow[split] > least else 0.0
