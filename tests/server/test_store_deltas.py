"""Deltas of a model whose tables are published."""

import json
import subprocess

import pytest

from known_answers import as_outputs, assert_close
from servers import BIN, eventually, execute
from stores import relay_to
from traffic import traffic_to
from training import ROW_BYTES, wait_for_step
from triton_clients import Grpc, Http

WRITES = b"SET", b"SETRANGE", b"APPEND"


@pytest.fixture
def published(store, rows, tmp_path):
    file = tmp_path / "published.regraft"
    store.regraft("publish", rows.export.file, file)
    return file


def apply(store, model, name, training, *steps):
    out = model.with_name(f"{name}.regraft")
    store.regraft("apply", model, out, *training.options(*steps))
    return out


def assert_scores(store, file, expected, *options):
    done = store.regraft("run", file, "--input", expected.folder / "requests.jsonl", *options)
    for line, case in zip(done.stdout.splitlines(), expected.cases, strict=True):
        assert_close(as_outputs(json.loads(line)), case.outputs)


def test_an_overlay_writes_nothing(store, published, folder, serve, http, rows, mixed):
    before = store.contents()
    assert_scores(store, published, mixed.steps[2], *mixed.options(1, 2))

    trainings = {"rows": rows, "mixed": mixed}
    for name, training in trainings.items():
        folder.write(name, 1, {"model.regraft": published.read_bytes()})
        folder.configure(name, {"store": store.url})
        folder.add_delta(name, 1, training.delta(1))
    client = http(server := serve())
    for name, training in trainings.items():
        training.assert_served(client, name, 1)
        for step in 2, 3:
            folder.add_delta(name, step, training.delta(step))
    for name, training in trainings.items():
        wait_for_step(server, name, 3)
        training.assert_served(client, name, 3)
    assert store.contents() == before


def test_apply_adds_the_changed_rows_and_keeps_the_old_keys(store, published, mixed):
    file = published
    for steps in [1], [2, 3], [4]:
        before = store.rows()
        file = apply(store, file, f"step_{steps[-1]}", mixed, *steps)
        assert before.items() <= store.rows().items()
        added = [value for key, value in store.contents().items() if key not in before]
        changed = mixed.changed_rows(*steps) * ROW_BYTES
        # Each of the three tables has one new block, which is filled up with zeros.
        assert changed < sum(len(value.rstrip(b"\0")) for value in added) < 1.5 * changed
        assert sum(map(len, added)) < 3 * 2**16 + changed
        assert_scores(store, file, mixed.steps[steps[-1]])
    store.regraft("verify", file)
    assert_scores(store, file, mixed.steps[5], *mixed.options(5))
    assert_scores(store, published, mixed.export)


def test_verify_reads_both_the_new_rows_and_the_shared(store, published, rows):
    old = store.contents()
    file = apply(store, published, "applied", rows, 1)
    whole = store.contents()
    for keys in old.keys(), whole.keys() - old.keys():
        largest = max(keys, key=lambda key: len(whole[key]))
        store.restore(whole | {largest: bytes(len(whole[largest]))})
        assert "_table" in store.regraft("verify", file, status=1).stderr


def test_a_refused_apply_changes_nothing(store, published, rows):
    def refusal(out, step, *options):
        command = [BIN / "tools/regraft", "apply", published, out, *rows.options(step), *options]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode in (1, 2), done
        return done.stderr

    out, before = published.with_name("out.regraft"), (published.read_bytes(), store.contents())
    assert "--store" in refusal(out, 1)
    assert published.name in refusal(published, 1, "--store", store.url)
    assert "sequence" in refusal(out, 2, "--store", store.url)
    assert (published.read_bytes(), store.contents()) == before and not out.exists()


def test_a_file_whose_rows_are_gone_is_refused(store, published, rows):
    store.regraft("unpublish", published)
    out = published.with_name("out.regraft")
    assert "publish" in store.regraft("apply", published, out, *rows.options(1), status=1).stderr
    assert not store.contents() and not out.exists()


