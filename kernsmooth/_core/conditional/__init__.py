"""The distribution of a response given the features, built from local regressions."""
