"""Trains `din` on synthetic clicks, and prints its AUC on held-out ones at each precision."""

import argparse
import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from ..command_line import built
from ..contest import json_lines, output_of
from ..report import table
from . import models
from .traffic import Request, Traffic
from .workloads import Ranker, rankers

_IDS = 300  # In each table. Training sees each of them often.
_TASTES = 4


@dataclasses.dataclass(frozen=True)
class World:
    """Decides clicks by hidden effects of ids and numbers, and by how an item suits a history."""

    effects: Tensor = dataclasses.field(default_factory=lambda: torch.randn(2, _IDS))
    tastes: Tensor = dataclasses.field(default_factory=lambda: torch.randn(_IDS, _TASTES))

    def clicks(self, request: Request) -> Tensor:
        user, context, history, item, item_fields, item_dense = request.inputs
        suits = (self.tastes[history] * self.tastes[item][:, None]).sum(-1) * (history > 0)
        logits = suits.sum(1) / 8 + context[:, 0] * item_dense[:, 0].tanh() + item_dense[:, 1] / 2
        logits += self.effects[0, user[:, :4]].mean(1) + self.effects[1, item_fields[:, :4]].mean(1)
        return torch.bernoulli((logits - 1.5).sigmoid())


def train(ranker: Ranker, world: World, steps: int) -> nn.Module:
    model = ranker.build().requires_grad_(True)
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        request = Traffic(ranker).draw(256)
        scores = model(*request.inputs)[:, 0]
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.binary_cross_entropy(scores, world.clicks(request)))
        optimizer.step()
        schedule.step()
    return model.requires_grad_(False)


def auc(scores: Tensor, clicks: Tensor) -> float:
    """The chance that a clicked sample scores above another. A tie counts as a half."""
    others, clicked = scores[clicks == 0].sort().values, scores[clicks == 1]
    below = torch.searchsorted(others, clicked) + torch.searchsorted(others, clicked, right=True)
    return below.sum().item() / (2 * len(others) * len(clicked))


def served(regraft: Path, model: Path, requests: Sequence[Request], dense: str) -> Tensor:
    lines = "".join(request.to_json() + "\n" for request in requests)
    answers = json_lines(output_of([regraft, "run", model, f"--dense={dense}"], lines))
    return torch.cat([torch.tensor(each["data"]).view(each["shape"])[:, 0] for each in answers])


def main() -> None:
    parser = argparse.ArgumentParser(prog="clicks", description=__doc__)
    parser.add_argument("--steps", type=int, default=1500, help="of 256 samples each")
    parser.add_argument("--users", type=int, default=1000, help="held out, with 100 items each")
    parser.add_argument("--dense", nargs="+", default=["fp32", "int8"], help="the precisions")
    parser.add_argument("--regraft", type=Path, help="a binary to use instead of building one")
    flags = parser.parse_args()
    regraft = built(flags.regraft, "tools:regraft")

    din = rankers(1)["din"]
    fields = {each.name: each.shape for each in din.inputs}
    sizes = (*fields["user"], *fields["item_fields"], _IDS, 0)
    ranker = dataclasses.replace(din, rows=_IDS, architecture=lambda: models.HistoryRanker(*sizes))
    torch.manual_seed(1)
    world = World()
    model = train(ranker, world, flags.steps)
    requests = [Traffic(ranker, one_user=True).draw(100) for _ in range(flags.users)]
    clicks = torch.cat([world.clicks(request) for request in requests])

    eager = torch.cat([model(*request.inputs)[:, 0] for request in requests])
    rows = [["Eager PyTorch", f"{auc(eager, clicks):.5f}", "", ""]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt2")
        shapes = [{0: torch.export.Dim("batch")}] * len(ranker.inputs)
        torch.export.save(
            torch.export.export(model, requests[0].inputs, dynamic_shapes=shapes), path
        )
        for dense in flags.dense:
            scores = served(regraft, path, requests, dense)
            off = (scores - eager).abs()
            figures = f"{auc(scores, clicks):.5f}", f"{off.mean():.1e}", f"{off.max():.1e}"
            rows.append([f"`--dense {dense}`", *figures])
    print(table(["Scored by", "AUC", "Mean difference", "Largest difference"], rows))


if __name__ == "__main__":
    main()
