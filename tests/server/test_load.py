"""Many clients, some of them wrong, while versions come and go."""

from busy import ENDLESS
from known_answers import with_id
from model_folder import damaged
from servers import eventually, is_sanitized
from traffic import traffic_to
from triton_clients import INVALID, LATE, Grpc, Http

CONNECTIONS = 12  # With good requests, for each protocol.


def test_every_answer_is_right_while_versions_change(folder, serve, exported):
    def weights_of(version):
        return exported[f"large_{version % 3}"]

    inputs = weights_of(1).cases[0].inputs
    model_bytes = weights_of(1).file.stat().st_size
    folder.add("counter", 1, exported["counter"])
    folder.add("ranker", 1, weights_of(1))
    server = serve("--workers", 2)

    def make_mistakes(client, turn):
        bad_id = 1_000_000 + turn
        assert str(bad_id) in client.refusal(INVALID, "ranker", with_id(inputs, 0, bad_id))
        assert "dense" in client.refusal(INVALID, "ranker", inputs | {"dense": inputs["dense"].T})
        assert server.request("POST", "/v2/models/ranker/infer", b'{"inputs": [{').error(400)
        traffic.count("mistakes")

    def hold_a_worker(client, _):
        """So that requests wait together, however fast the machine is."""
        client.refusal(LATE, "counter", ENDLESS, timeout=30_000)

    def roll_out(version, previous):
        folder.add("ranker", version, weights_of(version))
        traffic.wait_for_answers(version)
        server.wait_for("unloaded", model="ranker", version=previous)

    with traffic_to(server) as traffic:
        for kind in Http, Grpc:
            for _ in range(CONNECTIONS):
                traffic.add(kind, traffic.scoring(weights_of), pause=0.03)
            traffic.add(kind, make_mistakes)
            traffic.add(kind, hold_a_worker, pause=0.03)
        traffic.wait_for_answers(1, count=300)
        with_one_version = server.resident_bytes()
        roll_out(2, previous=1)
        roll_out(3, previous=2)

        folder.write("ranker", 4, {"model.pt2": damaged(weights_of(4).file)})
        server.wait_for("refused", model="ranker", version=4)
        whole = weights_of(5).file.read_bytes()
        half = folder.write("ranker", 5, {"model.pt2": whole[: len(whole) // 2]})
        server.wait_for("refused", model="ranker", version=5)
        traffic.wait_for_answers(3)
        with half.open("ab") as file:
            file.write(whole[len(whole) // 2 :])
        traffic.wait_for_answers(5)
        roll_out(6, previous=5)
        traffic.wait_for_answers(6, count=300)

        if not is_sanitized():
            limit = with_one_version + model_bytes // 2
            eventually(lambda: server.resident_bytes() < limit, "the memory to be returned")

    counts = traffic.counts()
    mistakes = counts.pop(("mistakes",))
    assert {version for _, version in counts} == {1, 2, 3, 5, 6}
    server.wait_for_metric("requests_total", counts.total(), model="ranker", code="OK")
    server.wait_for_metric("requests_total", 3 * mistakes, model="ranker", code="INVALID_ARGUMENT")
    assert server.metric("bad_ids_total", model="ranker") <= mistakes
    batches = server.metric("batch_requests_count", model="ranker")
    assert server.metric("batch_requests_sum", model="ranker") > batches > 0
    assert not server.events("failed", model="ranker")
