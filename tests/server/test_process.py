"""How the process starts and stops, and where it listens."""

import contextlib
import json
import os
import signal
import socket

import pytest

from busy import ENDLESS, fill_queue, until_it_runs, worker_held
from known_answers import assert_close, fixture
from servers import BIN, FREE_PORTS, Response, eventually, execute
from triton_clients import json_outputs, json_request

DLRM = fixture("dlrm_ir")


def failure(*options, status):
    return execute(BIN / "tools/server", *options, status=status).stderr


def test_it_listens_on_loopback_alone(server):
    assert server.listeners() == {("127.0.0.1", server.http_port), ("127.0.0.1", server.grpc_port)}


def test_it_listens_on_the_given_address(serve):
    server = serve("--host", "127.0.0.2", models=DLRM.file)
    assert server.listeners() == {("127.0.0.2", server.http_port), ("127.0.0.2", server.grpc_port)}


def test_the_workers_follow_the_affinity(serve):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})  # Of this thread, from which the server inherits it.
    try:
        server = serve(models=DLRM.file)
    finally:
        os.sched_setaffinity(0, allowed)
    assert server.wait_for("listening")["workers"] == 1


@pytest.mark.parametrize(
    "options",
    [
        ["--no-such-option"],
        ["--workers", "0"],
        ["--threads", "many"],
        ["--http-port", "65536"],
        ["--max-body", "large"],
        ["--max-body", "257MiB"],
        ["--idle-timeout", "-1"],
    ],
    ids=" ".join,
)
def test_bad_usage_gives_2(options):
    ports = FREE_PORTS[2:] if "--http-port" in options else FREE_PORTS
    assert options[0] in failure("--models", DLRM.file, *ports, *options, status=2)


def test_no_models_give_2():
    assert "--models" in failure(*FREE_PORTS, status=2)


def test_a_missing_folder_gives_1(tmp_path):
    assert "nowhere" in failure("--models", tmp_path / "nowhere", *FREE_PORTS, status=1)


def test_one_file_that_does_not_load_gives_1(tmp_path):
    unsupported = fixture("unsupported_ops_plain")
    assert "round_up" in failure("--models", unsupported.file, *FREE_PORTS, status=1)
    (tmp_path / "settings").write_text('{"bad_id": "skip"}')
    options = "--models", DLRM.file, "--config", tmp_path / "settings", *FREE_PORTS
    assert "bad_id" in failure(*options, status=1)


def test_a_port_that_is_taken_gives_1(server):
    for ports in (server.http_port, 0), (0, server.grpc_port):
        options = "--models", DLRM.file, "--http-port", ports[0], "--grpc-port", ports[1]
        assert str(max(ports)) in failure(*options, status=1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_though_clients_stay_connected(serve, http, grpc, number):
    server = serve("--drain-timeout", 3600, "--idle-timeout", 3600, models=DLRM.file)
    assert all(client.ask("server_metadata") for client in (http(server), grpc(server)))
    server.process.send_signal(number)
    server.wait_for_exit()
    assert server.events("draining")


def test_it_stops_listening_and_answers_what_it_has(folder, serve, grpc, exported, cleanup):
    folder.add("counter", 1, exported["counter"])
    folder.add("dlrm", 1, DLRM, max_waiting=2)
    folder.add("plain", 1, exported["plain"])
    server = serve("--workers", 1, "--drain-timeout", 3600)
    plain = exported["plain"].cases[0]
    body = json.dumps(json_request(plain.inputs)).encode()
    with worker_held(server):
        calls = fill_queue(grpc(server), "dlrm", [DLRM.cases[0].inputs] * 3)
        # The server's "100 Continue" shows that it has this request.
        connection = cleanup.enter_context(contextlib.closing(server.connect()))
        headers = {"Content-Length": len(body), "Expect": "100-continue"}
        connection.request("POST", "/v2/models/plain/infer", None, headers)
        assert connection.sock.recv(1, socket.MSG_PEEK)
        server.process.terminate()
        eventually(lambda: not server.listeners(), "the ports to close")
        connection.send(body)
        assert not any(call.answer.done() for call in calls.values())
    for call in calls.values():
        assert_close(call.answer.result().outputs, DLRM.cases[0].outputs)
    assert_close(json_outputs(Response.read(connection.getresponse()).json()), plain.outputs)
    server.wait_for_exit()


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_an_endless_request_does_not_outlast_the_drain(serve, exported, cleanup, protocol):
    server = serve("--drain-timeout", 1, "--name", "counter", models=exported["counter"].file)
    if protocol == "grpc":
        cleanup.enter_context(worker_held(server))
    else:
        connection = cleanup.enter_context(contextlib.closing(server.connect()))
        with until_it_runs(server):
            connection.request(
                "POST", "/v2/models/counter/infer", json.dumps(json_request(ENDLESS))
            )
    server.process.terminate()
    server.wait_for_exit()
    assert server.process.returncode == 0
