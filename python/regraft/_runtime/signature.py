"""What a model takes and gives."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import torch

Kind = Literal[
    "any", "constant", "number", "tensor", "list", "dict", "jagged", "keyed_jagged", "keyed"
]


@dataclasses.dataclass(frozen=True, repr=False)
class Port:
    """An argument, the result, or a part of either."""

    name: str  # The path: "x", "batch.dense", "pair[0]"; "result", "result.scores".
    kind: Kind  # A tuple is a "list", and a named tuple or a dataclass is a "dict".
    type: str  # In words, such as "float32[batch, 3]".
    dtype: torch.dtype | None  # Of a tensor or a number, or of a container's values.
    # Likewise. A str is a size that each request chooses, such as "batch" or "batch + 1", and None
    # is not known.
    shape: tuple[int | str | None, ...]
    keys: tuple[str, ...]  # A dict's, or the features of a keyed container.
    weighted: bool
    batched: bool
    children: tuple["Port", ...]

    def __repr__(self) -> str:
        return "\n".join(f"{leaf.name}: {leaf.type}" for leaf in leaves(self))


@dataclasses.dataclass(frozen=True, repr=False)
class Signature:
    """What a model takes and gives."""

    inputs: tuple[Port, ...]  # `forward`'s arguments, in order.
    output: Port
    # The least and the most of each size that the shapes name. None is no limit.
    sizes: Mapping[str, tuple[int, int | None]]

    def __repr__(self) -> str:
        results = (f"-> {leaf!r}" for leaf in leaves(self.output))
        return "\n".join([*map(repr, self.inputs), *results])


def leaves(port: Port) -> Iterator[Port]:
    if port.kind not in ("list", "dict"):
        yield port
    for child in port.children:
        yield from leaves(child)


def read_signature(fields: Mapping[str, Any]) -> Signature:
    """From the extension module's description."""
    inputs = tuple(map(_read_port, fields["inputs"]))
    return Signature(inputs, _read_port(fields["output"]), fields["sizes"])


def _read_port(fields: dict[str, Any]) -> Port:
    typed = {
        "dtype": getattr(torch, fields["dtype"], None),
        "shape": tuple(int(n) if n.isdigit() else None if n == "?" else n for n in fields["shape"]),
        "keys": tuple(fields["keys"]),
        "children": tuple(map(_read_port, fields["children"])),
    }
    return Port(**fields | typed)
