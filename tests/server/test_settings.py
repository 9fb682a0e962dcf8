"""A model's config.json: as people save it, with their mistakes, and as it changes."""

import codecs

import numpy as np

from known_answers import as_inputs, as_outputs, assert_close, fixture
from triton_clients import INVALID, TOO_LARGE

SKIP = '{\n  "bad_ids": "skip"\n}\n'

SAVED = {
    "plain": SKIP.encode(),
    "crlf": SKIP.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + SKIP.replace("\n", "\r\n").encode(),
}

# The file, and what the message must hold.
WRONG = {
    "utf16": (SKIP.encode("utf-16"), "UTF-"),
    "utf16_big_endian": (codecs.BOM_UTF16_BE + SKIP.encode("utf-16-be"), "UTF-"),
    "trailing_comma": (b'{"bad_ids": "skip",}', "JSON"),
    "comment": (b'// Lenient\n{"bad_ids": "skip"}', "JSON"),
    "single_quotes": (b"{'bad_ids': 'skip'}", "JSON"),
    "empty": (b"", "empty"),
    "array": (b"[]", "object"),
    "unknown_field": (b'{"bad_id": "skip"}', "bad_id"),
    "unknown_choice": (b'{"bad_ids": "ignore"}', "skip"),
    "quoted_number": (b'{"max_waiting": "8"}', "max_waiting"),
    "negative_number": (b'{"max_joined_samples": -1}', "max_joined_samples"),
    "size_with_a_unit": (b'{"max_overlay": "1GiB"}', "max_overlay"),
    "number_for_a_list": (b'{"shared": 7}', "shared"),
}


def with_a_bad_tag(inputs):
    """One more id in the last bag, so that skipping it leaves the scores as they were."""
    lengths = inputs["features.lengths"].copy()
    lengths[-1] += 1
    values = np.append(inputs["features.values"], 999)
    return inputs | {"features.values": values, "features.lengths": lengths}


def test_a_byte_order_mark_and_crlf_are_fine(folder, serve, http, rankers):
    for name, content in SAVED.items():
        folder.add(name, 1, rankers[0])
        folder.configure(name, content)
    client = http(serve())
    inputs, expected = rankers[0].cases[0]
    for name in SAVED:
        assert_close(client.infer(name, with_a_bad_tag(inputs)).outputs, expected)


def test_a_mistake_is_named_and_refuses_only_its_model(folder, serve, http, subtests):
    folder.add("good", 1, fixture("dlrm_ir"))
    for name, (content, _) in WRONG.items():
        folder.add(name, 1, fixture("dlrm_ir"))
        folder.configure(name, content)
    client = http(server := serve())
    reasons = {entry["name"]: entry.get("reason") for entry in client.index()}
    assert client.triton.is_model_ready("good")
    for name, (_, named) in WRONG.items():
        with subtests.test(name):
            (event,) = server.events("refused", model=name)
            assert "config.json" in event["message"]
            assert named in event["message"].partition("config.json")[2]
            assert reasons[name] == event["message"] and not client.triton.is_model_ready(name)


def test_a_change_applies_and_a_mistake_keeps_what_was(folder, serve, http, rankers):
    folder.add("ranker", 1, rankers[0])
    client = http(server := serve())
    inputs, expected = rankers[0].cases[0]
    assert "999" in client.refusal(INVALID, "ranker", with_a_bad_tag(inputs))

    folder.configure("ranker", {"bad_ids": "skip"})
    server.wait_for("unloaded", model="ranker")
    assert_close(client.infer("ranker", with_a_bad_tag(inputs)).outputs, expected)

    folder.configure("ranker", b'{"bad_ids": "error",}')
    server.wait_for("refused", model="ranker")
    assert_close(client.infer("ranker", with_a_bad_tag(inputs)).outputs, expected)

    (folder.path / "ranker/config.json").unlink()
    server.wait_for("unloaded", 2, model="ranker")
    assert "999" in client.refusal(INVALID, "ranker", with_a_bad_tag(inputs))


def test_an_input_is_given_once_only_if_it_is_shared(folder, serve, connect, exported):
    folder.add("shared", 1, exported["plain"], shared=["dense"])
    folder.add("strict", 1, exported["plain"])
    client = connect(serve())
    inputs, expected = exported["plain"].cases[1]
    inputs = inputs | {"item": inputs["item"].repeat(5)}
    expected = {name: x.repeat(5, axis=0) for name, x in expected.items()}
    assert_close(client.infer("shared", inputs).outputs, expected)
    client.refusal(INVALID, "strict", inputs)


def test_a_fixed_batch_is_padded(folder, serve, connect):
    model = fixture("dlrm_ir_static")
    folder.add("padded", 1, model, pad=True)
    (request,), (expected,) = model.lines("smaller"), model.lines("smaller_expected")
    assert_close(connect(serve()).infer("padded", as_inputs(request)).outputs, as_outputs(expected))


def test_a_request_past_the_models_memory(folder, serve, connect, exported):
    folder.add("plain", 1, exported["plain"], max_request_memory=2**16)
    client = connect(serve())
    inputs, expected = exported["plain"].cases[0]
    large = {name: x.repeat(2**13, axis=0) for name, x in inputs.items()}
    assert "max_request_memory" in client.refusal(TOO_LARGE, "plain", large)
    assert_close(client.infer("plain", inputs).outputs, expected)
