"""The losses that are log likelihoods, each with its canonical link."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from kernsmooth._loops.jit import Floats
from kernsmooth._loops.windows import IDENTITY, LOG, LOGIT

Curve = Callable[[Floats], Floats]


class Family(NamedTuple):
    """The loss of a response y is `cumulant(eta) - y * eta`, where eta is the linear predictor."""

    link: int
    predictor: Curve  # of the mean
    mean: Curve  # of the predictor, as are the next two
    variance: Curve
    cumulant: Curve
    largest_response: float


def _probability(eta: Floats) -> Floats:
    return special.expit(eta.clip(-27, 27))  # never quite 0 or 1, whose log loss is infinite


def _rate(eta: Floats) -> Floats:
    return np.exp(eta.clip(-300, 300))


NORMAL = Family(IDENTITY, np.asarray, np.asarray, np.ones_like, lambda eta: eta * eta / 2, np.inf)
BINOMIAL = Family(
    LOGIT,
    special.logit,
    _probability,
    lambda eta: _probability(eta) * _probability(-eta),
    lambda eta: np.logaddexp(0.0, eta),
    1.0,
)
POISSON = Family(LOG, np.log, _rate, _rate, _rate, np.inf)
FAMILIES = {"log_loss": BINOMIAL, "poisson": POISSON}
