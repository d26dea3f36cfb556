"""Bandwidth selectors."""
