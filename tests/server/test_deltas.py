"""What the server does with a version's deltas. Models share a server, so that waits overlap."""

import os
import time

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from busy import fill_queue, worker_held
from known_answers import with_id
from model_folder import damaged, wait_for_a_reading
from servers import BIN, eventually, execute
from traffic import traffic_to
from training import wait_for_step
from triton_clients import Grpc, Http

DAY = 24 * 3600
TAGS = "bags.embedding_bags.tags_table.weight"


def add(folder, name, training, *steps, **config):
    """Adds version 1 with these steps' deltas, and returns the path of its archive."""
    file = folder.add(name, 1, training.export, **config)
    for step in steps:
        folder.add_delta(name, step, training.delta(step))
    return file


def taken(server, model):
    return [event["delta"] for event in server.events("updated", model=model)]


def fold(model, out, training, *steps):
    execute(BIN / "tools/regraft", "apply", model, out, *training.options(*steps))
    return out


def test_those_at_the_start_are_taken_in_natural_order(folder, serve, http, rows, mixed):
    add(folder, "none", rows)
    add(folder, "rows", rows, *range(1, 13))
    add(folder, "mixed", mixed, *range(1, 13))
    add(folder, "mapped", mixed, 1, 2, tables="mapped")
    add(folder, "named", rows)
    names = ["day9-002", "day9-10", "day10-1"]
    for step, name in enumerate(names, 1):
        deltas = folder.add_delta("named", name, rows.delta(step)).parent
    for name in ".day11.safetensors", "day11.safetensors.tmp", "day11.json", "day11":
        (deltas / name).write_bytes(rows.delta(4))

    client = http(server := serve())
    rows.assert_served(client, "none", 0)
    rows.assert_served(client, "rows", 12)
    mixed.assert_served(client, "mixed", 12)
    mixed.assert_served(client, "mapped", 2)
    rows.assert_served(client, "named", 3)
    assert taken(server, "rows") == [f"{step}.safetensors" for step in range(1, 13)]
    assert taken(server, "named") == [f"{name}.safetensors" for name in names]
    assert server.metric("deltas_waiting") == 0
    assert not server.events("refused") and not server.events("warning")


def test_one_file_has_no_deltas(folder, serve, http, rows):
    server = serve(models=add(folder, "model", rows, 1))
    rows.assert_served(http(server), "model", 0)
    assert not server.events("updated") and server.metric("deltas_waiting") == 0


def test_later_ones_need_no_load_and_outlast_a_restart(folder, serve, http, grpc, rows, mixed):
    trainings = {"rows": rows, "mixed": mixed}
    for name, training in trainings.items():
        add(folder, name, training)
    client = grpc(server := serve())
    for steps in [1], [2, 3]:
        for name, training in trainings.items():
            for step in steps:
                folder.add_delta(name, step, training.delta(step))
        for name, training in trainings.items():
            wait_for_step(server, name, steps[-1])
            training.assert_served(client, name, steps[-1])

    for name in trainings:
        server.wait_for_metric("deltas_total", 3, model=name, outcome="taken")
        server.wait_for("updated", 3, model=name)
        for step, event in enumerate(server.events("updated", model=name), 1):
            assert event.keys() == {
                "time",
                "event",
                "model",
                "version",
                "delta",
                "sequence",
                "seconds",
            }
            assert (str(event["version"]), event["sequence"]) == ("1", step)
            assert event["delta"] == f"{step}.safetensors" and isinstance(event["seconds"], float)
    assert len(server.events("loaded")) == server.metric("loads_total") == 2
    assert not server.events("unloaded")

    server.process.terminate()
    server.wait_for_exit()
    client = http(serve())
    for name, training in trainings.items():
        training.assert_served(client, name, 3)


@pytest.mark.parametrize("kind", ["rows", "mixed"])
def test_every_answer_is_that_of_one_step_while_deltas_arrive(request, folder, serve, kind):
    training = request.getfixturevalue(kind)
    add(folder, "ranker", training)
    server = serve("--workers", 2)
    with traffic_to(server) as traffic:
        for protocol in [Http, Grpc] * 4:
            traffic.add(protocol, traffic.following(training, "ranker"))
        traffic.wait_for_answers(0)
        for steps in [1], range(2, 7), range(7, 13):
            for step in steps:
                folder.add_delta("ranker", step, training.delta(step))
            traffic.wait_for_answers(steps[-1])
    server.wait_for_metric("requests_total", traffic.counts().total(), code="OK")
    assert server.metric("requests_total") == traffic.counts().total()
    assert not server.events("failed") and not server.events("refused")


