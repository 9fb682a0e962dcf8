"""A model of two towers, whose methods are exported one at a time."""

import copy
import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchrec import KeyedJaggedTensor

import programs
from models.catalog import Scorer, sparse_request
from regraft import _json
from sampler import Sampler

ITEMS = 20_000


class ItemTower(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(ITEMS, 16)
        self.top = nn.Linear(16, 3)

    def forward(self, ids: Tensor) -> Tensor:
        return self.top(self.table(ids))


class TwoTowers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.user_tower = Scorer()
        self.item_tower = ItemTower()

    def encode_user(self, features: KeyedJaggedTensor, scale: float = 2.0) -> Tensor:
        return scale * self.user_tower(features).tanh()

    def forward(self, ids: Tensor, features: KeyedJaggedTensor) -> Tensor:
        return (self.encode_user(features) * self.item_tower(ids)).sum(1)


def user(batch: int) -> dict[str, Any]:
    return sparse_request(Sampler(batch, seed=batch))


def item(batch: int) -> dict[str, Any]:
    return {"ids": Sampler(batch, seed=batch).integers(0, ITEMS, batch)}


@torch.no_grad()
def assert_serves(
    path: Path, model: nn.Module, method: str, request: dict[str, Any], *options: object
) -> None:
    answer = programs.command("run", path, *options, stdin=_json.lines([request]))
    function = copy.deepcopy(model).eval()
    for name in method.split("."):
        function = getattr(function, name)
    programs.assert_same(json.loads(answer), function(**copy.deepcopy(request)), 1e-5)
