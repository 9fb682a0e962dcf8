"""Random requests for a ranker."""

import dataclasses
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from ..cache import cached
from .workloads import Input, Ranker

_POOL_IDS, _FEWEST_POOLED = 2**20, 4

# A varying history's lengths, in turn, over its median one. Any three or more calls in a row have
# the same median, so contestants are compared at one length however few calls each makes.
_STRETCHES = (0.5, 1.0, 1.5, 1.0)


@dataclasses.dataclass(frozen=True)
class Request:
    inputs: tuple[torch.Tensor, ...]

    def arguments(self) -> tuple[torch.Tensor, ...]:
        return self.inputs

    def tensors(self) -> tuple[torch.Tensor, ...]:
        return self.inputs

    def to_json(self) -> str:
        return json.dumps([tensor.tolist() for tensor in self.inputs])


@dataclasses.dataclass(frozen=True)
class Traffic:
    ranker: Ranker
    one_user: bool = False  # Or else every row is another user's.
    _stretches: Iterator[float] = dataclasses.field(
        default_factory=lambda: itertools.cycle(_STRETCHES), init=False, repr=False, compare=False
    )

    @property
    def name(self) -> str:
        return "users" if self.one_user else "requests"

    def labels(self, batch: int) -> dict[str, Any]:
        return {"batch": batch}

    def draw(self, batch: int) -> Request:
        return Request(tuple(self._draw(each, batch) for each in self.ranker.inputs))

    def restore(self, tensors: Sequence[torch.Tensor]) -> Request:
        return Request(tuple(tensors))

    def pool(self, batch: int, scale: float) -> Path:
        """A file of requests for `regraft bench`, which cannot generate a padded history."""
        ids = sum(math.prod(each.shape) for each in self.ranker.inputs if each.kind != "numbers")
        count = max(_FEWEST_POOLED, math.ceil(_POOL_IDS * scale / (ids * batch)))
        if any(each.kind == "varying history" for each in self.ranker.inputs):
            count += -count % len(_STRETCHES)

        def write(path: Path) -> None:
            with path.open("w") as file:
                file.writelines(self.draw(batch).to_json() + "\n" for _ in range(count))

        return cached(self.ranker, f"{count}-{self.name}-of-{batch}.jsonl", write)

    def _draw(self, wanted: Input, batch: int) -> torch.Tensor:
        if self.one_user and wanted.of_user and batch > 1:
            return self._draw(wanted, 1).repeat_interleave(batch, 0)
        if wanted.kind == "numbers":
            return torch.randn(batch, *wanted.shape)
        if wanted.kind == "ids":
            return torch.randint(1, self.ranker.rows, (batch, *wanted.shape))
        (longest,) = wanted.shape
        if wanted.kind == "varying history":
            longest = round(longest * next(self._stretches))
        ids = torch.randint(1, self.ranker.rows, (batch, longest))
        return ids * (torch.arange(longest) < torch.randint(longest // 2, longest + 1, (batch, 1)))