def test_requests_that_wait_hold_up_no_delta(folder, serve, grpc, mixed, exported):
    folder.add("counter", 1, exported["counter"])
    add(folder, "ranker", mixed, max_waiting=3)
    client = grpc(server := serve("--workers", 1))
    with worker_held(server):
        calls = fill_queue(client, "ranker", mixed.requests[:4])
        for step in 1, 2:
            folder.add_delta("ranker", step, mixed.delta(step))
        wait_for_step(server, "ranker", 2)
        assert [s.value for s in server.samples("version_loaded", model="ranker")] == [1]
    for case, call in calls.items():
        assert mixed.step_that_gives(case, call.answer.result().outputs) in (0, 2)
    mixed.assert_served(client, "ranker", 2)


def test_one_that_is_still_being_written_is_left_alone(folder, serve, http, rows):
    add(folder, "ranker", rows)
    client = http(server := serve())
    file = folder.add_delta("ranker", 1, rows.delta(1)[:-100])
    add(folder, "~marker", rows)  # It takes two readings.
    eventually(lambda: file.touch() or server.events("loaded", model="~marker"), "the marker")
    assert server.metric("deltas_waiting", model="ranker") == 1

    with file.open("ab") as opened:
        opened.write(rows.delta(1)[-100:])
    wait_for_step(server, "ranker", 1)
    rows.assert_served(client, "ranker", 1)
    assert not server.events("refused")


def bad_second_deltas(rows):
    """Each one's bytes, and what the message must hold."""

    def of_tags(ids, value):
        values = np.full((len(ids), 16), value, np.float32)
        return save({f"{TAGS}.ids": np.array(ids, np.int64), f"{TAGS}.rows": values})

    huge = {
        "top.0.bias": np.full(32, 3e38, np.float32),
        "top.2.weight": np.full((1, 32), 3e38, np.float32),
    }
    return {
        "empty": (b"", ""),
        "truncated": (rows.delta(2)[:-100], ""),
        "damaged": (damaged(rows.file(2)), "checksum"),
        "repeated": (rows.delta(1), "sequence"),
        "foreign": (save(load_file(rows.file(2)), {"base": "0" * 32, "sequence": "2"}), "model"),
        "unknown_name": (save({"top.9.bias": np.zeros(1, np.float32)}), "top.9.bias"),
        "bad_id": (of_tags([3, 777], 0), "777"),
        "nan": (of_tags([3], np.nan), "tags_table"),
        # These are finite, but the answers to the stored requests are not.
        "overflow_in_a_bag": (of_tags(range(50), 3e38), ""),
        "overflow_in_a_layer": (save(huge), ""),
    }


@pytest.mark.parametrize("when", ["at_the_start", "later"])
def test_a_bad_one_is_reported_once_and_may_be_mended(folder, serve, http, rows, subtests, when):
    bad = bad_second_deltas(rows)
    for name in bad:
        add(folder, name, rows, 1)
    server = serve() if when == "later" else None
    for name, (content, _) in bad.items():
        folder.add_delta(name, 2, content)
        folder.add_delta(name, 3, rows.delta(3))
    client = http(server := server or serve())
    server.wait_for("refused")
    wait_for_a_reading(folder, server)

    for name, (_, cause) in bad.items():
        with subtests.test(name):
            (event,) = server.events("refused", model=name, version=1)
            _, file, rest = event["message"].partition("2.safetensors")
            assert file and cause in rest
            rows.assert_served(client, name, 1)
            assert server.metric("delta_sequence", model=name) == 1
            assert server.metric("overlay_rows", model=name) == rows.changed_rows(1)
            assert server.metric("deltas_waiting", model=name) == 2
            assert server.metric("deltas_total", model=name, outcome="refused") == 1
            assert client.triton.is_model_ready(name)
    assert server.metric("loads_total", outcome="refused") == 0

    for name in bad:
        folder.add_delta(name, 2, rows.delta(2))
    for name in bad:
        wait_for_step(server, name, 3)
        rows.assert_served(client, name, 3)
    eventually(lambda: server.metric("deltas_waiting") == 0, "no delta to wait")
    assert len(server.events("refused")) == len(bad) and not server.events("warning")


def test_those_behind_go_on_once_a_gap_is_filled_or_a_bad_one_removed(folder, serve, http, rows):
    add(folder, "gap", rows, 1, 3, 4)
    add(folder, "stray", rows, 1, 2, 3, 4)
    stray = folder.add_delta("stray", "1b", b"no delta")
    client = http(server := serve())
    assert "3.safetensors" in server.wait_for("refused", model="gap")["message"]
    assert "1b.safetensors" in server.wait_for("refused", model="stray")["message"]
    for name in "gap", "stray":
        rows.assert_served(client, name, 1)

    folder.add_delta("gap", 2, rows.delta(2))
    stray.unlink()
    for name in "gap", "stray":
        wait_for_step(server, name, 4)
        rows.assert_served(client, name, 4)
    assert len(server.events("refused")) == 2 and not server.events("warning")


