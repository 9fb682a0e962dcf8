"""HTTP as programs other than the two SDKs send it."""

import contextlib
import gzip
import json

import pytest

from known_answers import as_outputs, assert_close
from servers import Response
from triton_clients import json_outputs, json_request

INFER = "/v2/models/plain/infer"


@pytest.fixture
def case(models):
    return models["plain"].cases[0]


def test_json_is_answered_with_json(server, case):
    response = server.request("POST", INFER, json_request(case.inputs))
    assert response.headers["Content-Type"] == "application/json"
    assert_close(json_outputs(response.json()), case.outputs)


def test_data_may_be_nested(server, case):
    request = json_request(case.inputs)
    request["inputs"][0]["data"] = case.inputs["dense"].tolist()
    assert_close(json_outputs(server.request("POST", INFER, request).json()), case.outputs)


def test_a_body_may_come_in_chunks(server, case):
    body = json.dumps(json_request(case.inputs)).encode()
    response = server.request("POST", INFER, iter([body[:10], body[10:]]))
    assert_close(json_outputs(response.json()), case.outputs)


def test_a_query_is_no_part_of_the_route(server):
    assert server.request("GET", "/v2/health/ready?probe=1").json() == {"ready": True}


def test_a_client_that_asks_for_the_connection_to_close_can_read_to_its_end(server):
    with contextlib.closing(server.connect()) as connection:
        connection.sock.settimeout(30)  # Well within the idle timeout.
        connection.send(
            b"GET http://localhost/v2/health/live HTTP/1.0\r\nConnection: close\r\n\r\n"
        )
        with connection.sock.makefile("rb") as stream:
            assert stream.read().endswith(b'{"live": true}')


def test_a_client_that_expects_100_continue_gets_it(server, case):
    body = json.dumps(json_request(case.inputs)).encode()
    with contextlib.closing(server.connect()) as connection:
        connection.request(
            "POST", INFER, None, {"Content-Length": len(body), "Expect": "100-continue"}
        )
        with connection.sock.makefile("rb", buffering=0) as stream:
            assert stream.readline().startswith(b"HTTP/1.1 100 ") and stream.readline() == b"\r\n"
        connection.send(body)
        assert_close(json_outputs(Response.read(connection.getresponse()).json()), case.outputs)


@pytest.mark.parametrize("route", ["infer", "run"])
@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b"{}", b'{"inputs": 7}', b"\xff\xfe{\0"]
)
def test_a_body_that_is_no_request(server, route, body):
    assert server.request("POST", f"/v2/models/plain/{route}", body).error(400)


@pytest.mark.parametrize(
    "fields",
    [
        {"datatype": "FLOAT"},
        {"shape": [4, 2]},
        {"shape": [-4, -3]},
        {"shape": [2**62, 2**62]},
        {"shape": "4x3"},
        {"data": [0.5]},
        {"data": [None] * 12},
        {"data": None, "parameters": {"binary_data_size": 48}},
    ],
    ids=str,
)
def test_a_malformed_tensor_is_named(server, case, fields):
    request = json_request(case.inputs)
    request["inputs"][0] = {k: v for k, v in (request["inputs"][0] | fields).items() if v}
    assert "dense" in server.request("POST", INFER, request).error(400)


def test_an_input_that_is_given_twice(server, case):
    request = json_request(case.inputs)
    request["inputs"].append(request["inputs"][0])
    assert "dense" in server.request("POST", INFER, request).error(400)


@pytest.mark.parametrize("length", ["100000", "-1", "many"])
def test_a_wrong_length_of_the_json(server, case, length):
    headers = {"Inference-Header-Content-Length": length}
    response = server.request("POST", INFER, json_request(case.inputs), headers)
    assert "Inference-Header-Content-Length" in response.error(400)


def test_compression_that_is_cut_short_false_or_unknown(server, case):
    body = json.dumps(json_request(case.inputs)).encode()
    for sent, encoding, status in [
        (gzip.compress(body)[:-12], "gzip", 400),
        (body, "gzip", 400),
        (body, "deflate", 400),
        (body, "br", 415),
    ]:
        assert server.request("POST", INFER, sent, {"Content-Encoding": encoding}).error(status)


@pytest.mark.parametrize("path", ["/", "/v1/models/plain", "/v2/models", "/v2/models/plain/more"])
def test_an_unknown_route(server, path):
    assert server.request("GET", path).error(404)


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", INFER), ("PUT", INFER), ("DELETE", "/v2/models/plain"), ("POST", "/metrics")],
)
def test_another_method(server, method, path):
    assert server.request(method, path).error(405)


def test_run_takes_a_version_and_compression(server, models, case):
    body = gzip.compress(json.dumps(models["plain"].lines("requests")[0], indent=2).encode())
    path = "/v2/models/plain/versions/3/run"
    response = server.request("POST", path, body, {"Content-Encoding": "gzip"})
    assert response.headers["Regraft-Model-Version"] == "3"
    assert_close(as_outputs(response.json()), case.outputs)
