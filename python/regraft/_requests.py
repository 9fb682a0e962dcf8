"""Requests: a model's arguments by name."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils import _pytree as pytree

from regraft._containers import has_variable_stride, is_container, is_jagged, is_kjt, jagged_like
from regraft._errors import ExportError
from regraft._methods import Method

Inputs = tuple[Any, ...] | Mapping[str, Any]  # By position or by name.
Request = dict[str, Any]


def parts(request: Request) -> dict[str, Any]:
    """Each tensor, jagged tensor and constant, by a path such as `batch.dense`."""
    found, _ = pytree.tree_flatten_with_path(request, is_leaf=is_container)
    return {str(path[0].key) + pytree.keystr(path[1:]): part for path, part in found}


def map_parts(function: Callable[[Any], Any], request: Request) -> Request:
    return pytree.tree_map(function, request, is_leaf=is_container)


def bind(method: Method, inputs: Inputs) -> Request:
    """A copy of `inputs`, by the names that an export gives them and in the method's order."""
    if not isinstance(inputs, tuple | Mapping):
        raise ExportError(
            f"the inputs are a {type(inputs).__name__}; give a tuple of {method.name}'s arguments, "
            "such as (features,), or a dict of them by name"
        )
    signature = method.signature
    try:
        bound = signature.bind(*inputs) if isinstance(inputs, tuple) else signature.bind(**inputs)
    except TypeError as error:
        names = ", ".join(signature.parameters)
        raise ExportError(f"the inputs do not fit {method.name}({names}): {error}") from error
    request: Request = {}
    for name, value in bound.arguments.items():
        kind = signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            request |= {f"{name}_{index}": item for index, item in enumerate(value)}
        else:
            request |= value if kind is inspect.Parameter.VAR_KEYWORD else {name: value}
    for name, part in parts(request).items():
        _check(name, part)
    return copy(request)


def _check(name: str, part: Any) -> None:
    if not (is_jagged(part) or isinstance(part, torch.Tensor | int | float | str | None)):
        raise ExportError(
            f"the input '{name}' is a {type(part).__name__}, which cannot be exported; pass its "
            "fields instead, or register a dataclass with torch.export.register_dataclass"
        )
    if any(torch.is_tensor(leaf) and not leaf.is_cpu for leaf in pytree.tree_leaves(part)):
        raise ExportError(f"the input '{name}' is not on the CPU; move it there")
    if is_jagged(part):
        lengths = _lengths(part)
        if (lengths < 0).any() or lengths.sum() > len(part.values()):
            raise ExportError(
                f"the lengths of '{name}' do not fit its {len(part.values())} values; give the "
                "number of values in each bag"
            )


def _lengths(jagged: Any) -> torch.Tensor:
    """Unlike `lengths()`, this caches nothing in the caller's object."""
    lengths = jagged.lengths_or_none()
    return jagged.offsets().diff() if lengths is None else lengths


def arguments(method: Method, request: Request) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The request as a call: by position as far as the method allows."""
    args, kwargs = [], dict(request)
    for name, parameter in method.signature.parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += [kwargs.pop(key) for key in request if key.removeprefix(f"{name}_").isdigit()]
        elif parameter.kind >= parameter.KEYWORD_ONLY or name not in kwargs:
            break
        else:
            args.append(kwargs.pop(name))
    return tuple(args), kwargs


def copy(request: Request) -> Request:
    """Shares no tensor with `request`. Jagged tensors get lengths, and lose all they had cached."""
    return pytree.tree_map_only(
        torch.Tensor,
        lambda tensor: tensor.detach().clone(memory_format=torch.contiguous_format),
        map_parts(_without_caches, request),
    )


def _without_caches(part: Any) -> Any:
    if not is_jagged(part):
        return part
    lengths = _lengths(part)
    return with_bags(part, torch.arange(int(lengths.sum())), lengths)


def with_bags(jagged: Any, ids: torch.Tensor, lengths: torch.Tensor) -> Any:
    """The values and weights at the positions `ids`, under other lengths."""
    weights = jagged.weights_or_none()
    bags = jagged.values()[ids], None if weights is None else weights[ids], lengths
    if not is_kjt(jagged):
        return jagged_like(jagged, *bags)
    keys = list(jagged.keys())
    inverse = jagged.inverse_indices_or_none()
    if inverse is not None:  # The runtime has its rows in the order of the keys.
        inverse = keys, inverse[1][[inverse[0].index(key) for key in keys]]
    strides = jagged._stride_per_key_per_rank
    strides = None if strides is None else strides.sum(1, keepdim=True, dtype=strides.dtype)
    return jagged_like(jagged, *bags, stride_per_key_per_rank=strides, inverse_indices=inverse)


def samples(part: Any) -> int:
    """How many samples a part would hold. One that every sample shares counts as one."""
    if is_kjt(part):
        return int(part.stride())
    if is_jagged(part):
        return len(part.lengths())
    return len(part) if torch.is_tensor(part) and part.dim() > 0 else 1


def smaller(request: Request) -> list[tuple[int, Request]]:
    """The first sample and the first half, each with its number of samples.

    There are none where it is unclear what belongs to a sample.
    """
    found = parts(request).values()
    batches = {samples(part) for part in found} - {1}
    if len(batches) != 1 or any(_lacks_samples(part) for part in found):
        return []
    counts = sorted({1, (batches.pop() + 1) // 2})
    return [(n, copy(map_parts(functools.partial(first, count=n), request))) for n in counts]


def _lacks_samples(part: Any) -> bool:
    return has_variable_stride(part) and part.inverse_indices_or_none() is None


def first(part: Any, count: int) -> Any:
    if samples(part) == 1:
        return part
    if torch.is_tensor(part):
        return part[:count]
    if has_variable_stride(part):
        part = _without_caches(part)
        part._inverse_indices = part.keys(), part.inverse_indices()[1][:, :count]
        return part
    return keep_samples(part, torch.arange(samples(part)) < count)


def keep_samples(jagged: Any, mask: torch.Tensor) -> Any:
    """The bags of the samples that `mask` marks, of a jagged tensor with a fixed stride."""
    lengths = jagged.lengths()
    kept = mask.repeat(len(lengths) // len(mask))
    return with_bags(jagged, kept.repeat_interleave(lengths).nonzero()[:, 0], lengths[kept])
