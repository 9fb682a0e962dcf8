"""The other ways to run a model, each in the variants that might be its fastest."""

import zipfile
from collections.abc import Callable
from pathlib import Path

import torch
from fbgemm_gpu.split_table_batched_embeddings_ops_common import BoundsCheckMode
from torch import nn
from torch._inductor.utils import fresh_cache
from torch.export import Dim, ExportedProgram
from torchrec import KeyedJaggedTensor
from torchrec.fx import symbolic_trace
from torchrec.inference.modules import quantize_inference_model

from .cache import cached
from .exports import TRACED_BATCH
from .in_process import Variant, Variants
from .interfaces import AnyWorkload
from .traffic import Request, Traffic
from .workloads import Workload

_QUANTIZED_TYPES = {"fp32": torch.float32, "int8": torch.int8}


class _Flat(nn.Module):
    """Takes plain tensors, so that converting a Python container is not charged to a peer."""

    def __init__(self, model: nn.Module, keys: list[str]) -> None:
        super().__init__()
        self.model = model
        self.keys = keys

    def forward(
        self, dense: torch.Tensor, ids: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        return self.model(dense, KeyedJaggedTensor(self.keys, ids, lengths=lengths))


def eager(workload: AnyWorkload) -> Variants:
    return {"eager": Variant(workload.build(), lambda request: request.arguments())}


def torchscript_file(workload: Workload) -> Path:
    return cached(workload, "scripted.pt", lambda path: _script(workload.build(), workload, path))


def table_batched_file(workload: Workload, row_format: str) -> Path:
    def make(path: Path) -> None:
        model = quantize_inference_model(
            workload.build(), quantization_dtype=_QUANTIZED_TYPES[row_format]
        )
        for module in model.modules():
            # The CPU kernel refuses a bad id anyway, as Regraft's does, so spare it a second pass.
            if hasattr(module, "bounds_check_mode_int"):
                module.bounds_check_mode_int = BoundsCheckMode.NONE.value
        _script(model, workload, path)

    return cached(workload, f"table-batched-{row_format}.pt", make)


def _script(model: nn.Module, workload: Workload, path: Path) -> None:
    model(*Traffic(workload).draw(1).arguments())  # Lets modules cache the order of the keys.
    traced = symbolic_trace(model, leaf_modules=["IntNBitTableBatchedEmbeddingBagsCodegen"])
    torch.jit.script(_Flat(traced, workload.keys).eval()).save(path)


def scripted(path: Path) -> Variants:
    """The variants share one copy of the tables."""
    module = torch.jit.load(path)
    modules = {
        "scripted": module,
        "frozen": torch.jit.freeze(module),
        "optimised": torch.jit.optimize_for_inference(torch.jit.freeze(module)),
    }
    return {name: Variant(module._c.forward, Request.tensors) for name, module in modules.items()}


def aot_inductor_folder(workload: Workload) -> Path:
    def trace() -> ExportedProgram:
        return torch.export.export(
            _Flat(workload.build(), workload.keys),
            Traffic(workload).draw(TRACED_BATCH).tensors(),
            dynamic_shapes=[{0: Dim.DYNAMIC}] * 3,
        )

    return compiled_folder(workload, trace)


def compiled_folder(workload: AnyWorkload, trace: Callable[[], ExportedProgram]) -> Path:
    """Compiled once for any batch, like Regraft's export, and unpacked to load quickly."""

    def make(folder: Path) -> None:
        program = trace()
        package = folder.with_suffix(".pt2")
        with fresh_cache(dir=str(folder.parent)):  # Or copies of the tables would stay behind.
            torch._inductor.aoti_compile_and_package(
                program, package_path=str(package), inductor_configs={"freezing": True}
            )
        with zipfile.ZipFile(package) as archive:
            archive.extractall(folder)

    return cached(workload, "aot-inductor", make)


def aot_inductor(folder: Path) -> Variants:
    (library,) = folder.rglob("*.so")
    runner = torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1)
    return {"frozen": Variant(runner.run, lambda request: (list(request.tensors()),))}
