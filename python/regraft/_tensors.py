"""The tensors of a model or an answer, and the memory that they view."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

from regraft._containers import is_keyed_tensor, is_kjt, map_containers

HALF_DTYPES = (torch.float16, torch.bfloat16)

# Compared by identity. A tensor, its views and its `.data` have the same one.
Storages = set[torch.UntypedStorage]


def storages(tensors: Iterable[Any]) -> Storages:
    return {
        t.untyped_storage() for t in tensors if torch.is_tensor(t) and t.layout is torch.strided
    }


def location(tensor: torch.Tensor) -> object:
    """Equal for two tensors if they view the same elements in the same way."""
    strides = tensor.stride() if tensor.layout is torch.strided else None
    offset = None if strides is None else tensor.storage_offset()
    return storages([tensor]), offset, strides, tensor.shape, tensor.dtype


def held_by(model: nn.Module) -> dict[str, torch.Tensor]:
    """The parameters, buffers and tensor attributes, under every name they have."""
    return {
        f"{path}.{name}".removeprefix("."): value
        for path, module in model.named_modules(remove_duplicate=False)
        for name, value in (
            *vars(module).items(),
            *module._parameters.items(),
            *module._buffers.items(),
        )
        if torch.is_tensor(value) and not nn.parameter.is_lazy(value)
    }


def cloned(value: Any) -> Any:
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), value)


def contents(value: Any) -> tuple[Any, list[torch.Tensor]]:
    """A result's structure and its numbers, without what TorchRec's containers have cached."""
    leaves, structure = pytree.tree_flatten(map_containers(_fields, value))
    labels = [leaf if isinstance(leaf, str | None) else ... for leaf in leaves]
    numbers = [torch.as_tensor(leaf) for leaf in leaves if not isinstance(leaf, str | None)]
    return (structure, labels), numbers


def _fields(container: Any) -> list[Any]:
    if is_keyed_tensor(container):
        return [list(container.keys()), str(container.length_per_key()), container.values()]
    keys = list(container.keys()) if is_kjt(container) else None
    return [keys, container.values(), container.weights_or_none(), container.lengths()]


def largest(tensor: torch.Tensor) -> float:
    """The greatest finite magnitude, or 0. Only floats have one, as only they are rounded."""
    if not tensor.is_floating_point():
        return 0.0
    finite = tensor[tensor.isfinite()]
    return float(finite.abs().max()) if finite.numel() else 0.0


def distance(got: torch.Tensor, want: torch.Tensor, floor: float) -> float:
    """The largest `|got - want| / (floor + |want|)`.

    It is infinite where shapes, integers or numbers that are not finite differ.
    """
    if got.shape != want.shape:
        return torch.inf
    differs = (got != want) & ~(got.isnan() & want.isnan())
    if not differs.any():
        return 0.0
    if not want.is_floating_point():
        return torch.inf
    got, want = got[differs].double(), want[differs].double()
    return float(((got - want).abs() / (floor + want.abs())).nan_to_num(torch.inf, torch.inf).max())
