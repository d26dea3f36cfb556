"""Compiled loops: the only importers of Numba. The caller validates and allocates."""
