"""Requests and answers in the JSON of the `regraft` command."""

import dataclasses
import json
import math
from collections.abc import Iterable
from typing import Any

import torch
from torch.utils import _pytree as pytree

from regraft._containers import is_jagged, is_keyed_tensor, is_kjt
from regraft._errors import ExportError

_NON_FINITE = {math.inf: "Infinity", -math.inf: "-Infinity"}


def lines(values: Iterable[Any]) -> str:
    return "".join(json.dumps(encode(value), allow_nan=False) + "\n" for value in values)


def encode(value: Any) -> Any:
    match value:
        case None | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else _NON_FINITE.get(value, "NaN")
        case torch.Tensor() if value.is_complex():
            raise ExportError(
                "the model takes or returns a complex tensor, which Regraft's JSON cannot hold; "
                "use torch.view_as_real"
            )
        case torch.Tensor():
            dtype = str(value.dtype).removeprefix("torch.")
            return {"dtype": dtype, "shape": list(value.shape), "data": _items(value)}
        case _ if is_kjt(value):
            return _encode_kjt(value)
        case _ if is_jagged(value):
            fields = {"values": value.values(), "lengths": value.lengths()}
            if value.weights_or_none() is not None:
                fields["weights"] = value.weights()
            return encode(fields)
        case _ if is_keyed_tensor(value):
            widths = value.length_per_key()
            return {
                "keys": value.keys(),
                "length_per_key": widths,
                "values": encode(value.values()),
            }
        case dict():
            return {key: encode(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return encode(value._asdict())
        case _ if dataclasses.is_dataclass(value):
            return {f.name: encode(getattr(value, f.name)) for f in dataclasses.fields(value)}
    # The runtime takes any other container for a list of its children.
    children, spec = pytree.tree_flatten(value, is_leaf=lambda node: node is not value)
    if spec.is_leaf():
        raise TypeError(f"there is no JSON for a {type(value).__name__}")
    return [encode(child) for child in children]


def _items(tensor: torch.Tensor) -> list[Any]:
    items = tensor.flatten().tolist()
    return items if tensor.isfinite().all() else [encode(item) for item in items]


def _encode_kjt(kjt: Any) -> dict[str, Any]:
    fields = {"keys": kjt.keys(), "values": _items(kjt.values()), "lengths": _items(kjt.lengths())}
    if kjt.weights_or_none() is not None:
        fields["weights"] = _items(kjt.weights())
    if kjt.variable_stride_per_key():
        fields["stride_per_key"] = kjt.stride_per_key()
    if kjt.inverse_indices_or_none() is not None:
        fields["inverse_indices"] = kjt.inverse_indices()[1].tolist()
    return fields
