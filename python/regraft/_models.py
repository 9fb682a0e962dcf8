"""Checks and copies of the user's model, which is itself never called or changed."""

import copy
import itertools
from typing import Any

from torch import nn

from regraft import _sparse, _tensors
from regraft._errors import ExportError
from regraft._metadata import is_encapsulated
from regraft._sparse import SparseModules
from regraft._tensors import Storages


def check(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise ExportError(f"the model is a {type(model).__name__}; give a torch.nn.Module")
    sparse = _sparse.modules_of(model)
    for path, module in model.named_modules():
        if sparse.is_sharded(module):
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


def light_copy(model: nn.Module, sparse: SparseModules, shared: Storages) -> nn.Module:
    """A copy in eval mode that keeps using the memory `shared`.

    Tensors that view the same memory in the model do so in the copy.
    """
    memo: dict[int, Any] = {id(kept): kept for kept in (*shared, *sparse.quantized_rows(model))}
    try:
        for tensor in _tensors.held_by(model).values():
            # Deep copies give each parameter memory of its own, and refuse what autograd made.
            if id(tensor) not in memo and (type(tensor) is nn.Parameter or not tensor.is_leaf):
                twin = copy.deepcopy(tensor.detach(), memo)
                is_parameter = isinstance(tensor, nn.Parameter)
                memo[id(tensor)] = (
                    nn.Parameter(twin, tensor.requires_grad) if is_parameter else twin
                )
        fresh = copy.deepcopy(model, memo).eval()
    except Exception as error:
        raise ExportError(
            f"the model cannot be copied ({error}); remove what copy.deepcopy refuses"
        ) from error
    sparse.forget_key_order(fresh)
    return fresh


def table_storages(model: nn.Module, sparse: SparseModules) -> Storages:
    """The memory of the embedding tables."""
    lookups = (m for m in model.modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag))
    tables = (tensor for lookup in lookups for tensor in _tensors.held_by(lookup).values())
    return _tensors.storages(itertools.chain(tables, sparse.quantized_rows(model)))


def table_names(model: nn.Module, sparse: SparseModules) -> list[str]:
    """The weights that are embedding tables, under every name they have."""
    plain = (
        f"{path}.weight".removeprefix(".")
        for path, module in model.named_modules(remove_duplicate=False)
        if isinstance(module, nn.Embedding | nn.EmbeddingBag)
    )
    return [*plain, *sparse.quantized_table_names(model)]
