"""The estimators: the only importers of scikit-learn."""
