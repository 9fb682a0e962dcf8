"""The CPU time and the peak private memory of a command."""

import dataclasses
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..contest import ContestError

Command = Sequence[object]

RUNS = 7
_POLL_SECONDS = 0.002


@dataclasses.dataclass(frozen=True)
class Usage:
    seconds: float  # In the process and in the kernel.
    private_bytes: int

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.seconds - other.seconds, self.private_bytes - other.private_bytes)


def measure(
    command: Command, less: Command | None = None, runs: int = RUNS, seconds: float = 6
) -> tuple[Usage, str]:
    """The medians of `runs`, or of as many as start within `seconds`, and what the last printed.

    A shared host's speed drifts, so `less`, which is subtracted, is run again beside each.
    """
    usages: list[Usage] = []
    end = time.monotonic() + seconds
    while len(usages) < runs and time.monotonic() < end:
        usage, output = _run(command)
        usages.append(usage - _run(less)[0] if less else usage)
    return Usage(
        statistics.median(usage.seconds for usage in usages),
        statistics.median_high(usage.private_bytes for usage in usages),
    ), output


def _run(command: Command) -> tuple[Usage, str]:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        # The kernel's own high-water mark counts mapped files too, so this has to watch.
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _private_bytes(process.pid))
            time.sleep(_POLL_SECONDS)
        _, status, resources = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise ContestError(
                f"`{' '.join(words)}` failed ({process.returncode}):\n{errors.read()}"
            )
        return Usage(resources.ru_utime + resources.ru_stime, peak), output.read()


def _private_bytes(pid: int) -> int:
    found = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) << 10 if found else 0  # A process that has ended has none.
