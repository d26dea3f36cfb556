"""The kernels' radial profiles, on vectors. `_core/kernels.py` holds their NumPy twins."""

import math

from kernsmooth._loops.jit import step
from kernsmooth._loops.simd import Vector, maximum, minimum, sqrt, where

# The first two never vanish, so they are summed in log space.
GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, BIWEIGHT, TRIWEIGHT, LINEAR, COSINE = range(8)

# cos(pi r / 2) and its decline as series in r**2, highest power first.
_COSINE = tuple((-(math.pi**2) / 4) ** k / math.factorial(2 * k) for k in range(11, -1, -1))
_COSINE_DECLINE = tuple(-2 * (11 - i) * term for i, term in enumerate(_COSINE[:-1]))


@step
def _series(terms: tuple[float, ...], x: Vector) -> Vector:
    value = x * terms[0] + terms[1]
    for index in range(2, len(terms)):
        value = value * x + terms[index]
    return value


@step
def compact_profile(kernel: int, squared_radius: Vector) -> Vector:
    """k(r) for a kernel that vanishes from r = 1, with k(0) = 1."""
    value = maximum(1.0 - squared_radius, 0.0)
    if kernel == BIWEIGHT:
        value = value * value
    elif kernel == TRIWEIGHT:
        value = value * value * value
    elif kernel == LINEAR:
        value = 1.0 - sqrt(squared_radius)
    elif kernel == COSINE:
        value = maximum(_series(_COSINE, minimum(squared_radius, 1.0)), 0.0)
    elif kernel == TOPHAT:
        value = value * 0.0 + 1.0
    return where(squared_radius < 1.0, value, 0.0)


@step
def compact_decline(kernel: int, squared_radius: Vector) -> Vector:
    """-k'(r) / r for a kernel that vanishes from r = 1."""
    rest = maximum(1.0 - squared_radius, 0.0)
    value = rest * 0.0
    if kernel == EPANECHNIKOV:
        value += 2.0
    elif kernel == BIWEIGHT:
        value = 4.0 * rest
    elif kernel == TRIWEIGHT:
        value = 6.0 * rest * rest
    elif kernel == LINEAR:
        value = where(squared_radius > 0.0, 1.0 / sqrt(squared_radius), 0.0)
    elif kernel == COSINE:
        value = _series(_COSINE_DECLINE, minimum(squared_radius, 1.0))
    return where(squared_radius < 1.0, value, 0.0)
