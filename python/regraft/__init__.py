"""Exports PyTorch recommenders for the Regraft runtime. Only the names below are public."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from regraft import _sparse
from regraft._errors import ExportError
from regraft._export import export

__all__ = ["ExportError", "export"]
if find_spec("torchrec"):
    __all__ += ["CapnpSerializer"]

if TYPE_CHECKING:
    from regraft._torchrec import CapnpSerializer
else:

    def __getattr__(name: str) -> object:
        if name == "CapnpSerializer":  # It needs TorchRec, so it is imported on first use.
            return _sparse.torchrec_support().CapnpSerializer
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
