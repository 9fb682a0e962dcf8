"""What the server does when its folder changes."""

import os

import pytest

from busy import worker_held
from known_answers import assert_close, fixture
from model_folder import damaged, wait_for_a_reading
from servers import BIN, eventually, execute
from traffic import traffic_to
from triton_clients import NOT_FOUND, Grpc, Http


def assert_serves(client, version, model):
    inputs, expected = model.cases[0]
    answer = client.infer("ranker", inputs)
    assert answer.version == str(version)
    assert_close(answer.outputs, expected)


def test_the_highest_whole_number_that_loads_is_served(folder, serve, http, rankers):
    folder.add("ranker", 9, rankers[0])
    folder.add("ranker", 10, rankers[1])
    folder.write("ranker", 11, {"model.pt2": b"no model"})
    for name in ".12", "13.tmp", "v14", "-15", "1e3", "latest":
        folder.add("ranker", name, rankers[2])
    folder.add(".hidden", 1, rankers[2])
    (folder.path / "README").write_text("Models")
    client = http(server := serve())
    assert_serves(client, 10, rankers[1])
    assert len(server.events("loaded")) == len(server.events("refused")) == 1
    client.refusal(NOT_FOUND, "ranker", rankers[0].cases[0].inputs, model_version="9")


def test_a_higher_version_takes_over_until_it_is_removed(folder, serve, http, rankers, tmp_path):
    folder.add("ranker", 1, rankers[0])
    client = http(server := serve())
    execute(BIN / "tools/regraft", "convert", rankers[1].file, tmp_path / "converted")
    folder.write("ranker", 2, {"model.regraft": (tmp_path / "converted").read_bytes()})
    server.wait_for("unloaded", model="ranker", version=1)
    assert_serves(client, 2, rankers[1])
    client.refusal(NOT_FOUND, "ranker", rankers[0].cases[0].inputs, model_version="1")

    folder.remove("ranker/2")
    server.wait_for("unloaded", model="ranker", version=2)
    assert_serves(client, 1, rankers[0])


def test_a_lower_version_changes_nothing(folder, serve, http, rankers):
    folder.add("ranker", 2, rankers[0])
    server = serve()
    folder.add("ranker", 1, rankers[1])
    wait_for_a_reading(folder, server)
    assert_serves(http(server), 2, rankers[0])
    assert len(server.events("loaded", model="ranker")) == 1


@pytest.mark.parametrize("tables", ["resident", "mapped"])
def test_a_file_that_is_replaced_is_loaded_again(folder, serve, http, rankers, tables):
    file = folder.add("ranker", 1, rankers[0], tables=tables)
    server = serve()
    assert (str(file) in server.mappings()) == (tables == "mapped")
    folder.replace(file, rankers[1].file.read_bytes())
    server.wait_for("unloaded", model="ranker", version=1)
    assert_serves(http(server), 1, rankers[1])


