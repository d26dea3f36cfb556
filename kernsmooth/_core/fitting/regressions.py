"""The regressions that are built on pooled rows: local likelihoods, and adaptive bandwidths."""

import numpy as np

from kernsmooth._core.description.evidence import Evidence
from kernsmooth._core.description.noise import Noise
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.ladder import Ladder
from kernsmooth._core.regression.adaptive import AdaptiveRegression
from kernsmooth._core.regression.base import Regression
from kernsmooth._core.regression.families import FAMILIES, NORMAL
from kernsmooth._core.regression.likelihood import LocalLikelihood
from kernsmooth._core.regression.model import LocalRegression
from kernsmooth._core.regression.observations import Observations
from kernsmooth._core.regression.trials import Trials
from kernsmooth._core.regression.widths import chosen_places, finest_bandwidth, ladder_for
from kernsmooth._loops.jit import Floats


def regression_of(
    settings: Settings, summary: Summary, bandwidth: Floats, evidence: Evidence, noise: Noise
) -> Regression:
    """If it is adaptive, `bandwidth` is the fixed one that places the rungs."""
    scheme, domain, degree = settings.scheme, evidence.domain, settings.degree or 0
    family = FAMILIES.get(settings.loss, NORMAL)
    observations = Observations.of(evidence, noise, family)
    if not settings.is_adaptive:
        return LocalLikelihood(observations, scheme, bandwidth, degree, domain)
    finest = finest_bandwidth(bandwidth, evidence.bin_widths)
    trials = Trials(observations, finest / settings.adjust)
    judged = ladder_for(trials, degree)
    rungs = [rung._replace(bandwidth=rung.bandwidth * settings.adjust) for rung in judged]
    widths = domain.capped(np.array([rung.bandwidth for rung in rungs]), scheme.kernel)
    ladder = Ladder(summary, scheme, widths)

    def model_at(rung: int) -> Regression:
        degree = rungs[rung].degree
        if family is not NORMAL:
            return LocalLikelihood(observations, scheme, widths[rung], degree, domain)
        return LocalRegression(
            ladder.summary(rung), scheme, widths[rung], domain, degree, None, lambda: noise
        )

    return AdaptiveRegression(trials, chosen_places(trials, judged), rungs, model_at, domain)
