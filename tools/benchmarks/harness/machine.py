"""Describes the hardware and software that a result belongs to."""

import os
import platform
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import torch


def describe() -> dict[str, Any]:
    packages = ["torch", "torchrec", "fbgemm-gpu-cpu"]
    packages += [name for name in ("onnxruntime", "openvino") if name in sys.modules]
    return {
        "cpu": _find("/proc/cpuinfo", r"model name\s*: (.*)"),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": len(os.sched_getaffinity(0)),
        "l3_cache": _find("/sys/devices/system/cpu/cpu0/cache/index3/size", r"(\w+)"),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kernel": platform.release(),
        "huge_pages": _find("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
        # PyTorch's own opt-in, which gives the peers' tables huge pages.
        "peers_ask_for_huge_pages": os.environ.get("THP_MEM_ALLOC_ENABLE") == "1",
        "packages": {name: metadata.version(name) for name in packages},
    }


def _find(file: str, pattern: str) -> str:
    path = Path(file)
    found = re.search(pattern, path.read_text()) if path.exists() else None
    return found[1] if found else "unknown"
