"""Pointwise intervals from a fit and its variance."""

import numpy as np
from scipy import special

from kernsmooth._core.regression.families import BINOMIAL, Family
from kernsmooth._loops.jit import Floats


def student_interval(fits: Floats, variances: Floats, dof: Floats, coverage: float) -> Floats:
    # The quantile is slow to compute, but nearly linear in 1 / dof.
    inverse_dofs = np.linspace(1e-4, 1, 128) ** 2
    log_quantiles = np.log(special.stdtrit(1 / inverse_dofs, (1 + coverage) / 2))
    half_widths = np.exp(np.interp(1 / dof, inverse_dofs, log_quantiles)) * np.sqrt(variances)
    return np.column_stack([fits - half_widths, fits + half_widths])


def score_interval(fits: Floats, variances: Floats, family: Family, coverage: float) -> Floats:
    """Wilson's: the means under whose own variance the fit would be no surprise.

    It stays in range, and stays open where there are no events.
    """
    unit_variances = fits * (1 - fits) if family is BINOMIAL else fits
    stretch = special.ndtri((1 + coverage) / 2) ** 2 * variances / unit_variances
    radius = np.sqrt(stretch) * np.sqrt(unit_variances + stretch / 4)
    leading = 1 + stretch if family is BINOMIAL else 1.0
    highs = (fits + stretch / 2 + radius) / leading
    lows = fits / highs * fits / leading  # from the product of the roots, which loses no digits
    return np.column_stack([lows, np.minimum(highs, family.largest_response)])
