"""Each mistake gets its code, and a message that says where it is."""

import numpy as np
import pytest

from known_answers import assert_close, with_id, without
from triton_clients import INVALID, NOT_FOUND


def changed(name, change):
    return lambda inputs: inputs | {name: change(inputs[name])}


# What is done to a good request for the ranker, and what the message must hold.
MISTAKES = {
    "id_past_the_table": (lambda inputs: with_id(inputs, 0, 987654), "987654"),
    "negative_id": (lambda inputs: with_id(inputs, -1, -7), "tags"),
    "missing_tensor": (lambda inputs: without(inputs, "dense"), "dense"),
    "missing_lengths": (lambda inputs: without(inputs, "features.lengths"), "features"),
    "unknown_input": (lambda inputs: inputs | {"dens": inputs["dense"]}, "'dens'"),
    "wrong_width": (changed("dense", lambda x: x[:, :1]), "dense"),
    "wrong_rank": (changed("dense", np.ravel), "dense"),
    "other_batch": (changed("dense", lambda x: x[:2]), "dense"),
    "text_for_floats": (changed("dense", lambda x: x.astype(str).astype(object)), "dense"),
    "fractions_for_ids": (changed("features.values", lambda x: x + 0.5), "features"),
    "too_few_ids": (changed("features.values", lambda x: x[:-1]), "features"),
    "lengths_of_no_batch": (changed("features.lengths", lambda x: np.append(x, 0)), "features"),
    "negative_length": (changed("features.lengths", np.negative), "features"),
    "unknown_key": (changed("features.keys", lambda x: np.append(x[:2], "tag")), "tags"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_and_the_connection_lives(client, models, mistake):
    spoil, named = MISTAKES[mistake]
    inputs, expected = models["ranker"].cases[0]
    assert named in client.refusal(INVALID, "ranker", spoil(inputs))
    assert_close(client.infer("ranker", inputs).outputs, expected)


def test_an_id_is_not_cut_to_the_models_width(client, models):
    inputs = models["int32_ids_ir"].cases[0].inputs
    assert "features" in client.refusal(INVALID, "int32_ids_ir", with_id(inputs, 0, 2**32 + 1))


def test_a_constant_must_have_its_value(client, models):
    inputs = models["nested_io_ir"].cases[0].inputs
    assert "top" in client.refusal(INVALID, "nested_io_ir", inputs | {"top": np.array([3])})


def test_weights_must_be_given(client, models):
    inputs = without(models["weighted_ir"].cases[0].inputs, "features.weights")
    assert "weights" in client.refusal(INVALID, "weighted_ir", inputs)


def test_an_unknown_output(client, models):
    inputs = models["plain"].cases[0].inputs
    assert "result.logits" in client.refusal(INVALID, "plain", inputs, "result.logits")


def test_an_unknown_model_or_version(client, models):
    inputs = models["plain"].cases[0].inputs
    assert "nobody" in client.refusal(NOT_FOUND, "nobody", inputs)
    assert "plain" in client.refusal(NOT_FOUND, "plain", inputs, model_version="2")
