"""Decides which weights, and which of their rows, a delta holds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from regraft._deltas import checkpoints, chunks
from regraft._deltas.checkpoints import Weights
from regraft._errors import ExportError

_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32}


@dataclass(frozen=True)
class Change:
    name: str
    weight: torch.Tensor
    ids: torch.Tensor | None = None  # Distinct and rising, or None for the whole weight.
    may_be_infinite: bool = False


def with_ties(given: Iterable[str], weights: Weights) -> set[str]:
    """All the names of the weights that `whole` gives."""
    ties = checkpoints.ties(weights)
    return {name for key in given for name in ties[_weight_name(key, weights, "whole")]}


def tied_to_dense(model: nn.Module, weights: Weights) -> set[str]:
    """All names of the tables that another kind of module holds too, and that change only whole."""
    tables, ties = _tables(model, weights), checkpoints.ties(weights)
    return {name for table in tables if not ties[table] <= tables for name in ties[table]}


def by_comparing(new: Weights, old: Weights, whole: set[str]) -> Iterator[Change]:
    _check_alike(new, old)
    if all(weight.data_ptr() == old[name].data_ptr() for name, weight in new.items()):
        raise ExportError(
            "`since` shares its memory with `new`, as a state_dict does with its model, so it has "
            "been trained too; keep copy.deepcopy(model.state_dict()), or a file"
        )
    for name, weight in new.items():
        if name in whole or not _has_rows(weight):
            if any(differs.any() for differs in _differences(weight, old[name])):
                yield Change(name, weight)
        elif len(ids := _changed_rows(weight, old[name])):
            yield Change(name, weight, ids if len(ids) < len(weight) else None)


def by_ids(
    model: nn.Module, new: Weights, touched: Mapping[str, Any], whole: set[str]
) -> Iterator[Change]:
    tables, ties = _tables(model, new), checkpoints.ties(new)
    given: dict[str, torch.Tensor] = {}
    for key, value in touched.items():
        name = _weight_name(key, new, "touched")
        if ties[name].isdisjoint(tables):
            raise ExportError(
                f"`touched` names '{key}', which is no table of an nn.Embedding or nn.EmbeddingBag;"
                " leave it out, and it is written whole, or use `since`"
            )
        ids = _as_ids(value, key, len(new[name]))
        given |= dict.fromkeys(ties[name], torch.cat([ids, given.get(name, ids[:0])]).unique())
    parameters = dict(model.named_parameters(remove_duplicate=False))
    for name, weight in new.items():
        if not ties[name] <= tables:
            # A buffer may be a mask of -inf. The runtime can tell that it has not changed.
            yield Change(name, weight, may_be_infinite=name not in parameters)
        elif len(given.get(name, ())):
            as_rows = _has_rows(weight) and name not in whole
            yield Change(name, weight, given[name] if as_rows else None)


def _tables(model: nn.Module, weights: Weights) -> set[str]:
    return weights.keys() & {
        f"{path}.weight".removeprefix(".")
        for path, module in model.named_modules(remove_duplicate=False)
        if isinstance(module, nn.Embedding | nn.EmbeddingBag)
    }


def _has_rows(weight: torch.Tensor) -> bool:
    return weight.dim() == 2 and weight.is_floating_point()


def _weight_name(key: str, weights: Weights, argument: str) -> str:
    for name in (key, f"{key}.weight".removeprefix(".")):
        if name in weights:
            return name
    raise ExportError(
        f"`{argument}` names '{key}', which `new` lacks; give a table's name in the state_dict, or "
        "the path of its nn.Embedding or nn.EmbeddingBag"
    )


def _as_ids(given: Any, key: str, rows: int) -> torch.Tensor:
    what = f"the ids of '{key}' in `touched`"
    try:
        if torch.is_tensor(given):
            ids = given.numpy(force=True)
        else:
            ids = np.asarray(given if isinstance(given, np.ndarray) else list(given))
    except (TypeError, ValueError, RuntimeError) as error:
        raise ExportError(f"{what} cannot be read ({error}); give a tensor or a list") from error
    if ids.size and ids.dtype.kind not in "iu":
        raise ExportError(f"{what} are {ids.dtype}; give integers")
    if (bad := ids[(ids < 0) | (ids >= rows)]).size:
        raise ExportError(
            f"{what} include {bad[0]}, but the table has {rows} rows; give the ids that it looks "
            "up, after any hashing or remapping"
        )
    return torch.from_numpy(ids.astype(np.int64).ravel())


def _check_alike(new: Weights, old: Weights) -> None:
    def describe(weight: torch.Tensor) -> str:
        return f"{'floats' if weight.is_floating_point() else weight.dtype} {list(weight.shape)}"

    cure = "give two checkpoints of one model, without prefixes such as 'module.', or export again"
    for name in sorted(new.keys() | old.keys()):
        if name not in new or name not in old:
            raise ExportError(f"only `{'new' if name in new else 'since'}` has '{name}'; {cure}")
        if (now := describe(new[name])) != (before := describe(old[name])):
            raise ExportError(f"'{name}' is {now} in `new`, but {before} in `since`; {cure}")


def _changed_rows(new: torch.Tensor, old: torch.Tensor) -> torch.Tensor:
    ids, start = [torch.empty(0, dtype=torch.int64, device="cpu")], 0
    for differs in _differences(new, old):
        width = min(new.size(1), len(differs))  # The second, in a part of a very long row.
        rows = differs.view(-1, width).any(1).nonzero()[:, 0]
        if len(rows):
            ids.append(rows + start // new.size(1))
        start += len(differs)
    return torch.cat(ids).unique_consecutive()


def _differences(new: torch.Tensor, old: torch.Tensor) -> Iterator[torch.Tensor]:
    """A mask for each chunk. Bits are compared, so NaN equals NaN and -0.0 does not equal 0.0."""
    for a, b in zip(chunks.of(new), chunks.of(old), strict=True):
        if a.dtype != b.dtype:  # A NaN's bits do not survive a change of width.
            a, b = (x.double().masked_fill(x.isnan(), torch.nan) for x in (a, b))
        bits = _BITS.get(a.element_size(), torch.int64)
        yield a.view(bits) != b.view(bits)
