"""Seeded random recommenders, made of every sparse module that has a native one."""

import random
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torchrec import (
    DataType,
    EmbeddingBagCollection,
    EmbeddingBagConfig,
    EmbeddingCollection,
    EmbeddingConfig,
    KeyedJaggedTensor,
    KeyedTensor,
    PoolingType,
)
from torchrec.modules.feature_processor_ import (
    PositionWeightedModule,
    PositionWeightedModuleCollection,
)
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.mc_embedding_modules import (
    ManagedCollisionEmbeddingBagCollection,
    ManagedCollisionEmbeddingCollection,
)
from torchrec.modules.mc_modules import (
    LFU_EvictionPolicy,
    ManagedCollisionCollection,
    MCHManagedCollisionModule,
)
from torchrec.modules.regroup import KTRegroupAsDict
from torchrec.quant import embedding_modules as quant
from torchrec.sparse.jagged_tensor import ComputeJTDictToKJT, ComputeKJTToJTDict

from recipe import Request
from sampler import Sampler

LONGEST_BAG = 5
_QUANTIZED_TYPES = [DataType.FP32, DataType.FP16, DataType.INT8, DataType.INT4, DataType.INT2]


class Lookups:
    """Makes one lookup of each public method's kind, and notes the features that it needs."""

    def __init__(self, rng: random.Random, prefix: str) -> None:
        self._rng = rng
        self._prefix = prefix
        self.ids: dict[str, int] = {}  # By feature, how many different ids it has.

    def _tables(self, kind: type, share: bool, options: Callable[[], dict[str, Any]]) -> list[Any]:
        tables = []
        for index in range(self._rng.randint(1, 4)):
            rows = self._rng.randint(3, 40)
            features = [f"{self._prefix}{index}_{n}" for n in range(self._rng.randint(1, 3))]
            if share and self.ids and self._rng.random() < 0.4:
                features.append(self._rng.choice(list(self.ids)))
            self._rng.shuffle(features)
            self.ids |= {name: min(rows, self.ids.get(name, rows)) for name in features}
            name = f"{self._prefix}_table{index}"
            tables.append(kind(rows, name=name, feature_names=features, **options()))
        return tables

    def _bags(self, weighted: bool, quantized: bool, share: bool = True) -> Any:
        means = [] if weighted and not quantized else [PoolingType.MEAN]  # Else TorchRec refuses.

        def options() -> dict[str, Any]:
            dims = [8, 16, 24, 72] if quantized else [1, 3, 4, 8, 17, 32, 70]
            pooling = self._rng.choice([PoolingType.SUM, *means])
            return {"embedding_dim": self._rng.choice(dims), "pooling": pooling}

        return _seeded(
            EmbeddingBagCollection(self._tables(EmbeddingBagConfig, share, options), weighted)
        )

    def _sequences(self, dims: list[int], types: list[DataType], share: bool = True) -> Any:
        dim = self._rng.choice(dims)

        def options() -> dict[str, Any]:
            return {"embedding_dim": dim, "data_type": self._rng.choice(types)}

        return _seeded(EmbeddingCollection(self._tables(EmbeddingConfig, share, options)))

    def _quantize(self, kind: Any, lookup: Any, types: list[DataType], **options: Any) -> Any:
        pooled = isinstance(lookup, EmbeddingBagCollection)
        tables = lookup.embedding_bag_configs() if pooled else lookup.embedding_configs()
        for table in tables:
            table.data_type = self._rng.choice(types)
        rows: dict[str, Any] = {}
        quant.quantize_state_dict(lookup, rows, {table.name: table.data_type for table in tables})
        if pooled:
            options["is_weighted"] = lookup.is_weighted()
        return kind(
            tables,
            device=torch.device("cpu"),
            table_name_to_quantized_weights=rows,
            register_tbes=self._rng.random() < 0.5,
            quant_state_dict_split_scale_bias=self._rng.random() < 0.5,
            **options,
        )

    def _length(self) -> int:
        return self._rng.randint(LONGEST_BAG, LONGEST_BAG + 3)

    def _position_weights(self) -> nn.Module:
        some = self._rng.sample(list(self.ids), self._rng.randint(1, len(self.ids)))
        return _seeded(PositionWeightedModuleCollection({name: self._length() for name in some}))

    def _remapper(self, tables: list[Any]) -> nn.Module:
        """Has admitted some of the raw ids, of which there are more than rows."""
        hashes = [None, torch.remainder, lambda ids, size: ids % size]
        modules = {
            table.name: MCHManagedCollisionModule(
                table.num_embeddings,
                torch.device("cpu"),
                LFU_EvictionPolicy(),
                eviction_interval=1,
                input_hash_size=self._rng.randint(30, 50),
                input_hash_func=self._rng.choice(hashes),
            )
            for table in tables
        }
        self.ids = dict.fromkeys(self.ids, 60)
        for module in modules.values():
            for seed in range(3):
                module(Sampler(8, seed).kjt({"ids": 60}).to_dict())
        return ManagedCollisionCollection(modules, tables).eval()

    def pooled(self) -> nn.Module:
        return self._bags(weighted=False, quantized=False)

    def weighted(self) -> nn.Module:
        return self._bags(weighted=True, quantized=False)

    def sequence(self) -> nn.Module:
        return self._sequences([1, 5, 16], [DataType.FP32, DataType.FP16])

    def position_weighted(self) -> nn.Module:
        lookup = self.weighted()
        processors = {name: _seeded(PositionWeightedModule(self._length())) for name in self.ids}
        return FeatureProcessedEmbeddingBagCollection(lookup, processors)

    def collection_weighted(self) -> nn.Module:
        return FeatureProcessedEmbeddingBagCollection(self.weighted(), self._position_weights())

    def remapped(self) -> nn.Module:
        lookup = self._bags(self._rng.random() < 0.5, quantized=False, share=False)
        remapper = self._remapper(lookup.embedding_bag_configs())
        return ManagedCollisionEmbeddingBagCollection(lookup, remapper, self._rng.random() < 0.5)

    def remapped_sequence(self) -> nn.Module:
        lookup = self._sequences([3, 8], [DataType.FP32], share=False)
        remapper = self._remapper(lookup.embedding_configs())
        return ManagedCollisionEmbeddingCollection(lookup, remapper, self._rng.random() < 0.5)

    def quantized(self) -> nn.Module:
        lookup = self._bags(self._rng.random() < 0.5, quantized=True)
        return self._quantize(quant.EmbeddingBagCollection, lookup, _QUANTIZED_TYPES)

    def quantized_sequence(self) -> nn.Module:
        lookup = self._sequences([8, 16], [DataType.FP32], share=False)
        return self._quantize(quant.EmbeddingCollection, lookup, _QUANTIZED_TYPES)

    def quantized_position_weighted(self) -> nn.Module:
        return self._quantize(
            quant.FeatureProcessedEmbeddingBagCollection,
            self._bags(weighted=True, quantized=True),
            _QUANTIZED_TYPES,
            feature_processor=self._position_weights(),
        )

    def quantized_remapped(self) -> nn.Module:
        lookup = self._bags(weighted=False, quantized=True, share=False)
        remapper = self._remapper(lookup.embedding_bag_configs())
        kind = quant.QuantManagedCollisionEmbeddingBagCollection
        return self._quantize(kind, lookup, _QUANTIZED_TYPES, managed_collision_collection=remapper)

    def quantized_remapped_sequence(self) -> nn.Module:
        lookup = self._sequences([8, 16], [DataType.FP32], share=False)
        remapper = self._remapper(lookup.embedding_configs())
        kind = quant.QuantManagedCollisionEmbeddingCollection
        return self._quantize(kind, lookup, _QUANTIZED_TYPES, managed_collision_collection=remapper)


