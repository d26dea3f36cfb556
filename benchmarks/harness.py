"""Timing a job beside its peer, in one process."""

import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
from threadpoolctl import threadpool_limits

SECONDS_PER_SIDE = 0.5


class Job(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    peer_name: str
    target: float  # the least acceptable ratio of the peer's time to ours, with two threads
    errors: Callable[[Any, Any], tuple[float, float]] | None = None  # of both sides' results


def best_time(function, n_threads=2, seconds=SECONDS_PER_SIDE):
    """The best of several runs, the last result, and how many cores were busy."""
    numba.config.NUMBA_NUM_THREADS, times, busy = n_threads, [], time.process_time()
    with threadpool_limits(n_threads):
        # A first run that compiles never wins, but a slow job runs only once.
        while not times or (sum(times[1:]) < seconds and len(times) < 200):
            known, start = compiled_loops(), time.perf_counter()
            result = function()
            times.append(time.perf_counter() - start)
            if times[-1] > 2 and compiled_loops() == known:
                break
    return min(times), result, (time.process_time() - busy) / sum(times)


def compiled_loops():
    modules = (
        module for name, module in sys.modules.items() if name.startswith("kernsmooth._loops")
    )
    return sum(len(getattr(loop, "signatures", ())) for m in modules for loop in vars(m).values())


def figure(value):
    return f"{float(f'{value:.3g}'):,g}" if value < 1e5 else f"{value:,.0f}"


def report(jobs):
    """Print a Markdown table, a row as each job ends. Pairs are for one thread and for two."""
    print("| Job | Ours, ms | Peer | Peer, ms | Times faster | Error: ours / peer's |")
    print("|---|--:|---|--:|--:|---|")
    for job in jobs:
        ours, our_result, _ = best_time(job.ours)
        peer, peer_result, n_busy = best_time(job.peer)
        ours_alone = best_time(job.ours, 1)[0]
        peer_alone = best_time(job.peer, 1)[0] if n_busy > 1.1 else peer
        errors = job.errors(our_result, peer_result) if job.errors else ()
        peers = [peer] if peer_alone == peer else [peer_alone, peer]
        cells = [
            job.name,
            " / ".join(figure(1e3 * seconds) for seconds in (ours_alone, ours)),
            job.peer_name,
            " / ".join(figure(1e3 * seconds) for seconds in peers),
            " / ".join(map(figure, (peer_alone / ours_alone, peer / ours))),
            " / ".join(
                f"{error:.0e}".replace("e-0", "e-").replace("0e+00", "0") for error in errors
            ),
        ]
        shortfall = f" short of {job.target:.3g}" * (peer / ours < job.target)
        print("|", " | ".join(cells), f"|{shortfall}", flush=True)
