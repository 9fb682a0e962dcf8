"""Reads tensors of any size, layout and device a few megabytes at a time."""

from collections.abc import Iterator

import torch

_ELEMENTS = 1 << 20


def rows_at_once(tensor: torch.Tensor) -> int:
    return max(1, _ELEMENTS // max(1, tensor.shape[1:].numel()))


def of(tensor: torch.Tensor, ids: torch.Tensor | None = None) -> Iterator[torch.Tensor]:
    """Flat copies on the CPU, in row-major order, of its elements or of those of the rows `ids`.

    Tensors of one shape are cut alike, and a matrix only between rows unless one is too large.
    """
    if ids is not None:
        for some in ids.split(rows_at_once(tensor)):
            yield from of(tensor.index_select(0, some.to(tensor.device)))
    elif tensor.numel() > _ELEMENTS:
        for part in tensor.split(rows_at_once(tensor)) if len(tensor) > 1 else tensor:
            yield from of(part)
    elif tensor.numel():
        yield torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor).view(-1)
