"""The channels in which a summary holds responses. r is the response less the summary's level."""

from kernsmooth._core.engine.layers import Channel, Channels

RESIDUAL, SQUARED_RESIDUAL, SQUARED_WEIGHT = 1, 2, 3  # w r, w r**2, and w**2 if there are weights


def response_channels(degree: int) -> Channels:
    """For a local polynomial up to this degree, with its standard errors."""
    degree = max(degree, 1)  # so that nodes can stand in for their rows
    return (
        Channel(1, 0, 2 * degree),
        Channel(1, 1, degree),
        Channel(1, 2, 0),
        Channel(2, 0, 2 * degree),
    )
