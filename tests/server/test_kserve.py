"""The kserve SDK over REST and gRPC, with raw tensors and with typed ones."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

import kserve_clients
from known_answers import assert_close, with_id


@pytest.fixture(scope="session")
def process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


@pytest.fixture(params=["http", "grpc"])
def call(request, process, server):
    port = server.http_port if request.param == "http" else server.grpc_port
    return lambda function, *more: process.submit(function, request.param, port, *more).result()


def test_health(call):
    assert call(kserve_clients.health, "plain") == [True, True, True]


@pytest.mark.parametrize("raw", [True, False])
def test_scores_are_eagers(call, models, raw):
    for name in "plain", "ranker", "weighted_ir", "nested_io_ir":
        for inputs, expected in models[name].cases:
            request_id, outputs = call(kserve_clients.infer, raw, name, inputs)
            assert request_id == "r-1", outputs
            assert_close(outputs, expected)


def test_errors_have_their_code_and_message(call, models):
    inputs = models["ranker"].cases[0].inputs
    code, message = call(kserve_clients.infer, False, "ranker", with_id(inputs, 0, 987654))
    assert code in ("400", "INVALID_ARGUMENT") and "987654" in message
    code, message = call(kserve_clients.infer, False, "nobody", inputs)
    assert code in ("404", "NOT_FOUND") and "nobody" in message
