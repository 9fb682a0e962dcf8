"""From retrained weights to a delta."""

import os
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from torch import nn

from regraft import _files
from regraft._deltas import bases, changes, checkpoints, writing
from regraft._deltas.bases import Base
from regraft._deltas.checkpoints import Checkpoint
from regraft._errors import ExportError
from regraft._runtime.model import Model
from regraft._runtime.options import names


def export_delta(
    new: Checkpoint,
    path: str | os.PathLike[str],
    *,
    base: Base,
    since: Checkpoint | None = None,
    touched: Mapping[str, Any] | None = None,
    sequence: int | None = None,
    whole: Sequence[str] = (),
) -> None:
    """Writes what training has changed, for `Model.with_delta`. Give `since` or `touched`.

    Weights are read a few megabytes at a time, on any device, and must not change meanwhile.

    Args:
        new: The retrained weights: a module, a `state_dict`, a safetensors file, or a `state_dict`
            that `torch.save` wrote.
        path: The delta, which is replaced atomically.
        base: What the delta follows: the export, a `.regraft` file, a loaded model or the delta
            before it. Only a `.regraft` file needs the wheel `regraft-runtime`.
        since: The weights that `base` has, in any form that `new` takes. What differs is written.
        touched: For each table that has changed, by its weight's name or its module's path, the
            ids whose rows to write. `new` is then a module, whose dense weights are written whole.
        sequence: By default, one more than `base` has.
        whole: Tables to write whole if they have changed, since traced operators read them too.

    Raises:
        ExportError: No file has been changed.
    """
    target = Path(path)
    _files.check_targets(target, None)
    _check_apart(target, base=base._path if isinstance(base, Model) else base, new=new, since=since)
    identity, last = bases.revision(base)
    number = last + 1 if sequence is None else sequence
    if isinstance(number, bool) or not isinstance(number, Integral) or not 0 < int(number) < 2**63:
        raise ExportError(f"`sequence` is {number!r}; give a whole number from 1 up")
    found = _changes(new, since, touched, names(whole))
    try:
        with _files.replacing(target) as draft, draft.open("wb") as file:
            writing.write(file, found, identity, int(number))
    except OSError as error:
        raise ExportError(
            f"'{target}' cannot be written ({error}); check its folder's rights and free space"
        ) from error


def _changes(
    new: Checkpoint, since: Checkpoint | None, touched: Mapping[str, Any] | None, whole: list[str]
) -> Iterator[changes.Change]:
    if (since is None) == (touched is None):
        raise ExportError(
            "give either `since`, the weights that `base` has, or `touched`, the ids that changed"
        )
    weights = checkpoints.read(new, "new")
    as_whole = changes.with_ties(whole, weights)
    if since is not None:
        if isinstance(new, nn.Module):
            as_whole |= changes.tied_to_dense(new, weights)
        return changes.by_comparing(weights, checkpoints.read(since, "since"), as_whole)
    if not isinstance(new, nn.Module):
        raise ExportError("only a module tells tables from dense weights; give one, or use `since`")
    if not isinstance(touched, Mapping):
        raise ExportError(f"`touched` is a {type(touched).__name__}; give a dict of ids by table")
    return changes.by_ids(new, weights, touched, as_whole)


def _check_apart(target: Path, **sources: object) -> None:
    for argument, source in sources.items():
        file = Path(source) if isinstance(source, str | os.PathLike) else None
        if file and file.exists() and target.exists() and target.samefile(file):
            raise ExportError(f"the delta would replace `{argument}`, '{target}'; give a new name")
