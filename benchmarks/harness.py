"""Timing a job beside its peer, in one process."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

SECONDS_PER_SIDE = 1.0


class Job(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    peer_name: str
    target: float  # the least acceptable ratio of the peer's time to ours
    errors: Callable[[Any, Any], tuple[float, float]] | None = None  # of both sides' results


def best_time(function, seconds=SECONDS_PER_SIDE):
    """The best of several runs, and the last result. A first run that compiles never wins."""
    times = []
    while not times or (sum(times[1:]) < seconds and len(times) < 200 and min(times) < 10):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def report(jobs):
    """Print a Markdown table, a row as each job ends."""
    print("| Job | Ours, ms | Peer | Peer, ms | Times faster | Target | Our error | Peer's error |")
    print("|---|--:|---|--:|--:|--:|--:|--:|")
    for job in jobs:
        (ours, our_result), (peer, peer_result) = best_time(job.ours), best_time(job.peer)
        errors = job.errors(our_result, peer_result) if job.errors else (None, None)
        cells = [job.name, f"{1e3 * ours:.4g}", job.peer_name, f"{1e3 * peer:.5g}"]
        cells += [
            f"{peer / ours:.3g}" + " (short)" * (peer / ours < job.target),
            f"{job.target:.3g}",
        ]
        cells += ["" if error is None else f"{error:.0e}" for error in errors]
        print("|", " | ".join(cells), "|", flush=True)