def test_a_version_is_checked_before_its_deltas(folder, serve, exported):
    """A delta outdates the stored answers, which must not hide the wrong weights."""
    tables = (exported["retrained"].folder / "tables.safetensors").read_bytes()
    archive = exported["apart"].file.read_bytes()
    folder.write("ranker", 1, {"model.pt2": archive, "tables.safetensors": tables})
    folder.configure("ranker", {"weights": "tables.safetensors"})
    folder.add_delta("ranker", 1, save({"top.2.bias": np.ones(1, np.float32)}))
    server = serve(ready=False)
    assert "retrained" in server.wait_for("refused", model="ranker", version=1)["message"]
    assert not server.events("updated") and not server.events("loaded")


def test_only_a_new_load_goes_back(folder, serve, http, rows):
    # The step that each model's folder leads to after the change.
    steps = {"all_removed": 0, "changed": 2, "earlier": 0, "last_removed": 1}
    files = {name: add(folder, name, rows, 1, 2) for name in steps}
    client = http(server := serve())
    folder.remove("all_removed/1/deltas")
    folder.add_delta("changed", 2, save(load_file(rows.file(2)), {"sequence": "2"}))
    folder.add_delta("earlier", 0, rows.delta(3))
    (folder.path / "last_removed/1/deltas/2.safetensors").unlink()
    for name in steps:
        assert "restart" in server.wait_for("warning", model=name, version=1)["message"]
    wait_for_a_reading(folder, server)
    for name in steps:
        rows.assert_served(client, name, 2)
        assert len(server.events("warning", model=name)) == 1 and len(taken(server, name)) == 2
    assert not server.events("refused")

    for file in files.values():
        file.touch()
    for name, step in steps.items():
        server.wait_for("unloaded", model=name, version=1)
        rows.assert_served(client, name, step)
        assert server.metric("delta_sequence", model=name) == step
        warning = server.events("warning", model=name)[-1]["message"]
        assert (f"goes back from delta 2 to delta {step}" in warning) == (step < 2)


def test_a_new_delta_with_a_folded_sequence_is_refused(folder, serve, http, rows, tmp_path):
    folded = fold(rows.export.file, tmp_path / "folded.regraft", rows, 1, 2)
    folder.write("ranker", 1, {"model.regraft": folded.read_bytes()})
    folder.configure("ranker", {"weights": "of_earlier_versions.safetensors"})
    folder.add_delta("ranker", 3, save(load_file(rows.file(3)), {"sequence": "1"}))
    server = serve()
    assert "last delta as the base" in server.wait_for("refused", model="ranker")["message"]
    assert server.metric("deltas_waiting") == 1
    rows.assert_served(http(server), "ranker", 2)


def test_a_new_version_takes_traffic_only_with_its_deltas(folder, serve, http, mixed, tmp_path):
    """Version 2 has folded two of the three, and keeps them all in its folder."""
    add(folder, "ranker", mixed, 1, 2, 3)
    staged = tmp_path / "2"
    (staged / "deltas").mkdir(parents=True)
    fold(mixed.export.file, staged / "model.regraft", mixed, 1, 2)
    for step in 1, 2, 3, 4:
        (staged / f"deltas/{step}.safetensors").write_bytes(mixed.delta(step))
    server = serve()
    with traffic_to(server) as traffic:
        for protocol in Http, Grpc:
            traffic.add(protocol, traffic.following(mixed, "ranker"))
        traffic.wait_for_answers(3)
        staged.rename(folder.path / "ranker/2")
        traffic.wait_for_answers(4)
        server.wait_for("unloaded", version=1)
        folder.add_delta("ranker", 4, mixed.delta(4), version=1)
        folder.add_delta("ranker", 5, mixed.delta(5), version=2)
        traffic.wait_for_answers(5)
    assert {step for _, step in traffic.counts()} == {3, 4, 5}
    mixed.assert_served(http(server), "ranker", 5, version=2)
    server.wait_for("updated", sequence=5)
    assert [event["sequence"] for event in server.events("updated", version=2)] == [3, 4, 5]
    assert len(server.events("updated", version=1)) == 3
    assert [s.labels["version"] for s in server.samples("delta_sequence")] == ["2"]
    assert server.metric("overlay_rows") == mixed.changed_rows(3, 4, 5)
    assert not server.events("refused") and not server.events("warning")


