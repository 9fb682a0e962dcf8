"""The TorchRec classes that have a native module."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchrec
from torch import nn
from torchrec.modules import feature_processor_ as processors
from torchrec.modules import mc_embedding_modules, mc_modules
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.regroup import KTRegroupAsDict
from torchrec.quant import embedding_modules as quant
from torchrec.sparse.jagged_tensor import ComputeJTDictToKJT, ComputeKJTToJTDict

from regraft._metadata import Fields
from regraft._torchrec import describe, forwards, quantized


@dataclass(frozen=True)
class Kind:
    member: str  # Of the union in modules.capnp.
    describe: Callable[[Any], Fields | None]
    forward: Callable[..., Any]
    # The paths of the modules inside it that have metadata of their own.
    parts: Callable[[Any], list[str]] = lambda module: []
    # The tensors that its results depend on, apart from those of its parts.
    weights: Callable[[Any], list[torch.Tensor]] = lambda module: []


def _tables(lookup: Any) -> list[torch.Tensor]:
    if isinstance(lookup, quantized.LOOKUPS):
        return [kernel.weights_host for kernel in lookup._emb_modules]
    return [table.weight for table in getattr(lookup, quantized.tables_name(lookup)).values()]


def _processed_parts(module: Any) -> list[str]:
    names = ["_feature_processors"]
    if isinstance(module._feature_processors, nn.ModuleDict):
        names = [f"_feature_processors.{feature}" for feature in module._feature_processors]
    return [*names, "_embedding_bag_collection"]


def _remapped_lookup(member: str) -> Kind:
    parts = ["_managed_collision_collection", "_embedding_module"]
    return Kind(member, describe.remapped_lookup, forwards.remapped_lookup, lambda _: parts)


_POOLED = Kind(
    "embeddingBagCollection", describe.pooled_lookup, forwards.pooled_lookup, weights=_tables
)
_UNPOOLED = Kind(
    "embeddingCollection", describe.unpooled_lookup, forwards.unpooled_lookup, weights=_tables
)

# By exact class, since a subclass may compute something else.
KINDS: dict[type, Kind] = {
    torchrec.EmbeddingBagCollection: _POOLED,
    quant.EmbeddingBagCollection: _POOLED,
    torchrec.EmbeddingCollection: _UNPOOLED,
    quant.EmbeddingCollection: _UNPOOLED,
    processors.PositionWeightedModule: Kind(
        "positionWeightedModule",
        describe.position_weighting,
        forwards.position_weighting,
        weights=lambda module: [module.position_weight],
    ),
    processors.PositionWeightedModuleCollection: Kind(
        "positionWeightedModuleCollection",
        describe.keyed_position_weighting,
        forwards.keyed_position_weighting,
        weights=lambda module: list(module.position_weights_dict.values()),
    ),
    FeatureProcessedEmbeddingBagCollection: Kind(
        "featureProcessedEmbeddingBagCollection",
        describe.processed_lookup,
        forwards.processed_lookup,
        _processed_parts,
    ),
    KTRegroupAsDict: Kind("ktRegroupAsDict", describe.regroup, forwards.regroup),
    mc_modules.MCHManagedCollisionModule: Kind(
        "managedCollisionModule",
        describe.remap,
        forwards.remap,
        weights=lambda module: [module._mch_sorted_raw_ids, module._mch_remapped_ids_mapping],
    ),
    mc_modules.ManagedCollisionCollection: Kind(
        "managedCollisionCollection",
        describe.keyed_remap,
        forwards.keyed_remap,
        lambda module: [
            f"_managed_collision_modules.{n}" for n in module._managed_collision_modules
        ],
    ),
    mc_embedding_modules.ManagedCollisionEmbeddingBagCollection: _remapped_lookup(
        "managedCollisionEmbeddingBagCollection"
    ),
    mc_embedding_modules.ManagedCollisionEmbeddingCollection: _remapped_lookup(
        "managedCollisionEmbeddingCollection"
    ),
    ComputeKJTToJTDict: Kind("computeKjtToJtDict", describe.converter, forwards.to_dict),
    ComputeJTDictToKJT: Kind("computeJtDictToKjt", describe.converter, forwards.from_dict),
}
