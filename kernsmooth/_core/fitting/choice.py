"""From the `bandwidth` parameter to the bandwidth in use."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.regression.families import FAMILIES
from kernsmooth._core.rules import standard_deviations
from kernsmooth._core.selectors.density.choices import DENSITY_SELECTORS
from kernsmooth._core.selectors.problem import Problem, Selector
from kernsmooth._core.selectors.regression.choices import REGRESSION_SELECTORS
from kernsmooth._core.selectors.regression.losses import by_deviance, ladder_anchor
from kernsmooth._loops.jit import Floats

FALLBACK_BANDWIDTH = 1.0  # for a constant feature; it is scikit-learn's default
_LEAST_EIGENVALUE = 1e-8  # of a correlation matrix, so that collinear data have a kernel


@dataclass(frozen=True)
class Choice:
    """A bandwidth matrix, as the bandwidth along each feature and a correlation."""

    bandwidth: Floats
    correlation: Floats | None = None
    cv_results: dict[str, Floats] | None = None
    constant_features: tuple[int, ...] = ()  # which gave a selector nothing to work with

    @property
    def matrix(self) -> Floats:
        correlation = np.eye(len(self.bandwidth)) if self.correlation is None else self.correlation
        return correlation * np.outer(self.bandwidth, self.bandwidth)

    def narrowest(self) -> Floats:
        """The kernel's width along each feature when the others are held fixed."""
        if self.correlation is None:
            return self.bandwidth
        return self.bandwidth / np.sqrt(np.linalg.inv(self.correlation).diagonal())


def selectors_for(degree: int | None) -> dict[str, Selector]:
    return (
        DENSITY_SELECTORS if degree is None else REGRESSION_SELECTORS | {"adaptive": ladder_anchor}
    )


def given_choice(settings: Settings) -> Choice:
    """For a bandwidth that is given in numbers."""
    given = np.asarray(settings.bandwidth)
    if given.ndim == 1:
        return Choice(_adjusted(given, settings))
    deviations = np.sqrt(given.diagonal())
    correlation = given / np.outer(deviations, deviations) if len(given) > 1 else None
    return Choice(_adjusted(deviations, settings), correlation)


def selected_choice(problem: Problem, settings: Settings) -> Choice:
    select = selectors_for(settings.degree)[str(settings.bandwidth)]
    if (family := FAMILIES.get(settings.loss)) and settings.is_adaptive:
        select = partial(ladder_anchor, family=family)
    elif family:
        select = partial(by_deviance, family, str(settings.bandwidth))
    if problem.sample.totals.n_effective < 1 - 1e-9:
        raise ValueError(
            "The counts sum to less than one row, which gives a selector nothing to work with. "
            "Use weighting='relative' for weights that are not numbers of rows."
        )
    correlation = None
    if settings.is_skewed:
        bandwidth, correlation, cv_results = _whitened(problem, select, settings)
    else:
        bandwidth, cv_results = select(problem)
    constant = tuple(np.flatnonzero(bandwidth == 0).tolist())
    bandwidth = _adjusted(np.where(bandwidth == 0, FALLBACK_BANDWIDTH, bandwidth), settings)
    return Choice(bandwidth, correlation, cv_results, constant)


def _adjusted(bandwidth: Floats, settings: Settings) -> Floats:
    widths = [width * settings.adjust for width in bandwidth.tolist()]
    if not all(1e-300 < width < 1e300 for width in widths):
        raise ValueError(
            f"The bandwidth {widths} is at the limits of float64. Rescale the data, or use a "
            "bandwidth between 1e-300 and 1e300."
        )
    return np.array(widths)


def _whitened(
    problem: Problem, select: Selector, settings: Settings
) -> tuple[Floats, Floats, dict[str, Floats] | None]:
    """A multiple of the data's covariance, with the volume that the selector finds for it."""
    sample = problem.sample
    deviations = standard_deviations(sample)
    varies = deviations > 0
    standard = (sample.points - sample.points[0]) / np.where(varies, deviations, 1.0)
    standard -= np.average(standard, axis=0, weights=sample.weights)
    products = np.atleast_2d(np.cov(standard.T, aweights=sample.weights, bias=True))
    np.fill_diagonal(products, np.where(varies, products.diagonal(), 1.0))
    units = np.sqrt(products.diagonal())
    correlation = products / np.outer(units, units)
    spectrum, axes = np.linalg.eigh(correlation)
    is_spanned = spectrum > _LEAST_EIGENVALUE
    spectrum = np.maximum(spectrum, _LEAST_EIGENVALUE)
    if not is_spanned.all():
        correlation = (axes * spectrum) @ axes.T
    if problem.domain.is_bounded and not settings.follows_rule:
        # Whitening would turn the bounds out of the selector's sight.
        widths, cv_results = select(problem)
        unit = np.where(varies, deviations, 1.0) * np.exp(np.log(spectrum[is_spanned]).mean() / 2)
    else:
        # The symmetric root keeps each axis near its feature; a flat direction is left out.
        root = (
            axes / np.sqrt(spectrum) @ axes.T
            if is_spanned.all()
            else axes / np.sqrt(spectrum) * is_spanned
        )
        root = root / np.where(varies, deviations, 1.0)[:, None]
        root *= np.ptp(standard * deviations @ root, axis=0) > _LEAST_EIGENVALUE  # not by rounding
        widths, cv_results = select(problem.mapped(sample.points[0], root))
        unit = np.ones(sample.n_features)

    def along_features(widths: Floats) -> Floats:
        factor = np.exp(np.log((widths / unit)[widths > 0]).mean()) if widths.any() else 0.0
        return factor * deviations

    if cv_results is not None:
        cv_results["bandwidth"] = np.array([along_features(w) for w in cv_results["bandwidth"]])
    return along_features(widths), correlation, cv_results
