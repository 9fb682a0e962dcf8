"""Finds the weights that a trace does not read by their names, such as the other tower's."""

import torch
from torch import nn
from torch.export import ExportedProgram

from regraft import _tensors


def names(program: ExportedProgram, model: nn.Module, native: list[str]) -> list[str]:
    """`program` is the trace of a copy of `model`, with native modules at the paths `native`.

    A weight that shares memory with one that is read counts as read. So does one that a constant
    views, since the runtime needs its values to tell that a delta cannot change it.
    """
    weights = program.state_dict | program.constants
    specs = program.graph_signature.input_specs
    nodes = program.graph.find_nodes(op="placeholder")
    read = {spec.target for spec, node in zip(specs, nodes, strict=True) if node.users}
    inside_native = tuple(f"{path}." for path in native)
    read |= {name for name in weights if name.startswith(inside_native)}
    in_use = _tensors.storages(weights.get(name) for name in read)
    originals = _tensors.held_by(model)  # A closure still reads these.
    return [
        name
        for name, weight in weights.items()
        if torch.is_tensor(weight)
        and name not in read
        and not _tensors.storages([weight, originals.get(name)]) & in_use
    ]


def behind_constants(program: ExportedProgram, model: nn.Module) -> set[str]:
    """The weights that a constant of the trace views, as when `model` reads one through a closure.

    The runtime needs their values, to refuse new ones that the constant would not follow.
    """
    constants = _tensors.storages(program.constants.values())
    originals = _tensors.held_by(model)
    return {
        name
        for name, weight in program.state_dict.items()
        if _tensors.storages([weight, originals.get(name)]) & constants
    }
