"""Writes an export's files, so that a reader sees each whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import safetensors.torch
import torch
from torch import nn
from torch.export import ExportedProgram

from regraft._errors import ExportError


def check_targets(archive: Path, tables: Path | None) -> None:
    """Fails before the slow part, not after it."""
    for path in filter(None, (archive, tables)):
        if not path.parent.is_dir():
            raise ExportError(f"there is no folder '{path.parent}'; create it first")
        if path.is_dir():
            raise ExportError(f"'{path}' is a folder; give the name of a file")
    if tables and tables.resolve() == archive.resolve():
        raise ExportError(f"the archive and the tables would both be '{archive}'; give two names")


def leave_out(program: ExportedProgram, name: str) -> None:
    """Leaves only the weight's shape in the program, on `meta`."""
    weights = program.state_dict if name in program.state_dict else program.constants
    weight = weights[name]
    blank = torch.empty_like(weight, device="meta")
    is_parameter = isinstance(weight, nn.Parameter)
    weights[name] = nn.Parameter(blank, False) if is_parameter else blank


def take_weights(program: ExportedProgram, names: Sequence[str]) -> dict[str, torch.Tensor]:
    """Returns those weights, if the program has them, and leaves them out of it."""
    taken, storages = {}, set()
    for name in names:
        if (weight := program.state_dict.get(name)) is None or weight.is_meta:
            continue
        leave_out(program, name)
        storage = weight.untyped_storage().data_ptr()  # In safetensors, no two names share data.
        taken[name] = (weight.clone() if storage in storages else weight).detach().contiguous()
        storages.add(storage)
    return taken


@contextlib.contextmanager
def replacing(target: Path, name: str | None = None) -> Iterator[Path]:
    """A path to write to, which takes the target's place unless the block raises.

    Its last part is `name`, or by default the target's.
    """
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
        draft = Path(folder, name or target.name)
        yield draft
        _sync(draft)
        draft.replace(target)


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def save(
    program: ExportedProgram,
    extra_files: dict[str, str],
    archive: Path,
    tables: tuple[Path, dict[str, torch.Tensor]] | None,
    check: Callable[[Path, Path | None], None] | None,
) -> None:
    """Replaces no file until all are written and `check` has seen them, and the archive last."""
    with contextlib.ExitStack() as stack:
        archive_draft, tables_draft = stack.enter_context(replacing(archive, "model.pt2")), None
        try:
            torch.export.save(program, archive_draft, extra_files=extra_files)
        except NotImplementedError as error:
            raise ExportError(
                f"torch.export cannot save the model ({error}); take and return plain containers, "
                "such as tuple(x.topk(5)) for x.topk(5), or register a name for the class"
            ) from error
        if tables:
            _sync(archive_draft)  # A full disk must show before the tables are replaced.
            tables_draft = stack.enter_context(replacing(tables[0]))
            safetensors.torch.save_file(tables[1], tables_draft)
            shutil.copymode(archive_draft, tables_draft)  # safetensors may ignore the umask.
        if check:
            check(archive_draft, tables_draft)
