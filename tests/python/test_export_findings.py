"""What `regraft.export` finds out from the eager model: whether it pads, and its pooling error."""

import json

import pytest
import torch
from torch import nn
from torchrec import EmbeddingBagCollection, KeyedJaggedTensor, PoolingType
from torchrec.inference.modules import quantize_inference_model
from torchrec.modules.feature_processor_ import PositionWeightedModule
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection

import programs
import regraft
from archives import findings, stored
from models.catalog import ROWS, Scorer, ShopModel, mixed_request, sparse_request, table
from regraft import _json
from sampler import Sampler, offsets_of

BATCH = 6


def with_forward(forward, **children):
    torch.manual_seed(0)
    model = type("Shop", (ShopModel,), {"forward": forward})()
    for name, child in children.items():
        model.add_module(name, child)
    return model


def of_pooled(function):
    return with_forward(lambda self, dense, features: function(self.bags(features).values(), dense))


def padding_fault(model, example, path):
    regraft.export(model, example, path, fixed_batch=True)
    return findings(path).get("padding_fault")


WRONG = {
    "len": lambda x, dense: x / len(x),
    "shape": lambda x, dense: dense + 1e-2 * dense.shape[0],
    "small answers": lambda x, dense: 1e-4 * dense * len(dense),
    "beside large ones": lambda x, dense: torch.cat([dense + 1e6, x / len(x)], 1),
    "arange": lambda x, dense: x + torch.arange(len(x)).flip(0)[:, None],
    "threshold": lambda x, dense: x if len(x) > 2 else -x,
    "one size": lambda x, dense: -x if len(x) == 3 else x,
    "half precision": lambda x, dense: x.bfloat16() / len(x),
    "integers": lambda x, dense: (dense > 0) * len(dense),
    "mixing": lambda x, dense: x - x.mean(0),
}


@pytest.mark.parametrize("name", WRONG)
def test_finds_that_padding_is_wrong(name, path):
    fault = padding_fault(of_pooled(WRONG[name]), mixed_request(Sampler(BATCH)), path)
    assert f"padded to {BATCH}" in fault


def test_an_example_of_zeros_hides_nothing(path):
    example = sparse_request(Sampler(BATCH, most_ids=0)) | {"dense": torch.zeros(BATCH, 3)}
    assert padding_fault(of_pooled(lambda x, dense: x / len(x)), example, path)
    assert padding_fault(of_pooled(lambda x, dense: dense / len(x)), example, path)


def test_one_user_beside_candidates(path):
    example = {"user": Sampler(1).dense(3), "items": Sampler(BATCH).dense(3)}
    assert padding_fault(with_forward(lambda _, user, items: user * items), example, path) == ""
    assert padding_fault(
        with_forward(lambda _, user, items: user / len(items) + items), example, path
    )


def test_bags_as_bare_tensors(path):
    def request(batch):
        ids, lengths = Sampler(batch).bags(batch, 9)
        return {"ids": ids, "offsets": offsets_of(lengths).long()}

    bag = nn.EmbeddingBag(9, 4, include_last_offset=True)
    model = with_forward(lambda self, ids, offsets: self.bag(ids, offsets) / len(offsets), bag=bag)
    assert padding_fault(model, request(BATCH), path)
    model = with_forward(lambda self, ids, offsets: self.bag(ids, offsets), bag=bag)
    assert padding_fault(model, request(BATCH), path) == ""
    programs.assert_serves(path, model, [request(2)], "--pad")


HARMLESS = {
    "plain": lambda self, dense, features: self.score(self.bags(features).values()) + dense,
    "reshaped": lambda self, dense, features: dense.view(len(dense), 3, 1).transpose(0, 1),
    "flattened": lambda self, dense, features: dense.t().flatten(),
    "containers": lambda self, dense, features: (features, self.bags(features), features.offsets()),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_finds_that_padding_is_harmless(name, path):
    model = with_forward(HARMLESS[name])
    assert padding_fault(model, mixed_request(Sampler(BATCH)), path) == ""
    programs.assert_serves(path, model, [mixed_request(Sampler(2))], "--pad")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rounding_that_depends_on_the_batch_is_no_fault(dtype, path):
    layers = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 64)).to(dtype)
    model = with_forward(lambda self, x: self.layers(1e4 * x.to(dtype)).float(), layers=layers)
    assert padding_fault(model, (Sampler(40).dense(512),), path) == ""


def test_a_bare_squeeze_is_no_fault(path):
    model = of_pooled(lambda x, dense: x.sum(1, keepdim=True).squeeze())
    assert padding_fault(model, mixed_request(Sampler(BATCH)), path) == ""


@pytest.mark.parametrize(
    "function",
    [
        lambda x, dense: x + torch.randn_like(x),
        lambda x, dense: x.view(BATCH, 16),
        lambda x, dense: 0 * x,
    ],
    ids=["random", "takes no smaller batch", "always zero"],
)
def test_gives_no_verdict_without_evidence(function, path):
    assert padding_fault(of_pooled(function), mixed_request(Sampler(BATCH)), path) is None


def test_a_dynamic_float32_export_has_no_findings(path):
    regraft.export(Scorer(), sparse_request(Sampler(4)), path)
    assert findings(path) == {}


def lookup(pooling=PoolingType.SUM, **options):
    torch.manual_seed(0)
    collection = EmbeddingBagCollection([table("all", 37, 16, *ROWS, pooling=pooling)], **options)
    nn.init.normal_(collection.embedding_bags["all"].weight, std=3)
    return collection


def values_of(bags):
    return with_forward(lambda self, features: self.bags(features).values(), bags=bags)


def position_weighted():
    processors = {name: PositionWeightedModule(4) for name in ROWS}
    for processor in processors.values():
        nn.init.normal_(processor.position_weight)
    return values_of(FeatureProcessedEmbeddingBagCollection(lookup(is_weighted=True), processors))


def plain_bag():
    def forward(self, features: KeyedJaggedTensor):
        return self.bag(features.values(), features.offsets().long())

    return with_forward(forward, bag=nn.EmbeddingBag(37, 16, include_last_offset=True))


def quantized(dtype):
    return quantize_inference_model(values_of(lookup(PoolingType.MEAN)), output_dtype=dtype)


def in_inference_mode():
    model = values_of(lookup()).half()
    type(model).forward = torch.inference_mode()(type(model).forward)
    return model


HALF = {
    "inference mode": in_inference_mode,
    "fp16": lambda: values_of(lookup()).half(),
    "bf16": lambda: values_of(lookup()).bfloat16(),
    "mean": lambda: values_of(lookup(PoolingType.MEAN)).half(),
    "weights": lambda: position_weighted().half(),
    "plain bag": lambda: plain_bag().bfloat16(),
    "quantized fp16": lambda: quantized(torch.float16),
    "quantized bf16": lambda: quantized(torch.bfloat16),
}


@pytest.mark.parametrize("name", HALF)
def test_the_pooling_error_is_what_the_runtime_shows(name, path):
    model, example = HALF[name](), sparse_request(Sampler(16))
    regraft.export(model, example, path)
    wanted = stored(path, "answers")
    programs.assert_same(wanted[0], programs.eager(model, example))
    answers = programs.command("run", path, stdin=_json.lines(stored(path, "requests")))
    pairs = zip(map(json.loads, answers.splitlines()), wanted, strict=True)
    error = max(
        abs(got - want) / (1 + abs(want))
        for answer, expected in pairs
        for got, want in zip(answer["data"], expected["data"], strict=True)
    )
    assert findings(path)["pooling_error"] == pytest.approx(error, abs=1e-6)
