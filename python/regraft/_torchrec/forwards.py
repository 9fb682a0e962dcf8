"""The `forward` methods of encapsulated modules.

Each gives results of the right structure, sizes and dtypes from placeholders, which can be traced
but never run. The runtime finds a module's operands and results in its preserved call signature,
and puts the native module in their place. A result has no cached field that the eager module's
lacks, so that the eager module fits the same signature.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils import _pytree as pytree
from torchrec import JaggedTensor, KeyedJaggedTensor, KeyedTensor
from torchrec.modules.embedding_configs import data_type_to_dtype
from torchrec.modules.embedding_modules import get_embedding_names_by_table

from regraft._placeholder import placeholder
from regraft._torchrec.quantized import ordered_configs

JaggedDict = dict[str, JaggedTensor]


class _Size(NamedTuple):
    """A result's first size: `len(like) // over * times + plus`, or with no `like` any at all.

    The operator works this out itself. Tracing would share a symbolic argument between modules,
    outside their signatures, and `torch.export.unflatten` could then not take them apart.
    """

    like: torch.Tensor | None = None
    over: int = 1
    times: int = 1
    plus: int = 0


_FROM_DATA = _Size()


def _blank(operands: Any, dtype: torch.dtype, size: _Size, *other_sizes: int) -> torch.Tensor:
    tensors = [leaf for leaf in pytree.tree_leaves(operands) if leaf is not None]
    like, *factors = size
    return placeholder(tensors, like, factors, list(other_sizes), dtype)


def _batch(features: KeyedJaggedTensor) -> _Size:
    if (inverse := features.inverse_indices_or_none()) is not None:
        return _Size(inverse[1][0])
    if features.variable_stride_per_key():
        return _FROM_DATA
    return _Size(features.lengths(), over=len(features.keys()))


def _blank_weights(features: KeyedJaggedTensor, values: torch.Tensor) -> torch.Tensor | None:
    weights = features.weights_or_none()
    return None if weights is None else _blank(features, weights.dtype, _Size(values))


def _blank_lengths(features: KeyedJaggedTensor, keys: int) -> torch.Tensor:
    is_variable = features.variable_stride_per_key()
    bags = _FROM_DATA if is_variable else _batch(features)._replace(times=keys)
    return _blank(features, features.lengths().dtype, bags)


def _blank_strides(operands: Any, values: torch.Tensor, keys: int) -> torch.Tensor:
    return _blank(operands, torch.int32, _Size(values, times=0, plus=keys), 1)


def _output_dtype(lookup: Any) -> torch.dtype:
    return getattr(lookup, "_output_dtype", torch.float32)


def pooled_lookup(self: Any, features: KeyedJaggedTensor) -> KeyedTensor:
    configs = ordered_configs(self)
    keys = [key for keys in get_embedding_names_by_table(configs) for key in keys]
    widths = [config.embedding_dim for config in configs for _ in config.feature_names]
    values = _blank(features, _output_dtype(self), _batch(features), sum(widths))
    return KeyedTensor(keys, widths, values)


def unpooled_lookup(self: Any, features: KeyedJaggedTensor) -> JaggedDict:
    return {
        key: JaggedTensor(
            _blank(features, _output_dtype(self), _FROM_DATA, self.embedding_dim()),
            lengths=_blank_lengths(features, 1),
        )
        for keys in get_embedding_names_by_table(ordered_configs(self))
        for key in keys
    }


def position_weighting(self: Any, features: JaggedTensor) -> JaggedTensor:
    weights = _blank(features, self.position_weight.dtype, _Size(features.values()))
    return JaggedTensor(
        features.values(), weights, features.lengths_or_none(), features.offsets_or_none()
    )


def keyed_position_weighting(self: Any, features: KeyedJaggedTensor) -> KeyedJaggedTensor:
    weights = self.position_weights
    dtypes = (weights[key].dtype if key in weights else torch.float32 for key in features.keys())
    return KeyedJaggedTensor(
        features.keys(),
        features.values(),
        _blank(features, functools.reduce(torch.promote_types, dtypes), _Size(features.values())),
        features.lengths_or_none(),
        features.offsets_or_none(),
        stride_per_key_per_rank=features._stride_per_key_per_rank,
    )


def processed_lookup(self: Any, features: KeyedJaggedTensor) -> KeyedTensor:
    return pooled_lookup(self._embedding_bag_collection, features)


def regroup(self: Any, keyed_tensors: Sequence[KeyedTensor]) -> dict[str, torch.Tensor]:
    width = {
        key: width
        for tensor in keyed_tensors
        for key, width in zip(tensor.keys(), tensor.length_per_key(), strict=True)
    }
    first = keyed_tensors[0].values()
    dtype = data_type_to_dtype(self._emb_dtype) if self._emb_dtype else first.dtype
    return {
        name: _blank(keyed_tensors, dtype, _Size(first), sum(width[key] for key in group))
        for name, group in zip(self._keys, self._groups, strict=True)
    }


# `mutate_miss_lengths` is there for TorchRec's callers. Its sorted-id module ignores it too.
def remap(self: Any, features: JaggedDict, mutate_miss_lengths: bool = True) -> JaggedDict:
    return {
        key: JaggedTensor(
            _blank(ids, ids.values().dtype, _Size(ids.values())),
            ids.weights_or_none(),
            ids.lengths_or_none(),
            ids.offsets_or_none(),
        )
        for key, ids in features.items()
    }


def keyed_remap(
    self: Any, features: KeyedJaggedTensor, mutate_miss_lengths: bool = True
) -> KeyedJaggedTensor:
    keys = list(self._feature_names)
    values = _blank(features, features.values().dtype, _FROM_DATA)
    strides = inverse = None
    if features.variable_stride_per_key():
        strides = _blank_strides(features, values, len(keys))
    if (given := features.inverse_indices_or_none()) is not None:
        inverse = keys, _blank(features, given[1].dtype, _batch(features), len(keys)).t()
    return KeyedJaggedTensor(
        keys,
        values,
        _blank_weights(features, values),
        _blank_lengths(features, len(keys)),
        stride_per_key_per_rank=strides,
        inverse_indices=inverse,
    )


def remapped_lookup(
    self: Any, features: KeyedJaggedTensor, mutate_miss_lengths: bool = True
) -> tuple[KeyedTensor | JaggedDict, KeyedJaggedTensor | None]:
    lookup = self._embedding_module
    forward = pooled_lookup if hasattr(lookup, "embedding_bags") else unpooled_lookup
    embeddings = forward(lookup, features)
    if not self._return_remapped_features:
        return embeddings, None
    return embeddings, keyed_remap(self._managed_collision_collection, features)


def to_dict(self: Any, keyed_jagged_tensor: KeyedJaggedTensor) -> JaggedDict:
    features = keyed_jagged_tensor
    entries = {}
    for key in features.keys():
        values = _blank(features, features.values().dtype, _FROM_DATA)
        lengths = _blank_lengths(features, 1)
        offsets = _blank(features, lengths.dtype, _Size(lengths, plus=1))
        entries[key] = JaggedTensor(values, _blank_weights(features, values), lengths, offsets)
    return entries


def from_dict(self: Any, jt_dict: JaggedDict) -> KeyedJaggedTensor:
    entries = list(jt_dict.values())
    first = entries[0]
    values = _blank(entries, first.values().dtype, _FROM_DATA)
    weights = strides = None
    if first.weights_or_none() is not None:
        weights = _blank(entries, first.weights().dtype, _Size(values))
    bags = _Size(first.lengths(), times=len(entries))
    counts = [entry.lengths().size(0) for entry in entries]
    if not all(guard_or_false(count == counts[0]) for count in counts):
        bags, strides = _FROM_DATA, _blank_strides(entries, values, len(entries))
    lengths = _blank(entries, first.lengths().dtype, bags)
    return KeyedJaggedTensor(
        list(jt_dict), values, weights, lengths, stride_per_key_per_rank=strides
    )
