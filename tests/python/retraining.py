"""Goes on training an exported model, and writes a delta for each round."""

import collections
import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

import programs
import regraft
from recipe import Request
from regraft import _json, _tensors
from sampler import Sampler

ROWS = 60


class Shop(nn.Module):
    """Two plain tables under two layers."""

    def __init__(self, rows: int = ROWS) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.users = nn.Embedding(rows, 16)
        self.items = nn.EmbeddingBag(rows, 16, mode="sum")
        self.top = nn.Sequential(nn.Linear(32, 8), nn.Tanh(), nn.Linear(8, 2))

    def forward(self, user: torch.Tensor, seen: torch.Tensor) -> torch.Tensor:
        return self.top(torch.cat([self.users(user), self.items(seen)], 1))


def shop_request(draw: Sampler) -> Request:
    return {
        "user": draw.integers(0, ROWS, draw.batch),
        "seen": draw.integers(0, ROWS, draw.batch, 3),
    }


def every_row() -> Request:
    """A request of `Shop` that reads them all."""
    ids = torch.arange(ROWS)
    return {"user": ids, "seen": torch.stack([ids, ids.flip(0), ids // 2], 1)}


def train(model: nn.Module, request: Request) -> dict[str, torch.Tensor]:
    """Takes a step of SGD, in place. Returns the ids that each table looked up, by its path."""
    paths = {
        m: p for p, m in model.named_modules() if isinstance(m, nn.Embedding | nn.EmbeddingBag)
    }
    seen = collections.defaultdict(list)

    def note(module: nn.Module, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        seen[paths[module]].append((args[0] if args else kwargs["input"]).flatten().long())

    hooks = [module.register_forward_pre_hook(note, with_kwargs=True) for module in paths]
    _, outputs = _tensors.contents(model.train()(**copy.deepcopy(request)))
    scores = torch.cat([y.float().flatten() for y in outputs if y.requires_grad])
    (scores - torch.arange(len(scores)) % 3 / 2).square().mean().backward()
    with torch.no_grad():
        for weight in model.parameters():
            if weight.grad is not None:  # Each moves far enough for a stale one to show.
                weight -= 0.1 * weight.grad / weight.grad.abs().max().clamp(min=1e-4)
    model.eval().zero_grad()
    for hook in hooks:
        hook.remove()
    return {path: torch.cat(ids) for path, ids in seen.items()}


@dataclass(frozen=True)
class Round:
    delta: Path
    eager: nn.Module  # As it was after this round.
    request: Request  # What it was trained on.


def rounds(
    model: nn.Module,
    draw: Callable[[Sampler], Request],
    base: Path,
    folder: Path,
    ways: Sequence[str] = ("since", "touched", "since"),
    whole: Sequence[str] = (),
) -> Iterator[Round]:
    """One for each of `ways`, with each delta following the last. `model` does not change."""
    for number, way in enumerate(ways, 1):
        old, model = model, copy.deepcopy(model)
        request, delta = draw(Sampler(4, seed=200 + number)), folder / f"{number}.safetensors"
        touched = train(model, request)
        how: dict[str, Any] = {"since": old} if way == "since" else {"touched": touched}
        regraft.export_delta(model, delta, base=base, whole=whole, **how)
        yield Round(delta, model, request)
        base = delta


def assert_scores(
    served: regraft.Model, eager: nn.Module, request: Request, tolerance: float = 2e-5
) -> None:
    programs.assert_same(_json.encode(served(**request)), programs.eager(eager, request), tolerance)
