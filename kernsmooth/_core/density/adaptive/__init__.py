"""Densities whose bandwidth varies with place. `model.py` describes the estimate."""
