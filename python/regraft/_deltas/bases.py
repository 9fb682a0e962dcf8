"""The identity and the sequence of what a delta follows."""

import hashlib
import os
import re
import zipfile
from pathlib import Path

import safetensors

from regraft._deltas.checkpoints import ZIP_MAGIC
from regraft._errors import ExportError
from regraft._runtime.model import Model

Base = Model | str | os.PathLike[str]

_MAGIC = b"\x89REGRAFT"
_IDENTIFYING = re.compile(rb"[^/]*/((?:data/weights|data/constants|models|extra)/[^./][^/]*)")
_UTF8_NAME = 0x800  # Among the flags of an archive's entry.
_FORMS = "give the export, a .regraft file, a regraft.Model or the delta before this one"


def revision(base: Base) -> tuple[str, int]:
    if isinstance(base, Model):
        return base.revision.identity, base.revision.sequence
    if not isinstance(base, str | os.PathLike):
        raise ExportError(f"`base` is a {type(base).__name__}; {_FORMS}")
    path = Path(base)
    try:
        with path.open("rb") as file:
            start = file.read(len(_MAGIC))
        if start == _MAGIC:
            return _of_regraft_file(path)
        return _of_archive(path) if start.startswith(ZIP_MAGIC) else _of_delta(path)
    except (OSError, ValueError, zipfile.BadZipFile, safetensors.SafetensorError) as error:
        raise ExportError(f"`base`, '{path}', cannot be read ({error}); {_FORMS}") from error


def _of_archive(path: Path) -> tuple[str, int]:
    """It must agree with the runtime, which an exporting machine need not have."""
    lines = []
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            name = entry.filename.encode("utf-8" if entry.flag_bits & _UTF8_NAME else "cp437")
            if found := _IDENTIFYING.fullmatch(name):
                lines.append(b"%b %d\n" % (found[1], entry.CRC))
    if not any(line.startswith(b"models/") for line in lines):
        raise ExportError(f"`base`, '{path}', is no archive of torch.export; {_FORMS}")
    return hashlib.sha1(b"".join(sorted(lines)), usedforsecurity=False).hexdigest()[:16], 0


def _of_regraft_file(path: Path) -> tuple[str, int]:
    try:
        from regraft._runtime import native
    except ImportError as error:
        raise ExportError(
            f"`base`, '{path}', is a .regraft file, and {error}; or give the export or the delta "
            "before this one"
        ) from error
    with native.raising(ExportError, f"`base`, '{path}': "):
        return native.lib.read_revision(os.fsencode(path))


def _of_delta(path: Path) -> tuple[str, int]:
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
    if not metadata.get("base") or not re.fullmatch("[0-9]+", metadata.get("sequence", "")):
        raise ExportError(
            f"`base`, '{path}', lacks the metadata 'base' or 'sequence', so what it follows is not "
            "known; give the export, a .regraft file or a regraft.Model"
        )
    return metadata["base"], int(metadata["sequence"])
