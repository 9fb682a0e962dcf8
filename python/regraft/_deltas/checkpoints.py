"""A model's weights, from any of the forms that `export_delta` takes."""

import collections
import os
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.utils import _pytree as pytree

from regraft._errors import ExportError

Checkpoint: TypeAlias = nn.Module | Mapping[str, Any] | str | os.PathLike[str]
Weights = dict[str, torch.Tensor]

ZIP_MAGIC = b"PK\x03\x04"
_FORMS = "give a module, a state_dict, a safetensors file or a state_dict that torch.save wrote"


def read(checkpoint: Checkpoint, argument: str) -> Weights:
    """Its tensors, which are not copied. Errors call it `argument`."""
    state: object = checkpoint
    if isinstance(checkpoint, nn.Module):
        state = checkpoint.state_dict()
    elif isinstance(checkpoint, str | os.PathLike):
        state = _map(Path(checkpoint), argument)
    if not isinstance(state, Mapping):
        raise ExportError(f"`{argument}` holds a {type(state).__name__}; {_FORMS}")
    weights = {}
    for name, value in state.items():
        if not isinstance(name, str) or name.rpartition(".")[2] == "_extra_state":
            continue
        if isinstance(value, np.ndarray):
            raise ExportError(f"'{name}' of `{argument}` is a NumPy array; use torch.from_numpy")
        if torch.is_tensor(value):
            _check(value, f"the weight '{name}' of `{argument}`")
            weights[name] = value.detach()
        elif isinstance(value, Mapping) and any(map(torch.is_tensor, pytree.tree_leaves(value))):
            raise ExportError(
                f"`{argument}` has its tensors nested, as under '{name}'; give the model's "
                "state_dict itself"
            )
    if not weights:
        raise ExportError(f"`{argument}` holds no tensors; {_FORMS}")
    return weights


def ties(weights: Weights) -> dict[str, set[str]]:
    """For each weight, all the names that it has."""
    by_place: dict[object, set[str]] = collections.defaultdict(set)
    for name, t in weights.items():
        place = (t.device, t.data_ptr(), t.dtype, t.shape, t.stride()) if t.numel() else name
        by_place[place].add(name)
    return {name: names for names in by_place.values() for name in names}


def _map(path: Path, argument: str) -> object:
    try:
        with path.open("rb") as file:
            is_zip = file.read(len(ZIP_MAGIC)) == ZIP_MAGIC
        if is_zip:
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        return safetensors.torch.load_file(path)
    except pickle.UnpicklingError as error:
        raise ExportError(
            f"`{argument}`, '{path}', holds objects that are not safe to unpickle; save only "
            "model.state_dict(), of the unsharded model"
        ) from error
    except Exception as error:  # What a damaged file makes torch raise is not defined.
        raise ExportError(f"`{argument}`, '{path}', cannot be read ({error}); {_FORMS}") from error


def _check(weight: torch.Tensor, what: str) -> None:
    if type(weight).__module__.startswith("torch.distributed"):
        raise ExportError(
            f"{what} is sharded; save a distributed checkpoint, load it into the unsharded model "
            "and give that"
        )
    if nn.parameter.is_lazy(weight) or (weight.is_meta and weight.numel()):
        raise ExportError(f"{what} is on meta or not initialized; load its values")
    is_wrapper = type(weight).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if is_wrapper or weight.is_quantized or weight.is_nested or weight.layout is not torch.strided:
        raise ExportError(f"{what} is no plain tensor; give the dense weights, before quantizing")
