"""Which sizes an export leaves free, and the check that tracing did not fix them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.utils import _pytree as pytree
from torchrec import KeyedJaggedTensor

from regraft import _requests
from regraft._errors import ExportError
from regraft._guard_log import GuardLog
from regraft._requests import JAGGED, Request

_LEAST_FREE_SIZE = 2  # Tracing takes a size of 0 or 1 for a constant.
_BATCH = "the batch size of"


@dataclass(frozen=True)
class FreeSize:
    tensor: torch.Tensor
    dim: int
    # If set, the size must stay free: "the batch size of 'x'", say.
    meaning: str | None = None
    step: int = 1  # What one more sample or id adds to it.

    @property
    def is_batch(self) -> bool:
        return self.meaning is not None and self.meaning.startswith(_BATCH)


def with_enough_ids(request: Request) -> Request:
    """A copy to trace, whose numbers of ids can be left free. Tracing reads no values."""
    request = _requests.copy(request)
    for part in _requests.parts(request).values():
        if isinstance(part, JAGGED) and len(part.values()) < _LEAST_FREE_SIZE:
            part._values = part._values.new_zeros(_LEAST_FREE_SIZE, *part._values.shape[1:])
            if part._weights is not None:
                part._weights = part._weights.new_zeros(_LEAST_FREE_SIZE)
    return request


def free_sizes(request: Request, others: Sequence[Request], fixed_batch: bool) -> list[FreeSize]:
    """The numbers of ids and samples, and any other size in which `others` differ."""
    parts = _requests.parts(request)
    sizes = list(_differing_sizes(parts, others, fixed_batch))
    jagged = {name: part for name, part in parts.items() if isinstance(part, JAGGED)}
    for name, part in jagged.items():
        # A fixed batch of bags with fixed lengths has a fixed number of ids.
        meaning = None if fixed_batch else f"the number of ids in '{name}'"
        sizes.append(FreeSize(part.values(), 0, meaning))
        if part.weights_or_none() is not None:
            sizes.append(FreeSize(part.weights(), 0))
        if _is_variable(part):
            sizes.append(FreeSize(part.lengths(), 0))
    return sizes if fixed_batch else sizes + list(_batch_sizes(parts, list(jagged.values())))


def _is_variable(part: Any) -> bool:
    return isinstance(part, KeyedJaggedTensor) and part.variable_stride_per_key()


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
        meaning = f"{_BATCH} '{name}'" if _requests.samples(part) in batches else None
        if _is_variable(part):
            if part.inverse_indices_or_none() is not None:
                yield FreeSize(part.inverse_indices()[1], 1, meaning)
        elif isinstance(part, JAGGED):
            keys = len(part.keys()) if isinstance(part, KeyedJaggedTensor) else 1
            yield FreeSize(part.lengths(), 0, meaning, keys)
        elif torch.is_tensor(part) and part.dim() > 0:
            yield FreeSize(part, 0, meaning)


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
                    yield FreeSize(part, dim, f"dimension {dim} of '{name}'")


def _form(part: Any) -> Any:
    """What all requests to one export have in common."""
    if isinstance(part, JAGGED):
        keys = sorted(part.keys()) if isinstance(part, KeyedJaggedTensor) else None
        return keys, part.weights_or_none() is None
    return (torch.Tensor, part.dim()) if torch.is_tensor(part) else part


def as_shapes(sizes: Sequence[FreeSize]) -> ShapesCollection:
    """Tracing finds out which of the sizes are tied together, and the runtime checks those."""
    shapes = ShapesCollection()
    for size in sizes:
        shapes[size.tensor][size.dim] = Dim.AUTO
    return shapes


def fixed_by(program: ExportedProgram, call: Any, sizes: Sequence[FreeSize]) -> Iterator[FreeSize]:
    """Those of `sizes` that tracing has fixed. `call` is the (args, kwargs) that were traced."""
    leaves = pytree.tree_leaves(call)
    inputs = program.graph.find_nodes(op="placeholder")[-len(leaves) :]
    traced = {id(leaf): node.meta["val"] for leaf, node in zip(leaves, inputs, strict=True)}
    for size in sizes:
        fake = traced[id(size.tensor)]
        example = size.tensor.size(size.dim)
        if _is_fixed(fake.size(size.dim), example, size.step, fake.fake_mode.shape_env):
            yield size


def check_still_free(
    program: ExportedProgram, call: Any, sizes: Sequence[FreeSize], guards: GuardLog
) -> None:
    for size in fixed_by(program, call, sizes):
        if size.meaning:
            example = size.tensor.size(size.dim)
            count = example // size.step
            raise ExportError(
                f"tracing fixed {size.meaning} at {count}{guards.blame(example)}. "
                "That happens where a size becomes a Python int, as in len(x), int(n), range(n) or "
                "KeyedJaggedTensor.from_jt_dict, or has to equal a constant. Use x.size(0), -1 and "
                "ComputeJTDictToKJT instead, and an example whose batch size is none of the "
                "model's other sizes; or pass fixed_batch=True"
            )


def _is_fixed(size: Any, example: int, step: int, shape_env: Any) -> bool:
    """A size that looks symbolic can still be pinned by a guard, such as `bags // 3 == 4`."""
    if isinstance(size, int) or not size.node.expr.free_symbols:
        return True
    symbol = size.node.expr
    if not symbol.is_Symbol:  # It follows from other sizes, which are checked in their turn.
        return False
    guards = [shape_env.replace(guard.expr) for guard in shape_env.guards]
    own = [guard for guard in guards if guard.free_symbols == {symbol}]
    others = (example - step, example + step, 2 * example)
    return not any(all(guard.subs(symbol, other) for guard in own) for other in others)
