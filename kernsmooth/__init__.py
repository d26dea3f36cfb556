"""Kernel density estimation and local regression, fast and to a stated tolerance."""
