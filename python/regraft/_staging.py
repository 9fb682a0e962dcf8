"""Smaller requests, padded and cut back as docs/lowering.md says that the runtime does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional
from torch.utils import _pytree as pytree

from regraft import _requests
from regraft._containers import has_variable_stride, is_jagged, jagged_like
from regraft._requests import Request


@dataclass(frozen=True)
class Batch:
    """A request of `size` samples, and which of its parts belong to them."""

    request: Request
    size: int
    # For a model that takes its bags as bare tensors, with the last offset: their offsets.
    offsets: torch.Tensor | None = None

    @staticmethod
    def of(request: Request) -> "Batch | None":
        """None if it is unclear how the runtime would pad it."""
        parts = list(_requests.parts(request).values())
        jagged = [part for part in parts if is_jagged(part)]
        tensors = [part for part in parts if torch.is_tensor(part) and part.dim() > 0]
        if any(map(has_variable_stride, jagged)):
            return None
        indices = [] if jagged else list(filter(_is_index, tensors))
        if len(set(map(len, indices))) > 1:  # Bags as bare tensors, or else it is unclear.
            offsets = [tensor for tensor in indices if _are_offsets(tensor, indices)]
            return Batch(request, len(offsets[0]) - 1, offsets[0]) if len(offsets) == 1 else None
        size = max(map(_requests.samples, jagged or tensors), default=0)
        return Batch(request, size) if size else None

    def only(self, kept: torch.Tensor) -> Request:
        """The samples that the mask `kept` marks."""
        return _requests.map_parts(lambda part: self._staged(part, kept, 0), self.request)

    def padded(self, kept: torch.Tensor) -> Request:
        """Those samples, followed by zeros and empty bags."""
        added = self.size - int(kept.sum())
        return _requests.map_parts(lambda part: self._staged(part, kept, added), self.request)

    def _staged(self, part: Any, kept: torch.Tensor, added: int) -> Any:
        if self.offsets is not None and torch.is_tensor(part):
            lengths = self.offsets.diff()
            if part is self.offsets:
                return functional.pad(lengths[kept], (1, added)).cumsum(0, dtype=part.dtype)
            if part.shape == (int(self.offsets[-1]),):
                return part[kept.repeat_interleave(lengths)]
        if _requests.samples(part) != self.size:
            return part
        if torch.is_tensor(part):
            return torch.cat([part[kept], part.new_zeros(added, *part.shape[1:])])
        part = _requests.keep_samples(part, kept)
        lengths = functional.pad(part.lengths().view(-1, int(kept.sum())), (0, added))
        return _requests.with_bags(part, torch.arange(len(part.values())), lengths.flatten())

    def fullest_sample(self) -> int:
        """The one with the most ids and numbers other than zero."""
        counts = torch.zeros(self.size) if self.offsets is None else self.offsets.diff().float()
        for part in _requests.parts(self.request).values():
            if is_jagged(part) and _requests.samples(part) == self.size:
                counts += part.lengths().view(-1, self.size).sum(0)
            elif torch.is_tensor(part) and _requests.samples(part) == self.size:
                counts += (part != 0).reshape(self.size, -1).sum(1)
        return int(counts.argmax())

    def scrambled(self) -> "Batch":
        """With random floats and no empty bag, since an example of zeros would show nothing."""
        generator = torch.Generator().manual_seed(0)

        def randomised(tensor: torch.Tensor) -> torch.Tensor:
            if not tensor.is_floating_point():
                return tensor
            return torch.rand(tensor.shape, generator=generator).to(tensor.dtype)

        request = _requests.map_parts(_without_empty_bags, self.request)
        return Batch(
            pytree.tree_map_only(torch.Tensor, randomised, request), self.size, self.offsets
        )


def _is_index(tensor: torch.Tensor) -> bool:
    return tensor.dim() == 1 and tensor.dtype in (torch.int32, torch.int64)


def _are_offsets(tensor: torch.Tensor, indices: list[torch.Tensor]) -> bool:
    """Whether it rises from 0 to the length of another of `indices`."""
    if len(tensor) < 2 or tensor[0] != 0 or (tensor.diff() < 0).any():
        return False
    return any(ids is not tensor and len(ids) == tensor[-1] for ids in indices)


def _without_empty_bags(part: Any) -> Any:
    """An empty bag gets the id 0, which every table has."""
    if not is_jagged(part):
        return part
    lengths = part.lengths().clamp(min=1)
    is_given = (part.lengths() > 0).repeat_interleave(lengths)

    def spread(given: torch.Tensor | None) -> torch.Tensor | None:
        if given is None:
            return None
        return given.new_zeros(len(is_given), *given.shape[1:]).index_put((is_given,), given)

    return jagged_like(part, spread(part.values()), spread(part.weights_or_none()), lengths)


def cut_back(
    padded: torch.Tensor, shape: torch.Size, size: int, count: int
) -> Iterator[torch.Tensor]:
    """Each way in which an output for `size` samples gives one of `shape` for the first `count`."""
    if padded.shape == shape:
        yield padded
        return
    for axis, entries in enumerate(padded.shape):
        for start in (0, 1):  # Offsets have one entry in front.
            each, rest = divmod(entries - start, size)
            cut_shape = list(padded.shape)
            cut_shape[axis] = start + each * count
            # A bare `squeeze()` drops the axis of a single sample, and padding keeps it.
            if each < 1 or rest or [n for n in cut_shape if n != 1] != [n for n in shape if n != 1]:
                continue
            first, samples = padded.split([start, entries - start], axis)
            for outer in (n for n in range(1, each + 1) if each % n == 0):
                kept = samples.unflatten(axis, (outer, size, each // outer)).narrow(
                    axis + 1, 0, count
                )
                yield torch.cat([first, kept.flatten(axis, axis + 2)], axis).reshape(shape)