KINDS = [name for name in vars(Lookups) if not name.startswith("_")]


@torch.no_grad()
def _seeded(module: nn.Module) -> nn.Module:
    for weight in module.parameters():
        weight.uniform_(-1, 1)
    return module


class RandomModel(nn.Module):
    """Returns all that its sparse modules give, so that no mistake can hide.

    Seeds go through KINDS for the first lookup, and any others are drawn.
    """

    def __init__(self, seed: int) -> None:
        super().__init__()
        rng = random.Random(seed)
        torch.manual_seed(seed)
        kinds = [KINDS[seed % len(KINDS)], *rng.sample(KINDS, rng.randint(0, 2))]
        makers = [Lookups(rng, prefix) for prefix in "abc"[: len(kinds)]]
        self.lookups = nn.ModuleList(
            getattr(maker, kind)() for maker, kind in zip(makers, kinds, strict=True)
        )
        self.ids = {"unused": 9} | {key: n for maker in makers for key, n in maker.ids.items()}
        self.converters = nn.Sequential()
        if rng.random() < 0.4:
            self.converters.extend([ComputeKJTToJTDict(), ComputeJTDictToKJT()])
        self.regroup: Any = None
        self.eval()

        found = self._look_up(self.request(Sampler(2))["features"])
        keys = [key for pooled in _pooled(found) for key in pooled.keys()]
        if keys and rng.random() < 0.7:
            groups = [rng.choices(keys, k=rng.randint(1, 4)) for _ in range(rng.randint(1, 3))]
            self.regroup = KTRegroupAsDict(groups, [f"group{i}" for i in range(len(groups))])

    def request(self, draw: Sampler) -> Request:
        return {"features": draw.kjt(self.ids, weighted=True, longest=LONGEST_BAG)}

    def _look_up(self, features: KeyedJaggedTensor) -> list[Any]:
        features = self.converters(features)
        return [lookup(features) for lookup in self.lookups]

    def forward(self, features: KeyedJaggedTensor) -> dict[str, Any]:
        found = self._look_up(features)
        return {"found": found, "groups": self.regroup(_pooled(found)) if self.regroup else None}


def _pooled(found: list[Any]) -> list[KeyedTensor]:
    embeddings = [item[0] if isinstance(item, tuple) else item for item in found]
    return [item for item in embeddings if isinstance(item, KeyedTensor)]
