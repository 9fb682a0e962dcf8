"""Brings the collections of `torchrec.quant` into the shape that modules.capnp describes."""

import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torchrec import DataType, KeyedJaggedTensor
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.mc_embedding_modules import (
    ManagedCollisionEmbeddingBagCollection,
    ManagedCollisionEmbeddingCollection,
)
from torchrec.quant import embedding_modules as quant

LOOKUPS = (quant.EmbeddingBagCollection, quant.EmbeddingCollection)

# Subclasses of those two that do the work of a compound module as well.
FUSED = (
    quant.FeatureProcessedEmbeddingBagCollection,
    quant.QuantManagedCollisionEmbeddingBagCollection,
    quant.QuantManagedCollisionEmbeddingCollection,
)

UNFUSED = "unfused"
_FLOAT_DTYPES = {DataType.FP32: torch.float32, DataType.FP16: torch.float16}


def tables_name(lookup: nn.Module) -> str:
    """The name of the child that holds a collection's tables."""
    return "embedding_bags" if hasattr(lookup, "embedding_bags") else "embeddings"


def ordered_configs(lookup: Any) -> list[Any]:
    """A collection's tables in the order of its output. A quantized one groups them."""
    if isinstance(lookup, LOOKUPS):
        return [config for group in lookup._key_to_tables.values() for config in group]
    pooled = hasattr(lookup, "embedding_bags")
    return list(lookup.embedding_bag_configs() if pooled else lookup.embedding_configs())


def storage(lookup: Any) -> Iterator[object]:
    """The objects through which a quantized collection holds its rows."""
    yield lookup._table_name_to_quantized_weights
    yield from getattr(lookup, tables_name(lookup)).buffers()
    for kernel in lookup._emb_modules:
        yield kernel.weights_host


def plain_tables(lookup: Any) -> nn.ModuleDict:
    """One plain tensor for each table, with the rows that FBGEMM's kernels read."""
    tables = nn.ModuleDict()
    for configs, kernel in zip(lookup._key_to_tables.values(), lookup._emb_modules, strict=True):
        whole_rows = kernel.split_embedding_weights_with_scale_bias(split_scale_bias_mode=0)
        for config, (rows, _, _) in zip(configs, whole_rows, strict=True):
            if dtype := _FLOAT_DTYPES.get(config.data_type):
                rows = rows[:, : config.embedding_dim * dtype.itemsize].view(dtype)
            tables[config.name] = nn.Module()
            tables[config.name].register_buffer("weight", rows)
    return tables


def strip(lookup: Any, copy: bool = True) -> None:
    """Leaves one plain tensor for each table, and drops FBGEMM's kernels.

    Those, and the tensor subclasses of the narrow formats, would be saved as pickles. Only a copy
    of the rows is fit to be saved.
    """
    tables = plain_tables(lookup)
    for table in tables.values() if copy else ():
        table.weight = table.weight.clone(memory_format=torch.contiguous_format)
    _keep_only(lookup, tables_name(lookup), tables)


def drop_cache_state(module: Any) -> None:
    """Lets a quantized collection be traced, and leaves any other module alone.

    `torch.export` cannot fill its cache of the order of keys, and refuses the C++ objects in which
    FBGEMM's kernels track a GPU's cache.
    """
    if not isinstance(module, LOOKUPS):
        return
    setattr(module, quant.MODULE_ATTR_CACHE_FEATURES_ORDER, False)
    for kernel in module._emb_modules:
        kernel.timestep_counter = kernel.timestep_prefetch_size = None
        kernel.lxu_cache_locations_list = types.SimpleNamespace(pop=lambda: None)


def unfuse(module: Any) -> None:
    """Moves the work of one of FUSED into its child UNFUSED, and leaves any other module alone.

    The child is the ordinary compound module, around a plain quantized lookup.
    """
    if type(module) not in FUSED or "forward" in vars(module):
        return
    base = next(kind for kind in LOOKUPS if isinstance(module, kind))
    lookup = base.__new__(base)
    nn.Module.__init__(lookup)
    lookup.__dict__ = vars(module) | vars(lookup)
    lookup.add_module(tables_name(module), getattr(module, tables_name(module)))
    lookup._features_order = None  # A cache, whose other half is a buffer of `module`.
    if isinstance(module, quant.FeatureProcessedEmbeddingBagCollection):
        compound = FeatureProcessedEmbeddingBagCollection(lookup, module.feature_processor)
    else:
        compound = behind_remapper(lookup, module._managed_collision_collection, True)
    _keep_only(module, UNFUSED, compound)
    module.forward = types.MethodType(_forward_unfused, module)


def _forward_unfused(self: nn.Module, features: KeyedJaggedTensor) -> Any:
    return getattr(self, UNFUSED)(features)


def _keep_only(lookup: Any, name: str, child: nn.Module) -> None:
    lookup._modules.clear()
    lookup.add_module(name, child)
    lookup._emb_modules = []
    lookup._table_name_to_quantized_weights = None


def behind_remapper(lookup: nn.Module, remapper: nn.Module, return_remapped: bool) -> nn.Module:
    """TorchRec's managed collision wrapper, whose constructor would refuse a quantized lookup."""
    pooled = hasattr(lookup, "embedding_bags")
    kind = ManagedCollisionEmbeddingBagCollection if pooled else ManagedCollisionEmbeddingCollection
    wrapper = kind(remapper, remapper, return_remapped)  # It only compares the two's configs.
    wrapper._embedding_module = lookup
    return wrapper
