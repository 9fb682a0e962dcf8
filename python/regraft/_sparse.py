"""The way to `_torchrec`, the only part of this package that imports TorchRec or fbgemm_gpu.

Those are optional and slow to import, so that part is loaded only for a model that has one of
TorchRec's modules.
"""

import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING

from torch import nn

from regraft._errors import ExportError

if TYPE_CHECKING:
    from regraft._eager import Eager
    from regraft._requests import Request


class SparseModules:
    """The steps of an export that concern TorchRec's modules. Here the model has none."""

    def is_sharded(self, module: nn.Module) -> bool:
        return False

    def quantized_rows(self, model: nn.Module) -> Iterable[object]:
        """The objects through which its quantized collections hold their rows."""
        return ()

    def quantized_table_names(self, model: nn.Module) -> Iterable[str]:
        """The weights that are the tables of its encapsulated quantized collections."""
        return ()

    def pooling_tables(self, module: nn.Module) -> Iterable[nn.Module]:
        """The `nn.EmbeddingBag` of each table, if it is a collection of those."""
        return ()

    def forget_key_order(self, model: nn.Module) -> None:
        """Lets it take keys in another order than that of its first request."""

    def unfuse(self, model: nn.Module) -> None:
        """Splits the quantized collections that do a compound module's work, as an export does."""

    def differences(self, eager: "Eager", requests: "Sequence[Request]") -> dict[str, str]:
        """By path, why a module that can be described must still be traced."""
        return {}

    def uncalled(self, eager: "Eager", requests: "Sequence[Request]") -> set[str]:
        """The paths of the sparse modules that none of the requests reaches."""
        return set()

    def encapsulate(
        self, model: nn.Module, differences: dict[str, str], uncalled: set[str]
    ) -> list[str]:
        """Makes it ready to trace. Returns the paths of the modules that will be native."""
        return []


def modules_of(model: nn.Module) -> SparseModules:
    """Raises ExportError if the model is of a TorchRec that is too old."""
    classes = (base for module in model.modules() for base in type(module).__mro__)
    if not any(kind.__module__.startswith("torchrec.") for kind in classes):
        return SparseModules()
    try:
        return torchrec_support().TorchRecModules()
    except ImportError as error:
        raise ExportError(str(error)) from error


def torchrec_support() -> ModuleType:
    """The package `_torchrec`. Raises an ImportError that says what to install."""
    try:
        return importlib.import_module("regraft._torchrec")
    except (ImportError, AttributeError) as error:  # An older TorchRec lacks some of the classes.
        raise ImportError(
            f"Regraft needs TorchRec 1.5 or later for TorchRec's modules ({error}); install the "
            "extra regraft[torchrec], or run pip install 'torchrec>=1.5'"
        ) from error
