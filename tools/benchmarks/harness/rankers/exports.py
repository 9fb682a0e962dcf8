"""A ranker's export, from which Regraft and the compiled peers start."""

from pathlib import Path

import torch
from torch.export import Dim, ExportedProgram

from ..cache import cached
from ..exports import TRACED_BATCH
from .traffic import Traffic
from .untuned_models import MOST_CLICKS
from .workloads import Ranker


def trace(ranker: Ranker) -> ExportedProgram:
    """With stock `torch.export`, and the batch and a varying history's length left free."""
    arguments = Traffic(ranker).draw(TRACED_BATCH).arguments()
    batch, length = Dim("batch"), Dim("length", max=MOST_CLICKS)
    shapes = [
        {0: batch, 1: length} if each.kind == "varying history" else {0: batch}
        for each in ranker.inputs
    ]
    return torch.export.export(ranker.build(), arguments, dynamic_shapes=shapes)


def export(ranker: Ranker) -> Path:
    return cached(ranker, "model.pt2", lambda path: torch.export.save(trace(ranker), path))
