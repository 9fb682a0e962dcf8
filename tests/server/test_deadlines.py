"""Deadlines and cancellation. With one worker, a later answer shows that a run has stopped."""

import contextlib
import json

import pytest

from busy import ENDLESS, fill_queue, until_it_runs, worker_held
from known_answers import assert_close
from servers import eventually
from triton_clients import LATE, OVERLOADED, has_code, json_request


@pytest.fixture
def server(folder, serve, exported):
    folder.add("counter", 1, exported["counter"], max_waiting=2)
    return serve("--workers", 1)


@pytest.fixture
def case(exported):
    return exported["counter"].cases[0]


def test_the_parameter_timeout_stops_a_run(server, connect, case):
    client = connect(server)
    client.refusal(LATE, "counter", ENDLESS, timeout=200_000)
    assert_close(client.infer("counter", case.inputs, timeout=10**9).outputs, case.outputs)
    server.wait_for_metric("requests_total", 1, code="DEADLINE_EXCEEDED", protocol=client.protocol)


def test_grpc_s_own_deadline_stops_a_run(server, grpc, case):
    client = grpc(server)
    assert client.triton.is_server_live()
    client.refusal(LATE, "counter", ENDLESS, client_timeout=0.5)
    assert_close(client.infer("counter", case.inputs).outputs, case.outputs)


def test_a_deadline_passes_in_the_queue_too(server, connect, case):
    client = connect(server)
    with worker_held(server) as held:
        for _ in range(3):  # More than the queue holds.
            client.refusal(LATE, "counter", case.inputs, timeout=20_000)
        assert not held.answer.done()


def test_cancelling_a_call_stops_its_run(server, grpc, case):
    with worker_held(server) as held:
        held.context.cancel()
        assert_close(grpc(server).infer("counter", case.inputs).outputs, case.outputs)
    server.wait_for_metric("requests_total", 1, code="CANCELLED", protocol="grpc")


def test_a_cancelled_call_leaves_the_queue(server, grpc, case):
    client = grpc(server)

    def has_room():
        error = client.start("counter", case.inputs, timeout=20_000).answer.exception()
        assert has_code(error, LATE) or has_code(error, OVERLOADED), error
        return has_code(error, LATE)

    with worker_held(server):
        for call in fill_queue(client, "counter", [ENDLESS] * 3).values():
            call.context.cancel()
        eventually(has_room, "room in the queue")
    server.wait_for_metric("requests_total", 3, code="CANCELLED")
    assert_close(client.infer("counter", case.inputs).outputs, case.outputs)


@pytest.mark.parametrize(
    ("route", "body"), [("infer", json_request(ENDLESS)), ("run", {"steps": [2**62]})]
)
def test_closing_a_connection_stops_its_run(server, http, case, route, body):
    with contextlib.closing(server.connect()) as connection, until_it_runs(server):
        connection.request("POST", f"/v2/models/counter/{route}", json.dumps(body))
    assert_close(http(server).infer("counter", case.inputs).outputs, case.outputs)
    server.wait_for_metric("requests_total", 1, code="CANCELLED", protocol="http")
    assert not server.events("failed")
