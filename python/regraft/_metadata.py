"""The bytes of an `ir_metadata` buffer, which modules.capnp defines."""

import functools
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import capnp
import torch
from torch import nn

BUFFER = "ir_metadata"

_WRITTEN_VERSION = 1  # The lowest that can express every module so far.

Fields = dict[str, Any]


@dataclass(frozen=True)
class Metadata:
    type_name: str
    member: str  # Of the schema's union.
    fields: Any  # That member's value: Fields, or None for a module that has none.


@functools.cache
def _schema() -> tuple[Any, Any]:
    """The schema and its parser, which is not pycapnp's global one and has to stay alive."""
    parser = capnp.SchemaParser()
    imports = [str(Path(capnp.__file__).parents[1])]  # Has /capnp/c++.capnp.
    with resources.as_file(resources.files("regraft") / "modules.capnp") as path:
        return parser.load(str(path), imports=imports), parser


def is_encapsulated(module: nn.Module) -> bool:
    return BUFFER in module._buffers


def encode(metadata: Metadata) -> torch.Tensor:
    schema, _ = _schema()
    message = schema.ModuleMetadata.new_message(
        version=_WRITTEN_VERSION, typeName=metadata.type_name, **{metadata.member: metadata.fields}
    )
    return torch.frombuffer(bytearray(schema.magic + message.to_bytes()), dtype=torch.uint8).clone()


def decode(buffer: torch.Tensor) -> Metadata:
    """Raises ValueError for bytes that are foreign, malformed or of a newer version."""
    schema, _ = _schema()
    data = bytes(buffer.tolist())
    if not data.startswith(schema.magic):
        raise ValueError("the metadata is not Regraft's; use the serializer that wrote it")
    try:
        with schema.ModuleMetadata.from_bytes(data.removeprefix(schema.magic)) as message:
            if not 1 <= message.version <= schema.currentVersion:
                raise ValueError(
                    f"the metadata has version {message.version}, but this Regraft reads versions "
                    f"1 to {schema.currentVersion}; upgrade Regraft"
                )
            member = str(message.which())
            return Metadata(message.typeName, member, _plain(getattr(message, member)))
    except (capnp.KjException, RuntimeError) as error:
        raise ValueError(f"the metadata is malformed ({error}); export the model again") from error


def _plain(value: Any) -> Any:
    """Like `to_dict`, but a field that was never set has its default and is not left out."""
    if isinstance(value, capnp.lib.capnp._DynamicStructReader):
        return {name: _plain(getattr(value, name)) for name in value.schema.fieldnames}
    if isinstance(value, capnp.lib.capnp._DynamicListReader):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, capnp.lib.capnp._DynamicEnum) else value
