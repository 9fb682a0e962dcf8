"""The metrics, as Prometheus's own parser reads them."""

from busy import worker_held
from known_answers import ROOT, with_id
from model_folder import damaged
from servers import eventually
from triton_clients import INVALID, NOT_FOUND


def by_labels(server, name, *labels):
    samples = server.samples(name)
    assert all(set(sample.labels) == set(labels) for sample in samples), samples
    return {tuple(s.labels[label] for label in labels): s.value for s in samples if s.value}


def test_requests_are_counted_and_timed(folder, serve, http, grpc, rankers):
    folder.add("ranker", 1, rankers[0])
    server = serve()
    inputs = rankers[0].cases[0].inputs  # Of three samples.
    for client in http(server), grpc(server):
        client.infer("ranker", inputs)
        client.refusal(NOT_FOUND, "nobody", inputs)
        client.ask("model_metadata", "ranker")
    server.request("POST", "/v2/models/ranker/run", rankers[0].lines("requests")[0]).json()
    server.request("POST", "/v2/models/ranker/infer", b"{").error(400)

    server.wait_for_metric("requests_total", 6)
    assert by_labels(server, "requests_total", "model", "protocol", "code") == {
        ("ranker", "http", "OK"): 2,
        ("ranker", "grpc", "OK"): 1,
        ("ranker", "http", "INVALID_ARGUMENT"): 1,
        ("", "http", "NOT_FOUND"): 1,
        ("", "grpc", "NOT_FOUND"): 1,
    }
    server.wait_for_metric("request_seconds_count", 4, model="ranker")
    server.wait_for_metric("queue_seconds_count", 3, model="ranker")
    server.wait_for_metric("batch_samples_sum", 9, model="ranker")
    server.wait_for_metric("batch_requests_sum", 3, model="ranker")
    for name in "request_seconds", "queue_seconds", "batch_samples", "batch_requests":
        buckets = {
            float(s.labels["le"]): s.value for s in server.samples(f"{name}_bucket", model="ranker")
        }
        counts = [buckets[bound] for bound in sorted(buckets)]
        assert len(counts) > 3 and counts == sorted(counts)
        assert buckets[float("inf")] == server.metric(f"{name}_count", model="ranker")


def test_each_metric_is_in_the_manual_and_has_help(server, http, models):
    http(server).infer("ranker", models["ranker"].cases[0].inputs)
    manual = (ROOT / "docs/server.md").read_text()
    assert server.request("GET", "/metrics").headers["Content-Type"].startswith("text/plain")
    families = server.metric_families()
    assert families
    for family in families:
        name = family.name.removeprefix("regraft_") + "_total" * (family.type == "counter")
        assert f"`{name}`" in manual and family.documentation


def test_bad_ids_are_counted_by_table(folder, serve, http, rankers):
    for policy in "error", "skip", "row0":
        folder.add(policy, 7, rankers[0], bad_ids=policy)
    client = http(server := serve())
    good = rankers[0].cases[0].inputs
    bad = with_id(with_id(with_id(good, 0, 999), 1, 998), -1, 997)
    client.refusal(INVALID, "error", with_id(with_id(good, 0, 999), 1, 998))
    for policy in "skip", "row0":
        client.infer(policy, bad)
    server.wait_for_metric("bad_ids_total", 7)
    assert by_labels(server, "bad_ids_total", "model", "version", "table") == {
        ("error", "7", "user_table"): 1,
        ("skip", "7", "user_table"): 2,
        ("skip", "7", "tags_table"): 1,
        ("row0", "7", "user_table"): 2,
        ("row0", "7", "tags_table"): 1,
    }


def test_loads_are_counted(folder, serve, rankers):
    folder.add("ranker", 1, rankers[0])
    folder.write("ranker", 2, {"model.pt2": damaged(rankers[1].file)})
    assert by_labels(serve(), "loads_total", "model", "outcome") == {
        ("ranker", "loaded"): 1,
        ("ranker", "refused"): 1,
    }


def test_an_old_version_shows_until_its_last_request_ends(folder, serve, exported):
    def versions():
        return {s.labels["version"]: s.value for s in server.samples("version_loaded")}

    folder.add("counter", 1, exported["counter"])
    server = serve("--workers", 2)
    assert versions() == {"1": 1}
    with worker_held(server) as held:
        folder.add("counter", 2, exported["counter"])
        eventually(lambda: versions() == {"1": 0, "2": 1}, "the new version")
        assert not held.answer.done() and not server.events("unloaded")
    server.wait_for("unloaded", version=1)
    eventually(lambda: versions() == {"2": 1}, "the old version to go")
