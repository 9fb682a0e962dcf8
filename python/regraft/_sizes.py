"""Which sizes an export leaves free."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import Dim, ShapesCollection

from regraft import _requests
from regraft._containers import has_variable_stride, is_jagged, is_kjt
from regraft._errors import ExportError
from regraft._requests import Request

_LEAST_FREE_SIZE = 2  # Tracing takes a size of 0 or 1 for a constant.


@dataclass(frozen=True)
class FreeSize:
    tensor: torch.Tensor
    dim: int
    name: str  # "the batch size of 'x'", say.
    must_stay_free: bool = False
    step: int = 1  # What one more sample or id adds to it.
    is_batch: bool = False

    @property
    def can_be_free(self) -> bool:
        return self.tensor.size(self.dim) >= _LEAST_FREE_SIZE


def with_enough_ids(request: Request) -> Request:
    """A copy to trace, whose numbers of ids can be left free. Tracing reads no values."""
    request = _requests.copy(request)
    for part in _requests.parts(request).values():
        if is_jagged(part) and len(part.values()) < _LEAST_FREE_SIZE:
            part._values = part._values.new_zeros(_LEAST_FREE_SIZE, *part._values.shape[1:])
            if part._weights is not None:
                part._weights = part._weights.new_zeros(_LEAST_FREE_SIZE)
    return request


def free_sizes(request: Request, others: Sequence[Request], fixed_batch: bool) -> list[FreeSize]:
    """The numbers of ids and samples, and any other size in which `others` differ."""
    parts = _requests.parts(request)
    sizes = list(_differing_sizes(parts, others, fixed_batch))
    jagged = {name: part for name, part in parts.items() if is_jagged(part)}
    for name, part in jagged.items():
        # A fixed batch of bags with fixed lengths has a fixed number of ids.
        sizes.append(FreeSize(part.values(), 0, f"the number of ids in '{name}'", not fixed_batch))
        if part.weights_or_none() is not None:
            sizes.append(FreeSize(part.weights(), 0, f"the number of weights in '{name}'"))
        if has_variable_stride(part):
            sizes.append(FreeSize(part.lengths(), 0, f"the number of bags in '{name}'"))
    return sizes if fixed_batch else sizes + list(_batch_sizes(parts, list(jagged.values())))


def _batch_sizes(parts: dict[str, Any], jagged: list[Any]) -> Iterator[FreeSize]:
    tensors = [part for part in parts.values() if torch.is_tensor(part) and part.dim() > 0]
    batches = {_requests.samples(part) for part in jagged} - {0, 1}
    batches = batches or {len(tensor) for tensor in tensors[:1]} - {0, 1}
    if not batches:
        raise ExportError(
            "the example has fewer than two samples, which would fix the batch size; give a larger "
            "one, or pass fixed_batch=True"
        )
    for name, part in parts.items():
        is_batch = _requests.samples(part) in batches
        words = f"the batch size of '{name}'" if is_batch else f"dimension 0 of '{name}'"
        size = functools.partial(FreeSize, name=words, must_stay_free=is_batch, is_batch=is_batch)
        if has_variable_stride(part):
            if part.inverse_indices_or_none() is not None:
                yield size(part.inverse_indices()[1], 1)
        elif is_jagged(part):
            keys = len(part.keys()) if is_kjt(part) else 1
            yield size(part.lengths(), 0, step=keys)
        elif torch.is_tensor(part) and part.dim() > 0:
            yield size(part, 0)


def _differing_sizes(
    parts: dict[str, Any], others: Sequence[Request], fixed_batch: bool
) -> Iterator[FreeSize]:
    for other in map(_requests.parts, others):
        if {name: _form(part) for name, part in other.items()} != {
            name: _form(part) for name, part in parts.items()
        }:
            raise ExportError(
                "one of more_inputs differs from the example in more than sizes and values; give "
                "the same arguments, features, ranks and constants"
            )
        for name, part in parts.items():
            if fixed_batch and _requests.samples(part) != _requests.samples(other[name]):
                raise ExportError(
                    f"'{name}' has another batch size in more_inputs than in the example; make "
                    "them equal, or leave out fixed_batch=True"
                )
            for dim in range(1, part.dim() if torch.is_tensor(part) else 0):
                if part.size(dim) != other[name].size(dim):
                    yield FreeSize(part, dim, f"dimension {dim} of '{name}'", must_stay_free=True)


def _form(part: Any) -> Any:
    """What all requests to one export have in common."""
    if is_jagged(part):
        keys = sorted(part.keys()) if is_kjt(part) else None
        return keys, part.weights_or_none() is None
    return (torch.Tensor, part.dim()) if torch.is_tensor(part) else part


def as_shapes(sizes: Sequence[FreeSize]) -> ShapesCollection:
    """Tracing finds out which of the sizes are tied together, and the runtime checks those."""
    shapes = ShapesCollection()
    for size in sizes:
        if size.can_be_free:  # Torch warns of any other.
            shapes[size.tensor][size.dim] = Dim.AUTO
    return shapes
