"""Measures how many fp32 multiply-adds one core can do in a second."""

import ctypes
import functools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .contest import output_of

_STEPS = 200_000  # About a millisecond.
_FEWEST_BURSTS = 3


def multiply_adds_per_second(seconds: float) -> float:
    """The best of many short bursts, since an interruption can only lower the rate."""
    loop, sink = _loop(), ctypes.c_float()
    rates: list[float] = []
    end = time.perf_counter() + seconds
    while len(rates) < _FEWEST_BURSTS or time.perf_counter() < end:
        start = time.perf_counter()
        count = loop(_STEPS, ctypes.c_float(0.5), ctypes.byref(sink))
        rates.append(count / (time.perf_counter() - start))
    return max(rates)


@functools.cache
def _loop() -> Callable[..., float]:
    """Compiled in every run, since the cache directory may outlive the processor."""
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    source = Path(__file__).with_suffix(".cc")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peak.so"
        output_of([os.environ.get("CXX", "c++"), *flags, source, "-o", library])
        loop = ctypes.CDLL(library).MultiplyAdd
    loop.restype = ctypes.c_double
    return loop
