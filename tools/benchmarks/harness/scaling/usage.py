"""The CPU time and the peak private memory of a command."""

import dataclasses
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..contest import ContestError

_POLL_SECONDS = 0.002


@dataclasses.dataclass(frozen=True)
class Usage:
    seconds: float  # In the process and in the kernel.
    private_bytes: int

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(self.seconds - other.seconds, self.private_bytes - other.private_bytes)


def measure(command: Sequence[object], runs: int = 5, seconds: float = 3) -> tuple[Usage, str]:
    """The least time and the most memory of `runs`, or of as many as start within `seconds`.

    Also gives what the last one printed.
    """
    usages: list[Usage] = []
    while len(usages) < runs and sum(usage.seconds for usage in usages) < seconds:
        usage, output = _run([str(word) for word in command])
        usages.append(usage)
    least = min(usage.seconds for usage in usages)
    return Usage(least, max(usage.private_bytes for usage in usages)), output


def _run(words: list[str]) -> tuple[Usage, str]:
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
