"""What the shared parts of the harness ask of a workload, be it TorchRec's or plain PyTorch's."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch import nn

from .cache import Subject


class AnyWorkload(Subject, Protocol):
    def build(self) -> nn.Module:
        """The eager model, with the same weights every time."""


class AnyRequest(Protocol):
    def arguments(self) -> tuple[Any, ...]:
        """For the eager model's `forward`."""

    def tensors(self) -> tuple[torch.Tensor, ...]:
        """For the peers that take flat tensors."""

    def to_json(self) -> str:
        """For Regraft's command line."""


class AnyTraffic(Protocol):
    def labels(self, batch: int) -> dict[str, Any]:
        """What tells this case's records from the others of its contest."""

    def draw(self, batch: int) -> AnyRequest:
        """A request with fresh ids."""

    def restore(self, tensors: Sequence[torch.Tensor]) -> AnyRequest:
        """The request that has these `tensors()`."""
