"""Kernel sums at any point: rows are binned, filtered and read out, or summed directly."""
