import os
from collections.abc import Sequence
from typing import Literal, TypedDict

StrPath = str | os.PathLike[str]


class LoadOptions(TypedDict, total=False):
    """The keywords of `regraft.load`. Each does what the command line's option of its name does."""

    weights: StrPath | None
    retrained: bool
    deltas: Sequence[StrPath] | StrPath
    max_overlay: int | None  # Bytes.
    tables: Literal["mapped", "resident"]
    bad_ids: Literal["error", "skip", "row0"]
    shared: Sequence[str]
    dense: Literal["fp32", "bf16", "int8"]
    keep_fp32: Sequence[str]
    pad: bool
    max_batch: int | None
    max_ids: int | None
    max_request_memory: int | None  # Bytes.
    disabled_passes: Sequence[str]
    device: str
    store: str | None
    store_cache: int | None  # Bytes.
    store_deadline: int | None  # Milliseconds.


def names(given: str | Sequence[str]) -> list[str]:
    """One name may be given bare, where it would otherwise be taken for a list of letters."""
    return [given] if isinstance(given, str) else list(given)
