"""Times a call from Python, and `python -m regraft score` on Parquet, beside `regraft bench`."""

import argparse
import dataclasses
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch  # Before pyarrow, which would load a C++ library that is too old for it.

# isort: split
import pyarrow as pa
from pyarrow import parquet
from torchrec import KeyedJaggedTensor

import regraft

from .cache import cached, read_through
from .contest import json_lines, output_of
from .exports import export
from .report import table
from .traffic import Request, Traffic
from .workloads import DENSE_INPUTS, DLRM, Workload

_EXAMPLE = Path(__file__).resolve().parents[3] / "examples/dlrm"
_GROUP_ROWS = 250_000


def _median_us(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    end = time.monotonic() + seconds
    while not times or time.monotonic() < end:
        start = time.perf_counter_ns()
        call()
        times.append((time.perf_counter_ns() - start) / 1e3)
    return statistics.median(times)


def call_overhead(binary: Path, rounds: int, seconds: float) -> str:
    """On the example model's first request, which is one sample."""
    torch.set_num_threads(1)
    line = (_EXAMPLE / "requests.jsonl").read_text().splitlines()[0]
    dense, bags = json.loads(line).values()
    ids, lengths = [i for (bag,) in bags.values() for i in bag], [len(b) for (b,) in bags.values()]
    features = KeyedJaggedTensor(list(bags), torch.tensor(ids), lengths=torch.tensor(lengths).int())
    model, tensor = regraft.load(_EXAMPLE / "model.pt2"), torch.tensor(dense)
    array = tensor.numpy()
    bench = [binary, "bench", _EXAMPLE / "model.pt2", "--input=-", "--threads=1", "--json"]
    turns: dict[str, Callable[[], float]] = {
        "`Model::Run`": lambda: json_lines(output_of([*bench, f"--seconds={seconds}"], line))[0][
            "p50_us"
        ],
        "A tensor and a `KeyedJaggedTensor`": lambda: _median_us(
            lambda: model(tensor, features), seconds
        ),
        "An array and a `KeyedJaggedTensor`": lambda: _median_us(
            lambda: model(array, features), seconds
        ),
        "Python's lists": lambda: _median_us(lambda: model(dense, bags), seconds),
    }
    times = [
        statistics.median(each)
        for each in zip(*([turn() for turn in turns.values()] for _ in range(rounds)), strict=True)
    ]
    rows = [
        [name, f"{us:.1f}", f"{us - times[0]:.1f}"] for name, us in zip(turns, times, strict=True)
    ]
    return table(["Called with", "us", "Over C++"], rows)


@dataclasses.dataclass(frozen=True)
class Logs:
    """A Parquet file of a workload's requests, as pyarrow writes one by default."""

    workload: Workload
    rows: int
    lists: bool  # Or else each id and each dense number has a column of scalars.

    def draw(self, first: int) -> Request:
        torch.manual_seed(first)
        return Traffic(self.workload).draw(min(_GROUP_ROWS, self.rows - first))

    def file(self) -> Path:
        def write(path: Path) -> None:
            with parquet.ParquetWriter(path, self._table(0).schema) as writer:
                for first in range(0, self.rows, _GROUP_ROWS):
                    writer.write_table(self._table(first))

        return cached(
            self.workload, f"{self.rows}-{'lists' if self.lists else 'scalars'}.parquet", write
        )

    def flags(self) -> list[str]:
        gather = "dense_features=" + ",".join(f"d{i}" for i in range(DENSE_INPUTS))
        return ["--keep=row", *([] if self.lists else [f"--gather={gather}"])]

    def _table(self, first: int) -> pa.Table:
        request = self.draw(first)
        count = len(request.dense)
        ids = dict(zip(self.workload.keys, request.ids.view(-1, count), strict=True))

        def as_lists(values: torch.Tensor) -> pa.Array:
            flat = values.flatten().numpy()
            return pa.ListArray.from_arrays(range(0, len(flat) + 1, len(flat) // count), flat)

        if self.lists:
            columns = {k: as_lists(v) for k, v in (ids | {"dense_features": request.dense}).items()}
        else:
            dense = {f"d{i}": column for i, column in enumerate(request.dense.t().contiguous())}
            columns = {name: values.numpy() for name, values in (ids | dense).items()}
        return pa.table({"row": range(first, first + count)} | columns)


def _bench(binary: Path, model: Path, seconds: float) -> float:
    """The best rate of a caller on each core, and of one caller with all of them."""
    cores = len(os.sched_getaffinity(0))
    command = [
        binary,
        "bench",
        model,
        "--json",
        f"--seconds={seconds}",
        "--batch=256",
        "--batch=1024",
    ]
    return max(
        figure["samples_per_second"]
        for split in ([f"--callers={cores}", "--threads=1"], [f"--threads={cores}"])
        for figure in json_lines(output_of([*command, *split]))
    )


def _score(model: Path, logs: Logs, target: Path) -> tuple[float, float, float]:
    """Seconds in all, seconds once Python has started, and the most private memory in MiB."""
    command = [sys.executable, "-m", "regraft", "score", str(model), str(logs.file()), str(target)]
    start, peak = time.monotonic(), 0
    with subprocess.Popen([*command, *logs.flags()], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.02)
        said = process.communicate()[1]
    if not (took := re.search(r"in ([\d.]+) s$", said)):
        sys.exit(said)
    return time.monotonic() - start, float(took[1]), peak / 1024


def _check(eager: torch.nn.Module, logs: Logs, target: Path) -> None:
    """The last row group's scores are the eager model's."""
    first = (logs.rows - 1) // _GROUP_ROWS * _GROUP_ROWS
    scores = torch.tensor(parquet.read_table(target)["result"][first:].to_numpy())
    torch.testing.assert_close(
        scores, eager(*logs.draw(first).arguments())[:, 0], atol=1e-5, rtol=1e-5
    )


def throughput(
    binary: Path, workload: Workload, counts: Sequence[int], rounds: int, seconds: float
) -> str:
    model, eager, rows = export(workload), workload.build(), []
    for logs in (Logs(workload, count, lists) for lists in (False, True) for count in counts):
        read_through(logs.file())
        read_through(model)
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder, "scores.parquet")
            turns = [
                (_bench(binary, model, seconds), *_score(model, logs, target))
                for _ in range(rounds)
            ]
            _check(eager, logs, target)
        bench, whole, started, memory = map(statistics.median, zip(*turns, strict=True))
        rate = logs.rows / max(started, 0.01)
        figures = f"{rate:,.0f}", f"{rate / bench:.0%}", f"{whole:.1f}", f"{memory:.0f}"
        rows.append(["Lists" if logs.lists else "Scalars", f"{logs.rows:,}", *figures])
    names = ["Rows a second", "Share of `bench`", "Whole command, s", "Private memory, MiB"]
    return table(["Columns", "Rows", *names], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tables", description=__doc__)
    parser.add_argument("regraft", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--rounds", type=int, default=3, help="a figure is their median")
    parser.add_argument("--seconds", type=float, default=1, help="for each timing of calls")
    parser.add_argument("--scale", type=float, default=1, help="under 1 for fewer, smaller tables")
    flags = parser.parse_args()
    print(call_overhead(flags.regraft, flags.rounds, flags.seconds), end="\n\n", flush=True)
    print(
        throughput(flags.regraft, DLRM.scaled(flags.scale), flags.rows, flags.rounds, flags.seconds)
    )


if __name__ == "__main__":
    main()
