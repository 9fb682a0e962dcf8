"""Models with requests and the answers that they are owed, kept in the cache."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from ..cache import cached
from ..contest import ContestError, json_lines
from ..exports import export
from ..traffic import Request, Traffic
from ..workloads import Workload
from .graphs import Example

_TOLERANCE = 1e-5


@dataclasses.dataclass(frozen=True)
class Trial:
    model: Path
    folder: Path

    @property
    def requests(self) -> Path:
        return self.folder / "requests.jsonl"

    def check(self, output: str) -> None:
        """`output` is what `regraft run` printed."""
        answers = torch.tensor([number for line in json_lines(output) for number in line["data"]])
        expected = torch.load(self.folder / "answers.pt")
        try:
            torch.testing.assert_close(answers, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
        except AssertionError as error:
            raise ContestError(f"Regraft is wrong on {self.requests}: {error}") from None


@dataclasses.dataclass(frozen=True)
class _Sketched:
    name: str


def sketched(name: str, size: int, write: Callable[[Path, int], Example]) -> Trial:
    """One of `graphs`, with one request."""

    def make(folder: Path) -> None:
        folder.mkdir()
        torch.manual_seed(0)
        argument, answer = write(folder / "model.pt2", size)
        _save(folder, [json.dumps({"x": argument})], [answer])

    folder = cached(_Sketched(f"sketched-{name}"), str(size), make)
    return Trial(folder / "model.pt2", folder)


def drawn(
    workload: Workload, form: str = "encapsulated", *, batch: int = 1, bag: int = 1, count: int = 1
) -> Trial:
    """A real export, with `count` requests that go round a hundred random ones at most."""

    def make(folder: Path) -> None:
        folder.mkdir()
        traffic = Traffic(dataclasses.replace(workload, bag_sizes=(bag, bag)))
        requests = [traffic.draw(batch) for _ in range(min(count, 100))]
        model = workload.build()
        answers = [model(*request.arguments()) for request in requests]
        rounds = count // len(requests)
        _save(folder, [request.to_json() for request in requests] * rounds, answers * rounds)

    return Trial(export(workload, form), cached(workload, f"requests-{count}x{batch}x{bag}", make))


def last_rows(workload: Workload) -> Trial:
    """A real export of one table, with a request for its first row and its last thousand."""

    def make(folder: Path) -> None:
        folder.mkdir()
        ids = torch.tensor([0, *range(workload.rows - 1000, workload.rows)])
        request = Request(workload, torch.empty(0), ids, torch.ones_like(ids))
        rows = workload.distinct_rows(0)
        _save(folder, [request.to_json()], [rows[ids % len(rows)]])

    return Trial(export(workload), cached(workload, "last-rows", make))


def _save(folder: Path, requests: Sequence[str], answers: Sequence[torch.Tensor]) -> None:
    (folder / "requests.jsonl").write_text("".join(f"{request}\n" for request in requests))
    torch.save(torch.cat([answer.flatten() for answer in answers]), folder / "answers.pt")
