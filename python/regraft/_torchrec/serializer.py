"""Encapsulation: a sparse module gets its metadata, and a `forward` made of placeholders."""

import inspect
import types
import warnings
from collections.abc import Container, Mapping
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks
from torchrec.modules.mc_modules import ManagedCollisionCollection

from regraft import _metadata
from regraft._errors import UnsupportedError
from regraft._metadata import is_encapsulated
from regraft._torchrec import quantized
from regraft._torchrec.kinds import KINDS
from regraft._torchrec.rebuild import rebuild

try:
    from torchrec.ir.types import SerializerInterface
except ImportError:  # TorchRec's wheels leave that package out.
    SerializerInterface = object

# Modules that must be traced though they can be described, each with what completes "because".
Refusals = Mapping[nn.Module, str]

_LIBRARIES = ("torch.", "torchrec.", "fbgemm_gpu.")


def _type_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _is_altered(module: nn.Module) -> bool:
    """Whether calling it, or a module in it, runs more than the methods of its class."""
    kernels = [k for inner in module.modules() for k in getattr(inner, "_emb_modules", ())]
    return bool(_global_forward_hooks or _global_forward_pre_hooks) or any(
        inner._forward_hooks or inner._forward_pre_hooks or _has_replaced_method(inner)
        for inner in (*module.modules(), *kernels)
    )


def _has_replaced_method(module: nn.Module) -> bool:
    kind = type(module)
    own = vars(module).keys() - ({"forward"} if is_encapsulated(module) else set())
    if any(inspect.isfunction(getattr(kind, name, None)) for name in own):
        return True
    # A patch to the class runs with the globals of the patch's file, whatever it calls itself.
    source = getattr(kind.forward, "__globals__", {}).get("__name__", "")
    return kind.__module__.startswith(_LIBRARIES) and not source.startswith(_LIBRARIES)


def describe(module: nn.Module, refusals: Refusals) -> _metadata.Metadata:
    """Raises UnsupportedError unless the module and all its parts have a native equal."""
    if is_encapsulated(module):  # It is tied to one that came earlier.
        return _metadata.decode(module.get_buffer(_metadata.BUFFER))
    kind = KINDS.get(type(module))
    if kind is None:
        raise UnsupportedError(f"there is no native {type(module).__name__}")
    if _is_altered(module):
        raise UnsupportedError("it has forward hooks or a replaced forward or other method")
    for name in kind.parts(module):
        try:
            describe(module.get_submodule(name), refusals)
        except UnsupportedError as error:
            raise UnsupportedError(f"of '{name}': {error}") from error
    if module in refusals:
        raise UnsupportedError(refusals[module])
    return _metadata.Metadata(_type_name(type(module)), kind.member, kind.describe(module))


def _encapsulate_one(module: nn.Module, refusals: Refusals, path: str = "") -> list[str]:
    """Returns the paths of the modules inside it that still need encapsulating."""
    quantized.unfuse(module)
    if type(module) in quantized.FUSED and hasattr(module, quantized.UNFUSED):
        return [quantized.UNFUSED]
    kind = KINDS.get(type(module))
    try:
        metadata = describe(module, refusals)
    except UnsupportedError as error:
        name = f"the {type(module).__name__} '{path}'" if path else f"a {type(module).__name__}"
        warnings.warn(f"{name} is traced instead of made native, because {error}", stacklevel=3)
        # This collection hands its parts jagged tensors that no native module would accept.
        if kind is None or isinstance(module, ManagedCollisionCollection):
            return []
        return kind.parts(module)
    assert kind is not None
    if not is_encapsulated(module):
        if isinstance(module, quantized.LOOKUPS):
            quantized.strip(module)
        module.register_buffer(_metadata.BUFFER, _metadata.encode(metadata), persistent=False)
        module.forward = types.MethodType(kind.forward, module)
    return kind.parts(module)


class CapnpSerializer(SerializerInterface):
    """TorchRec's `SerializerInterface` for Regraft's Cap'n Proto metadata.

    Pass the class itself to `encapsulate_ir_modules` or `decapsulate_ir_modules`. Export with
    `strict=False`, preserve the signature of every path but the root's at which a module has
    `ir_metadata`, and do not decompose.
    """

    module_to_serializer_cls: ClassVar[dict[str, Any]] = {}

    @classmethod
    def encapsulate_module(cls, module: nn.Module) -> list[str]:
        """Changes the module in place, after which it can be exported but not run.

        A module that no native one equals is left to be traced, with a warning. Returns the paths
        of the modules inside it that still need encapsulating.
        """
        if _type_name(type(module)) not in cls.module_to_serializer_cls:
            raise ValueError(f"{type(module).__name__} is not a sparse module that Regraft knows")
        return _encapsulate_one(module, {})

    @classmethod
    def decapsulate_module(cls, module: nn.Module, device: torch.device | None = None) -> nn.Module:
        """The TorchRec module that `module` stands for, with its trained weights.

        Its children must have been decapsulated. The weights move to `device` if one is given.
        Raises ValueError for metadata that cannot be read.
        """
        return rebuild(_metadata.decode(module.get_buffer(_metadata.BUFFER)), module, device)


CapnpSerializer.module_to_serializer_cls.update(
    (_type_name(kind), CapnpSerializer) for kind in (*KINDS, *quantized.FUSED)
)


def encapsulate(
    module: nn.Module, refusals: Refusals, idle: Container[nn.Module], path: str = ""
) -> list[str]:
    """Encapsulates a tree, but for `idle`. Returns every path of each encapsulated module."""
    if module not in idle and _type_name(type(module)) in CapnpSerializer.module_to_serializer_cls:
        inner = _encapsulate_one(module, refusals, path)
    else:
        inner = [name for name, child in module._modules.items() if child is not None]
    paths = [path] if is_encapsulated(module) else []
    for name in inner:
        paths += encapsulate(
            module.get_submodule(name), refusals, idle, f"{path}.{name}" if path else name
        )
    return paths
