"""Calls with the kserve SDK, for a process that has not imported `tritonclient.grpc`.

Both register the protocol's messages under the same names. So kserve is imported by the calls, and
other processes may import this module to name them.
"""

import asyncio
from typing import Any

from known_answers import Tensors

DATATYPES = {"float32": "FP32", "int32": "INT32", "int64": "INT64", "object": "BYTES"}


def health(protocol: str, port: int, model: str) -> list[bool]:
    """Whether the server is live, whether it is ready, and whether the model is."""

    async def ask() -> list[bool]:
        url = [f"http://127.0.0.1:{port}"] if protocol == "http" else []
        async with _client(protocol, port) as client:
            return [
                await client.is_server_live(*url),
                await client.is_server_ready(*url),
                await client.is_model_ready(*url, model),
            ]

    return asyncio.run(ask())


def infer(protocol: str, port: int, raw: bool, model: str, inputs: Tensors) -> tuple[str, Any]:
    """The answer's id and outputs, or else the error's code and message."""
    import grpc
    import httpx
    import kserve

    given = []
    for name, tensor in inputs.items():
        given.append(kserve.InferInput(name, list(tensor.shape), DATATYPES[tensor.dtype.name]))
        given[-1].set_data_from_numpy(tensor, binary_data=raw)
    parameters = {"binary_data_output": raw} if protocol == "http" else None
    request = kserve.InferRequest(model, given, request_id="r-1", parameters=parameters)

    async def ask() -> Any:
        async with _client(protocol, port) as client:
            if protocol == "http":
                return await client.infer(f"http://127.0.0.1:{port}", request, model)
            return await client.infer(request)

    try:
        response = asyncio.run(ask())
    except httpx.HTTPStatusError as error:
        return str(error.response.status_code), str(error)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return response.id, {output.name: output.as_numpy() for output in response.outputs}


def _client(protocol: str, port: int) -> Any:
    import kserve

    if protocol == "http":
        return kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
    return kserve.InferenceGRPCClient(f"127.0.0.1:{port}")
