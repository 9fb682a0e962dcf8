"""Installs perf_analyzer and Triton, from their lists in tools/python and third_party/conda."""

import dataclasses
import os
import shutil
import sys
from pathlib import Path

from ..cache import cached
from ..contest import output_of

_ROOT = Path(__file__).resolve().parents[4]
_TRITON_PYTHON = "3.12"


@dataclasses.dataclass(frozen=True)
class Program:
    command: tuple[object, ...]
    environment: dict[str, str]


@dataclasses.dataclass(frozen=True)
class _Pins:
    name: str
    packages: tuple[str, ...]


def perf_analyzer() -> Program:
    """Its wheel is for glibc 2.38, so it starts through the loader of conda's own glibc."""
    prefix = _conda("perf_analyzer")
    wheels = _wheels("perf_analyzer", "--platform=manylinux_2_38_x86_64")
    glibc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = (glibc / "ld-linux-x86-64.so.2", "--library-path", f"{glibc}:{prefix}/lib")
    environment = {
        "TRITON_CLIENT_GRPC_CHANNEL_MAX_SHARE_COUNT": "1",  # Or six callers share a connection.
        "no_grpc_proxy": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    return Program((*loader, wheels / "perf_analyzer/bin/perf_analyzer"), environment)


def triton() -> Program:
    """The server inside nvidia-pytriton, which has only the Python backend."""
    prefix = _conda("triton")
    wheels = _wheels("triton", f"--python-version={_TRITON_PYTHON}")
    home = wheels / "pytriton/tritonserver"
    stub = home / "python_backend_stubs" / _TRITON_PYTHON / "triton_python_backend_stub"
    if not (home / "backends/python" / stub.name).exists():
        shutil.copy(stub, home / "backends/python")
    environment = {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "PATH": f"{prefix}/bin:{os.defpath}",  # Python finds its standard library from here.
        "PYTHONPATH": str(wheels),
        "OPENBLAS_NUM_THREADS": "1",  # NumPy's.
        "ORT_DISABLE_TELEMETRY": "1",
    }
    return Program((home / "bin/tritonserver", f"--backend-directory={home}/backends"), environment)


def _conda(name: str) -> Path:
    lists = _ROOT / "third_party/conda"
    return Path(output_of([lists / "install.sh", lists / f"{name}.txt"]).strip())


def _wheels(name: str, tag_option: str) -> Path:
    lines = (_ROOT / f"tools/python/{name}.txt").read_text().splitlines()
    pins = _Pins(name, tuple(line for line in lines if line and not line.startswith("#")))
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"]
    pip += ["--only-binary=:all:", tag_option, *pins.packages]
    return cached(pins, "wheels", lambda folder: output_of([*pip, f"--target={folder}"]))
