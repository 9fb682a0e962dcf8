"""Health, metadata, config and the index, as tritonclient reads them."""

import json
from pathlib import Path

import pytest
from tritonclient.utils import InferenceServerException

from known_answers import fixture
from model_folder import damaged
from servers import eventually
from triton_clients import NOT_FOUND, UNAVAILABLE, has_code


def described(tensors, datatype="datatype", shape="shape"):
    return {t["name"]: (t[datatype], [int(size) for size in t.get(shape, [])]) for t in tensors}


def test_health(server, connect):
    triton = connect(server).triton
    assert triton.is_server_live() and triton.is_server_ready()
    assert triton.is_model_ready("plain") and triton.is_model_ready("plain", "3")


def test_what_is_not_served_is_not_ready(server, http):
    triton = http(server).triton
    assert not triton.is_model_ready("plain", "2") and not triton.is_model_ready("nobody")


def test_the_server_offers_only_what_it_has(server, connect):
    metadata = connect(server).ask("server_metadata")
    assert metadata["name"].startswith("regraft") and metadata["version"]
    assert "binary_tensor_data" in metadata["extensions"]
    assert not {"statistics", "classification", "system_shared_memory"} & {*metadata["extensions"]}


@pytest.mark.parametrize("version", ["", "3"])
def test_a_plain_models_metadata(server, connect, version):
    metadata = connect(server).ask("model_metadata", "plain", version)
    assert (metadata["name"], metadata["versions"]) == ("plain", ["3"]) and metadata["platform"]
    assert described(metadata["inputs"]) == {"dense": ("FP32", [-1, 3]), "item": ("INT64", [-1])}
    assert described(metadata["outputs"]) == {
        "result.scores": ("FP32", [-1, 2]),
        "result.best": ("INT64", [-1]),
        "result.liked": ("BOOL", [-1]),
    }


def test_a_keyed_jagged_tensor_is_flat_tensors(server, connect):
    assert described(connect(server).ask("model_metadata", "weighted_ir")["inputs"]) == {
        "features.values": ("INT64", [-1]),
        "features.lengths": ("INT32", [-1]),
        "features.weights": ("FP32", [-1]),
    }


def test_a_number_has_the_shape_1(server, connect):
    metadata = connect(server).ask("model_metadata", "scaled")
    assert described(metadata["inputs"])["factor"] == ("INT64", [1])
    assert described(metadata["outputs"])["result[1]"] == ("INT64", [1])


def test_nested_names_leave_out_constants(server, connect, models):
    metadata = connect(server).ask("model_metadata", "nested_io_ir")
    inputs, outputs = models["nested_io_ir"].cases[0]
    assert set(described(metadata["inputs"])) == set(inputs) - {"top", "batch.features.keys"}
    assert set(described(metadata["outputs"])) == set(outputs)


def test_the_metadata_has_keys_and_widths(server, http):
    metadata = http(server).ask("model_metadata", "nested_io_ir")
    parameters = {t["name"]: t.get("parameters") for t in metadata["inputs"] + metadata["outputs"]}
    assert parameters["batch.features.values"] == {"keys": ["viewed", "user", "bought"]}
    pooled = {"keys": ["user", "bought", "viewed"], "widths": [6, 5, 5]}
    assert parameters["result.parts[0].values"] == pooled


def test_the_config_has_keys_and_widths(server, connect):
    parameters = connect(server).ask("model_config", "nested_io_ir")["parameters"]
    values = {name: json.loads(value["string_value"]) for name, value in parameters.items()}
    assert values["batch.features.keys"] == ["viewed", "user", "bought"]
    assert values["result.parts[0].keys"] == ["user", "bought", "viewed"]
    assert values["result.parts[0].widths"] == [6, 5, 5]


def test_a_config_with_a_batch_leaves_out_that_axis(server, connect):
    config = connect(server).ask("model_config", "plain")
    assert config["name"] == "plain" and config["max_batch_size"] > 0
    assert described(config["input"], "data_type", "dims")["dense"] == ("TYPE_FP32", [3])
    assert described(config["output"], "data_type", "dims")["result.scores"] == ("TYPE_FP32", [2])


def test_a_config_with_jagged_inputs_has_no_batch(server, connect):
    config = connect(server).ask("model_config", "ranker")
    assert config.get("max_batch_size", 0) == 0
    assert described(config["input"], "data_type", "dims")["dense"] == ("TYPE_FP32", [-1, 2])


@pytest.mark.parametrize("method", ["model_metadata", "model_config"])
@pytest.mark.parametrize(("model", "version"), [("nobody", ""), ("plain", "2"), ("plain", "x")])
def test_only_the_served_version_is_described(server, connect, method, model, version):
    with pytest.raises(InferenceServerException, match=model) as caught:
        connect(server).ask(method, model, version)
    assert has_code(caught.value, NOT_FOUND)


def test_the_index_has_what_is_served_and_why_the_rest_is_not(folder, serve, connect, rankers):
    folder.add("ranker", 1, rankers[0])
    folder.write("ranker", 2, {"model.pt2": damaged(rankers[1].file)})
    folder.add("strict", 1, fixture("dlrm_ir_strict"))
    client = connect(serve())
    index = {(entry["name"], entry["version"]): entry for entry in client.index()}
    assert {key: entry["state"] for key, entry in index.items()} == {
        ("ranker", "1"): "READY",
        ("ranker", "2"): "UNAVAILABLE",
        ("strict", "1"): "UNAVAILABLE",
    }
    assert index["ranker", "2"]["reason"] and "strict" in index["strict", "1"]["reason"]
    assert client.triton.is_server_ready() and not client.triton.is_model_ready("strict")
    client.refusal(UNAVAILABLE, "strict", fixture("dlrm_ir").cases[0].inputs)


def test_a_server_is_live_before_it_is_ready(folder, serve, http, grpc):
    server = serve(ready=False)
    clients = [http(server).triton, grpc(server).triton]
    assert all(client.is_server_live() and not client.is_server_ready() for client in clients)
    assert server.request("GET", "/v2/health/ready").status == 503
    folder.add("dlrm", 1, fixture("dlrm_ir"))
    eventually(clients[0].is_server_ready, "readiness")
    assert all(client.is_server_ready() and client.is_model_ready("dlrm") for client in clients)


def test_a_models_version_and_labels(folder, serve, http, connect):
    labelled = Path(__file__).parents[1] / "format/v1_additions/labelled/model.pt2"
    folder.write("ranker", 7, {"model.pt2": labelled.read_bytes()})
    server = serve()
    expected = {"version": "2.1", "label:team": "ads", "label:note": '"é"\nnext'}
    metadata = http(server).ask("model_metadata", "ranker")
    assert (metadata["versions"], metadata["properties"]) == (["7"], expected)
    config = connect(server).ask("model_config", "ranker")
    parameters = config.get("config", config)["parameters"]
    assert {name: entry["string_value"] for name, entry in parameters.items()} == expected
