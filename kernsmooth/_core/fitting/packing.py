"""A fit as a flat dict of numbers, strings and arrays. Changing it changes the stored format."""

from dataclasses import asdict
from typing import Any

import numpy as np

from kernsmooth._core.domain import Domain
from kernsmooth._core.engine.lattice import Lattice, Scheme
from kernsmooth._core.engine.summary import Summary
from kernsmooth._core.engine.trend import Line
from kernsmooth._core.filters import SPLINES
from kernsmooth._core.fitting.choice import Choice
from kernsmooth._core.fitting.fit import Fit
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
        "degree": scheme.degree,
        "bounds": "data" if settings.bounds_from_data else settings.domain.bounds,
        "boundary": settings.boundary,
        "period": settings.domain.periods,
        "whiten": settings.whiten,
    }


def _unpack_settings(packed: dict[str, Any]) -> Settings:
    filtering = (packed[name] for name in ("binning", "bins_per_bandwidth", "correction", "degree"))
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
    )


def pack_fit(fit: Fit) -> dict[str, Any]:
    summary, (rows, ties, extremes) = fit.record
    packed = pack_settings(fit.settings)
    for name in ("keys", "nodes", "points", "values", "is_ordered"):
        packed[f"summary.{name}"] = getattr(summary, name)
    parts = {"choice": asdict(fit.choice), "totals": asdict(summary.totals)}
    parts["subsample"] = {name: getattr(rows, name) for name in ("points", "weights", "responses")}
    parts["subsample"]["extremes"] = extremes
    if ties is not None:
        parts["ties"] = ties._asdict()
    if summary.line is not None:
        parts["line"] = asdict(summary.line)
    if summary.lattice is not None:
        parts["lattice"] = vars(summary.lattice) | {"spline": summary.lattice.spline.name}
    for part, fields in parts.items():
        packed |= {f"{part}.{name}": value for name, value in fields.items()}
    return packed


def _from_format_1(glimpse: dict[str, Any]) -> dict[str, Any]:
    """Its subsample had only points, and extremes only for bounds."""
    extremes = glimpse["extremes"]
    return {"points": glimpse["raw_points"], "extremes": extremes if len(extremes) else None}


def unpack_fit(packed: dict[str, Any]) -> Fit:
    def part(prefix: str) -> dict[str, Any]:
        names = (name for name in packed if name.startswith(f"{prefix}."))
        return {name.partition(".")[2]: packed[name] for name in names}

    lattice, line, arrays = part("lattice"), part("line"), part("summary")
    if arrays["is_ordered"]:
        arrays["points"] = np.asfortranarray(arrays["points"])
    summary = Summary(
        Totals(**part("totals")),
        Lattice(lattice["scales"], lattice["crowd"], SPLINES[lattice["spline"]])
        if lattice
        else None,
        line=Line(**line) if line else None,
        **arrays,
    )
    raw, ties = part("subsample") or _from_format_1(part("glimpse")), part("ties")
    rows = Sample(raw["points"], raw.get("weights"), summary.totals, raw.get("responses"))
    record = Record(summary, Subsample(rows, Ties(**ties) if ties else None, raw["extremes"]))
    return Fit(_unpack_settings(packed), record, Choice(**part("choice")))
