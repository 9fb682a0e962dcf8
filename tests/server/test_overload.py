"""The limits on queues, bodies, connections and idle time."""

import contextlib
import gzip
import json
import select

import pytest
from tritonclient.utils import InferenceServerException

from busy import fill_queue, worker_held
from known_answers import Case, assert_close
from servers import PATIENCE, Response, eventually, is_sanitized
from triton_clients import (
    OVERLOADED,
    TOO_LARGE,
    UNAVAILABLE,
    Grpc,
    has_code,
    json_outputs,
    json_request,
)

INFER = "/v2/models/plain/infer"
LIMIT = 2**16


@pytest.fixture(autouse=True)
def case(folder, exported):
    folder.add("counter", 1, exported["counter"])
    folder.add("plain", 1, exported["plain"])
    return exported["plain"].cases[0]


def grown(case, size):
    """With inputs of nearly that many bytes."""
    copies = size // sum(x.nbytes for x in case.inputs.values())
    return Case(*({name: x.repeat(copies, axis=0) for name, x in xs.items()} for xs in case))


def admits_over_grpc(server):
    with contextlib.closing(Grpc(server)) as client:
        try:
            return client.triton.is_server_live()
        except InferenceServerException as error:
            assert has_code(error, UNAVAILABLE), error
            return False


def test_a_full_queue_refuses_and_recovers(folder, serve, http, grpc, case):
    folder.configure("plain", {"max_waiting": 3})
    server = serve("--workers", 1)
    clients = [http(server), grpc(server)]
    with worker_held(server):
        calls = fill_queue(grpc(server), "plain", [case.inputs] * 4)
        for client in clients:
            client.refusal(OVERLOADED, "plain", case.inputs)
            assert client.triton.is_server_ready()
    for call in calls.values():
        assert_close(call.answer.result().outputs, case.outputs)
    for client in clients:
        assert_close(client.infer("plain", case.inputs).outputs, case.outputs)
    server.wait_for_metric("requests_total", 3, code="RESOURCE_EXHAUSTED")


def test_a_long_body_waits_for_no_worker_to_be_refused(folder, serve, http, grpc, case):
    folder.configure("plain", {"max_waiting": 1})
    server = serve("--workers", 1)
    inputs = grown(case, LIMIT).inputs
    with worker_held(server):
        late = server.request("POST", INFER, json_request(inputs, parameters={"timeout": 1000}))
        assert late.error(504)
        fill_queue(grpc(server), "plain", [case.inputs] * 2)
        http(server).refusal(OVERLOADED, "plain", inputs)


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer takes several times that memory")
def test_the_requests_in_hand_are_bounded(serve, case):
    server, block = serve(), bytes(2**26 - 1)
    with contextlib.ExitStack() as stack:
        uploads = {}
        for _ in range(17):  # Each stalls before its last byte, and together they pass 1 GiB.
            connection = stack.enter_context(contextlib.closing(server.connect()))
            uploads[connection.sock] = connection
            with contextlib.suppress(ConnectionError):
                connection.request("POST", INFER, block, {"Content-Length": len(block) + 1})
        answered, _, _ = select.select(uploads, [], [], PATIENCE)
        assert Response.read(uploads[answered[0]].getresponse()).error(429)

    body = json.dumps(json_request(case.inputs)).encode().ljust(2**26)
    eventually(lambda: server.request("POST", INFER, body).status == 200, "room for a body")


@pytest.mark.parametrize("algorithm", [None, "gzip", "deflate"])
def test_a_body_is_limited_before_and_after_decompression(serve, connect, case, algorithm):
    client = connect(serve("--max-body", "64KiB"))
    option = (
        "request_compression_algorithm" if client.protocol == "http" else "compression_algorithm"
    )
    options = {option: algorithm}
    for size in LIMIT + 1000, 100 * LIMIT:
        client.refusal(TOO_LARGE, "plain", grown(case, size).inputs, **options)
    inputs, expected = grown(case, LIMIT - 1000)
    assert_close(client.infer("plain", inputs, **options).outputs, expected)


def test_the_limit_on_a_body_is_exact(serve, case):
    server = serve("--max-body", LIMIT)
    body = json.dumps(json_request(case.inputs)).encode()
    for form, headers in [
        (bytes, {}),
        (lambda body: iter([body[:100], body[100:]]), {}),
        (gzip.compress, {"Content-Encoding": "gzip"}),
    ]:
        response = server.request("POST", INFER, form(body.ljust(LIMIT)), headers)
        assert_close(json_outputs(response.json()), case.outputs)
        assert server.request("POST", INFER, form(body.ljust(LIMIT + 1)), headers).error(413)
    server.wait_for_metric("requests_total", 3, model="plain", code="RESOURCE_EXHAUSTED")


def test_a_client_that_expects_100_continue_is_spared_a_large_body(serve):
    with contextlib.closing(serve("--max-body", LIMIT).connect()) as connection:
        headers = {"Content-Length": LIMIT + 1, "Expect": "100-continue"}
        connection.request("POST", INFER, None, headers)
        with connection.sock.makefile("rb") as stream:
            assert stream.readline().startswith(b"HTTP/1.1 413 ")


def test_connections_are_limited_for_each_protocol(serve, http, grpc):
    server = serve("--max-connections", 2)
    held = [http(server), http(server), grpc(server), grpc(server)]
    assert all(client.ask("server_metadata") for client in held)
    assert server.request("GET", "/v2").error(429)
    assert not admits_over_grpc(server)
    assert all(client.ask("server_metadata") for client in held)

    held[0].close()
    held[2].close()
    eventually(lambda: server.request("GET", "/v2").status == 200, "room over HTTP")
    eventually(lambda: admits_over_grpc(server), "room over gRPC")


def test_idle_and_slow_connections_are_closed(serve, cleanup):
    server = serve("--idle-timeout", 2)
    silent, slow_headers, slow_body, idle = (
        cleanup.enter_context(contextlib.closing(server.connect())) for _ in range(4)
    )
    slow_headers.send(f"POST {INFER} HTTP/1.1\r\nHost: loc".encode())
    slow_body.request("POST", INFER, b'{"inputs"', {"Content-Length": 100})
    idle.request("GET", "/v2/health/live")
    assert Response.read(idle.getresponse()).json() == {"live": True}

    assert Response.read(slow_body.getresponse()).error(408)
    for connection in silent, slow_headers, idle:
        with connection.sock.makefile("rb") as stream:
            assert stream.read()[:12] in (b"", b"HTTP/1.1 408")


def test_an_idle_connection_over_grpc_gives_up_its_place(serve, grpc):
    server = serve("--idle-timeout", 2, "--max-connections", 1)
    assert grpc(server).ask("server_metadata")

    eventually(lambda: admits_over_grpc(server), "room over gRPC")
