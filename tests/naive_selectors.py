"""The selectors' formulas in plain NumPy, for a Gaussian kernel and a few hundred rows."""

import naive
import numpy as np
from scipy import optimize, special, stats


def roughness(x, order, width):
    """The estimate of the integral of the squared derivative of this order."""
    u = np.subtract.outer(x, x) / width
    terms = special.eval_hermitenorm(2 * order, u) * stats.norm.pdf(u)
    return (-1) ** order * terms.mean() / width ** (2 * order + 1)


def diffusion(x, low, high):
    """The root of Botev, Grotowski and Kroese's equation between two bandwidths."""

    def excess(bandwidth):
        value = roughness(x, 7, np.sqrt(2) * bandwidth)
        for order in range(6, 1, -1):
            factor = (1 + 0.5 ** (order + 0.5)) / 3 * special.factorial2(2 * order - 1)
            time = (factor / (len(x) * np.sqrt(np.pi / 2) * value)) ** (2 / (3 + 2 * order))
            value = roughness(x, order, np.sqrt(2 * time))
        return (2 * np.sqrt(np.pi) * len(x) * value) ** -0.2 - bandwidth

    return optimize.brentq(excess, low, high)


def held_out_log_density(X, bandwidth, **domain):
    """At each row, from all the others."""
    return np.concatenate(
        [naive.log_density(np.delete(X, i, 0), X[[i]], bandwidth, **domain) for i in range(len(X))]
    )


def likelihood_cv(X, bandwidth, **domain):
    return held_out_log_density(X, bandwidth, **domain).mean()


def least_squares_cv(X, bandwidth, **domain):
    square = np.exp(naive.log_density(X, X, np.sqrt(2) * bandwidth, **domain)).mean()
    return 2 * np.exp(held_out_log_density(X, bandwidth, **domain)).mean() - square


def integral_of_square(pdf, box, n_cells):
    """By the midpoint rule, with `n_cells` along each axis of the box."""
    axes = [low + (high - low) * (np.arange(n_cells) + 0.5) / n_cells for low, high in box]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(box))
    return np.square(pdf(points)).mean() * np.ptp(box, axis=1).prod()
