"""Usage: five_lines.py BLOCK TRAIN_PY. Runs the README's block on a plain and a TorchRec model."""

import runpy
import sys
from pathlib import Path

import regraft_runtime
import torch
from torch import nn

import regraft


class Plain(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(100, 8)
        self.top = nn.Sequential(nn.Linear(26, 64), nn.ReLU(), nn.Linear(64, 1), nn.Sigmoid())

    def forward(self, dense: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        return self.top(torch.cat([dense, self.items(items).flatten(1)], 1))


def plain_inputs(batch: int) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.randn(batch, 2), torch.randint(100, (batch, 3))


def main(block: str, train_py: str) -> None:
    for package in (regraft, regraft_runtime):
        assert Path(package.__file__ or "").is_relative_to(sys.prefix), package
    train = runpy.run_path(train_py)
    for model, inputs in [(Plain(), plain_inputs), (train["ClickModel"](), train["impressions"])]:
        # The request is large enough to be split over torch's threads.
        given = {"model": model, "example": inputs(8), "request": inputs(5000)}
        assert runpy.run_path(block, given)["scores"].std() > 0
        print(type(model).__name__, "gives the eager scores on torch", torch.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
