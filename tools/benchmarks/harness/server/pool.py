"""The single-sample requests that `regraft bench` and perf_analyzer both go round."""

import json
from pathlib import Path

import torch

from ..cache import cached
from ..rankers.traffic import Request, Traffic
from ..rankers.workloads import Ranker

# perf_analyzer prepares every request for each of its threads, so many more would slow its start.
_COUNT = 4096


def for_bench(ranker: Ranker) -> Path:
    def write(path: Path) -> None:
        path.write_text("".join(request.to_json() + "\n" for request in _requests(ranker)))

    return cached(ranker, f"{_COUNT}-served.jsonl", write)


def for_perf_analyzer(ranker: Ranker) -> Path:
    def write(path: Path) -> None:
        names = [each.name for each in ranker.inputs]
        flat = ([tensor.flatten().tolist() for tensor in each.inputs] for each in _requests(ranker))
        steps = [dict(zip(names, values, strict=True)) for values in flat]
        path.write_text(json.dumps({"data": steps}))

    return cached(ranker, f"{_COUNT}-served.json", write)


def _requests(ranker: Ranker) -> list[Request]:
    torch.manual_seed(0)
    return [Traffic(ranker).draw(1) for _ in range(_COUNT)]
