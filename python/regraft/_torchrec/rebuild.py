"""TorchRec's modules from their metadata, with the weights and children of a stand-in."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torchrec
from torch import nn
from torchrec import DataType, EmbeddingBagConfig, EmbeddingConfig, PoolingType
from torchrec.modules import feature_processor_ as processors
from torchrec.modules import mc_modules
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.regroup import KTRegroupAsDict
from torchrec.quant import embedding_modules as quant
from torchrec.sparse.jagged_tensor import ComputeJTDictToKJT, ComputeKJTToJTDict

from regraft._metadata import Fields, Metadata
from regraft._torchrec.quantized import behind_remapper

_META = torch.device("meta")
_CODE_BITS = {"int8": 8, "int4": 4, "int2": 2}
_SCALE_AND_BIAS_BYTES = 4


@dataclass(frozen=True)
class _Source:
    type_name: str
    stand_in: nn.Module
    device: torch.device | None

    def find(self, name: str) -> Any:
        try:
            return functools.reduce(getattr, name.split("."), self.stand_in)
        except AttributeError:
            raise ValueError(f"the {self.type_name} lacks '{name}'; export it again") from None

    def weight(self, name: str) -> torch.Tensor:
        """On the chosen device, where a weight that had no data is NaN or 0 until loaded."""
        weight = self.find(name).detach()
        device = self.device or weight.device
        if not weight.is_meta:
            return weight.to(device)
        return torch.full_like(
            weight, torch.nan if weight.is_floating_point() else 0, device=device
        )

    def fill(self, module: nn.Module) -> nn.Module:
        weights = {name: self.weight(name) for name in module.state_dict()}
        module.load_state_dict(weights, assign=True)
        return module


def _config(kind: type, table: Fields, **options: Any) -> Any:
    return kind(
        name=table["name"],
        num_embeddings=table["numEmbeddings"],
        embedding_dim=table["embeddingDim"],
        feature_names=table["featureNames"],
        data_type=DataType(table["rowFormat"].upper()),
        **options,
    )


def _split_rows(table: Fields, rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The elements and the scales and biases, as `torchrec.quant` takes them."""
    if table["rowFormat"] not in _CODE_BITS:
        return rows.view(torch.uint8), None
    if table["rowLayout"] != "tableBatched":
        raise ValueError(f"TorchRec has no fused rows; rebuild '{table['name']}' from the export")
    end = _SCALE_AND_BIAS_BYTES + table["embeddingDim"] * _CODE_BITS[table["rowFormat"]] // 8
    return rows[:, _SCALE_AND_BIAS_BYTES:end], rows[:, :_SCALE_AND_BIAS_BYTES]


def _lookup(
    kinds: tuple[type, type], child: str, tables: list[Fields], source: _Source, /, **arguments: Any
) -> nn.Module:
    """`kinds` are the float class and the quantized one."""
    weights = {table["name"]: source.weight(f"{child}.{table['name']}.weight") for table in tables}
    device = next(iter(weights.values())).device
    has_codes = any(table["rowFormat"] in _CODE_BITS for table in tables)
    if has_codes or source.type_name.startswith(quant.__name__):
        rows = {table["name"]: _split_rows(table, weights[table["name"]]) for table in tables}
        return kinds[1](device=device, table_name_to_quantized_weights=rows, **arguments)
    lookup = kinds[0](device=_META, **arguments)
    state = {f"{child}.{name}.weight": weight for name, weight in weights.items()}
    lookup.load_state_dict(state, assign=True)
    lookup._device = device
    return lookup


def _pooled_lookup(fields: Fields, source: _Source) -> nn.Module:
    tables = fields["tables"]
    return _lookup(
        (torchrec.EmbeddingBagCollection, quant.EmbeddingBagCollection),
        "embedding_bags",
        tables,
        source,
        tables=[
            _config(EmbeddingBagConfig, table, pooling=PoolingType(table["pooling"].upper()))
            for table in tables
        ],
        is_weighted=fields["isWeighted"],
    )


