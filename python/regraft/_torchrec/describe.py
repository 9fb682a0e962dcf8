"""The fields of modules.capnp for each TorchRec module.

Each function raises UnsupportedError for a module that they could not describe in full.
"""

from typing import Any

import torch
from fbgemm_gpu.split_table_batched_embeddings_ops_common import PoolingMode
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree
from torchrec import PoolingType
from torchrec.modules.embedding_modules import get_embedding_names_by_table
from torchrec.modules.feature_processor_ import FeatureProcessorsCollection

from regraft import _families
from regraft._errors import UnsupportedError
from regraft._metadata import Fields
from regraft._torchrec import quantized

_FLOAT_FORMATS = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}
_QUANTIZED_FORMATS = ("fp32", "fp16", "int8", "int4", "int2")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def _float_rows(table: Any, config: Any) -> Fields:
    _require(
        type(table) in (nn.Embedding, nn.EmbeddingBag)
        and "weight" in table._parameters | table._buffers
        and table.padding_idx is None
        and table.max_norm is None
        and table.weight.dtype in _FLOAT_FORMATS,
        f"its table '{config.name}' is no plain embedding of 16 or 32 bits",
    )
    _require(
        table.weight.shape[1:] == (config.embedding_dim,),
        f"its table '{config.name}' is not {config.embedding_dim} wide, as it is configured",
    )
    if isinstance(table, nn.EmbeddingBag):
        _require_pooling(table.mode, config)
        _require(table.include_last_offset, f"its table '{config.name}' lacks include_last_offset")
    return {"rowFormat": _FLOAT_FORMATS[table.weight.dtype]}


def _pooling(config: Any) -> str:
    return getattr(config, "pooling", PoolingType.SUM).value.lower()


def _require_pooling(actual: str, config: Any) -> None:
    _require(
        actual == _pooling(config),
        f"its table '{config.name}' pools by {actual}, but is configured for {_pooling(config)}",
    )


def _quantized_rows(config: Any) -> Fields:
    row_format = config.data_type.value.lower()
    _require(row_format in _QUANTIZED_FORMATS, f"its table '{config.name}' is {row_format}")
    _require(not config.use_virtual_table, f"its table '{config.name}' is virtual")
    return {"rowFormat": row_format, "rowLayout": "tableBatched"}


def _require_plain_kernels(module: Any) -> None:
    """FBGEMM's kernels have settings of their own, which a collection's configs may not show."""
    _require(module.output_dtype().is_floating_point, "its output is quantized")
    for configs, kernel in zip(module._key_to_tables.values(), module._emb_modules, strict=True):
        _require(
            kernel.index_remapping_hash_table_cpu is None
            and kernel.index_remapping_hash_table.numel() == 0
            and kernel.index_remappings_array.numel() == 0,
            "it maps ids to pruned rows",
        )
        for config in configs:
            if hasattr(config, "pooling"):
                _require_pooling(PoolingMode(kernel.pooling_mode).name.lower(), config)


def _lookup(module: Any) -> Fields:
    configs = quantized.ordered_configs(module)
    children = getattr(module, quantized.tables_name(module))
    _require(configs, "it has no tables")
    _require(
        list(children) == [config.name for config in configs],
        "its tables are not the ones that it is configured with",
    )
    if is_quantized := isinstance(module, quantized.LOOKUPS):
        _require_plain_kernels(module)
    features = [list(config.feature_names) for config in configs]
    _require(
        pytree.tree_leaves(features) == module._feature_names
        if is_quantized
        else features == [list(names) for names in module._feature_names],
        "it reads other features than it is configured with",
    )
    tables = []
    for config, table in zip(configs, children.values(), strict=True):
        _require(_pooling(config) != "none", f"its table '{config.name}' does not pool")
        tables.append(
            (_quantized_rows(config) if is_quantized else _float_rows(table, config))
            | {
                "name": config.name,
                "numEmbeddings": table.weight.size(0),
                "embeddingDim": config.embedding_dim,
                "featureNames": list(config.feature_names),
                "pooling": _pooling(config),
            }
        )
    # The module's own `device` is that of its construction, which `to` leaves as it was.
    return {"tables": tables, "device": str(table.weight.device)}