@pytest.mark.parametrize("shape", ["chain", "fork"])
def test_unpublish_leaves_what_the_others_need_in_any_order(store, published, rows, mixed, shape):
    first = apply(store, published, "first", rows, 1)
    if shape == "chain":
        second = apply(store, first, "second", rows, 2)
    else:
        second = apply(store, published, "second", mixed, 1)
    verified = {file: [] for file in (published, first, second)}

    def unpublish_each(files):
        before = store.contents()
        for file in sorted(files):
            store.restore(before)
            store.regraft("unpublish", file)
            rest, left = files - {file}, store.rows().items()
            assert bool(store.contents()) == bool(rest)
            unpublish_each(rest)
            for other in rest:
                # What was enough for a file is enough with more beside it.
                if not any(enough <= left for enough in verified[other]):
                    store.restore(dict(left))
                    store.regraft("verify", other)
                    verified[other].append(left)

    unpublish_each(set(verified))


def test_unpublish_undoes_apply_and_can_be_repeated(store, published, rows):
    before = store.rows()
    file = apply(store, published, "applied", rows, 1)
    store.regraft("unpublish", file)
    assert store.rows() == before
    once = store.contents()
    store.regraft("unpublish", file)
    assert store.contents() == once

    apply(store, published, "applied", rows, 1)
    for _ in range(2):
        store.regraft("unpublish", published)
    assert_scores(store, file, rows.steps[1])
    for either in file, file, published:
        store.regraft("unpublish", either)
        assert not store.contents()


def test_files_from_the_same_delta_are_unpublished_apart(store, published, rows):
    one, other = (apply(store, published, name, rows, 1) for name in ("one", "other"))
    for file in one, published:
        store.regraft("unpublish", file)
    assert_scores(store, other, rows.steps[1])


def test_a_file_that_is_published_again_needs_its_rows_again(store, published, rows):
    file = apply(store, published, "applied", rows, 1)
    store.regraft("unpublish", published)
    store.regraft("publish", rows.export.file, published)
    store.regraft("unpublish", file)
    store.regraft("verify", published)


def test_a_server_is_undisturbed_by_apply_and_unpublish(store, published, folder, serve, mixed):
    folder.write("ranker", 1, {"model.regraft": published.read_bytes()})
    folder.configure("ranker", {"store": store.url, "store_cache": 0})
    server = serve()
    with traffic_to(server) as traffic:
        for protocol in Http, Grpc:
            traffic.add(protocol, traffic.following(mixed, "ranker"))
        traffic.wait_for_answers(0)
        store.regraft("unpublish", apply(store, published, "abandoned", mixed, 1))
        file = apply(store, published, "applied", mixed, 1, 2)
        traffic.wait_for_answers(0)

        folder.write("ranker", 2, {"model.regraft": file.read_bytes()})
        server.wait_for("unloaded", version=1)
        store.regraft("unpublish", published)
        traffic.wait_for_answers(2)
    assert {step for _, step in traffic.counts()} == {0, 2}
    assert not server.events("failed")


def test_an_apply_that_is_killed_can_be_run_again(store, published, rows):
    out, before = published.with_name("applied.regraft"), store.contents()
    command = [BIN / "tools/regraft", "apply", published, out, *rows.options(1)]
    with relay_to(store) as relay:
        execute(*command, "--store", relay.url)
    assert_scores(store, out, rows.steps[1])
    whole = out.read_bytes(), store.contents()
    writes = [n for n, (verb, *_) in enumerate(relay.passed, 1) if verb in WRITES]

    # After the first write, one halfway, and the last.
    for limit in writes[0], writes[len(writes) // 2], writes[-1]:
        out.unlink()
        store.restore(before)
        with relay_to(store, limit) as relay:
            options = ["--store", relay.url, "--store-deadline", "600000"]
            with subprocess.Popen([*command, *options]) as process:
                try:
                    eventually(relay.stalled.is_set, f"the command after {limit}")
                finally:
                    process.kill()
        assert not out.exists() and before.items() < store.contents().items()
        apply(store, published, "applied", rows, 1)
        assert (out.read_bytes(), store.contents()) == whole
