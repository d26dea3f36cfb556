"""Kernel density estimation and local regression, fast and to a stated tolerance."""

from kernsmooth._core.equivalent import equivalent_kernel

__all__ = [
    "equivalent_kernel",
]
