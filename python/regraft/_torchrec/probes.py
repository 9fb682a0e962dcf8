"""Calls of a sparse module that reach what an example may not."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torchrec import (
    EmbeddingBagCollection,
    EmbeddingCollection,
    KeyedJaggedTensor,
    KeyedTensor,
)
from torchrec.modules.feature_processor_ import (
    PositionWeightedModule,
    PositionWeightedModuleCollection,
)
from torchrec.modules.mc_modules import MCHManagedCollisionModule

from regraft import _containers
from regraft._torchrec import quantized

_LOOKUPS = (EmbeddingBagCollection, EmbeddingCollection, *quantized.LOOKUPS)
_LENGTHS = (3, 0, 1, 8, 2, 0, 16)  # Of each feature's bags.
_SOME_RAW_IDS = 32


def like(call: Any, module: nn.Module) -> Any:
    """A call with the features and types of a real one, and other contents.

    Each feature has empty bags and long ones, the first and last rows of its table, and weights
    that differ if the real call had weights.
    """
    draw = _Draw(module)
    return _containers.map_containers(draw.like, call)


class _Draw:
    """Draws contents that a module and all its parts take."""

    def __init__(self, module: nn.Module) -> None:
        self._generator = torch.Generator().manual_seed(0)
        self._longest = min([max(_LENGTHS), *_longest_bags(module)])
        self._rows: dict[str, int] = {}
        self._raw_ids: list[torch.Tensor] = []
        for inner in module.modules():
            if isinstance(inner, _LOOKUPS):
                self._add_tables(inner)
            elif isinstance(inner, MCHManagedCollisionModule):
                known = inner._mch_sorted_raw_ids
                self._raw_ids.append(known[self._below(len(known), _SOME_RAW_IDS)])

    def _add_tables(self, lookup: Any) -> None:
        tables = getattr(lookup, quantized.tables_name(lookup))
        for config in quantized.ordered_configs(lookup):
            rows = tables[config.name].weight.size(0)
            self._rows |= {f: min(rows, self._rows.get(f, rows)) for f in config.feature_names}

    def _below(self, end: int, count: int) -> torch.Tensor:
        drawn = torch.randint(end, (count,), generator=self._generator)
        drawn[0], drawn[-1] = 0, end - 1
        return drawn

    def _ids(self, feature: str, count: int) -> torch.Tensor:
        if not self._raw_ids:
            return self._below(self._rows.get(feature, count), count)
        known = torch.cat(self._raw_ids)
        ids = known[self._below(len(known), count)]
        ids[::3] = self._below(2**40, len(ids[::3]))
        return ids

    def _floats(self, real: torch.Tensor, *shape: int) -> torch.Tensor:
        return (torch.rand(shape, generator=self._generator) + 0.5).to(real.dtype)

    def like(self, real: Any) -> Any:
        values = real.values()
        if isinstance(real, KeyedTensor):
            floats = self._floats(values, *(max(size, 1) for size in values.shape))
            return KeyedTensor(real.keys(), real.length_per_key(), floats, real.key_dim())
        keys = real.keys() if isinstance(real, KeyedJaggedTensor) else [""]
        if not keys or values.dim() != 1:
            return real
        bags = torch.tensor(_LENGTHS, dtype=real.lengths().dtype).clamp(max=self._longest)
        lengths = torch.cat([bags.roll(index) for index in range(len(keys))])
        ids = torch.cat([self._ids(key, int(bags.sum())) for key in keys]).to(values.dtype)
        weights = real.weights_or_none()
        weights = None if weights is None else self._floats(weights, len(ids))
        return _containers.jagged_like(real, ids, weights, lengths)


def _longest_bags(module: nn.Module) -> Iterator[int]:
    for inner in module.modules():
        if isinstance(inner, PositionWeightedModule):
            yield len(inner.position_weight)
        elif isinstance(inner, PositionWeightedModuleCollection):
            yield from map(len, inner.position_weights_dict.values())
