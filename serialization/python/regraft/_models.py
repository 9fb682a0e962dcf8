"""Checks and copies of the user's model, which is itself never called or changed."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torchrec.distributed.types import ShardedModule
from torchrec.modules.mc_modules import ManagedCollisionCollection
from torchrec.modules.regroup import KTRegroupAsDict

from regraft import _quantized
from regraft._errors import ExportError
from regraft._serializer import is_encapsulated


def check(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise ExportError(f"the model is a {type(model).__name__}; give a torch.nn.Module")
    for path, module in model.named_modules():
        if isinstance(module, ShardedModule):
            raise ExportError(
                f"module '{path}' is sharded; save a distributed checkpoint, load it into the "
                "unsharded model and export that"
            )
        if is_encapsulated(module):
            raise ExportError(
                f"module '{path}' is encapsulated already, and so cannot give reference answers; "
                "export the model as it was before"
            )
    for name, weight in itertools.chain(model.named_parameters(), model.named_buffers()):
        if weight.device.type != "cpu" and weight.numel() > 0:
            cure = "load its values" if weight.is_meta else "call model.cpu()"
            raise ExportError(f"the weight '{name}' is on {weight.device}, not the CPU; {cure}")


def light_copy(model: nn.Module) -> nn.Module:
    """A copy in eval mode that shares the embedding tables, which may fill most of the memory."""
    memo: dict[int, Any] = {id(shared): shared for shared in _shared(model)}
    for module in model.modules():
        for value in vars(module).values():
            if torch.is_tensor(value) and not value.is_leaf:  # Left over from training.
                memo[id(value)] = value.detach().clone()
    try:
        fresh = copy.deepcopy(model, memo).eval()
    except Exception as error:
        raise ExportError(
            f"the model cannot be copied ({error}); remove what copy.deepcopy refuses"
        ) from error
    return fresh.apply(_forget_key_order)


def _forget_key_order(module: nn.Module) -> None:
    """These keep the order of their first call's keys, and misread a request in any other."""
    if isinstance(module, ManagedCollisionCollection):
        module._features_order, module._created_feature_order = [], [False]
    elif isinstance(module, KTRegroupAsDict):
        module.clear_cache()
    elif isinstance(module, _quantized.LOOKUPS):
        module._features_order = None


def _shared(model: nn.Module) -> Iterator[object]:
    for module in model.modules():
        if isinstance(module, _quantized.LOOKUPS):
            yield from _quantized.storage(module)
        # With `max_norm`, a lookup writes to its table.
        elif isinstance(module, nn.Embedding | nn.EmbeddingBag) and module.max_norm is None:
            yield module.weight


def table_names(model: nn.Module) -> list[str]:
    """The weights that are embedding tables, under every name they have."""
    names = []
    for path, module in model.named_modules(remove_duplicate=False):
        prefix = f"{path}." if path else ""
        if type(module) in _quantized.LOOKUPS:
            child = _quantized.tables_name(module)
            names += [f"{prefix}{child}.{table}.weight" for table in getattr(module, child)]
        elif isinstance(module, nn.Embedding | nn.EmbeddingBag):
            names.append(f"{prefix}weight")
    return names
