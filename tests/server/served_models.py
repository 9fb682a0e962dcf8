"""Exports the models that the fixtures lack, laid out as those are. Usage: served_models.py FOLDER

It runs as a process of its own, which spares the tests' processes from importing torch.
"""

import copy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn
from torch.export import Dim
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, JaggedTensor, KeyedJaggedTensor

import regraft
from regraft import _json

Request = dict[str, Any]

KEYS = ["user", "item", "tags"]
ODD = 'a "b"\n\\ é€'
ROWS = 50  # Of each table but the items'.
WIDTH = 16
TRAINED_ITEMS = 2**14


class Ranker(nn.Module):
    def __init__(self, items: int, keys: Sequence[str] = KEYS) -> None:
        super().__init__()
        tables = [
            EmbeddingBagConfig(
                items if name == "item" else ROWS,
                WIDTH,
                f"{name}_table",
                feature_names=[key],
                weight_init_min=-1,
                weight_init_max=1,
            )
            for name, key in zip(KEYS, keys, strict=True)
        ]
        self.bags = EmbeddingBagCollection(tables)
        self.top = nn.Sequential(nn.Linear(2 + 3 * WIDTH, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, dense: torch.Tensor, features: KeyedJaggedTensor) -> torch.Tensor:
        return self.top(torch.cat([dense, self.bags(features).values()], dim=1)).squeeze(1)


def impressions(batch: int, items: int, keys: Sequence[str] = KEYS) -> Request:
    """Each has a user, an item and one to three tags."""
    ones, tags = torch.ones(batch, dtype=torch.int32), torch.randint(1, 4, (batch,)).int()
    counts = [(ROWS, batch), (items, batch), (ROWS, int(tags.sum()))]
    ids = torch.cat([torch.randint(rows, (count,)) for rows, count in counts])
    features = KeyedJaggedTensor(list(keys), ids, lengths=torch.cat([ones, ones, tags]))
    return {"dense": torch.randn(batch, 2), "features": features}


class OddNames(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ranker = Ranker(ROWS, ["user", ODD, "tags"])

    def forward(self, given: Request, features: KeyedJaggedTensor) -> dict[str, torch.Tensor]:
        return {ODD: self.ranker(given[ODD], features)}


def odd_request(batch: int) -> Request:
    request = impressions(batch, ROWS, ["user", ODD, "tags"])
    return {"given": {ODD: request["dense"]}, "features": request["features"]}


class Plain(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.items = nn.Embedding(ROWS, 3)
        self.top = nn.Linear(3, 2)

    def forward(self, dense: torch.Tensor, item: torch.Tensor) -> dict[str, torch.Tensor]:
        scores = self.top(dense * self.items(item))
        return {"scores": scores, "best": scores.argmax(1), "liked": scores[:, 0] > 0}


def plain_request(batch: int) -> Request:
    return {"dense": torch.randn(batch, 3), "item": torch.randint(ROWS, (batch,))}


class History(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.items = nn.EmbeddingBag(ROWS, 3, mode="sum", include_last_offset=True)

    def forward(self, history: JaggedTensor) -> torch.Tensor:
        return self.items(history.values(), history.offsets().long(), history.weights())


def history_request(batch: int) -> Request:
    lengths = torch.randint(1, 5, (batch,)).int()
    count = int(lengths.sum())
    return {"history": JaggedTensor(torch.randint(ROWS, (count,)), torch.rand(count), lengths)}


class Squeezed(nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x).squeeze()


class SqueezedThenSummed(nn.Module):
    """It sums another axis for a single sample."""

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return steps.squeeze(0).sum(1)


class OddIsOther(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return -x if x.shape[0] % 2 else x + 1


class ChecksTheSum(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        torch._assert_async(x.sum() > 0, "the sum must be positive")
        return x + 1


class Bags(nn.EmbeddingBag):
    def forward(self, ids: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        return super().forward(ids, offsets)


def bags_request(lengths: list[int], last_offset: bool) -> Request:
    offsets = torch.tensor([0, *lengths]).cumsum(0)
    return {
        "ids": torch.randint(ROWS, (sum(lengths),)),
        "offsets": offsets if last_offset else offsets[:-1],
    }


class AnyLength(nn.Embedding):
    def forward(self, history: torch.Tensor) -> torch.Tensor:
        return super().forward(history).mean(1)


class Calibrated(nn.Linear):
    def forward(self, x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
        return super().forward(x * gain)


class TimeFirst(nn.Linear):
    def forward(self, steps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        states = super().forward(steps).cumsum(0)
        return states.amax(0), states


class Centred(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x - x.mean(0)


class Scaled(nn.Module):
    def forward(self, x: torch.Tensor, factor: int) -> tuple[torch.Tensor, int]:
        return x * factor, factor + 1


class Counter(nn.Module):
    """Runs for as long as it is asked to."""

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        start = (torch.zeros((), dtype=torch.int64),)
        (count,) = torch.while_loop(lambda n: n < steps.sum(), lambda n: (n + 1,), start)
        return count.view(1)


def record(folder: Path, model: nn.Module, requests: Sequence[Request]) -> Path:
    """Writes the requests with the eager model's answers, and returns the archive's path."""
    folder.mkdir()
    (folder / "requests.jsonl").write_text(_json.lines(requests))
    with torch.no_grad():
        answers = [model.eval()(**request) for request in requests]
    (folder / "expected.jsonl").write_text(_json.lines(answers))
    return folder / "model.pt2"


def export(folder: Path, model: nn.Module, requests: Sequence[Request], **options: Any) -> None:
    regraft.export(model, requests[0], record(folder, model, requests), check=False, **options)


def export_stock(folder: Path, model: nn.Module, requests: Sequence[Request], shapes: Any) -> None:
    program = torch.export.export(model, (), requests[0], dynamic_shapes=shapes)
    torch.export.save(program, record(folder, model, requests))


def export_rankers(root: Path) -> None:
    """Three of each size, which answer the same requests differently."""
    for size, items in ("small", 2**12), ("large", 2**19):
        requests = [impressions(batch, items) for batch in [3, 1, 2] * 4 + [40]]
        for number in range(3):
            export(root / f"{size}_{number}", Ranker(items), requests)

    # Its tables are a file of their own, and `retrained` has only other tables.
    model, requests = Ranker(ROWS), [impressions(3, ROWS)]
    export(root / "apart", model, requests, tables=root / "apart/tables.safetensors")
    tables = {f"bags.{name}": table.neg_() for name, table in model.bags.state_dict().items()}
    record(root / "retrained", model, requests)
    save_file(tables, root / "retrained/tables.safetensors")


def train_on(root: Path, name: str, model: Ranker, requests: Sequence[Request]) -> None:
    """Records each step with its delta. In `mixed`, the odd steps train the dense weights too."""
    base = root / "untrained/model.pt2"
    for step in range(1, 13):
        before = copy.deepcopy(model.state_dict())
        groups = [{"params": model.bags.parameters(), "lr": 0.3}]
        if name == "mixed" and step % 2:
            groups.append({"params": model.top.parameters(), "lr": 0.001})
        optimizer = torch.optim.SGD(groups)
        model.train().zero_grad()
        # Every score rises, so no two steps answer alike. The last batch brings new rows.
        batches = [*requests, impressions(4, TRAINED_ITEMS)]
        torch.cat([model(**batch) for batch in batches]).sum().neg().backward()
        optimizer.step()
        delta = record(root / f"{name}_{step}", model, requests).with_name("delta.safetensors")
        regraft.export_delta(model, delta, base=base, since=before)
        base = delta


def export_training(root: Path) -> None:
    torch.manual_seed(0)  # With it, the stored request has bags of several tags.
    model = Ranker(TRAINED_ITEMS)
    requests = [impressions(batch, TRAINED_ITEMS) for batch in [3, 1, 2] * 2]
    export(root / "untrained", model, requests)
    for name in "rows", "mixed":
        train_on(root, name, copy.deepcopy(model), requests)


def export_for_batching(root: Path) -> None:
    """Each has six or seven small requests. Where they are of two kinds, those alternate."""
    batches, batch = (3, 1, 2, 1, 1, 2), Dim("batch")
    requests = [{"x": torch.randn(n, 3)} for n in batches]
    export_stock(root / "squeezed", Squeezed(3, 1), requests, {"x": {0: batch}})
    export_stock(root / "centred", Centred(), requests, {"x": {0: batch}})

    positive = [{"x": request["x"].abs()} for request in requests]
    export_stock(root / "checks_the_sum", ChecksTheSum(), positive, {"x": {0: batch}})
    even_first = [requests[2], *requests]
    export_stock(root / "odd_is_other", OddIsOther(), even_first, {"x": {0: Dim.AUTO}})
    steps = [{"steps": torch.randn(n, 5, 3)} for n in batches]
    export_stock(root / "squeezed_then_summed", SqueezedThenSummed(), steps, {"steps": {0: batch}})

    gains = torch.randn(2, 3)
    requests = [request | {"gain": gains[i % 2]} for i, request in enumerate(requests)]
    export_stock(root / "calibrated", Calibrated(3, 2), requests, {"x": {0: batch}, "gain": None})

    requests = [{"history": torch.randint(ROWS, (n, 5 + i % 2))} for i, n in enumerate(batches)]
    shapes = {"history": {0: batch, 1: Dim("length")}}
    export_stock(root / "any_length", AnyLength(ROWS, 3), requests, shapes)

    requests = [{"steps": torch.randn(4, n, 3)} for n in batches]
    export_stock(root / "time_first", TimeFirst(3, 2), requests, {"steps": {1: batch}})

    bags = [[2, 0, 3], [1], [0, 2], [0], [4], [3, 0]]
    for name, last in ("bags", False), ("bags_with_last_offset", True):
        requests = [bags_request(lengths, last) for lengths in bags]
        shapes = {"ids": {0: Dim("ids")}, "offsets": {0: batch + 1 if last else batch}}
        export_stock(root / name, Bags(ROWS, 3, include_last_offset=last), requests, shapes)


def main(root: Path) -> None:
    torch.manual_seed(0)
    export_rankers(root)
    export(root / "odd_names", OddNames(), [odd_request(3)])
    reordered = KEYS[1::-1] + KEYS[2:]
    export(root / "reordered", Ranker(ROWS, reordered), [impressions(3, ROWS, reordered)])
    export(root / "plain", Plain(), [plain_request(batch) for batch in (4, 1, 2, 3)])
    export(root / "history", History(), [history_request(batch) for batch in (4, 1)])
    export_for_batching(root)
    requests = [{"x": torch.randn(3), "factor": factor} for factor in (5, 7)]
    export_stock(root / "scaled", Scaled(), requests, {"x": {0: Dim.AUTO}, "factor": Dim.DYNAMIC})
    export_stock(root / "counter", Counter(), [{"steps": torch.tensor([5])}], None)
    export_training(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
