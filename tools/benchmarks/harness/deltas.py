"""Times taking deltas into a large table, and what their overlay costs a lookup."""

import argparse
import dataclasses
import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

import regraft

from .cache import cached, progress, read_through
from .report import table

_DIM = 64
_BAGS = [(1, 26), (512, 1), (512, 20)]  # A request's samples, and the ids of each.
_IDS_FOR_EACH_TURN = 200_000


@dataclasses.dataclass(frozen=True)
class Table:
    rows: int
    name: str = "deltas"


def _file(subject: Table, row_format: str) -> Path:
    """A model that is one `nn.EmbeddingBag`, so that a call is all lookup."""

    def make(path: Path) -> None:
        model = nn.Sequential(nn.EmbeddingBag(subject.rows, _DIM, mode="sum"))
        examples = [(torch.randint(subject.rows, shape),) for shape in [(4, 3), (5, 2)]]
        archive = path.with_suffix(".pt2")
        regraft.export(model, examples[0], archive, more_inputs=examples[1:])
        regraft.load(archive).save(path)
        archive.unlink()

    def quantize(path: Path) -> None:
        regraft.load(_file(subject, "fp32")).save(path, quantize="int8")

    path = cached(subject, f"{row_format}.regraft", make if row_format == "fp32" else quantize)
    read_through(path)
    return path


def _deltas(subject: Table, model: regraft.Model, rows: int) -> Iterator[tuple[Path, torch.Tensor]]:
    """A chain of them with all three of the metadata, each of random rows, and with their ids."""
    # Only the touched rows are read, so the others need no memory.
    trained = nn.Sequential(
        nn.EmbeddingBag.from_pretrained(torch.rand(_DIM).expand(subject.rows, -1))
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "delta.safetensors")
        for sequence in itertools.count(1):
            ids = torch.tensor(random.sample(range(subject.rows), rows))
            regraft.export_delta(trained, path, base=model, touched={"0": ids}, sequence=sequence)
            yield path, ids


def taking(subject: Table, rows: int, count: int, rounds: int) -> str:
    lines = []
    for row_format in ("fp32", "int8"):
        base = regraft.load(_file(subject, row_format))
        chains = []
        for _ in range(rounds):
            progress(f"Taking {count + 1} deltas into {row_format}")
            model, times = base, []
            for path, _ids in itertools.islice(_deltas(subject, base, rows), count + 1):
                start = time.perf_counter()
                model = model.with_delta(path)
                times.append(1e3 * (time.perf_counter() - start))
            chains.append(times)
        times = [statistics.median(each) for each in zip(*chains, strict=True)]
        figures = times[0], times[-1], statistics.mean(times), max(times)
        lines.append([row_format, *(f"{ms:.0f}" for ms in figures)])
    return table(["Table", "First, ms", f"After {count}", "Mean", "Slowest"], lines)


def _ns_for_each_id(
    models: Sequence[regraft.Model], pool: torch.Tensor, shape: tuple[int, int], turns: int
) -> list[float]:
    """The models take turns, each time with new ids out of `pool`."""
    requests = max(1, _IDS_FOR_EACH_TURN // (shape[0] * shape[1]))
    times: list[list[float]] = [[] for _ in models]
    for _ in range(turns):
        for model, own in zip(models, times, strict=True):
            ids = pool[torch.randint(len(pool), (requests, *shape))]
            batches = ids.unbind()
            start = time.perf_counter_ns()
            for batch in batches:
                model(batch)
            own.append((time.perf_counter_ns() - start) / ids.numel())
    return [statistics.median(own) for own in times]


def lookups(subject: Table, turns: int) -> str:
    lines = []
    for row_format, storage in (("fp32", "mapped"), ("fp32", "resident"), ("int8", "resident")):
        options: dict[str, Any] = {"tables": storage}
        base = regraft.load(_file(subject, row_format), **options)
        chain = _deltas(subject, base, subject.rows // 100)
        path, changed = next(chain)
        models = base, base.with_delta(path)
        everything = torch.arange(subject.rows)
        base(everything.view(-1, 1024))  # Maps every page.
        half_changed = torch.cat([everything, changed.repeat(100)])
        cases = [(everything, shape) for shape in _BAGS] + [(half_changed, _BAGS[-1])]
        times = (_ns_for_each_id(models, pool, shape, turns) for pool, shape in cases)
        lines.append(
            [
                f"{row_format}, {storage}",
                *(f"{old:.1f} ns, {new / old - 1:+.0%}" for old, new in times),
            ]
        )
    names = [f"{samples} x {ids}" for samples, ids in _BAGS]
    return table(["Table", *names, f"{names[-1]}, half of them changed"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="deltas", description=__doc__)
    parser.add_argument("regraft", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--table-rows", type=int, default=1 << 24, help="a multiple of 1024")
    parser.add_argument("--delta-rows", type=int, default=100_000)
    parser.add_argument("--deltas", type=int, default=100)
    parser.add_argument(
        "--rounds", type=int, default=3, help="of each chain; a figure is their median"
    )
    parser.add_argument("--turns", type=int, default=200, help="for each timing of lookups")
    flags = parser.parse_args()
    torch.set_num_threads(1)
    subject = Table(flags.table_rows)
    print(taking(subject, flags.delta_rows, flags.deltas, flags.rounds), end="\n\n", flush=True)
    print(lookups(subject, flags.turns))


if __name__ == "__main__":
    main()
