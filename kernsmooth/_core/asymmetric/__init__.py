"""Densities from asymmetric kernels: Patil's, which lean on ranks, and Chen's, on known bounds."""
