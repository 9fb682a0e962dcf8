"""FBGEMM's table-batched operator on its own."""

import ctypes
import functools
import os
from pathlib import Path
from typing import Any

import fbgemm_gpu
import torch
from fbgemm_gpu.split_embedding_configs import SparseType
from fbgemm_gpu.split_table_batched_embeddings_ops_common import EmbeddingLocation
from fbgemm_gpu.split_table_batched_embeddings_ops_inference import (
    IntNBitTableBatchedEmbeddingBagsCodegen,
)

from .contest import ContestError
from .in_process import Variant, Variants
from .traffic import Request
from .workloads import Workload, fill

_QUANTIZED_BITS = {"int8": 8, "int4": 4}


def require_jit_kernels() -> None:
    """Refuses to compare against FBGEMM's reference kernels, which give the same answers."""
    library = ctypes.CDLL(str(Path(fbgemm_gpu.__file__).with_name("fbgemm.so")))
    instruction_set = library._ZN6fbgemm20fbgemmInstructionSetEv()  # 0 is none.
    if instruction_set == 0 or "FBGEMM_NO_ASMJIT" in os.environ:
        raise ContestError(
            "FBGEMM would run its reference kernels; use a processor with AVX2, unset "
            "FBGEMM_NO_ASMJIT, and import nothing of PyTorch before this package"
        )


def operator(workload: Workload, row_format: str) -> Variants:
    # TorchRec pads quantized rows to 16 bytes, and FBGEMM by default does not. Either can win.
    alignments = (1, 16) if row_format in _QUANTIZED_BITS else (1,)
    return {
        f"rows aligned to {alignment}": _bare_call(_tables(workload, row_format, alignment))
        for alignment in alignments
    }


def _tables(workload: Workload, row_format: str, alignment: int) -> Any:
    spec = ("", workload.rows, workload.dim, SparseType(row_format), EmbeddingLocation.HOST)
    module = IntNBitTableBatchedEmbeddingBagsCodegen(
        [spec] * workload.tables,
        device="cpu",
        output_dtype=SparseType.FP32,
        row_alignment=alignment,
    )
    module.initialize_weights()
    for table, (rows, _) in enumerate(module.split_embedding_weights(split_scale_shifts=False)):
        encoded = _encode(workload.distinct_rows(table), row_format)
        fill(rows[:, : encoded.size(1)], encoded)
    return module


def _encode(rows: torch.Tensor, row_format: str) -> torch.Tensor:
    if bits := _QUANTIZED_BITS.get(row_format):
        fused = torch.ops.fbgemm.FloatOrHalfToFusedNBitRowwiseQuantizedSBHalf(rows, bits)
        return fused.roll(4, dims=1)  # The operator wants the scale and bias first.
    return (rows.half() if row_format == "fp16" else rows).view(torch.uint8)


def _bare_call(module: Any) -> Variant:
    """Leaves out the module's Python, its separate check of the ids, and summing the lengths."""
    before_ids = (
        module.weights_host,
        module.weights_uvm,
        module.weights_placements,
        module.weights_offsets,
        module.weights_tys,
        module.D_offsets,
        module.total_D,
        module.max_int2_D,
        module.max_int4_D,
        module.max_int8_D,
        module.max_float16_D,
        module.max_float32_D,
    )
    call = functools.partial(
        torch.ops.fbgemm.int_nbit_split_embedding_codegen_lookup_function.default,
        *before_ids,
        pooling_mode=int(module.pooling_mode),
        indice_weights=None,
        output_dtype=module.output_dtype,
        row_alignment=module.row_alignment,
    )

    def arguments(request: Request) -> tuple[torch.Tensor, ...]:
        return request.ids, torch.ops.fbgemm.asynchronous_complete_cumsum(request.lengths.long())

    return Variant(call, arguments)
