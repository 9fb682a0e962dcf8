"""Imports the packages of tools/python/peers.txt, which are installed when first needed."""

import functools
import importlib
import os
import sys
from pathlib import Path
from typing import Any

from ..cache import progress
from ..contest import output_of

_INSTALLER = Path(__file__).resolve().parents[3] / "python/extra"


@functools.cache
def activate() -> Path:
    """Makes the packages importable, and returns their folder, which is named after the pins."""
    # Both runtimes would report usage to their makers. Without its module, OpenVINO uses a stub.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    modules: dict[str, Any] = sys.modules
    modules["openvino_telemetry"] = None
    # Imported first, the runtimes would load a C++ library that is too old for PyTorch.
    importlib.import_module("torch")

    progress("Finding ONNX Runtime and OpenVINO, or installing them")
    folder = output_of([_INSTALLER, "peers"]).strip()
    sys.path.insert(0, folder)
    return Path(folder)


def load(name: str) -> Any:
    activate()
    return importlib.import_module(name)
