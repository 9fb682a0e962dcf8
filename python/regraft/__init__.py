"""Exports PyTorch recommenders and runs them. Only these names and `regraft.spark` are public."""

import importlib
from importlib.util import find_spec
from typing import TYPE_CHECKING

from regraft import (  # noqa: F401 torch.export.load needs the first's operator.
    _placeholder,
    _sparse,
)
from regraft._errors import (
    Error,
    ExportError,
    LimitError,
    ModelError,
    RequestError,
    RowError,
    StoreError,
    VerifyError,
)
from regraft._runtime.model import Model, Revision, SaveReport, VerifyReport, load
from regraft._runtime.signature import Port, Signature

__all__ = [
    "Error",
    "ExportError",
    "LimitError",
    "Model",
    "ModelError",
    "Port",
    "RequestError",
    "Revision",
    "RowError",
    "SaveReport",
    "Signature",
    "StoreError",
    "VerifyError",
    "VerifyReport",
    "export",
    "export_delta",
    "load",
]
if find_spec("torchrec"):
    __all__ += ["CapnpSerializer"]

if TYPE_CHECKING:
    from regraft._deltas.exporting import export_delta
    from regraft._export import export
    from regraft._torchrec import CapnpSerializer
else:

    def __getattr__(name: str) -> object:
        if name == "export":  # It brings SymPy, which a process that only scores does without.
            return importlib.import_module("regraft._export").export
        if name == "export_delta":
            return importlib.import_module("regraft._deltas.exporting").export_delta
        if name == "CapnpSerializer":  # It needs TorchRec, so it is imported on first use.
            return _sparse.torchrec_support().CapnpSerializer
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
