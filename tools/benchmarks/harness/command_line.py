"""Regraft as a contestant, through its command line."""

import dataclasses
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import torch

from .answers import Answers
from .cache import cached, read_through
from .contest import Contestant, Record, Turn, json_lines, output_of
from .exports import export
from .traffic import Request, Traffic
from .workloads import Workload

_ROOT = Path(__file__).resolve().parents[3]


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

        def run(requests: list[Request]) -> list[torch.Tensor]:
            lines = "".join(request.to_json() + "\n" for request in requests)
            results = json_lines(output_of([self.binary, "run", *load], lines))
            return [torch.tensor(result["data"]).view(result["shape"]) for result in results]

        def bench(traffic: Traffic, seconds: float) -> list[Record]:
            command: list[object] = [self.binary, "bench", *load, "--json", f"--seconds={seconds}"]
            command += [f"--callers={callers}", "--bag-sizes", *traffic.workload.bag_sizes]
            command += [f"--zipf={traffic.zipf}"] if traffic.zipf else []
            command += [f"--batch={batch}" for batch in batches]
            figures = json_lines(output_of(command))
            labels = map(traffic.labels, batches)
            return [figure | label for figure, label in zip(figures, labels, strict=True)]

        def enter() -> Turn:
            read_through(model)
            answers.check(f"Regraft with {model.name}", run)
            return lambda seconds: [each for kind in traffics for each in bench(kind, seconds)]

        return enter
