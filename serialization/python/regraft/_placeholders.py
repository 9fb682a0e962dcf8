"""The `forward` methods of encapsulated modules.

Each gives results of the right structure, sizes and dtypes from an operator that can be traced but
never run. The runtime finds a module's operands and results in its preserved call signature, and
puts the native module in their place. A result has no cached field that the eager module's lacks,
so that the eager module fits the same signature.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.utils import _pytree as pytree
from torchrec import JaggedTensor, KeyedJaggedTensor, KeyedTensor
from torchrec.modules.embedding_configs import data_type_to_dtype
from torchrec.modules.embedding_modules import get_embedding_names_by_table

from regraft._quantized import ordered_configs

JaggedDict = dict[str, JaggedTensor]

_FROM_DATA = -1  # A size that depends on the operands' values.
_ASSERT = torch.ops.aten._assert_scalar.default


@torch.library.custom_op("regraft::placeholder", mutates_args=())
def _placeholder(
    operands: list[torch.Tensor], shape: list[int], dtype: torch.dtype
) -> torch.Tensor:
    raise RuntimeError("an encapsulated module can only be exported; decapsulate it to run it")


@_placeholder.register_fake
def _(operands: list[torch.Tensor], shape: list[int], dtype: torch.dtype) -> torch.Tensor:
    def resolve(size: int) -> Any:
        is_unknown = isinstance(size, int) and size == _FROM_DATA
        return torch.library.get_ctx().new_dynamic_size() if is_unknown else size

    return operands[0].new_empty([resolve(size) for size in shape], dtype=dtype)


def is_placeholder(node: torch.fx.Node) -> bool:
    return node.target is torch.ops.regraft.placeholder.default


def drop_size_assertions(graph: torch.fx.Graph) -> None:
    """Drops `result.size(0) >= 0`, which tracing asserts of every size that depends on data.

    That always holds, yet it would keep alive a module whose results nothing else reads.
    """
    for size in graph.find_nodes(op="call_function", target=torch.ops.aten.sym_size.int):
        if not is_placeholder(size.args[0]):
            continue
        for test in list(size.users):
            is_asserted = [user.target for user in test.users] == [_ASSERT]
            if is_asserted and test.target is operator.ge and test.args == (size, 0):
                graph.erase_node(*test.users)
                graph.erase_node(test)
        if not size.users:
            graph.erase_node(size)


def _blank(operands: Any, dtype: torch.dtype, *shape: int) -> torch.Tensor:
    tensors = [leaf for leaf in pytree.tree_leaves(operands) if leaf is not None]
    return _placeholder(tensors, list(shape), dtype)


def _blank_weights(features: KeyedJaggedTensor, values: torch.Tensor) -> torch.Tensor | None:
    weights = features.weights_or_none()
    return None if weights is None else _blank(features, weights.dtype, values.size(0))


def _blank_lengths(features: KeyedJaggedTensor, keys: int) -> torch.Tensor:
    bounds = features.lengths_or_none()
    dtype = (features.offsets() if bounds is None else bounds).dtype
    bags = _FROM_DATA if features.variable_stride_per_key() else keys * features.stride()
    return _blank(features, dtype, bags)


def _output_dtype(lookup: Any) -> torch.dtype:
    return getattr(lookup, "_output_dtype", torch.float32)


def pooled_lookup(self: Any, features: KeyedJaggedTensor) -> KeyedTensor:
    configs = ordered_configs(self)
    keys = [key for keys in get_embedding_names_by_table(configs) for key in keys]
    widths = [config.embedding_dim for config in configs for _ in config.feature_names]
    values = _blank(features, _output_dtype(self), features.stride(), sum(widths))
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
    weights = _blank(features, torch.float32, features.values().size(0))
    return JaggedTensor(
        features.values(), weights, features.lengths_or_none(), features.offsets_or_none()
    )


def keyed_position_weighting(self: Any, features: KeyedJaggedTensor) -> KeyedJaggedTensor:
    return KeyedJaggedTensor(
        features.keys(),
        features.values(),
        _blank(features, torch.float32, features.values().size(0)),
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
        name: _blank(keyed_tensors, dtype, first.size(0), sum(width[key] for key in group))
        for name, group in zip(self._keys, self._groups, strict=True)
    }


# `mutate_miss_lengths` is there for TorchRec's callers. Its sorted-id module ignores it too.
def remap(self: Any, features: JaggedDict, mutate_miss_lengths: bool = True) -> JaggedDict:
    return {
        key: JaggedTensor(
            _blank(ids, ids.values().dtype, ids.values().size(0)),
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
        strides = _blank(features, torch.int32, len(keys), 1)
    if (given := features.inverse_indices_or_none()) is not None:
        inverse = keys, _blank(features, given[1].dtype, len(keys), features.stride())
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
        offsets = _blank(features, lengths.dtype, lengths.size(0) + 1)
        entries[key] = JaggedTensor(values, _blank_weights(features, values), lengths, offsets)
    return entries


def from_dict(self: Any, jt_dict: JaggedDict) -> KeyedJaggedTensor:
    entries = list(jt_dict.values())
    first = entries[0]
    bags = [entry.lengths().size(0) for entry in entries]
    values = _blank(entries, first.values().dtype, _FROM_DATA)
    weights = strides = None
    if first.weights_or_none() is not None:
        weights = _blank(entries, first.weights().dtype, values.size(0))
    if not all(guard_or_false(count == bags[0]) for count in bags):
        strides = _blank(entries, torch.int32, len(entries), 1)
    lengths = _blank(entries, first.lengths().dtype, sum(bags))
    return KeyedJaggedTensor(
        list(jt_dict), values, weights, lengths, stride_per_key_per_rank=strides
    )
