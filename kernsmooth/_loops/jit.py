"""How loops are compiled and cached."""

import gc
import hashlib
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Loops never allocate, so they do without reference counting, which is slow to compile and run.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

if numba.config.DISABLE_JIT:
    raise ImportError(
        "kernsmooth's loops use vector instructions that exist only once compiled, so it cannot "
        "run with NUMBA_DISABLE_JIT set. Unset that variable."
    )


class _OptionalCache(FunctionCache):
    """A disk cache that a loop does without if the disk is full, or refuses."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except OSError:
            with suppress(OSError):
                self.flush()  # the index is written first, and may now name an older file


class _UncollectedCompiler(Compiler):
    """Pauses the garbage collector, whose sweeps otherwise take a seventh of the compile time."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


@cache
def _digest(module: str) -> str:
    """Of a file of loops and those that it imports: Numba's cache misses a change to a callee."""
    source = Path(__file__).with_name(f"{module}.py").read_text("utf-8")
    imported = re.findall(r"^from kernsmooth\._loops\.(\w+) import", source, re.MULTILINE)
    parts = source, repr(numba.config.BOUNDSCHECK), *map(_digest, imported)
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop that Python calls, and cache it on disk."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).stem)}"
    compiled = numba.njit(pipeline_class=_UncollectedCompiler, **_OPTIONS)(function)
    with suppress(RuntimeError):  # raised where no cache folder is writable
        compiled._cache = _OptionalCache(function)
    return compiled


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a loop: only loops can call it, and it is inlined into them."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def frozen(array: Floats) -> Floats:
    """A read-only view, so that a loop compiles once whether or not its input is writable."""
    view = array.view()
    view.setflags(write=False)
    return view


def aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    start = -spare.__array_interface__["data"][0] % 64 // 8
    return spare[start : start + len(spare) - 8].reshape(shape)


def thread_count() -> int:
    """The value of NUMBA_NUM_THREADS; `numba.get_num_threads` would start OpenMP."""
    return numba.config.NUMBA_NUM_THREADS
