"""Turns what `forward` is called with into what the extension module takes.

Whatever does not fit its port is passed on where possible, for the library to refuse in its words.
"""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from regraft._containers import is_jagged, is_keyed_tensor, is_kjt
from regraft._errors import RequestError
from regraft._runtime.native import lib, translate
from regraft._runtime.signature import Port, Signature, leaves

Convert = Callable[[Any], Any]


class Arguments:
    """Converts the calls of one model."""

    def __init__(self, signature: Signature, keyword_inputs: int) -> None:
        self._ports = signature.inputs
        flat = [leaf for port in self._ports for leaf in leaves(port) if _is_flat_integers(leaf)]
        # Beside flat ids, the others may be their offsets.
        self._copies_offsets = not all(leaf.batched for leaf in flat)
        self._by_name = {port.name: self._converter(port) for port in self._ports}
        self._by_position = list(self._by_name.values())
        self._keywords = self._ports[max(0, len(self._ports) - keyword_inputs) :]
        may_be_swapped = len(set(map(_outline, self._keywords))) < len(self._keywords)
        self._most_positional = len(self._ports) - may_be_swapped * len(self._keywords)

    def convert(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        if len(args) > self._most_positional:
            raise self._too_many(len(args))
        by_name = self._by_name
        return (
            [convert(value) for convert, value in zip(self._by_position, args, strict=False)],
            {key: by_name[key](value) if key in by_name else None for key, value in kwargs.items()},
        )

    def _too_many(self, given: int) -> RequestError:
        if given > len(self._ports):
            names = ", ".join(self._by_name)
            return RequestError(f"got {given} arguments, but the model takes only {names}")
        return RequestError(
            f"give {', '.join(port.name for port in self._keywords)} by keyword, as they were "
            "exported, since the export does not say in which order forward has them"
        )

    def _converter(self, port: Port) -> Convert:
        if port.kind in ("list", "dict"):
            children = [self._converter(child) for child in port.children]
            return lambda value: _structure(value, port, children)
        convert = _LEAVES.get(port.kind, _scalar)
        if self._copies_offsets and port.batched and _is_flat_integers(port):
            convert = _copy
        elif port.kind == "keyed_jagged":
            convert = _KeyedJagged(port)

        def named(value: Any) -> Any:
            try:
                return convert(value)
            except lib.Failure as failure:
                raise translate(failure, RequestError, f"'{port.name}': ") from None
            except (TypeError, ValueError) as error:
                raise RequestError(f"'{port.name}': {error}") from None

        return named


def _is_flat_integers(port: Port) -> bool:
    return (
        port.kind == "tensor" and len(port.shape) == 1 and port.dtype in (torch.int32, torch.int64)
    )


def _outline(port: Port) -> object:
    """Equal for ports of which each might take the other's value."""
    is_real = port.dtype is not None and port.dtype.is_floating_point
    fixed = tuple(size if isinstance(size, int) else None for size in port.shape)
    return port.kind, is_real, fixed, frozenset(port.keys)


def _structure(value: Any, port: Port, children: Sequence[Convert]) -> Any:
    if port.kind == "dict" and not isinstance(value, list | tuple):
        if not isinstance(value, Mapping):  # A dataclass.
            value = {key: getattr(value, key) for key in port.keys if hasattr(value, key)}
        elif not all(key in value for key in port.keys):  # An export has other keys as JSON.
            value = {json.dumps(k) if isinstance(k, int | float) else k: value[k] for k in value}
        entries = zip(port.keys, children, strict=True)
        return {key: convert(value[key]) for key, convert in entries if key in value}
    if port.kind == "dict" and hasattr(value, "_asdict"):
        return _structure(value._asdict(), port, children)
    items = value
    if not isinstance(value, list | tuple):  # A class that is registered with pytree has children.
        items, spec = pytree.tree_flatten(value, is_leaf=lambda node: node is not value)
        if spec.is_leaf() or isinstance(value, dict):
            raise RequestError(
                f"'{port.name}': expected a list of {len(children)}, got {_a(value)}"
            )
    converted = [convert(item) for convert, item in zip(children, items, strict=False)]
    return converted + [None] * (len(items) - len(children))


def _a(value: object) -> str:
    return f"a {type(value).__name__}"


def _scalar(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float | str | torch.Tensor):
        return value
    raise TypeError(f"expected what the model was exported with, got {_a(value)}")


def _tensor(value: Any) -> Any:
    if isinstance(value, torch.Tensor):  # DLPack does not know that it is lazily negated.
        return value.resolve_neg().resolve_conj() if value.is_neg() or value.is_conj() else value
    if value is None:
        return None
    if np.ma.is_masked(value):
        raise ValueError("some values are masked; fill them in")
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"expected a tensor or an array of numbers, got {_a(value)} of {array.dtype}"
        )
    if array.size == 0 and not isinstance(value, np.ndarray):
        return array.astype(np.int64)  # Which, unlike NumPy's choice, can become any dtype.
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def _copy(value: Any) -> Any:
    """Kernels trust offsets once they are checked, and another thread could change the caller's."""
    tensor = _tensor(value)
    if isinstance(tensor, torch.Tensor):
        return tensor.clone()
    return None if tensor is None else tensor.copy()


