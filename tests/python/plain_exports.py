"""Exports and serves models that use no TorchRec. test_package.py runs it in fresh processes."""

import warnings
from pathlib import Path
from typing import Any

import torch
from torch import nn

import programs
import regraft
from archives import findings, stored

_ROWS = 20


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.users = nn.Embedding(_ROWS, 4)
        self.history = nn.EmbeddingBag(_ROWS, 4)
        self.head = nn.Linear(10, 1)

    def forward(self, dense: torch.Tensor, ids: dict[str, torch.Tensor]) -> torch.Tensor:
        pieces = [dense, self.users(ids["user"]), self.history(ids["history"]).float()]
        return self.head(torch.cat(pieces, 1)).sigmoid()


def _request(batch: int, steps: int = 3) -> dict[str, Any]:
    ids = {"user": torch.randint(_ROWS, (batch,)), "history": torch.randint(_ROWS, (batch, steps))}
    return {"dense": torch.rand(batch, 2), "ids": ids}


def check_dynamic_batch(folder: str) -> None:
    model, path, tables = Ranker(), Path(folder, "model.pt2"), Path(folder, "tables.safetensors")
    regraft.export(model, _request(6), path, more_inputs=[_request(2, 5)], tables=tables)
    programs.assert_serves(path, model, [_request(1), _request(9, 7)], "--weights", tables)
    programs.command("verify", path, "--weights", tables)
    assert "--weights" in programs.command("verify", path, status=1)


def _check_fixed_batch(path: Path) -> None:
    model = Ranker()
    regraft.export(model, _request(6), path, fixed_batch=True)
    assert findings(path) == {"padding_fault": ""}
    programs.assert_serves(path, model, [_request(6)])


def _check_half_precision(path: Path) -> None:
    model = Ranker()
    model.history.half()
    regraft.export(model, _request(6), path)
    assert 0 < findings(path)["pooling_error"] < 1e-2
    assert [request["dense"]["shape"][0] for request in stored(path, "requests")] == [6, 1, 3]
    programs.command("verify", path)


def _check_small_requests(path: Path) -> None:
    model = programs.net(lambda self, x: -x if x.size(0) == 1 else x.relu())
    with warnings.catch_warnings(record=True, action="always") as caught:
        regraft.export(model, (torch.rand(4, 2),), path)
    assert any("the batch size of 'x' is 1" in str(warning.message) for warning in caught)


def _check_blame(path: Path) -> None:
    try:
        regraft.export(programs.net(lambda self, x: x / len(x)), (torch.rand(4, 2),), path)
    except regraft.ExportError as error:
        assert __file__ in str(error), error
    else:
        raise AssertionError("the batch size was fixed without an error")


def check_all(folder: str) -> None:
    torch.manual_seed(0)
    check_dynamic_batch(folder)
    for check in (_check_fixed_batch, _check_half_precision, _check_small_requests, _check_blame):
        check(Path(folder, "model.pt2"))
