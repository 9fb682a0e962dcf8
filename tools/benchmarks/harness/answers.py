"""The answers that every contestant owes: those of the eager model."""

from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from .cache import cached
from .contest import ContestError
from .interfaces import AnyRequest, AnyTraffic, AnyWorkload


class Answers:
    """One request of each batch size, with its answer."""

    def __init__(
        self,
        workload: AnyWorkload,
        traffic: AnyTraffic,
        batches: Iterable[int],
        tolerance: float = 1e-5,
    ) -> None:
        self._tolerance = tolerance
        self._workload = workload
        self._traffic = traffic
        self._batches = sorted(batches)
        name = f"answers-{'-'.join(map(str, self._batches))}.pt"
        self._path = cached(workload, name, self._record)

    def check(self, who: str, run: Callable[[list[AnyRequest]], Iterable[torch.Tensor]]) -> None:
        saved = torch.load(self._path)
        answers = list(run([self._traffic.restore(tensors) for tensors, _ in saved]))
        if len(answers) != len(saved):
            raise ContestError(f"{who} gave {len(answers)} answers to {len(saved)} requests")
        for answer, (_, expected) in zip(answers, saved, strict=True):
            try:
                torch.testing.assert_close(answer, expected, rtol=1e-5, atol=self._tolerance)
            except AssertionError as error:
                where = f"{self._workload.name} at batch {len(expected)}"
                raise ContestError(f"{who} is wrong on {where}: {error}") from None

    def _record(self, path: Path) -> None:
        model = self._workload.build()
        requests = [self._traffic.draw(batch) for batch in self._batches]
        torch.save([(request.tensors(), model(*request.arguments())) for request in requests], path)
