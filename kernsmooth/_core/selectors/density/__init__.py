"""The density's bandwidth selectors; `choices.py` names them."""
