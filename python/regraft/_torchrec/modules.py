"""The steps that `SparseModules` describes, for a model that has TorchRec's modules."""

from collections.abc import Iterable, Iterator, Sequence

from torch import nn
from torchrec import EmbeddingBagCollection
from torchrec.distributed.types import ShardedModule

from regraft._eager import Eager
from regraft._metadata import is_encapsulated
from regraft._requests import Request
from regraft._sparse import SparseModules
from regraft._torchrec import audit, hashing, key_order, quantized, serializer, usage


class TorchRecModules(SparseModules):
    def is_sharded(self, module: nn.Module) -> bool:
        return isinstance(module, ShardedModule)

    def quantized_rows(self, model: nn.Module) -> Iterator[object]:
        for module in model.modules():
            if isinstance(module, quantized.LOOKUPS):
                yield from quantized.storage(module)

    def quantized_table_names(self, model: nn.Module) -> Iterator[str]:
        for path, module in model.named_modules(remove_duplicate=False):
            if type(module) in quantized.LOOKUPS and is_encapsulated(module):
                child = quantized.tables_name(module)
                for table in getattr(module, child):
                    yield f"{path}.{child}.{table}.weight".removeprefix(".")

    def pooling_tables(self, module: nn.Module) -> Iterable[nn.Module]:
        return module.embedding_bags.values() if isinstance(module, EmbeddingBagCollection) else ()

    def forget_key_order(self, model: nn.Module) -> None:
        model.apply(key_order.forget)

    def unfuse(self, model: nn.Module) -> None:
        model.apply(quantized.unfuse)

    def differences(self, eager: Eager, requests: Sequence[Request]) -> dict[str, str]:
        return audit.differences(eager, requests)

    def uncalled(self, eager: Eager, requests: Sequence[Request]) -> set[str]:
        return usage.uncalled(eager, requests)

    def encapsulate(
        self, model: nn.Module, differences: dict[str, str], uncalled: set[str]
    ) -> list[str]:
        self.unfuse(model)
        refusals = {model.get_submodule(path): why for path, why in differences.items()}
        idle = set(map(model.get_submodule, uncalled))
        for module in idle:
            if isinstance(module, quantized.LOOKUPS):
                quantized.strip(module, copy=False)
        native = serializer.encapsulate(model, refusals, idle)
        model.apply(quantized.drop_cache_state).apply(hashing.keep_raw_ids)
        return native
