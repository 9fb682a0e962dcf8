"""Writes a delta as a safetensors file. That format's library would hold it all in memory."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import torch

from regraft._deltas import chunks
from regraft._deltas.changes import Change
from regraft._errors import ExportError

_DTYPES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.float8_e5m2: "F8_E5M2",
    torch.complex64: "C64",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint64: "U64",
    torch.uint32: "U32",
    torch.uint16: "U16",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}


@dataclass(frozen=True)
class _Entry:
    name: str
    dtype: torch.dtype
    shape: torch.Size
    chunks: Iterator[torch.Tensor]


def write(file: BinaryIO, changes: Iterable[Change], identity: str, sequence: int) -> None:
    entries = [entry for change in changes for entry in _entries(change)]
    entries.sort(key=lambda entry: entry.name.encode())
    layout = _layout(entries)
    metadata = {"base": identity, "sequence": str(sequence)}
    start, checksum = len(_header(layout, metadata, checksum=0)), 0
    for entry in entries:
        file.seek(start + layout[entry.name]["data_offsets"][0])
        checksum = zlib.crc32(entry.name.encode(), checksum)
        for chunk in entry.chunks:
            data = chunk.view(torch.uint8).numpy()
            checksum = zlib.crc32(data, checksum)
            file.write(data)
    file.seek(0)
    file.write(_header(layout, metadata, checksum))


def _entries(change: Change) -> Iterator[_Entry]:
    name, weight, ids = change.name, change.weight, change.ids
    if weight.dtype not in _DTYPES:
        raise ExportError(f"'{name}' is {weight.dtype}, which no delta holds; export the new model")
    if ids is None:
        yield _Entry(name, weight.dtype, weight.shape, _checked_chunks(change))
    else:
        yield _Entry(f"{name}.ids", ids.dtype, ids.shape, chunks.of(ids))
        shape = ids.shape + weight.shape[1:]
        yield _Entry(f"{name}.rows", weight.dtype, shape, _checked_chunks(change))


def _checked_chunks(change: Change) -> Iterator[torch.Tensor]:
    done = 0
    for chunk in chunks.of(change.weight, change.ids):
        values = chunk.float() if chunk.element_size() == 1 else chunk  # float8 has no isfinite.
        bad = values.isnan() if change.may_be_infinite else ~values.isfinite()
        if bad.any():
            at, where = int(bad.nonzero()[0]), ""
            if change.weight.dim() == 2:
                row = (done + at) // change.weight.size(1)
                where = f" in row {row if change.ids is None else int(change.ids[row])}"
            raise ExportError(
                f"'{change.name}' has {values[at].item()}{where}, which is not finite; go back to "
                "weights from before training diverged"
            )
        done += len(chunk)
        yield chunk


def _layout(entries: Sequence[_Entry]) -> dict[str, Any]:
    """The format allows no gaps, so each tensor is aligned by putting wider elements first."""
    layout, end = {}, 0
    for entry in sorted(entries, key=lambda entry: -entry.dtype.itemsize):
        if entry.name in layout:
            raise ExportError(f"'{entry.name}' names a weight and a part of another; rename it")
        begin, end = end, end + entry.shape.numel() * entry.dtype.itemsize
        layout[entry.name] = {
            "dtype": _DTYPES[entry.dtype],
            "shape": list(entry.shape),
            "data_offsets": [begin, end],
        }
    return layout


def _header(layout: dict[str, Any], metadata: dict[str, str], checksum: int) -> bytes:
    """Its size is a multiple of 8, and the same for any checksum."""
    fields = {"__metadata__": metadata | {"checksum": f"{checksum:08x}"}} | layout
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
