"""Regraft as a contestant, through its command line."""

import dataclasses
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from .answers import Answers
from .cache import cached, read_through
from .contest import FEWEST_CALLS, Contestant, Record, Turn, json_lines, output_of
from .exports import export
from .interfaces import AnyRequest
from .traffic import Traffic
from .workloads import Workload

_ROOT = Path(__file__).resolve().parents[3]
_PROFILE_DETAILS = ("operators", "nodes", "modules")  # Too long to keep for every turn.


def built(given: Path | None, target: str) -> Path:
    """The binary that was given, or else the target's."""
    if given:
        return given.resolve()
    if subprocess.run([_ROOT / "bazelw", "build", f"//{target}"], cwd=_ROOT).returncode != 0:
        sys.exit(f"Cannot build //{target}")
    return _ROOT / "bazel-bin" / target.replace(":", "/")


@dataclasses.dataclass(frozen=True)
class Regraft:
    binary: Path

    def model(self, workload: Workload, row_format: str) -> Path:
        """The encapsulated export for fp32, and otherwise a conversion of it."""
        source = export(workload)
        if row_format == "fp32":
            return source

        def convert(path: Path) -> None:
            output_of([self.binary, "convert", source, path, "--quantize", row_format])

        return cached(workload, f"{row_format}.regraft", convert)

    def contestant(
        self,
        model: Path,
        answers: Answers,
        traffics: Sequence[Traffic],
        batches: Sequence[int],
        *,
        storage: str = "mapped",
        threads: int = 1,
        callers: int = 1,
    ) -> Contestant:
        load = [model, f"--tables={storage}", f"--threads={threads}"]

        def bench(traffic: Traffic, seconds: float) -> list[Record]:
            command: list[object] = [self.binary, "bench", *load, "--json", f"--seconds={seconds}"]
            command += [f"--callers={callers}", "--bag-sizes", *traffic.workload.bag_sizes]
            command += [f"--zipf={traffic.zipf}"] if traffic.zipf else []
            command += [f"--batch={batch}" for batch in batches]
            figures = json_lines(output_of(command))
            labels = map(traffic.labels, batches)
            return [figure | label for figure, label in zip(figures, labels, strict=True)]

        def turn(seconds: float) -> list[Record]:
            return [record for traffic in traffics for record in bench(traffic, seconds)]

        return self._checked(model, load, answers, turn)

    def replaying(
        self,
        model: Path,
        answers: Answers,
        pools: Sequence[tuple[Path, Record]],
        *flags: str,
        profile: bool = False,
    ) -> Contestant:
        """On one thread. Each of `pools` is a file of requests, and the labels of its case."""
        load = [model, "--threads=1", *flags]

        def bench(pool: Path, seconds: float) -> Record:
            options = ["--json", f"--seconds={seconds}", f"--input={pool}"]
            options += ["--profile"] if profile else []
            (figure,) = json_lines(output_of([self.binary, "bench", *load, *options]))
            if figure["calls"] >= FEWEST_CALLS:
                return {key: value for key, value in figure.items() if key not in _PROFILE_DETAILS}
            return bench(pool, max(2 * seconds, FEWEST_CALLS * figure["p50_us"] / 1e6))

        def turn(seconds: float) -> list[Record]:
            return [bench(pool, seconds) | labels for pool, labels in pools]

        return self._checked(model, load, answers, turn)

    def _checked(
        self, model: Path, load: Sequence[object], answers: Answers, turn: Turn
    ) -> Contestant:
        def run(requests: list[AnyRequest]) -> list[torch.Tensor]:
            lines = "".join(request.to_json() + "\n" for request in requests)
            results = json_lines(output_of([self.binary, "run", *load], lines))
            return [torch.tensor(result["data"]).view(result["shape"]) for result in results]

        def enter() -> Turn:
            read_through(model)
            answers.check(f"Regraft with {model.name}", run)
            return turn

        return enter
