"""The model that Triton's Python backend loads, in a Python of its own, beside `model.onnx`."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

sys.path.append(os.environ["PYTHONPATH"])  # The backend starts Python in isolated mode.
np = importlib.import_module("numpy")
onnxruntime = importlib.import_module("onnxruntime")
backend = importlib.import_module("triton_python_backend_utils")


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        path = Path(__file__).with_name("model.onnx")
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._names = [each.name for each in self._session.get_inputs()]

    def execute(self, requests: list[Any]) -> list[Any]:
        """Runs all the requests as one batch. Without dynamic batching there is only one."""
        inputs = {}
        for name in self._names:
            parts = [backend.get_input_tensor_by_name(each, name).as_numpy() for each in requests]
            inputs[name] = np.concatenate(parts) if len(parts) > 1 else parts[0]
        (scores,) = self._session.run(None, inputs)

        responses, first = [], 0
        for part in parts:
            result = backend.Tensor("result", scores[first : first + len(part)])
            responses.append(backend.InferenceResponse([result]))
            first += len(part)
        return responses
