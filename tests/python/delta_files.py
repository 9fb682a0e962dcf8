"""Reads and writes deltas with safetensors' own library, as another trainer would."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
import torch

Tensors = dict[str, torch.Tensor]


def as_bytes(tensor: torch.Tensor) -> bytes:
    flat = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach()).view(-1)
    return flat.view(torch.uint8).numpy().tobytes() if len(flat) else b""


def checksum(tensors: Mapping[str, torch.Tensor]) -> str:
    names = sorted(tensors, key=str.encode)
    return f"{zlib.crc32(b''.join(n.encode() + as_bytes(tensors[n]) for n in names)):08x}"


def metadata(path: Path) -> dict[str, str]:
    with safetensors.safe_open(path, "pt") as file:
        return file.metadata()


def rows(name: str, ids: list[int], values: torch.Tensor) -> Tensors:
    return {f"{name}.ids": torch.tensor(ids, dtype=torch.int64), f"{name}.rows": values}


def write(path: Path, tensors: Tensors, **fields: str) -> Path:
    own = {n: t.detach().clone(memory_format=torch.contiguous_format) for n, t in tensors.items()}
    safetensors.torch.save_file(own, path, fields or None)
    return path
