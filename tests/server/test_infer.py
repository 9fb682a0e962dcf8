"""The forms in which tritonclient may give inputs and ask for outputs."""

import numpy as np
import pytest

from known_answers import assert_close, without


@pytest.mark.parametrize(
    "name",
    ["plain", "ranker", "weighted_ir", "variable_stride_ir", "nested_io_ir", "history", "scaled"],
)
def test_scores_are_eagers(client, models, name):
    for inputs, expected in models[name].cases:
        assert_close(client.infer(name, inputs, list(expected)).outputs, expected)


def test_the_answer_names_the_model_its_version_and_the_request(client, models):
    inputs, expected = models["plain"].cases[0]
    answer = client.infer("plain", inputs, model_version="3", request_id='a "b"\n€')
    assert (answer.model, answer.version, answer.id) == ("plain", "3", 'a "b"\n€')
    assert_close(answer.outputs, expected)


def test_only_the_requested_outputs_come_and_in_that_order(client, models):
    inputs, expected = models["plain"].cases[0]
    outputs = client.infer("plain", inputs, ["result.liked", "result.scores"]).outputs
    assert list(outputs) == ["result.liked", "result.scores"]
    assert_close(outputs, without(expected, "result.best"))


def test_inputs_may_come_in_any_order(client, models):
    inputs, expected = models["nested_io_ir"].cases[0]
    assert_close(client.infer("nested_io_ir", dict(reversed(inputs.items()))).outputs, expected)


def test_keys_and_constants_may_be_left_out(client, models):
    inputs, expected = models["nested_io_ir"].cases[0]
    answer = client.infer("nested_io_ir", without(inputs, "batch.features.keys", "top"))
    assert_close(answer.outputs, expected)


def test_keys_may_come_in_another_order(client, models):
    inputs, expected = models["weighted_ir"].cases[0]
    lengths = inputs["features.lengths"].reshape(3, -1)
    ends = lengths.sum(1).cumsum()[:-1]
    backwards = {
        "features.keys": inputs["features.keys"][::-1],
        "features.lengths": lengths[::-1].flatten(),
        "features.values": np.concatenate(np.split(inputs["features.values"], ends)[::-1]),
        "features.weights": np.concatenate(np.split(inputs["features.weights"], ends)[::-1]),
    }
    assert_close(client.infer("weighted_ir", backwards).outputs, expected)


@pytest.mark.parametrize(("name", "jagged"), [("ranker", "features"), ("history", "history")])
def test_offsets_may_stand_for_lengths(client, models, name, jagged):
    inputs, expected = models[name].cases[0]
    offsets = {
        f"{jagged}.offsets": np.cumulative_sum(inputs[f"{jagged}.lengths"], include_initial=True)
    }
    answer = client.infer(name, without(inputs, f"{jagged}.lengths") | offsets)
    assert_close(answer.outputs, expected)


@pytest.mark.parametrize("name", ["dlrm_ir", "int32_ids_ir"])
def test_integers_may_have_any_width(client, models, name):
    inputs, expected = models[name].cases[0]
    for dtype in "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64":
        cast = {key: x.astype(dtype) if x.dtype.kind == "i" else x for key, x in inputs.items()}
        assert_close(client.infer(name, cast).outputs, expected)


@pytest.mark.parametrize("name", ["dlrm_ir", "weighted_ir"])
def test_floats_may_have_any_width(client, models, name):
    inputs, expected = models[name].cases[0]  # Their floats are exact in half precision.
    for dtype in "float16", "float64":
        cast = {key: x.astype(dtype) if x.dtype.kind == "f" else x for key, x in inputs.items()}
        assert_close(client.infer(name, cast).outputs, expected)


def test_floats_that_are_not_finite_come_and_go(client):
    x = np.array([np.inf, -np.inf, np.nan], np.float32)
    outputs = client.infer("scaled", {"x": x, "factor": np.array([2])}, ["result[0]"]).outputs
    assert_close(outputs, {"result[0]": x})


def test_a_squeezed_sample_has_no_axis_as_in_eager(client, models):
    inputs, expected = models["squeezed"].cases[1]
    assert expected["result"].shape == ()
    assert_close(client.infer("squeezed", inputs).outputs, expected)


@pytest.mark.parametrize("algorithm", ["gzip", "deflate"])
def test_compression(client, models, algorithm):
    inputs, expected = models["ranker"].cases[-1]
    names = ["request_compression_algorithm", "response_compression_algorithm"]
    options = dict.fromkeys(
        names if client.protocol == "http" else ["compression_algorithm"], algorithm
    )
    assert_close(client.infer("ranker", inputs, ["result"], **options).outputs, expected)


def test_a_request_may_pass_the_config_s_batch_and_grpc_s_usual_limit(server, connect, models):
    inputs, expected = (
        {name: x.repeat(2**17, axis=0) for name, x in tensors.items()}
        for tensors in models["plain"].cases[0]
    )
    assert min(sum(x.nbytes for x in tensors.values()) for tensors in (inputs, expected)) > 2**22
    assert_close(connect(server).infer("plain", inputs).outputs, expected)
