"""A fit as a flat dict of numbers, strings and arrays. Changing it changes the stored format."""

from dataclasses import asdict
from typing import Any

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.accuracy import Scheme
from kernsmooth._core.engine.grid import Grid
from kernsmooth._core.engine.lattice import Lattice
from kernsmooth._core.engine.layers import Channel
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.filters import SPLINES
from kernsmooth._core.fitting.choice import Choice
from kernsmooth._core.fitting.fit import Fit
from kernsmooth._core.fitting.migration import subsample_of_format_1, summary_of_format_1
from kernsmooth._core.fitting.record import Record
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.kernels import KERNELS
from kernsmooth._core.sample import Sample, Totals
from kernsmooth._core.subsample import Subsample
from kernsmooth._core.ties import Ties


def pack_settings(settings: Settings) -> dict[str, Any]:
    """Named as the estimators' parameters are."""
    scheme = settings.scheme
    return {
        "bandwidth": settings.bandwidth,
        "bandwidth_adjust": settings.adjust,
        "kernel": scheme.kernel.name,
        "weighting": settings.weighting,
        "binning": scheme.binning,
        "bins_per_bandwidth": scheme.bins_per_bandwidth,
        "correction": scheme.correction,
        "degree": settings.degree,
        "bounds": "data" if settings.bounds_from_data else settings.domain.bounds,
        "boundary": settings.boundary,
        "period": settings.domain.periods,
        "whiten": settings.whiten,
        "loss": settings.loss,
    }


def _unpack_settings(packed: dict[str, Any]) -> Settings:
    filtering = packed["binning"], packed["bins_per_bandwidth"], packed["correction"]
    from_data = isinstance(packed["bounds"], str)
    bounds = Domain.open(len(packed["period"])).bounds if from_data else packed["bounds"]
    return Settings(
        Scheme(KERNELS[packed["kernel"]], *filtering),
        packed["bandwidth"],
        packed["bandwidth_adjust"],
        packed["weighting"],
        Domain(bounds, packed["period"]),
        from_data,
        packed["boundary"],
        packed["whiten"],
        packed["degree"],
        packed.get("loss", "squared_error"),  # format 1 had no other
    )


def pack_fit(fit: Fit) -> dict[str, Any]:
    summary, (rows, ties, extremes) = fit.record
    packed = pack_settings(fit.settings)
    for name in ("points", "values", "level", "is_ordered"):
        packed[f"summary.{name}"] = getattr(summary, name)
    packed["summary.channels"] = np.array(summary.channels)
    parts = {"choice": asdict(fit.choice), "totals": asdict(summary.totals)}
    parts["subsample"] = {name: getattr(rows, name) for name in ("points", "weights", "responses")}
    parts["subsample"]["extremes"] = extremes
    if ties is not None:
        parts["ties"] = ties._asdict()
    if (grid := summary.grid) is not None:
        parts["grid"] = {
            name: getattr(grid, name)
            for name in ("keys", "nodes", "anchors", "shear", "is_blurred")
        }
    if summary.lattice is not None:
        parts["lattice"] = vars(summary.lattice) | {"spline": summary.lattice.spline.name}
    for part, fields in parts.items():
        packed |= {f"{part}.{name}": value for name, value in fields.items()}
    return packed


def unpack_fit(packed: dict[str, Any]) -> Fit:
    def part(prefix: str) -> dict[str, Any]:
        names = (name for name in packed if name.startswith(f"{prefix}."))
        return {name.partition(".")[2]: packed[name] for name in names}

    settings, choice = _unpack_settings(packed), Choice(**part("choice"))
    totals, arrays, lattice = Totals(**part("totals")), part("summary"), None
    if arrays["is_ordered"]:
        arrays["points"] = np.asfortranarray(arrays["points"])
    if fields := part("lattice"):
        lattice = Lattice(spline=SPLINES[fields.pop("spline")], **fields)
    if glimpse := part("glimpse"):
        subsample = subsample_of_format_1(glimpse, totals)
        summary = summary_of_format_1(arrays, part("line"), totals, lattice, settings.channels)
        return Fit(settings, Record(summary, subsample), choice)
    channels = arrays["channels"] = tuple(map(Channel._make, arrays["channels"].tolist()))
    grid = Grid(lattice, channels, **part("grid")) if lattice and part("grid") else None
    raw, ties = part("subsample"), part("ties")
    rows = Sample(raw["points"], raw["weights"], totals, raw["responses"])
    subsample = Subsample(rows, Ties(**ties) if ties else None, raw["extremes"])
    return Fit(settings, Record(Summary(totals, lattice, grid, **arrays), subsample), choice)
