"""Runs a ranker in Regraft's server or in Triton, on loopback, for the length of a `with`."""

import contextlib
import dataclasses
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..contest import ContestError
from ..rankers.exports import export
from ..rankers.runtimes import onnx_file
from ..rankers.workloads import Ranker
from . import programs

HOST, MODEL = "127.0.0.1", "ranker"
_MOST_JOINED = 64  # Regraft's default.
_START_SECONDS, _STOP_SECONDS = 120, 40


@dataclasses.dataclass(frozen=True)
class Ports:
    http: int
    grpc: int


@contextlib.contextmanager
def regraft(binary: Path, ranker: Ranker, *, batching: bool) -> Iterator[Ports]:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps({} if batching else {"max_joined_samples": 1}))
        command = [binary, f"--models={export(ranker)}", f"--name={MODEL}", f"--config={config}"]
        with _serving([*command, f"--host={HOST}"], {}) as ports:
            yield ports


@contextlib.contextmanager
def triton(ranker: Ranker, *, batching: bool) -> Iterator[Ports]:
    program = programs.triton()
    with tempfile.TemporaryDirectory() as folder:
        version = Path(folder, MODEL, "1")
        version.mkdir(parents=True)
        (version.parent / "config.pbtxt").write_text(_triton_config(ranker, batching))
        (version / "model.onnx").symlink_to(onnx_file(ranker).resolve())
        shutil.copy(Path(__file__).with_name("triton_model.py"), version / "model.py")
        command = [*program.command, f"--model-repository={folder}"]
        command += [f"--http-address={HOST}", f"--grpc-address={HOST}"]
        command += [f"--allow-{service}=false" for service in ("metrics", "sagemaker", "vertex-ai")]
        command += ["--disable-auto-complete-config"]
        with _serving(command, program.environment) as ports:
            yield ports


def _triton_config(ranker: Ranker, batching: bool) -> str:
    lines = ['backend: "python"', f"max_batch_size: {_MOST_JOINED}"]
    for each in ranker.inputs:
        dtype = "TYPE_FP32" if each.kind == "numbers" else "TYPE_INT64"
        lines.append(f'input {{ name: "{each.name}" data_type: {dtype} dims: {list(each.shape)} }}')
    lines.append('output { name: "result" data_type: TYPE_FP32 dims: [1] }')
    lines.append(f"instance_group {{ kind: KIND_CPU count: {len(os.sched_getaffinity(0))} }}")
    if batching:
        lines.append("dynamic_batching {}")  # Like Regraft's, it never waits for a batch to fill.
    return "\n".join(lines)


@contextlib.contextmanager
def _serving(command: Sequence[object], environment: dict[str, str]) -> Iterator[Ports]:
    ports = _free_ports()
    words = [*map(str, command), f"--http-port={ports.http}", f"--grpc-port={ports.grpc}"]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(words, env=os.environ | environment, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_ready(ports):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise ContestError(f"`{' '.join(words)}` did not get ready:\n{log.read()}")
                time.sleep(0.1)
            yield ports
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            process.kill()
            process.wait()


def _free_ports() -> Ports:
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        return Ports(first.getsockname()[1], second.getsockname()[1])


def _is_ready(ports: Ports) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, ports.http, timeout=5)) as connection:
        try:
            connection.request("GET", f"/v2/models/{MODEL}/ready")
            return connection.getresponse().status == 200
        except OSError:
            return False
