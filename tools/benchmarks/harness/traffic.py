"""Random requests, drawn as `regraft bench` draws its own."""

import dataclasses
import itertools
import json
import math
from collections.abc import Sequence
from typing import Any

import torch
from torchrec import KeyedJaggedTensor

from .workloads import DENSE_INPUTS, Workload


@dataclasses.dataclass(frozen=True)
class Request:
    workload: Workload
    dense: torch.Tensor
    ids: torch.Tensor
    lengths: torch.Tensor

    def arguments(self) -> tuple[Any, ...]:
        """For the model's `forward`. The container is new, so it has nothing cached."""
        features = KeyedJaggedTensor(self.workload.keys, self.ids, lengths=self.lengths)
        return (self.dense, features) if self.workload.head else (features,)

    def tensors(self) -> tuple[torch.Tensor, ...]:
        return self.dense, self.ids, self.lengths

    def to_json(self) -> str:
        features = {
            "keys": self.workload.keys,
            "values": self.ids.tolist(),
            "lengths": self.lengths.tolist(),
        }
        return json.dumps([self.dense.tolist(), features] if self.workload.head else [features])


@dataclasses.dataclass(frozen=True)
class Traffic:
    workload: Workload
    zipf: float = 0.0  # The exponent of the ids' skew, other than 1; 0 is uniform.

    def labels(self, batch: int) -> dict[str, Any]:
        return {"batch": batch, "largest_bag": self.workload.bag_sizes[1], "zipf": self.zipf}

    def draw(self, batch: int) -> Request:
        fewest, most = self.workload.bag_sizes
        lengths = torch.randint(
            fewest, most + 1, (self.workload.tables * batch,), dtype=torch.int32
        )
        dense = torch.rand(batch, DENSE_INPUTS)
        return Request(self.workload, dense, self._ids(int(lengths.sum())), lengths)

    def restore(self, tensors: Sequence[torch.Tensor]) -> Request:
        return Request(self.workload, *tensors)

    def _ids(self, count: int) -> torch.Tensor:
        rows = self.workload.rows
        if not self.zipf:
            return torch.randint(rows, (count,))
        # The law and the scattering of ranks are those of tools/cli/id_sampler.h.
        power = 1 - self.zipf
        shares = torch.rand(count, dtype=torch.float64)
        ranks = (1 + shares * ((rows + 1) ** power - 1)) ** (1 / power)
        step = next(n for n in itertools.count(int(rows * 0.618)) if math.gcd(n, rows) == 1)
        return (ranks - 1).long() * step % rows
