"""`inspect` and `bench` know which inputs carry the batch."""

import json

import pytest
import torch
from torch import nn
from torch.export import Dim
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor

import programs
import regraft
from programs import net
from regraft import _json


def ids(*shape):
    return torch.randint(10, shape)


def features(keys, batch):
    bags = len(keys) * batch
    return KeyedJaggedTensor(keys, ids(2 * bags), lengths=torch.full((bags,), 2))


def bags(*keys):
    return EmbeddingBagCollection(
        [EmbeddingBagConfig(10, 4, key, feature_names=[key]) for key in keys]
    )


def stock(model, example, path, **shapes):
    free = {name: dict.fromkeys(shapes.get(name, ()), Dim.AUTO) for name in example}
    torch.export.save(torch.export.export(model, (), example, dynamic_shapes=free), path)


def bench(path, *options, stdin=""):
    report = programs.command("bench", path, "--json", "--seconds", 0, *options, stdin=stdin)
    return json.loads(report)["batch"]


def assert_batched(path, names, request, samples):
    summary = programs.inspect(path)
    assert [port["name"] for port in summary["inputs"] if port["batched"]] == names
    assert summary["fixed_batch"] is None
    assert programs.command("run", path, stdin=json.dumps(summary["example_request"]))
    assert bench(path, "--input", "-", stdin=_json.lines([request])) == samples
    assert bench(path, "--batch", samples) == samples


@pytest.mark.parametrize("shape", [lambda n: (n,), lambda n: (1, n)], ids=["flat", "row"])
def test_one_users_candidates_are_the_batch(path, shape):
    def forward(self, user, history, candidates):
        taste = user + self.items(history).mean(1)
        return (self.items(candidates) * taste).sum(-1)

    def request(count):
        return {"user": torch.randn(1, 4), "history": ids(1, 7), "candidates": ids(*shape(count))}

    model = net(forward, items=nn.Embedding(10, 4))
    stock(model, request(5), path, history=[1], candidates=[len(shape(5)) - 1])
    assert_batched(path, ["candidates"], request(1000), 1000)


def test_one_users_features_are_not_batched(path):
    def forward(self, user, items):
        rows = self.items(items).values()
        return torch.cat([self.users(user).values().expand(rows.size(0), -1), rows], 1).sum(1)

    def request(count):
        return {"user": features(["age", "city"], 1), "items": features(["item", "shop"], count)}

    model = net(forward, users=bags("age", "city"), items=bags("item", "shop"))
    regraft.export(model, request(5), path, more_inputs=[request(3)])
    assert_batched(path, ["items"], request(1000), 1000)
    assert "age, city; must be a batch of one" in programs.command("inspect", path)


def test_one_users_features_do_not_fix_the_batch_of_dense_candidates(path):
    def request(count):
        return {"user": features(["age", "city"], 1), "items": {"dense": torch.randn(count, 8)}}

    model = net(
        lambda s, user, items: items["dense"] * s.users(user).values(), users=bags("age", "city")
    )
    regraft.export(model, request(5), path, more_inputs=[request(3)])
    assert_batched(path, ["items.dense"], request(1000), 1000)


@pytest.mark.parametrize("has_last", [False, True])
def test_offsets_count_the_samples_and_ids_do_not(path, has_last):
    def request(count):
        return {"values": ids(3 * count), "offsets": 3 * torch.arange(count + has_last)}

    bag = nn.EmbeddingBag(10, 4, include_last_offset=has_last)
    model = net(lambda s, values, offsets: s.bag(values, offsets), bag=bag)
    stock(model, request(5), path, values=[0], offsets=[0])
    assert_batched(path, ["offsets"], request(20), 20)


def test_a_sequence_may_come_first(path):
    model = net(lambda s, steps: s.head(steps.mean(0)), head=nn.Linear(4, 1))
    stock(model, {"steps": torch.randn(9, 5, 4)}, path, steps=[1])
    assert programs.inspect(path)["inputs"][0]["type"] == "float32[9, batch, 4]"
    assert_batched(path, ["steps"], {"steps": torch.randn(9, 20, 4)}, 20)
