"""A workload's `.pt2` files."""

from pathlib import Path

import torch
from torch.export import Dim, ExportedProgram, ShapesCollection

from encapsulation import encapsulate, mark_dynamic

from .cache import cached
from .traffic import Traffic
from .workloads import Workload

TRACED_BATCH = 128


def export(workload: Workload, form: str = "encapsulated") -> Path:
    """`form` is one of `cases.FORMS`. The batch and the number of ids are free."""

    def make(path: Path) -> None:
        program = _trace(workload, encapsulated=form.startswith("encapsulated"))
        if form.endswith("decomposed"):
            program = program.run_decompositions()
        program.example_inputs = None
        torch.export.save(program, path)

    return cached(workload, f"{form}.pt2", make)


def _trace(workload: Workload, encapsulated: bool) -> ExportedProgram:
    model = workload.build()
    preserved = encapsulate(model) if encapsulated else []
    arguments = Traffic(workload).draw(TRACED_BATCH).arguments()
    shapes = ShapesCollection()
    mark_dynamic(arguments[-1], shapes, Dim.DYNAMIC)
    if workload.head:
        shapes[arguments[0]] = {0: Dim.DYNAMIC}
    return torch.export.export(
        model,
        arguments,
        dynamic_shapes=shapes.dynamic_shapes(model, arguments),
        preserve_module_call_signature=tuple(preserved),
    )
