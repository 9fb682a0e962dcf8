"""Every committed fixture, on one server, by each route that scores."""

from known_answers import FIXTURES, Model, as_inputs, as_outputs, assert_close
from triton_clients import INVALID


def structure(answer):
    """An answer in JSON without its numbers."""
    match answer:
        case dict():
            return [(key, structure(item)) for key, item in answer.items() if key != "data"]
        case list():
            return [structure(item) for item in answer]
    return None if isinstance(answer, float) else answer


def assert_serves(server, clients, name, model):
    run, tolerance = f"/v2/models/{name}/run", model.about["tolerance"]
    for request, expected in zip(model.lines("requests"), model.lines("expected"), strict=True):
        answer = server.request("POST", run, request).json()
        assert structure(answer) == structure(expected)
        assert_close(as_outputs(answer), as_outputs(expected), tolerance)
    for client in clients:
        for inputs, outputs in model.cases:
            assert_close(client.infer(name, inputs).outputs, outputs, tolerance)
    if (model.folder / "bad.jsonl").exists():
        (request,) = model.lines("bad")
        message = server.request("POST", run, request).error(400)
        assert all(c.refusal(INVALID, name, as_inputs(request)) == message for c in clients)


def test_each_fixture_is_served_or_refused_as_it_says(folder, serve, http, grpc, subtests):
    fixtures = {path.name: Model(path) for path in sorted(FIXTURES.iterdir())}
    for name, model in fixtures.items():
        folder.add(name, 1, model)
        if (model.folder / "tables.safetensors").exists():
            folder.configure(name, {"weights": "tables.safetensors"})
    server = serve()
    clients = [http(server), grpc(server)]
    for name, model in fixtures.items():
        with subtests.test(name):
            refusals = [event["message"] for event in server.events("refused", model=name)]
            if model.about["refusal"]:
                assert len(refusals) == 1 and model.about["refusal"] in refusals[0]
            else:
                assert not refusals
                assert_serves(server, clients, name, model)