def _unpooled_lookup(fields: Fields, source: _Source) -> nn.Module:
    kinds = torchrec.EmbeddingCollection, quant.EmbeddingCollection
    configs = [_config(EmbeddingConfig, table) for table in fields["tables"]]
    return _lookup(kinds, "embeddings", fields["tables"], source, tables=configs)


def _position_weighting(fields: Fields, source: _Source) -> nn.Module:
    return source.fill(processors.PositionWeightedModule(fields["maxFeatureLength"]))


def _keyed_position_weighting(fields: Fields, source: _Source) -> nn.Module:
    lengths = {feature["name"]: feature["maxFeatureLength"] for feature in fields["features"]}
    module = source.fill(processors.PositionWeightedModuleCollection(lengths))
    module.position_weights_dict = dict(module.position_weights.items())  # What `forward` reads.
    return module


def _processed_lookup(fields: Fields, source: _Source) -> nn.Module:
    by_feature = {name: source.find(f"_feature_processors.{name}") for name in fields["features"]}
    return FeatureProcessedEmbeddingBagCollection(
        source.find("_embedding_bag_collection"),
        source.find("_feature_processors") if fields["isFpCollection"] else by_feature,
    )


def _regroup(fields: Fields, source: _Source) -> nn.Module:
    dtype = DataType(fields["embDtype"]) if fields["embDtype"] else None
    return KTRegroupAsDict(fields["groups"], fields["keys"], dtype)


def _remap(fields: Fields, source: _Source) -> nn.Module:
    """The metadata has nothing on eviction, so the module is fit for inference only."""
    modulus = fields["inputModulus"]
    hashing = {"input_hash_size": modulus, "input_hash_func": torch.remainder} if modulus else {}
    raw_ids = source.weight("_mch_sorted_raw_ids")
    module = mc_modules.MCHManagedCollisionModule(
        fields["zchSize"], raw_ids.device, mc_modules.LFU_EvictionPolicy(), 1, **hashing
    )
    module._mch_sorted_raw_ids = raw_ids
    module._mch_remapped_ids_mapping = source.weight("_mch_remapped_ids_mapping")
    return module.eval()


def _keyed_remap(fields: Fields, source: _Source) -> nn.Module:
    features = {table["name"]: table["featureNames"] for table in fields["tables"]}
    modules = {name: source.find(f"_managed_collision_modules.{name}") for name in features}
    configs = [  # Remapping has no use for a dimension.
        EmbeddingConfig(module.output_size(), 0, name, feature_names=features[name] or [name])
        for name, module in modules.items()
    ]
    return mc_modules.ManagedCollisionCollection(modules, configs)


def _remapped_lookup(fields: Fields, source: _Source) -> nn.Module:
    return behind_remapper(
        source.find("_embedding_module"),
        source.find("_managed_collision_collection"),
        fields["returnRemappedFeatures"],
    )


_BY_MEMBER: dict[str, Callable[[Fields, _Source], nn.Module]] = {
    "embeddingBagCollection": _pooled_lookup,
    "embeddingCollection": _unpooled_lookup,
    "positionWeightedModule": _position_weighting,
    "positionWeightedModuleCollection": _keyed_position_weighting,
    "featureProcessedEmbeddingBagCollection": _processed_lookup,
    "ktRegroupAsDict": _regroup,
    "managedCollisionModule": _remap,
    "managedCollisionCollection": _keyed_remap,
    "managedCollisionEmbeddingBagCollection": _remapped_lookup,
    "managedCollisionEmbeddingCollection": _remapped_lookup,
    "computeKjtToJtDict": lambda fields, source: ComputeKJTToJTDict(),
    "computeJtDictToKjt": lambda fields, source: ComputeJTDictToKJT(),
}


def rebuild(metadata: Metadata, stand_in: nn.Module, device: torch.device | None) -> nn.Module:
    """The stand-in's children have been rebuilt. Its weights are shared where they can be."""
    if metadata.member not in _BY_MEMBER:
        raise ValueError(f"'{metadata.type_name}' is no sparse module; use its own serializer")
    source = _Source(metadata.type_name, stand_in, device)
    return _BY_MEMBER[metadata.member](metadata.fields, source)
