"""The classes of `kernsmooth.plotting`."""
