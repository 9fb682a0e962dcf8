"""The floor's two parts: a model's matrix products alone, and a bare read of the rows it needs."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import nn

from .contest import Contestant, Record, json_lines, output_of
from .in_process import Variant, Variants
from .traffic import Traffic
from .workloads import Workload

_Product = Callable[[], object]


def products(workload: Workload) -> Variants:
    """Those of the linear layers, without biases or activations."""
    model = dataclasses.replace(workload, rows=1).build()
    weights = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]

    def variant(bind: Callable[[torch.Tensor, torch.Tensor], _Product]) -> Variant:
        @functools.cache
        def bound(batch: int) -> list[_Product]:
            return [bind(torch.rand(batch, weight.size(1)), weight) for weight in weights]

        return Variant(_call_all, lambda request: (bound(len(request.dense)),))

    return {
        "as stored": variant(lambda rows, weight: _product(rows, weight.t())),
        "transposed": variant(lambda rows, weight: _product(rows, weight.t().contiguous())),
        "packed": variant(_packed_product),
    }


def _product(left: torch.Tensor, right: torch.Tensor) -> _Product:
    return functools.partial(torch.mm, left, right, out=left @ right)


def _packed_product(rows: torch.Tensor, weight: torch.Tensor) -> _Product:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, len(rows))
    linear = torch.ops.mkl._mkl_linear.default
    return functools.partial(linear, rows, packed, weight, None, len(rows))


def _call_all(calls: list[_Product]) -> None:
    for call in calls:
        call()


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
