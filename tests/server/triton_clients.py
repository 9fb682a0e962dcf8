"""tritonclient's two clients, with one way to call both."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from known_answers import Tensors
from servers import PATIENCE, Server


class Answer(NamedTuple):
    model: str
    version: str
    id: str
    outputs: Tensors


class Client:
    """`triton` is the client itself, which over HTTP belongs to the thread that made it."""

    protocol: str
    triton: Any

    def infer(
        self, model: str, inputs: Tensors, outputs: Sequence[str] = (), **options: Any
    ) -> Answer:
        raise NotImplementedError

    def ask(self, method: str, *arguments: str) -> Any:
        """The result of one of the client's `get_` methods, as JSON."""
        raise NotImplementedError

    def index(self) -> list[dict[str, str]]:
        raise NotImplementedError

    def refusal(
        self, code: tuple[int, str], model: str, inputs: Tensors, *outputs: str, **options: Any
    ) -> str:
        """The message for a request that must fail with this code."""
        try:
            answer = self.infer(model, inputs, outputs, **options)
        except InferenceServerException as error:
            assert has_code(error, code), f"expected {code}, got {error}"
            return error.message()
        raise AssertionError(f"expected {code}, got {answer}")

    def close(self) -> None:
        self.triton.close()


class Http(Client):
    protocol = "http"

    def __init__(self, server: Server, binary: bool = True) -> None:
        self._binary = binary
        self.triton = tritonclient.http.InferenceServerClient(
            f"127.0.0.1:{server.http_port}", connection_timeout=PATIENCE, network_timeout=PATIENCE
        )

    def infer(
        self, model: str, inputs: Tensors, outputs: Sequence[str] = (), **options: Any
    ) -> Answer:
        given = [
            _input(tritonclient.http, name, tensor, binary_data=self._binary)
            for name, tensor in inputs.items()
        ]
        wanted = [tritonclient.http.InferRequestedOutput(name, self._binary) for name in outputs]
        result = self.triton.infer(model, given, outputs=wanted, **options)
        body = result.get_response()
        tensors = {output["name"]: result.as_numpy(output["name"]) for output in body["outputs"]}
        return Answer(body["model_name"], body["model_version"], body.get("id", ""), tensors)

    def ask(self, method: str, *arguments: str) -> Any:
        return getattr(self.triton, f"get_{method}")(*arguments)

    def index(self) -> list[dict[str, str]]:
        return self.ask("model_repository_index")


class Grpc(Client):
    protocol = "grpc"

    def __init__(self, server: Server) -> None:
        self.triton = tritonclient.grpc.InferenceServerClient(
            f"127.0.0.1:{server.grpc_port}",
            channel_args=[
                ("grpc.max_receive_message_length", -1),
                ("grpc.use_local_subchannel_pool", 1),  # A connection of its own.
            ],
        )

    def infer(
        self, model: str, inputs: Tensors, outputs: Sequence[str] = (), **options: Any
    ) -> Answer:
        return self.start(model, inputs, outputs, **options).answer.result()

    def start(
        self, model: str, inputs: Tensors, outputs: Sequence[str] = (), **options: Any
    ) -> "Call":
        answer: Future[Answer] = Future()

        def finish(result: Any, error: Exception | None) -> None:
            try:
                if error:
                    raise error
                body = result.get_response()
                tensors = {output.name: result.as_numpy(output.name) for output in body.outputs}
                answer.set_result(Answer(body.model_name, body.model_version, body.id, tensors))
            except Exception as failure:
                answer.set_exception(failure)

        given = [_input(tritonclient.grpc, name, tensor) for name, tensor in inputs.items()]
        wanted = [tritonclient.grpc.InferRequestedOutput(name) for name in outputs]
        options.setdefault("client_timeout", 2 * PATIENCE)
        return Call(
            answer, self.triton.async_infer(model, given, finish, outputs=wanted, **options)
        )

    def ask(self, method: str, *arguments: str) -> Any:
        call = getattr(self.triton, f"get_{method}")
        body = call(*arguments, as_json=True, client_timeout=PATIENCE)
        return body.get("config", body)

    def index(self) -> list[dict[str, str]]:
        return self.ask("model_repository_index").get("models", [])


class Call(NamedTuple):
    """A call over gRPC that is under way."""

    answer: Future[Answer]
    context: Any


# HTTP's status, and gRPC's code.
INVALID = 400, "INVALID_ARGUMENT"
NOT_FOUND = 404, "NOT_FOUND"
TOO_LARGE = 413, "RESOURCE_EXHAUSTED"
OVERLOADED = 429, "RESOURCE_EXHAUSTED"
UNSUPPORTED = 501, "UNIMPLEMENTED"
UNAVAILABLE = 503, "UNAVAILABLE"
LATE = 504, "DEADLINE_EXCEEDED"


def has_code(error: BaseException | None, code: tuple[int, str]) -> bool:
    statuses = str(code[0]), f"StatusCode.{code[1]}"
    return isinstance(error, InferenceServerException) and error.status() in statuses


def json_request(inputs: Tensors, **fields: Any) -> dict[str, Any]:
    """The body of a request over HTTP, for a test that sends its own bytes."""
    tensors = [
        {
            "name": name,
            "datatype": np_to_triton_dtype(tensor.dtype),
            "shape": list(tensor.shape),
            "data": tensor.flatten().tolist(),
        }
        for name, tensor in inputs.items()
    ]
    return {"inputs": tensors, **fields}


def json_outputs(body: dict[str, Any]) -> Tensors:
    dtypes = {"FP32": np.float32, "INT64": np.int64, "BOOL": np.bool_}
    return {
        output["name"]: np.array(output["data"], dtypes[output["datatype"]]).reshape(
            output["shape"]
        )
        for output in body["outputs"]
    }


def _input(module: Any, name: str, tensor: np.ndarray, **options: bool) -> Any:
    given = module.InferInput(name, list(tensor.shape), np_to_triton_dtype(tensor.dtype))
    return given.set_data_from_numpy(tensor, **options)
