"""Names with quotes, newlines, spaces and more than ASCII stay text wherever they show."""

import json

import numpy as np

from known_answers import assert_close, with_id
from triton_clients import INVALID, NOT_FOUND

ODD = 'a "b"\n\\ é€'  # As in served_models.py.
NAMES = [ODD, "100% {a}+b?c#d", "versions", "%41"]


def test_a_models_name(folder, serve, connect, rankers):
    for name in NAMES:
        folder.add(name, 1, rankers[0])
    client = connect(server := serve())
    inputs, expected = rankers[0].cases[0]
    assert sorted(entry["name"] for entry in client.index()) == sorted(NAMES)
    for name in NAMES:
        answer = client.infer(name, inputs)
        assert answer.model == name
        assert_close(answer.outputs, expected)
        assert client.ask("model_metadata", name)["name"] == name
        assert client.ask("model_config", name)["name"] == name
        assert server.events("loaded", model=name)
        server.wait_for_metric("requests_total", 1, model=name, code="OK")


def test_a_folder_whose_name_is_not_utf8_breaks_nothing(folder, serve, connect, rankers):
    folder.add("ranker", 1, rankers[0])
    folder.add(b"caf\xe9".decode(errors="surrogateescape"), 1, rankers[0])
    client = connect(server := serve())
    assert "ranker" in [entry["name"] for entry in client.index()]
    assert server.metric("version_loaded", model="ranker") == 1


def test_the_names_of_tensors_and_keys(client, models):
    inputs, expected = models["odd_names"].cases[0]
    assert_close(client.infer("odd_names", inputs, [f"result.{ODD}"]).outputs, expected)
    assert f"given.{ODD}" in [
        t["name"] for t in client.ask("model_metadata", "odd_names")["inputs"]
    ]
    keys = client.ask("model_config", "odd_names")["parameters"]["features.keys"]
    assert json.loads(keys["string_value"]) == ["user", ODD, "tags"]


def test_names_in_messages(client, models):
    inputs = models["odd_names"].cases[0].inputs
    assert "é€" in client.refusal(INVALID, "odd_names", with_id(inputs, 3, 999))
    assert "é€" in client.refusal(INVALID, "odd_names", inputs | {ODD: np.zeros(1)})
    assert "é€" in client.refusal(NOT_FOUND, ODD, inputs)


def test_bytes_that_are_not_utf8_in_a_request(server, connect, models):
    inputs = models["ranker"].cases[0].inputs
    keys = np.array([b"user", b"\xff\xfe", b"\xff\xfe"], object)
    assert "features" in connect(server).refusal(
        INVALID, "ranker", inputs | {"features.keys": keys}
    )
    assert server.request("GET", "/v2/models/caf%E9").error(404)


def test_a_long_name_does_not_hide_the_error(server, connect, models):
    """gRPC sends a message as metadata, of which clients take only a few kilobytes."""
    inputs = models["plain"].cases[0].inputs | {"é" * 20_000: np.zeros(1)}
    assert "é" in connect(server).refusal(INVALID, "plain", inputs)
