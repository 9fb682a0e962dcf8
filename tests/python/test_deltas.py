"""A model that takes deltas: its revision, its overlay, and what stays as it was."""

import copy
import gc
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import delta_files
import programs
import regraft
from delta_files import rows
from retraining import ROWS, Shop, assert_scores, every_row, rounds, shop_request

ROW_BYTES = 16 * 4 + 64


def with_users(eager, ids, path, **metadata):
    """A copy that has new rows for those users, and the delta to it."""
    eager = copy.deepcopy(eager).requires_grad_(False)
    eager.users.weight[ids] = torch.randn(len(ids), 16)
    tensors = rows("users.weight", ids, eager.users.weight[ids])
    return eager, delta_files.write(path, tensors, **metadata)


@pytest.mark.parametrize("ids_type", [torch.int64, torch.int32], ids=str)
@pytest.mark.parametrize(
    "width", [torch.float64, torch.float32, torch.half, torch.bfloat16], ids=str
)
def test_a_delta_of_another_trainer(ids_type, width, shop, tmp_path):
    eager, ids = Shop().requires_grad_(False), torch.tensor([59, 0, 17])
    tensors = {
        "users.weight.ids": ids.to(ids_type),
        "users.weight.rows": torch.randn(3, 16).to(width),
        "items.weight": torch.randn(ROWS, 16).to(width),
        **rows("top.0.weight", [7, 2], torch.randn(2, 32).to(width)),
        "top.2.bias": torch.randn(2).to(width),
    }
    eager.users.weight[ids] = tensors["users.weight.rows"].float()
    eager.top[0].weight[[7, 2]] = tensors["top.0.weight.rows"].float()
    eager.load_state_dict(tensors, strict=False)
    model = regraft.load(shop)
    fields = {"base": model.revision.identity, "sequence": "1"}
    for metadata in ({}, {"format": "pt"}, fields | {"checksum": delta_files.checksum(tensors)}):
        fresh = model.with_delta(delta_files.write(tmp_path / "delta", tensors, **metadata))
        assert_scores(fresh, eager, every_row())
        assert fresh.revision.sequence == ("sequence" in metadata)


def test_the_revision_counts_distinct_rows_and_changed_dense_weights(shop, tmp_path):
    model, delta = regraft.load(shop), tmp_path / "delta"
    identity = model.revision.identity
    assert model.revision == regraft.Revision(identity, 0, 0, 0)
    model = model.with_delta(with_users(Shop(), [1, 2, 3], delta, sequence="1")[1])
    assert model.revision == regraft.Revision(identity, 1, 3, 3 * ROW_BYTES)
    model = model.with_delta(with_users(Shop(), [3, 4], delta)[1])
    assert model.revision == regraft.Revision(identity, 1, 4, 4 * ROW_BYTES)
    for value in (1.0, 2.0):
        dense = {"top.0.bias": torch.full((8,), value), "top.2.bias": Shop().top[2].bias}
        model = model.with_delta(
            delta_files.write(delta, dense | rows("items.weight", [], torch.ones(0, 16)))
        )
        assert model.revision == regraft.Revision(identity, 1, 4, 4 * ROW_BYTES + 8 * 4)


def test_the_bound(shop, tmp_path):
    model, delta = regraft.load(shop, max_overlay=3 * ROW_BYTES), tmp_path / "delta"
    eager = Shop()
    for ids in ([1, 2], [2, 3], [1, 2, 3]):
        eager, _ = with_users(eager, ids, delta)
        model = model.with_delta(delta)
    with_users(eager, [4], delta)
    dense = delta_files.write(tmp_path / "dense", {"top.2.bias": torch.ones(2)})
    for more in (delta, dense):
        with pytest.raises(regraft.LimitError, match="`max_overlay`") as caught:
            model.with_delta(more)
        assert caught.value.code == "RESOURCE_EXHAUSTED"
    assert_scores(model, eager, every_row())
    with pytest.raises(regraft.LimitError):
        regraft.load(shop, deltas=[delta], max_overlay=ROW_BYTES - 1)
    assert regraft.load(shop, deltas=[delta], max_overlay=0).revision.overlay_rows == 1


