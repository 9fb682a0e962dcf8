"""The events of the log. That each line is JSON is checked whenever a server stops."""

from datetime import datetime

from known_answers import fixture, with_id
from triton_clients import INVALID


def test_a_servers_life(serve, http, rankers):
    server = serve("--workers", 3, "--threads", 2, "--name", "ranker", models=rankers[0].file)
    inputs = rankers[0].cases[0].inputs
    http(server).infer("ranker", inputs)
    http(server).refusal(INVALID, "ranker", with_id(inputs, 0, 999))
    server.process.terminate()
    server.wait_for_exit()

    events = [event for event in server.events() if event["event"] != "unloaded"]
    assert [e["event"] for e in events] == ["listening", "loaded", "ready", "draining", "stopped"]
    assert all(datetime.fromisoformat(event["time"]).tzinfo for event in events)
    listening, loaded = events[:2]
    assert (listening["host"], listening["workers"], listening["threads"]) == ("127.0.0.1", 3, 2)
    assert (loaded["model"], str(loaded["version"])) == ("ranker", "1")
    assert isinstance(loaded["seconds"], float) and loaded["checksums"] and loaded["batching"]
    assert loaded["requests"] == 3  # The example, its first sample and its first half.


def test_a_load_tells_what_keeps_requests_apart(serve):
    server = serve(models=fixture("listwise_ir_static").file)
    assert "softmax" in server.wait_for("loaded")["batching"]


def test_a_models_warnings_are_logged(serve):
    server = serve(models=fixture("left_training_plain").file)
    warnings = server.events("warning", model="model", version=1)
    assert any("training" in warning["message"] for warning in warnings)
