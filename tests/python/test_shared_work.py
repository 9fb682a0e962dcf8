"""Requests whose samples have something in common, with eager PyTorch as the oracle."""

import json
import os
import random

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn.attention import SDPBackend, sdpa_kernel
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, JaggedTensor, KeyedJaggedTensor

import programs
from dense_cases import FAMILIES, FIELDS, WIDTH, Cases, random_case, request
from history_ranker import Ranker, candidates
from regraft import _json

SAMPLES = 48


def shared_in(path, given, *options):
    """The words of the profile's entries that say what was shared, and its other entries."""
    nodes = programs.profile(path, given, *options)["nodes"]
    names = [node["name"] for node in nodes]
    words = {w for name in names if name.startswith("regraft.shared") for w in name.split()[1:]}
    return words, names


def share_at_random(given, rng):
    """Whole inputs, runs of fields or runs of columns. One row may then differ after all."""
    for tensor in given.values():
        first = rng.randrange(FIELDS)
        fields = slice(first, rng.randint(first + 1, FIELDS))
        columns = slice(rng.choice([0, 3]), rng.choice([12, WIDTH]))
        part = rng.choice([tensor, tensor, tensor[:, fields], tensor[..., columns], tensor[:, :0]])
        part[1:] = part[0]
        if rng.random() < 0.3:
            row = rng.choice([-1, 0, SAMPLES // 2])
            tensor[row, -1] = tensor[row, -1] * 0.5
    return given


def ballast(c):
    """Enough work on each field that any pattern is worth a plan."""
    rows = torch.cat([c.x, c.y, c.ids.float()[..., None].expand_as(c.x)], 1)
    for _ in range(6):
        rows = c.layer(rows).tanh()
    return rows


@pytest.mark.parametrize("family", FAMILIES)
def test_every_operator(family, tmp_path):
    model, path = Cases(FAMILIES[family] | {"ballast": ballast}), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    rng = random.Random(family + os.environ.get("REGRAFT_SEEDS", ""))
    requests = [share_at_random(request(SAMPLES, seed), rng) for seed in range(3)]
    same = {name: tensor[:1].repeat_interleave(SAMPLES, 0) for name, tensor in request(1).items()}
    with sdpa_kernel(SDPBackend.MATH):
        programs.assert_serves(path, model, [*requests, same])
    assert shared_in(path, same)[0]


@pytest.mark.parametrize("seed", range(int(os.environ.get("REGRAFT_SEEDS", 8))))
def test_random_graphs(seed, tmp_path):
    model, path = Cases({"random": random_case(seed), "ballast": ballast}), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    rng = random.Random(seed)
    for threads in (1, 2):
        requests = [share_at_random(request(131, each), rng) for each in range(4)]
        programs.assert_serves(path, model, requests, "--threads", threads)


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    model, path = Ranker().eval(), tmp_path_factory.mktemp("ranker") / "model.pt2"
    programs.export("regraft", model, candidates(3), path)
    return model, path


def test_a_users_work_is_done_once(ranker):
    model, path = ranker
    given = candidates(SAMPLES)
    programs.assert_serves(path, model, [given, candidates(5, seed=1)])
    shared, names = shared_in(path, given)
    assert {"%history", "%profile"} <= shared and "%item" not in shared
    encoder = [name for name in names if "module 'encoder" in name]
    assert encoder and all(name.endswith(", once") for name in encoder)
    for layer in ("attention.0", "top.0"):
        parts = [name for name in names if name.startswith("regraft.layer ") and layer in name]
        assert {name.endswith(", once") for name in parts} == {True, False}
    assert not shared_in(path, given, "--disable-pass", "share-work")[0]


@pytest.mark.parametrize("row", [0, 1, SAMPLES - 2, SAMPLES - 1])
def test_one_row_that_differs(row, ranker):
    model, path = ranker
    given = candidates(SAMPLES)
    given["history"][row, 2] += 1
    given["profile"][row, -1] += 1
    programs.assert_serves(path, model, [candidates(SAMPLES), given])
    assert not {"%history", "%profile"} & shared_in(path, given)[0]


def test_nan_is_shared_and_the_sign_of_zero_is_not(tmp_path):
    cases = {"score": lambda c: c.layer((1 / c.x).clamp(-3, 3)) + c.layer(c.y)[:, :1]}
    model, path = Cases(cases), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    given = request(SAMPLES * 4)
    given["y"][:] = given["y"][0].clone()
    given["y"][:, 3, 0] = torch.nan
    given["x"][:] = 0
    given["x"][7] = -0.0
    programs.assert_serves(path, model, [given])
    assert shared_in(path, given)[0] == {"%y"}


@pytest.mark.parametrize(
    "mix",
    [
        lambda h: h - h.sum(0),
        lambda h: h.softmax(0),
        lambda h: h.cumsum(0),
        lambda h: h * h.shape[0],
        lambda h: h + torch.arange(h.shape[0])[:, None, None],
        lambda h: h[:, 0] @ h[:, 0].T @ h[:, 1] / 50,
    ],
)
@pytest.mark.parametrize("passes", [[], ["--disable-pass", "fuse-regions"]])
def test_operators_that_mix_samples(mix, passes, tmp_path):
    model = Cases({"mixed": lambda c: c.layer(mix(c.layer(c.x).tanh()) / 16).tanh()})
    programs.export("stock", model, request(3), tmp_path / "model.pt2")
    given = request(SAMPLES)
    given["x"][:] = given["x"][0].clone()
    programs.assert_serves(tmp_path / "model.pt2", model, [given], *passes)


def test_random_numbers_are_drawn_for_each_sample(tmp_path):
    model = Cases({"noisy": lambda c: c.layer(c.layer(c.x).cos() + torch.rand_like(c.x))})
    programs.export("stock", model, request(3), tmp_path / "model.pt2")
    given = request(SAMPLES)
    given["x"][:] = 1
    answer = programs.command("run", tmp_path / "model.pt2", stdin=_json.lines([given]))
    scores = torch.tensor(json.loads(answer)["noisy"]["data"]).view(SAMPLES, -1)
    assert len(scores.unique(dim=0)) == SAMPLES


def test_a_history_of_any_length(tmp_path):
    model, path = Ranker().eval(), tmp_path / "model.pt2"
    shapes = {name: {0: Dim.DYNAMIC} for name in candidates(3)}
    shapes["history"][1] = Dim.DYNAMIC
    program = torch.export.export(model, (), candidates(3), dynamic_shapes=shapes)
    torch.export.save(program, path)
    given, other = candidates(9, clicks=5), candidates(9, clicks=7)
    other["history"][-1, -1] += 1
    programs.assert_serves(path, model, [given, other, candidates(1)])
    assert any("once_if_shared" in name for name in shared_in(path, given)[1])
    assert len(shared_in(path, given)[0]) > len(shared_in(path, other)[0])
    assert_serves_once(path, model, given, ["history", "profile"])


class TimeFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoderLayer(32, 4, 64, 0.0)
        self.attention = nn.MultiheadAttention(32, 4)

    def forward(self, history, item):
        past = self.encoder(history.transpose(0, 1))
        return self.attention(item[None], past, past)[0][0]


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_attention_that_takes_the_time_first(is_dynamic, tmp_path):
    model, path, batch = TimeFirst().eval(), tmp_path / "model.pt2", Dim("batch")
    given = {"history": torch.randn(10, 32).repeat(16, 1, 1), "item": torch.randn(16, 32)}
    shapes = {"history": {0: batch, 1: Dim.DYNAMIC}, "item": {0: batch}} if is_dynamic else None
    torch.export.save(torch.export.export(model, (), given, dynamic_shapes=shapes), path)
    programs.assert_serves(path, model, [given])
    assert shared_in(path, given)[0]


@pytest.mark.parametrize("pieces", [2, 3])
def test_a_difference_of_timestamps_keeps_its_digits(pieces, tmp_path):
    def forward(self, now, then):
        return self.top(torch.cat([now - then, then, now.expand_as(then)][:pieces], 1))

    model = programs.net(forward, top=nn.Linear(pieces * 16, 8))
    model.top.weight.data[:, :16] *= 1e-3
    model.top.weight.data[:, 16:] *= 1e-9
    given = {"now": torch.full([9, 1], 1.7e9), "then": 1.7e9 - 5000 * torch.rand(9, 16)}
    programs.export("stock", model, given, tmp_path / "model.pt2")
    programs.assert_serves(tmp_path / "model.pt2", model, [given])


def test_a_model_that_repeats_one_user_itself(tmp_path):
    def forward(self, user, items):
        users = self.tower(user.expand(items.shape[0], -1))
        return self.top(torch.cat([users, user.repeat(items.shape[0], 1), items], 1))

    model = programs.net(forward, tower=nn.Linear(32, 64), top=nn.Linear(64 + 32 + 8, 16))
    given, path = {"user": torch.randn(1, 32), "items": torch.randn(9, 8)}, tmp_path / "model.pt2"
    programs.export("stock", model, given, path)
    programs.assert_serves(path, model, [given, given | {"items": torch.randn(1, 8)}])
    assert any(name.endswith("'tower', once") for name in shared_in(path, given)[1])


def assert_serves_once(path, model, given, names, *options):
    once = {name: tensor[:1] if name in names else tensor for name, tensor in given.items()}
    flags = [word for name in names for word in ("--shared", name)]
    answers = programs.command("run", path, *flags, *options, stdin=_json.lines([once, given]))
    expected = [programs.eager(model, given)] * 2
    programs.assert_same([json.loads(line) for line in answers.splitlines()], expected, 1e-5)


@pytest.mark.parametrize("samples", [1, 2, SAMPLES])
@pytest.mark.parametrize("passes", [[], ["share-work"], ["fuse-regions"]])
def test_inputs_that_are_given_once(samples, passes, ranker):
    options = [word for name in passes for word in ("--disable-pass", name)]
    assert_serves_once(ranker[1], ranker[0], candidates(samples), ["history", "profile"], *options)


def test_an_input_is_given_once_only_by_name(ranker):
    given = candidates(5)
    given["profile"] = given["profile"][:1]
    for options in ([], ["--shared", "history"]):
        error = programs.command("run", ranker[1], *options, stdin=_json.lines([given]), status=1)
        assert "'profile'" in error and "if --shared names it" in error
    error = programs.command("run", ranker[1], "--shared", "profiles", status=1)
    assert "--shared names 'profiles'" in error and "choose from profile, history, item" in error


def test_bench_generates_what_is_shared_and_nothing_else(ranker):
    def shared(*options):
        arguments = ["--batch", SAMPLES, "--seconds", 0.001, "--profile", *options]
        lines = programs.command("bench", ranker[1], *arguments).splitlines()
        assert lines[0].startswith(f"Batch {SAMPLES}:")
        return [line.split("regraft.shared ")[1] for line in lines if "regraft.shared " in line]

    assert shared() == []
    assert shared("--shared", "history") == ["%history"]


def features(user, items, weights):
    bags = {"user": user, "item": items}
    return KeyedJaggedTensor.from_lengths_sync(
        list(bags),
        torch.tensor([id for key in bags for bag in bags[key] for id in bag]),
        torch.tensor([len(bag) for key in bags for bag in bags[key]]),
        torch.tensor(weights + [1.0] * sum(map(len, items))),
    )


@pytest.fixture(scope="module")
def sparse_ranker(tmp_path_factory):
    def forward(self, sparse, extra):
        return self.top(self.bags(sparse).values()) + extra.lengths()[:, None]

    tables = [EmbeddingBagConfig(20, 32, key, feature_names=[key]) for key in ("user", "item")]
    bags = EmbeddingBagCollection(tables, is_weighted=True)
    model = programs.net(forward, bags=bags, top=nn.Linear(64, 256))
    path = tmp_path_factory.mktemp("sparse") / "model.pt2"
    programs.export("regraft", model, sparse_request([[1, 2]] * 3, [0.5] * 6), path)
    return model, path


def sparse_request(user, weights):
    items = [[i % 20, 3][: 1 + i % 2] for i in range(len(user))]
    extra = JaggedTensor(torch.arange(2).repeat(len(user)), lengths=torch.full([len(user)], 2))
    return {"sparse": features(user, items, weights), "extra": extra}


def test_equal_bags(sparse_ranker):
    model, path = sparse_ranker
    same, weights = [[4, 5, 4]] * SAMPLES, [1.0, 0.5, 2.0] * SAMPLES
    requests = [
        sparse_request(same, weights),
        sparse_request([*same[1:], [4, 5, 6]], weights),
        sparse_request(same, [*weights[:-1], 3.0]),
        sparse_request([*same[2:], [4, 5], [4, 4, 5, 4]], weights),
    ]
    programs.assert_serves(path, model, requests)
    assert any(word.endswith("[0:32]") for word in shared_in(path, requests[0])[0])


@pytest.mark.parametrize("name", ["user", "sparse.user"])
def test_a_feature_that_is_given_once(name, sparse_ranker):
    model, path = sparse_ranker
    whole = sparse_request([[4, 5]] * 9, [1.0, 0.5] * 9)
    items = whole["sparse"]["item"]
    sparse = {
        "keys": ["item", "user"],
        "values": [*items.values().tolist(), 4, 5],
        "weights": [*items.weights().tolist(), 1.0, 0.5],
        "lengths": [*items.lengths().tolist(), 2],
        "stride_per_key": [9, 1],
    }
    once = json.dumps({"sparse": sparse, "extra": {"values": [0, 1], "lengths": [2]}})
    answer = programs.command("run", path, "--shared", name, "--shared", "extra", stdin=once)
    programs.assert_same(json.loads(answer), programs.eager(model, whole), 1e-5)
    error = programs.command("run", path, "--shared", "item", stdin=once, status=1)
    assert "feature 'user' has 1 bags, but the request has 9 samples" in error
    assert "or name it in --shared" in programs.command("run", path, stdin=once, status=1)
    generated = programs.command("bench", path, "--shared", name, "--batch", 9, "--seconds", 0.001)
    assert generated.startswith("Batch 9:")
