"""Finds the sparse modules that a method never calls, such as those of the other tower."""

import functools
from collections.abc import Sequence
from typing import Any

from torch import nn

from regraft._eager import Eager, Run
from regraft._requests import Request
from regraft._torchrec import quantized
from regraft._torchrec.kinds import KINDS


def uncalled(eager: Eager, requests: Sequence[Request]) -> set[str]:
    """Their paths, in a model whose quantized collections are unfused.

    The parts of a module that is called count as called.
    """
    runs = [eager.run(request, _Watching) for request in requests]
    return set.intersection(*(set(run.uncalled.values()) for run in runs))


class _Watching(Run):
    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        model.apply(quantized.unfuse)
        self.uncalled = {m: path for path, m in model.named_modules() if path and type(m) in KINDS}
        for module in self.uncalled:  # A hook would miss `module.forward(x)`.
            module.forward = functools.partial(self._call, module, module.forward)

    def _call(self, module: nn.Module, forward: Any, /, *args: Any, **kwargs: Any) -> Any:
        for part in module.modules():
            self.uncalled.pop(part, None)
        return forward(*args, **kwargs)
