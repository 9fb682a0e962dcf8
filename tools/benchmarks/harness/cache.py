"""Keeps what is slow to make in the user's cache directory."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

_VERSION = 1  # Raise it when a change to this package makes the cached files stale.


class Subject(Protocol):
    """Something whose `repr` says all that its files depend on, such as a `Workload`."""

    @property
    def name(self) -> str: ...


def cached(workload: Subject, name: str, make: Callable[[Path], object]) -> Path:
    """The workload's file or folder of that name, which `make` writes if it is missing."""
    # The Python environment is named after its pins.
    identity = repr((_VERSION, Path(sys.prefix).name, workload))
    folder = root() / f"{workload.name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    path = folder / name
    if not path.exists():
        progress(f"Making {path}")
        scratch = folder / f"{name}.unfinished"
        shutil.rmtree(scratch, ignore_errors=True)  # What an interrupted run left.
        scratch.mkdir(parents=True)
        make(scratch / name)
        (scratch / name).rename(path)
        shutil.rmtree(scratch)
    return path


def read_through(path: Path) -> None:
    """Brings a file into the page cache, so that no contestant is timed waiting for the disk."""
    buffer = bytearray(1 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def root() -> Path:
    if chosen := os.environ.get("REGRAFT_BENCHMARK_CACHE"):
        return Path(chosen)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("REGRAFT_CACHE") or user_cache / "regraft") / "benchmarks"