def _bag_fields(value: Any) -> list[Any]:
    """The values, weights, lengths and offsets of a jagged container, or of a dict of those."""
    if isinstance(value, Mapping):
        return [_tensor(value.get(name)) for name in ("values", "weights", "lengths", "offsets")]
    return [
        value.values(),
        value.weights_or_none(),
        value.lengths_or_none(),
        value.offsets_or_none(),
    ]


def _flatten(bags: Iterable[Any]) -> tuple[Any, Any]:
    """Their values and lengths. NumPy is called once for all, since it is slow to start."""
    values: list[Any] = []
    lengths = []
    for bag in bags:
        items = bag.tolist() if hasattr(bag, "tolist") else () if bag is None else bag
        if not isinstance(items, list | tuple | range):
            items = (items,)
        values += items
        lengths.append(len(items))
    return _tensor(values), np.array(lengths, np.int64)


def _jagged(value: Any) -> lib.Container:
    """Also takes a bag, or a single id, for each sample."""
    if isinstance(value, Mapping) or (is_jagged(value) and not is_kjt(value)):
        return lib.jagged(*_bag_fields(value))
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_:
        values, lengths = _flatten(value)
        return lib.jagged(values, None, lengths, None)
    rows = _tensor(value)
    if rows is None or rows.ndim not in (1, 2):
        raise TypeError(f"expected a JaggedTensor, or a bag for each sample, got {_a(value)}")
    lengths = np.full(len(rows), rows.shape[1] if rows.ndim == 2 else 1)
    return lib.jagged(rows.reshape(-1), None, lengths, None)


class _KeyedJagged:
    def __init__(self, port: Port) -> None:
        self._names = list(port.keys)
        self._keys = lib.Keys(self._names)

    def __call__(self, value: Any) -> lib.Container:
        if is_kjt(value):
            names, strides, inverse = value.keys(), None, value.inverse_indices_or_none()
            if inverse is not None:  # Its rows may be in another order than the keys.
                inverse = inverse[1][[inverse[0].index(name) for name in names]]
            if value.variable_stride_per_key() or inverse is not None:
                strides = value.stride_per_key()
        elif not isinstance(value, Mapping):
            raise TypeError(f"expected a KeyedJaggedTensor or a dict of features, got {_a(value)}")
        elif "keys" in value and "keys" not in self._names:
            names, strides = list(value["keys"]), value.get("stride_per_key")
            inverse = _tensor(value.get("inverse_indices"))
        else:
            return self._join(value)
        keys = self._keys if names == self._names else lib.Keys(names)
        values, weights, lengths, offsets = _bag_fields(value)
        return lib.keyed_jagged(keys, values, weights, lengths, offsets, strides, inverse)

    def _join(self, features: Mapping[str, Any]) -> lib.Container:
        if missing := [name for name in self._names if name not in features]:
            raise ValueError(f"the features {missing} are missing")
        given = [features[name] for name in self._names]
        if all(type(bags) is list and len(bags) == len(given[0]) for bags in given):
            values, lengths = _flatten(itertools.chain(*given))
            return lib.keyed_jagged(self._keys, values, None, lengths, None, None, None)
        return lib.join_features(self._keys, list(map(_jagged, given)))


def _keyed(value: Any) -> lib.Container:
    if is_keyed_tensor(value):
        keys = lib.Keys(value.keys())
        return lib.keyed(keys, value.length_per_key(), _tensor(value.values()), value.key_dim())
    if isinstance(value, Mapping) and {"keys", "length_per_key", "values"} <= value.keys():
        keys = lib.Keys(value["keys"])
        return lib.keyed(keys, value["length_per_key"], _tensor(value["values"]), 1)
    raise TypeError(
        f"expected a KeyedTensor, or its keys, length_per_key and values, got {_a(value)}"
    )


_LEAVES: dict[str, Convert] = {"tensor": _tensor, "jagged": _jagged, "keyed": _keyed}
