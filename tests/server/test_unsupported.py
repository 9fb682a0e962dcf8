"""No route changes anything, and what is not supported says so."""

import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from known_answers import assert_close
from triton_clients import NOT_FOUND, UNSUPPORTED, has_code

CALLS = {
    "load": lambda triton: triton.load_model("plain", config='{"max_batch_size": 1}'),
    "load_a_new_name": lambda triton: triton.load_model("other"),
    "unload": lambda triton: triton.unload_model("plain"),
    "statistics": lambda triton: triton.get_inference_statistics("plain"),
    "log_settings": lambda triton: triton.update_log_settings({"log_verbose_level": 1}),
    "shared_memory": lambda triton: triton.register_system_shared_memory("region", "/none", 8),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_call_is_refused_and_changes_nothing(server, connect, models, call):
    client = connect(server)
    index = client.index()
    with pytest.raises(InferenceServerException) as caught:
        CALLS[call](client.triton)
    assert has_code(caught.value, UNSUPPORTED) or has_code(caught.value, NOT_FOUND)
    inputs, expected = models["plain"].cases[0]
    assert_close(client.infer("plain", inputs).outputs, expected)
    assert client.index() == index
    assert len(server.events("loaded")) == len(models) and not server.events("unloaded")


@pytest.mark.parametrize("wish", ["classification", "shared_memory"])
def test_a_wish_for_an_output_is_not_ignored(server, connect, models, wish):
    client = connect(server)
    module = getattr(tritonclient, client.protocol)
    inputs = [
        module.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in models["plain"].cases[0].inputs.items()
    ]
    output = module.InferRequestedOutput("result.scores", class_count=int(wish == "classification"))
    if wish == "shared_memory":
        output.set_shared_memory("region", 32)
    with pytest.raises(InferenceServerException) as caught:
        client.triton.infer("plain", inputs, outputs=[output])
    assert has_code(caught.value, UNSUPPORTED), caught.value


def test_a_models_name_is_no_path(server, grpc, models):
    inputs = models["plain"].cases[0].inputs
    for name in "plain/3", "../models/plain", str(models["plain"].file):
        assert name in grpc(server).refusal(NOT_FOUND, name, inputs)
