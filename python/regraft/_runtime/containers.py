"""Makes the library's jagged and keyed containers, from TorchRec's or from plain data.

Each function raises a TypeError, a ValueError or the extension module's Failure.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from regraft._containers import is_jagged, is_keyed_tensor, is_kjt
from regraft._runtime.native import lib
from regraft._runtime.signature import Port
from regraft._runtime.tensors import as_tensor, described

Fields = tuple[Any, Any, Any, Any]  # The values, weights, lengths and offsets.


def _fields(bags: Any) -> Fields:
    """Of a jagged container, or of a dict of them."""
    if not isinstance(bags, Mapping):
        return bags.values(), bags.weights_or_none(), bags.lengths_or_none(), bags.offsets_or_none()
    values, weights, lengths, offsets = (
        as_tensor(bags.get(name)) for name in ("values", "weights", "lengths", "offsets")
    )
    if isinstance(weights, np.ndarray):
        weights = weights.astype(np.float32, copy=False)
    return values, weights, lengths, offsets


def _flatten(bags: Iterable[Any]) -> Fields:
    """NumPy is called once for all, since it is slow to start."""
    values: list[Any] = []
    lengths = []
    for bag in bags:
        items = bag.tolist() if hasattr(bag, "tolist") else bag
        if not isinstance(items, list | tuple | range):
            items = () if items is None or items != items else (items,)  # pandas has NaN for None.
        values += items
        lengths.append(len(items))
    return as_tensor(values), None, np.array(lengths, np.int64), None


def _fields_of_any(bags: Any) -> Fields:
    """It also takes a bag, or a single id, for each sample."""
    if isinstance(bags, Mapping) or (is_jagged(bags) and not is_kjt(bags)):
        return _fields(bags)
    if isinstance(bags, list | tuple) or getattr(bags, "dtype", None) == np.object_:
        return _flatten(bags)
    rows = as_tensor(bags)
    if rows is None or rows.ndim not in (1, 2):
        raise TypeError(f"expected a JaggedTensor, or a bag for each sample, got {described(bags)}")
    return rows.reshape(-1), None, np.full(len(rows), rows.shape[1] if rows.ndim == 2 else 1), None


def jagged(bags: Any) -> lib.Container:
    return lib.jagged(*_fields_of_any(bags))


def keyed(value: Any) -> lib.Container:
    if is_keyed_tensor(value):
        keys = lib.Keys(value.keys())
        return lib.keyed(keys, value.length_per_key(), as_tensor(value.values()), value.key_dim())
    if isinstance(value, Mapping) and {"keys", "length_per_key", "values"} <= value.keys():
        keys = lib.Keys(value["keys"])
        return lib.keyed(keys, value["length_per_key"], as_tensor(value["values"]), 1)
    raise TypeError(
        f"expected a KeyedTensor, or its keys, length_per_key and values, got {described(value)}"
    )


class KeyedJagged:
    """For one port, whose list of keys every call shares."""

    def __init__(self, port: Port) -> None:
        self._names = list(port.keys)
        self._keys = lib.Keys(self._names)
        self._dtype = port.dtype if port.dtype and port.dtype.is_floating_point else torch.int64

    def __call__(self, value: Any) -> lib.Container:
        if is_kjt(value):
            names, strides, inverse = value.keys(), None, value.inverse_indices_or_none()
            if inverse is not None:  # Its rows may be in another order than the keys.
                inverse = inverse[1][[inverse[0].index(name) for name in names]]
            if value.variable_stride_per_key() or inverse is not None:
                strides = value.stride_per_key()
        elif not hasattr(value, "keys"):
            raise TypeError(
                f"expected a KeyedJaggedTensor or a dict of features, got {described(value)}"
            )
        elif "keys" in value and "keys" not in self._names:
            names, strides = list(value["keys"]), value.get("stride_per_key")
            inverse = as_tensor(value.get("inverse_indices"))
        else:
            return self._join(value)
        keys = self._keys if names == self._names else lib.Keys(names)
        return lib.keyed_jagged(keys, *_fields(value), strides, inverse)

    def _join(self, features: Mapping[str, Any]) -> lib.Container:
        if missing := [name for name in self._names if name not in features]:
            raise ValueError(f"the features {missing} are missing")
        given = [features[name] for name in self._names]
        if all(type(bags) is list and len(bags) == len(given[0]) for bags in given):
            return lib.keyed_jagged(self._keys, *_flatten(itertools.chain(*given)), None, None)
        return lib.join_features(self._keys, list(map(self._feature, self._names, given)))

    def _feature(self, name: str, bags: Any) -> lib.Container:
        """In the dtype that all features share."""
        try:
            values, *others = _fields_of_any(bags)
            if isinstance(values, np.ndarray):
                values = torch.tensor(values)
            if values is not None and values.dtype != self._dtype:
                values = _cast(values, self._dtype)
            return lib.jagged(values, *others)
        except lib.Failure as failure:
            raise ValueError(f"feature '{name}': {failure.args[1]}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"feature '{name}': {error}") from None


def _cast(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    cast = values.to(dtype)
    wraps = values.dtype == torch.uint64 and bool((cast < 0).any())
    if not dtype.is_floating_point and values.numel() and (values.is_floating_point() or wraps):
        raise ValueError(f"ids are int64, which cannot hold these {values.dtype} values")
    return cast
