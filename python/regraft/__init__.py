"""Exports TorchRec models for the Regraft runtime. Only the names below are public."""

from regraft._errors import ExportError
from regraft._export import export
from regraft._serializer import CapnpSerializer

__all__ = ["CapnpSerializer", "ExportError", "export"]