def pooled_lookup(module: Any) -> Fields:
    return _lookup(module) | {"isWeighted": module.is_weighted()}


def unpooled_lookup(module: Any) -> Fields:
    _require(not module.need_indices(), "it has need_indices=True")
    _require(
        {c.embedding_dim for c in module.embedding_configs()} <= {module.embedding_dim()},
        "its tables are not as wide as it is configured",
    )
    if isinstance(module, quantized.LOOKUPS):
        names = get_embedding_names_by_table(quantized.ordered_configs(module))
        own_names = module._embedding_names_by_batched_tables.values()
        _require(
            [name for group in names for name in group]
            == [name for group in own_names for name in group],
            "tables of different data types share a feature",
        )
    return _lookup(module)


def _require_raw_input(module: Any) -> None:
    _require(not getattr(module, "_pre_processed", False), "it is given positions as weights")


def _require_position_weights(owner: Any, name: str) -> None:
    weights = (owner._parameters | owner._buffers).get(name)
    _require(
        weights is not None and weights.dtype in _FLOAT_FORMATS,
        "its position weights are no plain parameter of 16 or 32 bits",
    )


def position_weighting(module: Any) -> Fields:
    _require_raw_input(module)
    _require_position_weights(module, "position_weight")
    return {"maxFeatureLength": len(module.position_weight)}


def _are_equal(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one is other or (one.device == other.device and (one.is_meta or one.equal(other)))


def keyed_position_weighting(module: Any) -> Fields:
    _require_raw_input(module)
    read, stored = module.position_weights_dict, module.position_weights
    for name in module.max_feature_lengths:
        _require_position_weights(stored, name)
    _require(
        set(read) == set(module.max_feature_lengths)
        and all(_are_equal(read[name], stored[name]) for name in read),
        "the position weights that it reads are not the ones in its state_dict",
    )
    lengths = module.max_feature_lengths.items()
    return {"features": [{"name": name, "maxFeatureLength": length} for name, length in lengths]}


def processed_lookup(module: Any) -> Fields:
    processors = module._feature_processors
    is_collection = isinstance(processors, FeatureProcessorsCollection)
    return {"isFpCollection": is_collection, "features": [] if is_collection else list(processors)}


def regroup(module: Any) -> Fields:
    return {
        "groups": [list(group) for group in module._groups],
        "keys": list(module._keys),
        "embDtype": module._emb_dtype.value if module._emb_dtype else "",
    }


def _modulus(module: Any) -> int:
    """What `input_hash_func` divides by. Tracing finds that however the function is spelled."""
    if module._input_hash_func is None:
        return 0
    trace = make_fx(lambda ids: module._input_hash_func(ids, module._input_hash_size))
    try:
        ids, *calls, output = trace(torch.arange(2)).graph.nodes
    except Exception as error:
        raise UnsupportedError("its input_hash_func cannot be examined") from error
    _require(
        [call.target for call in calls] == [_families.REMAINDER]
        and calls[0].args[0] is ids
        and output.all_input_nodes == calls
        and isinstance(calls[0].args[1], int)
        and calls[0].args[1] > 0,
        "its input_hash_func is more than a remainder",
    )
    return int(calls[0].args[1])


def remap(module: Any) -> Fields:
    _require(module._output_global_offset == 0, "it is one shard of a table")
    return {"zchSize": module._zch_size, "inputModulus": _modulus(module)}


def keyed_remap(module: Any) -> Fields:
    features = module._feature_names
    _require(len(set(features)) == len(features), "several of its tables share a feature")
    # TorchRec pairs modules with configs by position, whatever their names.
    pairs = zip(module._managed_collision_modules, module.embedding_configs(), strict=False)
    return {"tables": [{"name": n, "featureNames": list(c.feature_names)} for n, c in pairs]}


def remapped_lookup(module: Any) -> Fields:
    return {"returnRemappedFeatures": module._return_remapped_features}


def converter(module: Any) -> None:
    return None
