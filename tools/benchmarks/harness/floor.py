"""The floor's parts: a model's multiply-adds at the core's peak, and a bare read of its rows."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from . import peak
from .contest import Contestant, Record, Turn, json_lines, output_of
from .interfaces import AnyRequest, AnyTraffic, AnyWorkload
from .traffic import Traffic
from .workloads import Workload


def arithmetic(workload: AnyWorkload, traffic: AnyTraffic, batches: Sequence[int]) -> Contestant:
    """Measures the peak again in every turn, so that it drifts as the contestants do."""

    def enter() -> Turn:
        per_sample = _multiply_adds(workload.build(), traffic.draw(1))

        def turn(seconds: float) -> list[Record]:
            rate = peak.multiply_adds_per_second(seconds)
            return [
                traffic.labels(batch)
                | {
                    "multiply_adds": batch * per_sample,
                    "multiply_adds_per_second": rate,
                    "p50_us": batch * per_sample / rate * 1e6,
                }
                for batch in batches
            ]

        return turn

    return enter


def _multiply_adds(model: nn.Module, request: AnyRequest) -> int:
    """Those of the matrix products. The counter misses fused attention, so that is turned off."""
    fused = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            model(*request.arguments())
    finally:
        torch.backends.mha.set_fastpath_enabled(fused)
    return counter.get_total_flops() // 2


def read(
    read_rows: Path, export: Path, workload: Workload, batches: Sequence[int], storage: str
) -> Contestant:
    """Maps the very file that Regraft maps, or copies it to huge pages as Regraft does."""
    mean_bag = sum(workload.bag_sizes) / 2
    command = [
        read_rows,
        export,
        f"--tables={workload.tables}",
        f"--rows={workload.rows}",
        f"--row-bytes={workload.dim * torch.float32.itemsize}",
        *(f"--reads={round(batch * workload.tables * mean_bag)}" for batch in batches),
        *(["--resident"] if storage == "resident" else []),
    ]

    def turn(seconds: float) -> list[Record]:
        # A read is short, so its median settles sooner than a model's.
        figures = json_lines(output_of([*command, f"--seconds={seconds / 4}"]))
        labels = map(Traffic(workload).labels, batches)
        return [label | figure for label, figure in zip(labels, figures, strict=True)]

    return lambda: turn