def test_folding_in_place_empties_the_overlay(folder, serve, rows, tmp_path):
    folded = fold(rows.export.file, tmp_path / "folded.regraft", rows, 1)
    file = folder.write("ranker", 1, {"model.regraft": folded.read_bytes()})
    folder.configure("ranker", {"tables": "mapped"})
    deltas = [folder.add_delta("ranker", step, rows.delta(step)) for step in (2, 3)]
    server = serve()
    assert server.metric("overlay_rows") == rows.changed_rows(2, 3)
    with traffic_to(server) as traffic:
        for protocol in Http, Grpc:
            traffic.add(protocol, traffic.following(rows, "ranker"))
        fold(file, file, rows, 2, 3)
        server.wait_for("unloaded", version=1)
        traffic.wait_for_answers(3)
        gauges = "delta_sequence", "overlay_rows", "overlay_bytes", "deltas_waiting"
        assert [server.metric(name) for name in gauges] == [3, 0, 0, 0]

        deltas[0].unlink()  # A restart would not miss one that is folded.
        folder.add_delta("ranker", 4, rows.delta(4))
        traffic.wait_for_answers(4)
    assert {step for _, step in traffic.counts()} == {3, 4}
    assert not server.events("refused") and not server.events("warning")


def test_the_overlay_is_bounded(folder, serve, http, rows, mixed):
    two_steps = rows.overlay_bytes(1, 2)
    add(folder, "default", rows)
    add(folder, "full", rows, 1, 2, 3, max_overlay=two_steps)
    add(folder, "short", rows, 1, 2, 3, max_overlay=two_steps - 1)
    add(folder, "dense", mixed, 1, max_overlay=mixed.overlay_bytes(1))
    client = http(server := serve())
    assert server.metric("overlay_max_bytes", model="default") == 4 * 2**30
    assert server.metric("overlay_max_bytes", model="full") == two_steps
    assert server.metric("overlay_bytes", model="full") == two_steps
    for name, step in ("full", 2), ("short", 1), ("dense", 0):
        message = server.wait_for("refused", model=name)["message"]
        assert f"{step + 1}.safetensors" in message and "overlay" in message
        rows.assert_served(client, name, step)

    folder.configure("full", {"max_overlay": 0})
    folder.configure("short", {"max_overlay": rows.overlay_bytes(1, 2, 3)})
    for name in "full", "short":
        server.wait_for("unloaded", model=name)
        rows.assert_served(client, name, 3)
    assert server.metric("overlay_max_bytes", model="full") == 0


def test_the_metrics_follow_the_deltas(folder, serve, http, rows, mixed):
    def days_old(file, days):
        os.utime(file, (time.time() - days * DAY,) * 2)

    def gauges(model):
        names = "delta_sequence", "deltas_waiting", "overlay_rows", "overlay_bytes"
        samples = [server.samples(name, model=model) for name in (*names, "delta_age_seconds")]
        assert all(one.labels == {"model": model, "version": "1"} for (one,) in samples)
        *values, age = [one.value for (one,) in samples]
        return [*values, round(age / DAY)]

    days_old(add(folder, "rows", rows, bad_ids="skip"), 30)
    add(folder, "mixed", mixed, 1, 2, 3)
    client = http(server := serve())
    assert gauges("rows") == [0, 0, 0, 0, 30]
    dense = sum(x.nbytes for name, x in load_file(mixed.file(1)).items() if name.startswith("top"))
    size = mixed.overlay_bytes(1, 2, 3) + dense
    assert gauges("mixed")[:4] == [3, 0, mixed.changed_rows(1, 2, 3), size]
    client.infer("rows", with_id(rows.requests[0], 0, 999))
    server.wait_for_metric("bad_ids_total", 1)

    for step, days in (1, 20), (2, 10), (4, 5):
        staged = folder.add_delta("rows", f".{step}", rows.delta(step))
        days_old(staged, days)
        staged.rename(staged.with_name(staged.name[1:]))
    server.wait_for_metric("deltas_total", 1, model="rows", outcome="refused")
    wait_for_step(server, "rows", 2)
    assert gauges("rows") == [2, 1, rows.changed_rows(1, 2), rows.overlay_bytes(1, 2), 10]
    (counted,) = server.samples("deltas_total", model="rows", outcome="taken")
    assert (counted.labels, counted.value) == ({"model": "rows", "outcome": "taken"}, 2)
    client.infer("rows", with_id(rows.requests[0], 0, 999))
    server.wait_for_metric("bad_ids_total", 2, model="rows", version="1", table="user_table")
