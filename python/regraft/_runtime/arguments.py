"""Turns `forward`'s arguments into what the extension module takes.

Whatever does not fit its port is passed on where possible, for the library to refuse in its words.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from regraft._errors import RequestError
from regraft._runtime import containers
from regraft._runtime.native import lib, translate
from regraft._runtime.signature import Port, Signature, leaves
from regraft._runtime.tensors import as_copy, as_tensor, described

Convert = Callable[[Any], Any]

_LEAVES: dict[str, Convert] = {
    "tensor": as_tensor,
    "jagged": containers.jagged,
    "keyed": containers.keyed,
}


class Arguments:
    """Converts the calls of one model."""

    def __init__(self, signature: Signature) -> None:
        flat = [
            leaf for port in signature.inputs for leaf in leaves(port) if _is_flat_integers(leaf)
        ]
        # Beside flat ids, the others may be their offsets.
        self._copies_offsets = not all(leaf.batched for leaf in flat)
        self._by_name = {port.name: self._converter(port) for port in signature.inputs}

    def convert(self, given: Mapping[str, Any]) -> dict[str, Any]:
        by_name = self._by_name
        return {
            key: by_name[key](value) if key in by_name else None for key, value in given.items()
        }

    def _converter(self, port: Port) -> Convert:
        if port.kind in ("list", "dict"):
            children = [self._converter(child) for child in port.children]
            return lambda value: _structure(value, port, children)
        convert = _LEAVES.get(port.kind, _scalar)
        if self._copies_offsets and port.batched and _is_flat_integers(port):
            convert = as_copy
        elif port.kind == "keyed_jagged":
            convert = containers.KeyedJagged(port)

        def named(value: Any) -> Any:
            try:
                return convert(value)
            except lib.Failure as failure:
                raise translate(failure, RequestError, f"'{port.name}': ") from None
            except (TypeError, ValueError) as error:
                raise RequestError(f"'{port.name}': {error}") from None

        return named


def _is_flat_integers(port: Port) -> bool:
    is_index = port.dtype in (torch.int32, torch.int64)
    return port.kind == "tensor" and len(port.shape) == 1 and is_index


def _structure(value: Any, port: Port, children: Sequence[Convert]) -> Any:
    if port.kind == "dict" and hasattr(value, "_asdict"):
        value = value._asdict()
    if port.kind == "dict" and not isinstance(value, list | tuple):
        if not (hasattr(value, "keys") and hasattr(value, "__getitem__")):  # A dataclass.
            value = {key: getattr(value, key) for key in port.keys if hasattr(value, key)}
        elif not all(key in value for key in port.keys):  # An export has other keys as JSON.
            value = {json.dumps(k) if isinstance(k, int | float) else k: value[k] for k in value}
        entries = zip(port.keys, children, strict=True)
        return {key: convert(value[key]) for key, convert in entries if key in value}
    items = value
    if not isinstance(value, list | tuple):  # A class that is registered with pytree has children.
        items, spec = pytree.tree_flatten(value, is_leaf=lambda node: node is not value)
        if spec.is_leaf() or isinstance(value, dict):
            raise RequestError(
                f"'{port.name}': expected a list of {len(children)}, got {described(value)}"
            )
    converted = [convert(item) for convert, item in zip(children, items, strict=False)]
    return converted + [None] * (len(items) - len(children))


def _scalar(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, torch.Tensor):
        return as_tensor(value)
    raise TypeError(f"expected what the model was exported with, got {described(value)}")
