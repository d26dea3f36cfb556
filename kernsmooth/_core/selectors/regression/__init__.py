"""The regressor's bandwidth selectors; `choices.py` names them."""
