"""The answers that every contestant owes: those of eager TorchRec."""

import dataclasses
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from .cache import cached
from .contest import ContestError
from .traffic import Request, Traffic
from .workloads import Workload

_TOLERANCE = 1e-5


class Answers:
    """One request of each batch size, with its answer."""

    def __init__(self, workload: Workload, batches: Iterable[int]) -> None:
        self._workload = workload
        self._batches = sorted(batches)
        name = f"answers-{'-'.join(map(str, self._batches))}.pt"
        self._path = cached(workload, name, self._record)

    def check(self, who: str, run: Callable[[list[Request]], Iterable[torch.Tensor]]) -> None:
        saved = torch.load(self._path)
        answers = list(run([Request(self._workload, *tensors) for tensors, _ in saved]))
        if len(answers) != len(saved):
            raise ContestError(f"{who} gave {len(answers)} answers to {len(saved)} requests")
        for answer, (_, expected) in zip(answers, saved, strict=True):
            try:
                torch.testing.assert_close(answer, expected, rtol=_TOLERANCE, atol=_TOLERANCE)
            except AssertionError as error:
                where = f"{self._workload.name} at batch {len(expected)}"
                raise ContestError(f"{who} is wrong on {where}: {error}") from None

    def _record(self, path: Path) -> None:
        workload = self._workload
        model = workload.build()
        if workload.head is None:  # Lookups are timed with several sizes of bag.
            workload = dataclasses.replace(workload, bag_sizes=(0, 20))
        requests = [Traffic(workload).draw(batch) for batch in self._batches]
        torch.save([(request.tensors(), model(*request.arguments())) for request in requests], path)