def test_a_copy_that_keeps_size_and_time_is_noticed(folder, serve, http, rankers):
    """As `cp -p` and builds with fixed dates make."""
    file = folder.add("ranker", 1, rankers[0])
    before = file.stat()
    server = serve()
    with file.open("r+b") as opened:
        opened.write(rankers[1].file.read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    server.wait_for("unloaded", model="ranker", version=1)
    assert_serves(http(server), 1, rankers[1])


@pytest.mark.parametrize("harm", ["damaged", "half_copied", "empty"])
def test_a_bad_version_is_reported_once_and_may_be_mended(folder, serve, http, rankers, harm):
    folder.add("ranker", 1, rankers[0])
    whole = rankers[1].file.read_bytes()
    content = {"damaged": damaged(rankers[1].file), "half_copied": whole[:100_000], "empty": b""}
    client = http(server := serve())
    file = folder.write("ranker", 2, {"model.pt2": content[harm]})
    assert "model.pt2" in server.wait_for("refused", model="ranker", version=2)["message"]
    wait_for_a_reading(folder, server)
    assert_serves(client, 1, rankers[0])

    folder.replace(file, whole)
    server.wait_for("unloaded", model="ranker", version=1)
    assert_serves(client, 2, rankers[1])
    assert len(server.events("refused")) == 1
    assert [entry["state"] for entry in client.index() if entry["name"] == "ranker"] == ["READY"]


def test_other_answers_than_the_stored_are_refused_unless_retrained(folder, serve, http, exported):
    model, retrained = exported["apart"], exported["retrained"]
    folder.add("ranker", 1, model, weights="tables.safetensors")
    tables = (retrained.folder / "tables.safetensors").read_bytes()
    folder.write("ranker", 2, {"model.pt2": model.file.read_bytes(), "tables.safetensors": tables})
    client = http(server := serve())
    assert "retrained" in server.wait_for("refused", model="ranker", version=2)["message"]
    assert_serves(client, 1, model)

    folder.configure("ranker", {"weights": "tables.safetensors", "retrained": True})
    eventually(lambda: client.triton.is_model_ready("ranker", "2"), "the retrained version")
    assert_serves(client, 2, retrained)


def test_the_only_version_outlives_its_folder(folder, serve, http, rankers):
    folder.add("ranker", 1, rankers[0])
    server = serve()
    folder.remove("ranker/1")
    wait_for_a_reading(folder, server)
    assert_serves(http(server), 1, rankers[0])


def test_a_model_goes_with_its_folder_and_may_come_back(folder, serve, http, rankers):
    folder.add("ranker", 1, rankers[0])
    client = http(server := serve())
    folder.remove("ranker")
    server.wait_for("unloaded", model="ranker", version=1)
    client.refusal(NOT_FOUND, "ranker", rankers[0].cases[0].inputs)
    assert client.index() == []

    folder.add("ranker", 1, rankers[1])
    eventually(lambda: client.triton.is_model_ready("ranker"), "the model")
    assert_serves(client, 1, rankers[1])


def test_writing_over_the_served_file_harms_no_request(folder, serve, rankers):
    file = folder.add("ranker", 1, rankers[0])
    server = serve()
    with traffic_to(server) as traffic:
        for kind in Http, Grpc:
            traffic.add(kind, traffic.scoring(lambda _: rankers[0]))
        traffic.wait_for_answers(1)
        with file.open("r+b") as opened:
            opened.write(b"\x7f" * file.stat().st_size)
        server.wait_for("refused", model="ranker", version=1)
        traffic.wait_for_answers(1)
        file.write_bytes(b"")
        traffic.wait_for_answers(1)
        file.write_bytes(rankers[0].file.read_bytes())
        server.wait_for("unloaded", model="ranker", version=1)
        traffic.wait_for_answers(1)


def test_keys_in_another_order_are_refused_unless_allowed(folder, serve, http, rankers, exported):
    folder.add("ranker", 1, rankers[0])
    client = http(server := serve())
    folder.add("ranker", 2, exported["reordered"])
    assert "allow_reordered_keys" in server.wait_for("refused", version=2)["message"]
    assert_serves(client, 1, rankers[0])

    folder.configure("ranker", {"allow_reordered_keys": True})
    server.wait_for("unloaded", model="ranker", version=1)
    assert "features.keys" in server.wait_for("warning", version=2)["message"]
    assert_serves(client, 2, exported["reordered"])


def test_weights_that_are_still_being_written_are_left_alone(folder, serve, http, exported):
    model, retrained = exported["apart"], exported["retrained"]
    folder.add("ranker", 1, model, weights="tables.safetensors", retrained=True)
    client = http(server := serve())
    whole = (retrained.folder / "tables.safetensors").read_bytes()
    unfinished = whole[:-4000] + bytes(4000)  # As a download that made its room first.
    file = folder.write(
        "ranker", 2, {"tables.safetensors": unfinished, "model.pt2": model.file.read_bytes()}
    )
    folder.add("marker", 1, fixture("dlrm_ir"))  # It takes two readings.
    eventually(lambda: file.touch() or server.events("loaded", model="marker"), "the marker")
    assert_serves(client, 1, model)

    folder.replace(file, whole)
    server.wait_for("unloaded", model="ranker", version=1)
    assert_serves(client, 2, retrained)


def test_busy_workers_hold_up_no_rollout(folder, serve, grpc, rankers, exported):
    folder.add("counter", 1, exported["counter"])
    folder.add("ranker", 1, rankers[0])
    client = grpc(server := serve("--workers", 1))
    with worker_held(server):
        call = client.start("ranker", rankers[0].cases[0].inputs, timeout=1000)
        assert call.answer.exception()
        folder.add("ranker", 2, rankers[1])
        server.wait_for("unloaded", model="ranker", version=1)


def test_a_config_in_the_wrong_place_gets_a_warning(folder, serve, rankers):
    folder.write("ranker", 1, {"model.pt2": rankers[0].file.read_bytes(), "config.json": b"{}"})
    assert "1/config.json is not read" in serve().wait_for("warning")["message"]