def test_every_version_stays_as_it_was(shop, tmp_path):
    """Rows are replaced often enough to be freed, and some versions have several successors."""
    torch.manual_seed(0)
    versions = [(Shop(), regraft.load(shop))]
    for number in range(60):
        eager, model = versions[number // 2 if number % 7 == 6 else -1]
        ids = torch.randperm(ROWS)[: 1 + number % 30].tolist()
        eager, delta = with_users(eager, ids, tmp_path / "delta")
        versions.append((eager, model.with_delta(delta)))
    while versions:
        assert_scores(versions[0][1], versions[0][0], every_row())
        del versions[0]


def test_two_deltas_on_one_model(shop, steps, tmp_path):
    model = regraft.load(shop).with_delta(steps[0].delta)
    sides = [with_users(steps[0].eager, ids, tmp_path / str(ids)) for ids in ([1, 2], [2, 3])]
    taken = [model.with_delta(delta) for _, delta in sides]
    for fresh, (eager, _) in zip(taken, sides, strict=True):
        assert_scores(fresh, eager, every_row())
    assert_scores(model, steps[0].eager, every_row())


def test_neither_the_file_nor_the_old_model_is_needed_afterwards(shop, steps, tmp_path):
    delta = shutil.copy(steps[0].delta, tmp_path / "delta")
    fresh = regraft.load(shop).with_delta(delta)
    with delta.open("r+b") as file:
        file.write(bytes(delta.stat().st_size))
    delta.unlink()
    gc.collect()
    assert_scores(fresh, steps[0].eager, every_row())


@pytest.mark.parametrize("passes", [[], ["fuse-regions"]])
def test_bad_ids_after_row_0_has_changed(passes, shop, tmp_path):
    eager = Shop().requires_grad_(False)
    eager.users.weight[0], eager.items.weight[0] = torch.randn(2, 16)
    delta = tmp_path / "delta"
    regraft.export_delta(eager, delta, base=shop, since=Shop())

    def load(policy):
        return regraft.load(shop, bad_ids=policy, disabled_passes=passes).with_delta(delta)

    bad = {"user": torch.tensor([ROWS, 3]), "seen": torch.tensor([[1, 2, 3], [4, -1, 2**40]])}
    zero = {name: ids.where((ids >= 0) & (ids < ROWS), 0) for name, ids in bad.items()}
    torch.testing.assert_close(load("row0")(**bad), eager(**zero))
    with pytest.raises(regraft.RequestError, match="out of range"):
        load("error")(**bad)
    eager.users.weight[0] = eager.items.weight[0] = 0
    torch.testing.assert_close(load("skip")(**bad), eager(**zero))


def test_each_answer_is_wholly_one_versions(shop, tmp_path):
    trained = list(rounds(Shop(), shop_request, shop, tmp_path, ["since", "touched"] * 10))
    request = every_row()
    expected = [programs.eager(m, request) for m in (Shop(), *(step.eager for step in trained))]
    current, answered, done = [regraft.load(shop)], threading.Semaphore(0), threading.Event()

    def score():
        answers = []
        while not done.is_set():
            model = current[0]
            answers.append((model.revision.sequence, model(**request)))
            answered.release()
        return answers

    with ThreadPoolExecutor(3) as pool:
        scorers = [pool.submit(score) for _ in range(3)]
        try:
            for step in trained:
                current[0] = current[0].with_delta(step.delta)
                while answered.acquire(blocking=False):
                    pass
                assert all(answered.acquire(timeout=60) for _ in range(7))
        finally:
            done.set()
    answers = [answer for scorer in scorers for answer in scorer.result()]
    assert {sequence for sequence, _ in answers} >= set(range(1, 21))
    versions = torch.stack(expected)
    for sequence, scores in answers:
        is_close = (versions - scores).abs().amax((1, 2)) < 1e-4
        assert is_close.nonzero().tolist() == [[sequence]]


def test_threads_take_deltas_from_one_model(shop, steps, tmp_path):
    model = regraft.load(shop).with_delta(steps[0].delta)
    sides = [with_users(steps[0].eager, [0, n], tmp_path / str(n)) for n in range(1, 17)]
    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(model.with_delta, [delta for _, delta in sides]))
    for fresh, (eager, _) in zip(taken, sides, strict=True):
        assert_scores(fresh, eager, every_row())


def test_a_model_is_pickled_with_its_deltas(shop, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(shop.parent)
    first = regraft.load(shop, deltas=[steps[0].delta.name])
    second = first.with_delta(steps[1].delta.name)
    monkeypatch.chdir(tmp_path)
    for model, step in zip((first, second), steps, strict=False):
        twin = pickle.loads(pickle.dumps(model))
        assert twin.revision == model.revision
        assert_scores(twin, step.eager, every_row())


def test_saving_folds_the_deltas(shop, steps, tmp_path):
    model = regraft.load(shop, deltas=[step.delta for step in steps[:2]])
    model.save(tmp_path / "folded.regraft")
    folded = regraft.load(tmp_path / "folded.regraft")
    assert folded.revision == regraft.Revision(model.revision.identity, 2, 0, 0)
    assert torch.equal(folded(**every_row()), model(**every_row()))
    assert_scores(folded.with_delta(steps[2].delta), steps[2].eager, every_row())
    assert folded.verify().largest_difference is None


def test_a_change_outdates_the_stored_answers(shop, steps, tmp_path):
    model, delta = regraft.load(shop), tmp_path / "delta"
    report = model.with_delta(steps[0].delta).verify()
    assert (report.requests, report.largest_difference) == (3, None)
    regraft.export_delta(Shop(), delta, base=shop, touched={})
    assert model.with_delta(delta).verify().largest_difference < 1e-5
    delta_files.write(
        delta, {"top.0.bias": torch.full((8,), 9.0), "top.2.weight": torch.full((2, 8), 3e38)}
    )
    with pytest.raises(regraft.VerifyError, match="not finite"):
        model.with_delta(delta).verify()


def test_a_table_of_rows_is_scored_with_the_deltas(shop, steps):
    request = every_row()
    table = {name: ids.tolist() for name, ids in request.items()}
    scores = regraft.load(shop).with_delta(steps[0].delta).score(table, batch_size=16, threads=2)
    expected = programs.eager(steps[0].eager, request)
    torch.testing.assert_close(torch.tensor(scores["result"].to_pylist()), expected)


def test_layers_keep_their_precision(shop, steps, tmp_path):
    programs.export("stock", steps[0].eager, every_row(), tmp_path / "model.pt2")
    expected = regraft.load(tmp_path / "model.pt2", dense="int8")(**every_row())
    fresh = regraft.load(shop, dense="int8").with_delta(steps[0].delta)
    assert torch.equal(fresh(**every_row()), expected)
