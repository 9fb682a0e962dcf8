"""ONNX Runtime and OpenVINO as peers, on one thread."""

from functools import partial
from pathlib import Path
from typing import Any

import torch

from ..cache import cached, progress
from ..in_process import Variant, Variants
from ..interfaces import AnyRequest
from . import packages
from .exports import trace
from .traffic import Traffic
from .workloads import Ranker

_OPENVINO_OPTIONS = {
    "INFERENCE_NUM_THREADS": 1,
    "INFERENCE_PRECISION_HINT": "f32",  # The default is bf16, where the processor has it.
    "PERFORMANCE_HINT": "LATENCY",
    "ENABLE_CPU_PINNING": False,  # No other contestant is pinned.
}


def onnx_file(ranker: Ranker) -> Path:
    def make(path: Path) -> None:
        names = [each.name for each in ranker.inputs]
        program = torch.onnx.export(trace(ranker), input_names=names, verbose=False)
        path.write_bytes(program.model_proto.SerializeToString())

    return cached(ranker, f"{packages.activate().name}.onnx", make)


def int8_onnx_file(ranker: Ranker) -> Path:
    """With ONNX Runtime's own dynamic quantization, by output channel."""

    def make(path: Path) -> None:
        model = packages.load("onnx").load(onnx_file(ranker))
        del model.graph.value_info[:]  # They would be stale once weights are transposed.
        quantize = packages.load("onnxruntime.quantization").quantize_dynamic
        quantize(model, path, op_types_to_quantize=["MatMul"], per_channel=True)

    return cached(ranker, f"{packages.activate().name}.int8.onnx", make)


def onnx_runtime(path: Path) -> Variants:
    onnxruntime = packages.load("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def arguments(request: AnyRequest) -> tuple[Any, ...]:
        return None, dict(zip(names, _arrays(request), strict=True))

    return {"from ONNX": Variant(session.run, arguments, _first_array)}


def openvino_folder(ranker: Ranker) -> Path:
    """Holds one model, named after the front end that read it."""

    def make(folder: Path) -> None:
        openvino = packages.load("openvino")
        core = openvino.Core()
        try:
            source, model = "ONNX", core.read_model(onnx_file(ranker))
            core.compile_model(model, "CPU", _OPENVINO_OPTIONS)
        except RuntimeError:
            progress(f"OpenVINO refuses {ranker.name} as ONNX, so it gets the PyTorch module")
            example = Traffic(ranker).draw(4).arguments()
            source, model = "PyTorch", openvino.convert_model(ranker.build(), example_input=example)
        folder.mkdir()
        openvino.save_model(model, folder / f"{source}.xml", compress_to_fp16=False)

    return cached(ranker, f"{packages.activate().name}.openvino", make)


def openvino(folder: Path) -> Variants:
    (path,) = folder.glob("*.xml")
    model = packages.load("openvino").Core().compile_model(path, "CPU", _OPENVINO_OPTIONS)
    infer = partial(model.create_infer_request().infer, share_inputs=True, share_outputs=True)
    return {f"from {path.stem}": Variant(infer, lambda request: (_arrays(request),), _first_array)}


def _arrays(request: AnyRequest) -> list[Any]:
    return [tensor.numpy() for tensor in request.tensors()]


def _first_array(outputs: Any) -> torch.Tensor:
    return torch.tensor(outputs[0])  # A copy, since OpenVINO's next call overwrites it.
