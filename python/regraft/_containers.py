"""Tells and makes TorchRec's containers without importing it. Whoever holds one has done that."""

import sys
from collections.abc import Callable
from typing import Any

from torch.utils import _pytree as pytree

_HOME = "torchrec.sparse.jagged_tensor"


def _is_a(value: object, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(_HOME), name, ()))


def is_kjt(value: object) -> bool:
    return _is_a(value, "KeyedJaggedTensor")


def is_jagged(value: object) -> bool:
    """With keys or without."""
    return is_kjt(value) or _is_a(value, "JaggedTensor")


def is_keyed_tensor(value: object) -> bool:
    return _is_a(value, "KeyedTensor")


def is_container(value: object) -> bool:
    return is_jagged(value) or is_keyed_tensor(value)


def has_variable_stride(value: Any) -> bool:
    return is_kjt(value) and value.variable_stride_per_key()


def map_containers(function: Callable[[Any], Any], tree: Any) -> Any:
    return pytree.tree_map_only(is_container, function, tree, is_container)


def jagged_like(jagged: Any, *fields: Any, **options: Any) -> Any:
    """One with the same keys, if it has any. `fields` are the values, weights and lengths."""
    home = sys.modules[_HOME]
    if is_kjt(jagged):
        return home.KeyedJaggedTensor(list(jagged.keys()), *fields, **options)
    return home.JaggedTensor(*fields, **options)
