"""Gives an answer the classes that `forward` returned it in.

The extension module gives each list or dict as a list, and a container as a dict of its fields. The
export's tree spec names the classes. Only those that are registered with pytree in this process are
used, so that a file cannot make Python import anything.
"""

import collections
import functools
import importlib
import json
import types
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from torch.utils import _pytree as pytree

from regraft._runtime.signature import Port

Build = Callable[[Any], Any]
Spec = dict[str, Any]


def result_builder(output: Port, python_outputs: str) -> Build:
    """Without `python_outputs`, as in a first release's file, a list is a tuple."""
    return _builder(output, json.loads(python_outputs)[1] if python_outputs else {})


def _builder(port: Port, spec: Spec) -> Build:
    if port.kind in ("jagged", "keyed_jagged", "keyed"):
        return lambda fields: _container(port, fields)
    if port.kind not in ("list", "dict"):
        return lambda leaf: leaf
    specs = spec.get("children_spec", [])  # A dataclass has none for the fields that were None.
    children = [
        _builder(c, specs[i] if i < len(specs) else {}) for i, c in enumerate(port.children)
    ]
    make = _maker(port, spec)
    return lambda items: make([build(item) for build, item in zip(children, items, strict=True)])


def _maker(port: Port, spec: Spec) -> Build:
    """It takes the children in the port's order."""
    name, context = spec.get("type"), spec.get("context", "")
    registered = pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE
    if name == "collections.namedtuple" and port.kind == "dict":
        return registered.get(context, _named_tuple(port))._make
    if name in ("builtins.dict", "collections.OrderedDict"):
        keys = [  # They may be numbers. An enum's is a dict, and stays as text.
            text if isinstance(key, dict | list) else key
            for key, text in zip(json.loads(context), port.keys, strict=True)
        ]
        return lambda items: registered[name](zip(keys, items, strict=True))
    if name in registered and name not in ("collections.defaultdict", "collections.namedtuple"):
        kind = registered[name]
        load = pytree.SUPPORTED_SERIALIZED_TYPES[kind].from_dumpable_context or json.loads
        unflatten, count = pytree.SUPPORTED_NODES[kind].unflatten_fn, len(spec["children_spec"])
        own_context = load(context)
        return lambda items: unflatten(items[:count], own_context)
    if port.kind == "list":
        return tuple
    if name in (None, "collections.defaultdict"):
        return lambda items: dict(zip(port.keys, items, strict=True))
    return lambda items: types.SimpleNamespace(**dict(zip(port.keys, items, strict=True)))


def _named_tuple(port: Port) -> Any:
    return collections.namedtuple("Result", port.keys, rename=True)


@functools.cache
def _torchrec() -> types.ModuleType | None:
    if not find_spec("torchrec"):
        return None
    return importlib.import_module("torchrec.sparse.jagged_tensor")


def _container(port: Port, fields: dict[str, Any]) -> Any:
    """It stays a dict where TorchRec is not installed."""
    home = _torchrec()
    if home is None:
        return fields
    if port.kind == "keyed":
        return home.KeyedTensor(**fields)
    if port.kind == "jagged":
        return home.JaggedTensor(**fields)
    if "stride_per_key" in fields:
        fields["stride_per_key_per_rank"] = [[stride] for stride in fields.pop("stride_per_key")]
    if "inverse_indices" in fields:
        fields["inverse_indices"] = fields["keys"], fields["inverse_indices"]
    return home.KeyedJaggedTensor(**fields)
