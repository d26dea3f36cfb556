"""What one axis of a plot shows: its range, its scale, and how much lies beyond its ends."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.scale import LogTransform, SymmetricalLogTransform
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from matplotlib.transforms import IdentityTransform

from kernsmooth._core.checks import check_choice
from kernsmooth._loops.jit import Floats

SCALES = ("linear", "log", "symlog")


def bulk_limits(quantiles: Floats, whole: Floats) -> Floats:
    """The `whole` range of each feature, less any thin tail that would squeeze the rest.

    Both are of shape (n_features, 2); the `quantiles` enclose the bulk.
    """
    spread = np.ptp(quantiles, axis=1, keepdims=True)
    is_far = (np.abs(whole - quantiles) > 0.5 * spread) & (spread > 0)
    return np.where(is_far, quantiles + 0.1 * spread * [-1, 1], whole)


@dataclass(frozen=True)
class View:
    """The part of a variable that an axis shows."""

    low: float = -np.inf
    high: float = np.inf
    scale: str = "linear"
    is_date: bool = False  # the values are seconds since 1970
    linear_width: float = 1.0  # where a "symlog" scale turns from linear to logarithmic
    shares_beyond: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(
        cls,
        values: Floats,
        whole: Floats,
        given: Any = (-np.inf, np.inf),
        scale: str = "linear",
        is_date: bool = False,
        tail: float = 0.01,
    ) -> Self:
        """The `whole` range, but for the finite ends among those `given`.

        A linear scale also leaves out up to a share `tail` of the `values` at each end, if they
        trail far. The other scales are there to show such tails.
        """
        check_choice("An axis's scale", scale, ["linear"] if is_date else SCALES)
        if scale == "linear":
            whole = bulk_limits(np.quantile(values, [[tail, 1 - tail]]), whole[None])[0]
        elif scale == "log" and whole[0] <= 0 < values.max():
            whole = np.array([np.quantile(values[values > 0], 0.002), whole[1]])
        low, high = np.where(np.isfinite(given), given, whole).tolist()
        if scale == "log" and low <= 0:
            raise ValueError("A 'log' scale needs positive values and limits. Use 'symlog'.")
        if low > high:
            raise ValueError("The limits lie beyond the default range. Give both ends.")
        typical = np.median(np.abs(values)) or np.abs(values).mean() or 1.0
        shares = float(np.mean(values < low)), float(np.mean(values > high))
        return cls(low, high, scale, is_date, 10 ** np.floor(np.log10(typical)), shares)

    def holds(self, values: Floats) -> Any:
        return (self.low <= values) & (values <= self.high)

    def grid(self, n_points: int) -> Floats:
        """Points from end to end that look evenly spaced."""
        transform = {
            "linear": IdentityTransform(),
            "log": LogTransform(10),
            "symlog": SymmetricalLogTransform(10, self.linear_width, 1),
        }[self.scale]
        ends = np.array(transform.transform_non_affine(np.array([self.low, self.high])))
        places = np.linspace(ends[0], ends[1], n_points)
        grid = np.array(transform.inverted().transform_non_affine(places))
        grid[[0, -1]] = self.low, self.high  # rounding must not step over a bound
        return grid

    def shown(self, values: Any) -> Any:
        """The values as matplotlib is to take them."""
        return np.multiply(values, 1e6).astype("datetime64[us]") if self.is_date else values

    def dress(self, ax: Axes, which: Literal["x", "y"], color: Any = "0.3") -> None:
        """Give the axis its scale and ticks, and say at each end how much is left out there."""
        axis, set_scale = getattr(ax, f"{which}axis"), getattr(ax, f"set_{which}scale")
        if self.is_date:
            axis.axis_date()
            axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=7))  # fits a panel
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
        elif self.scale == "symlog":
            set_scale("symlog", linthresh=self.linear_width)
        elif self.scale == "log":
            set_scale("log")
            if self.high < 300 * self.low:  # matplotlib's labels between decades would collide
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axis.set_major_formatter(StrMethodFormatter("{x:g}"))
                axis.set_minor_formatter(NullFormatter())
        for side, share in enumerate(self.shares_beyond):
            if share > 0:
                _mark_edge(ax, which, side, f"{_percent(share)} {self._beyond(side)}", color)

    def _beyond(self, side: int) -> str:
        end = (self.low, self.high)[side]
        if self.is_date:
            unit = "D" if self.high - self.low > 30 * 86_400 else "s"
            return f"{('before', 'after')[side]} {self.shown(end).astype(f'datetime64[{unit}]')}"
        # Enough digits to tell the end from the other, however far both are from zero.
        digits = 3 + int(np.log10(max(abs(end) / ((self.high - self.low) or 1), 1)))
        return f"{('below', 'above')[side]} {float(f'{end:.{digits}g}'):.12g}"


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%" if share >= 1e-4 else "under 0.01%"


def _mark_edge(ax: Axes, which: str, side: int, text: str, color: Any) -> None:
    """Write along the inside of an edge, clear of what earlier plots wrote there."""
    edge = (("left", "right"), ("bottom", "top"))[which == "y"][side]
    inset = (3 + 11 * sum(other.get_gid() == edge for other in ax.texts)) * (1 - 2 * side)
    place: dict[str, Any] = (
        {"xy": (side, 0.5), "xytext": (inset, 0), "ha": edge, "va": "center", "rotation": 90}
        if which == "x"
        else {"xy": (0.5, side), "xytext": (0, inset), "ha": "center", "va": edge}
    )
    ax.annotate(
        text,
        xycoords="axes fraction",
        textcoords="offset points",
        fontsize="small",
        color=color,
        gid=edge,
        zorder=6,  # above a legend
        bbox={"facecolor": ax.get_facecolor(), "alpha": 0.7, "linewidth": 0, "pad": 1},
        **place,
    )
