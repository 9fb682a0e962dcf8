"""What is measured at two sizes."""

import dataclasses
import tempfile
import zipfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

from .. import cache, workloads
from ..workloads import Workload
from . import graphs, trials
from .trials import Trial
from .usage import RUNS, Command, Usage, measure

Steps = dict[str, Usage]


@dataclasses.dataclass(frozen=True)
class Meter:
    """Measures commands, less what it costs to start the program. Every answer is checked."""

    binary: Path

    def start_up(self) -> Usage:
        return measure(self._smallest)[0]

    def load(self, trial: Trial) -> Steps:
        return {"Load .pt2": self._run(trial)}

    def requests(self, trial: Trial) -> Steps:
        return {"Parse, run and write": self._run(trial)}

    def convert(self, trial: Trial, verify: bool = False) -> Steps:
        steps = self.load(trial)
        # Beside the cache, since a temporary folder may be in memory.
        with tempfile.TemporaryDirectory(dir=cache.root()) as folder:
            converted = Path(folder, "model.regraft")
            command = [self.binary, "convert", trial.model, converted]
            # A second run would need room for a third copy of the tables.
            steps["Convert"], _ = measure(command, self._smallest, runs=1 if verify else RUNS)
            steps["Load .regraft"] = self._run(dataclasses.replace(trial, model=converted))
            if verify:
                steps["Verify"], _ = measure([self.binary, "verify", converted], self._smallest)
        return steps

    @cached_property
    def _smallest(self) -> Command:
        return self._command(trials.sketched("layers", 2, graphs.layers))

    def _command(self, trial: Trial) -> Command:
        return [self.binary, "run", trial.model, "--input", trial.requests, "--threads=1"]

    def _run(self, trial: Trial) -> Usage:
        cache.read_through(trial.model)
        usage, output = measure(self._command(trial), self._smallest)
        trial.check(output)
        return usage


@dataclasses.dataclass(frozen=True)
class Series:
    unit: str
    sizes: tuple[int, int]
    trial: Callable[[int], Trial]
    steps: Callable[[Meter, Trial], Steps]
    amount: Callable[[Trial], int] | None = None  # Of the unit, if that is not the size itself.


def _json_megabytes(trial: Trial) -> int:
    with zipfile.ZipFile(trial.model) as archive:
        entry = next(each for each in archive.infolist() if each.filename.endswith("/model.json"))
    return round(entry.file_size / 1e6)


def _one_table(rows: int) -> Trial:
    return trials.last_rows(Workload("table", None, tables=1, rows=rows, dim=128, bag_sizes=(1, 1)))


def _plain(features: int) -> Trial:
    return trials.drawn(dataclasses.replace(workloads.WIDE, tables=features), "plain")


_SMALL = Workload("requests", None, tables=8, rows=1000, dim=4, bag_sizes=(1, 1))
_NODES = 10_000, 100_000

SERIES = {
    "layers": Series(
        "nodes in a chain",
        _NODES,
        partial(trials.sketched, "layers", write=graphs.layers),
        Meter.convert,
    ),
    "no-grad": Series(
        "nodes under `no_grad`",
        _NODES,
        partial(trials.sketched, "no-grad", write=partial(graphs.layers, no_grad=True)),
        Meter.load,
    ),
    "towers": Series(
        "nodes side by side",
        _NODES,
        partial(trials.sketched, "towers", write=graphs.towers),
        Meter.load,
    ),
    "inputs": Series(
        "inputs and guards",
        (5_000, 50_000),
        partial(trials.sketched, "inputs", write=graphs.inputs),
        Meter.load,
    ),
    "features": Series(
        "features and tables, encapsulated",
        (2_000, 20_000),
        partial(trials.sketched, "features", write=graphs.features),
        Meter.convert,
    ),
    "plain": Series("MB of a plain trace's JSON", (63, 200), _plain, Meter.load, _json_megabytes),
    "batch": Series(
        "samples in a request",
        (20_000, 200_000),
        lambda size: trials.drawn(_SMALL, batch=size),
        Meter.requests,
    ),
    "ids": Series(
        "ids in a request",
        (2_000_000, 20_000_000),
        lambda size: trials.drawn(_SMALL, batch=100, bag=size // (100 * _SMALL.tables)),
        Meter.requests,
    ),
    "stream": Series(
        "requests", (10_000, 100_000), lambda size: trials.drawn(_SMALL, count=size), Meter.requests
    ),
    "table": Series(
        "MB in one table",
        (850_000, 8_500_000),
        _one_table,
        partial(Meter.convert, verify=True),
        lambda trial: round(trial.model.stat().st_size / 1e6),
    ),
}
