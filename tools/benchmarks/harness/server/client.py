"""perf_analyzer as the client of one server, over one protocol."""

import json
import math
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch

from ..contest import ContestError, Record
from ..rankers.workloads import Ranker
from . import pool, programs
from .servers import HOST, MODEL, Ports

CONNECTIONS = 64
_CHECK_SECONDS, _MOST_CHECKED, _TOLERANCE = 1, 1024, 1e-5
_HUNG_SECONDS = 120

# Left out of the figures. perf_analyzer's own warm-up would not do, since it then connects afresh.
_WARM_UP_SECONDS = 0.5

# perf_analyzer needs three windows, and makes each a fifth longer than it is asked to.
_WINDOWS, _WINDOW_STRETCH = 3, 1.2


class Client:
    """Making one checks the server's answers, so nothing is timed unchecked."""

    def __init__(self, who: str, ranker: Ranker, ports: Ports, protocol: str) -> None:
        self._who = f"{who} over {protocol}"
        program = programs.perf_analyzer()
        address = f"{HOST}:{ports.http if protocol == 'http' else ports.grpc}"
        self._command = [*map(str, program.command), "-m", MODEL, "-i", protocol, "-u", address]
        self._command += [f"--input-data={pool.for_perf_analyzer(ranker)}"]
        self._environment = os.environ | program.environment
        self._check(ranker)

    def in_turn(self, connections: int, seconds: float) -> Record:
        """Each connection sends a request as soon as its last one is answered."""
        return self._measure(seconds, f"--concurrency-range={connections}")

    def at_rate(self, rate: int, seconds: float) -> Record:
        """Requests come at random moments, and are dealt out to `CONNECTIONS` connections."""
        load = [f"--request-rate-range={rate}", "--request-distribution=poisson"]
        return self._measure(seconds, *load, f"--max-threads={CONNECTIONS}")

    def _measure(self, seconds: float, *load: str) -> Record:
        sent = self._send(_WARM_UP_SECONDS + seconds, *load)
        spans_ns = [(one["timestamp"], one["response_timestamps"][-1]) for one in sent]
        warm_ns = min(start for start, _ in spans_ns) + round(_WARM_UP_SECONDS * 1e9)
        last_ns = max(end for _, end in spans_ns)
        times_us = [(end - start) / 1e3 for start, end in spans_ns if end > warm_ns]
        if len(times_us) < 2:
            raise ContestError(f"{self._who} gave too few answers in {seconds:g} s")
        return {
            "per_second": len(times_us) / (last_ns - warm_ns) * 1e9,
            "p50_us": statistics.median(times_us),
            "p99_us": statistics.quantiles(times_us, n=100, method="inclusive")[-1],
        }

    def _check(self, ranker: Ranker) -> None:
        """From many connections, so that the server joins requests."""
        sent = self._send(_CHECK_SECONDS, f"--concurrency-range={CONNECTIONS}")
        sent = sent[:: math.ceil(len(sent) / _MOST_CHECKED)]
        inputs = [
            torch.tensor([one["request_inputs"][each.name] for one in sent]).view(-1, *each.shape)
            for each in ranker.inputs
        ]
        scores = torch.tensor([[one["response_outputs"][0]["result"]] for one in sent])
        try:
            torch.testing.assert_close(scores, ranker.build()(*inputs), rtol=0, atol=_TOLERANCE)
        except AssertionError as error:
            raise ContestError(f"{self._who} is wrong on {ranker.name}: {error}") from None

    def _send(self, seconds: float, *load: str) -> list[dict[str, Any]]:
        """Returns perf_analyzer's record of each request: its times, inputs and outputs."""
        # By time, since `--request-count` waits forever for answers that came before it looked.
        # Any windows that have answers count as stable, so that every run takes the same time.
        window_ms = round(1e3 * seconds / _WINDOWS / _WINDOW_STRETCH)
        windows = [f"--measurement-interval={window_ms}", "--stability-percentage=100000"]
        with tempfile.TemporaryDirectory() as folder:
            profile = Path(folder, "profile.json")
            try:
                done = subprocess.run(
                    [*self._command, *load, *windows, f"--profile-export-file={profile}"],
                    env=self._environment,
                    capture_output=True,
                    text=True,
                    timeout=seconds + _HUNG_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise ContestError(f"perf_analyzer hung on {self._who}") from None
            if done.returncode != 0 or not profile.exists():
                said = done.stdout + done.stderr
                raise ContestError(f"perf_analyzer failed on {self._who}:\n{said}")
            (experiment,) = json.loads(profile.read_text())["experiments"]
        return experiment["requests"]
