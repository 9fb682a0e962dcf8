"""Keeps a model's writes to its own weights in the trace.

`torch.export` cannot follow `.data`. It also takes a weight that is reached through a list, a dict
or a view in an attribute for a separate constant, and so loses a write between the two.
"""

import functools
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from regraft import _tensors
from regraft._errors import ExportError


class Writes(TorchFunctionMode):
    """Prepares `model`, whose `forward` changes the tensors `changed`, for its next trace."""

    def __init__(self, model: nn.Module, changed: list[torch.Tensor]) -> None:
        super().__init__()
        held, ids = _tensors.held_by(model), set(map(id, changed))
        self._changed = {name: tensor for name, tensor in held.items() if id(tensor) in ids}
        # By a tensor's id, that tensor and what the trace uses in its place.
        self._substitutes: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        # The changed tensors that view the same memory as another. They must be saved together.
        self.aliased = {
            name
            for name, tensor in self._changed.items()
            if any(_is_alias(tensor, other) for other in self._changed.values())
        }
        for name in self.aliased:
            _move_to_state_dict(model, name)
        if self._changed:
            forward = model.forward
            model.forward = functools.wraps(forward, updated=())(
                functools.partial(self._follow, model, forward)
            )

    def _follow(self, model: nn.Module, forward: Any, /, *args: Any, **kwargs: Any) -> Any:
        traced = _tensors.held_by(model)
        self._substitutes = {id(real): (real, traced[name]) for name, real in self._changed.items()}
        with self:
            result = forward(*args, **kwargs)
        is_affected = any(id(leaf) in self._substitutes for leaf in pytree.tree_leaves(result))
        return self._substituted(result) if is_affected else result

    def _substituted(self, value: Any) -> Any:
        def latest(tensor: torch.Tensor) -> torch.Tensor:
            while (found := self._substitutes.get(id(tensor))) and found[1] is not tensor:
                tensor = found[1]
            return tensor

        return pytree.tree_map_only(torch.Tensor, latest, value)

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = self._substituted((args, kwargs or {}))
        if function == torch.Tensor.data.__get__:
            return args[0].detach()
        if function == torch.Tensor.data.__set__:
            self._substitutes[id(args[0])] = args[0], args[1].detach()
            return None
        return function(*args, **kwargs)

    def check(self, program: ExportedProgram, method: str) -> None:
        """An archive keeps its constants apart from its state_dict, where they share no memory."""
        constants = _tensors.storages(program.constants.values())
        for name, tensor in self._changed.items():
            if name in program.state_dict and _tensors.storages([tensor]) & constants:
                raise ExportError(
                    f"{method} writes to '{name}' and also holds a view of it in a list, a dict or "
                    "a closure, which the export would not keep in step; register the view as a "
                    f"buffer, or take it inside {method}"
                )


def _is_alias(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one is not other and bool(_tensors.storages([one]) & _tensors.storages([other]))


def _move_to_state_dict(model: nn.Module, name: str) -> None:
    path, _, attribute = name.rpartition(".")
    owner = model.get_submodule(path)
    if attribute not in owner._parameters:
        tensor = getattr(owner, attribute)
        delattr(owner, attribute)
        owner.register_buffer(attribute, tensor)
