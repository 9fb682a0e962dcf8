"""`regraft.load`, and calling what it gives as the eager model is called."""

import collections
import dataclasses
import gc
import json
import pickle
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils import _pytree as pytree
from torchrec import KeyedJaggedTensor

import programs
import regraft
from history_ranker import Ranker, candidates
from models import RECIPES
from models.catalog import ROWS, Scorer, sparse_request
from recipe import arguments
from regraft import _json
from sampler import Sampler

FIXTURES = programs.ROOT / "tests/fixtures/data"
EXAMPLE = programs.ROOT / "examples/dlrm"


def classes(value):
    leaves, spec = pytree.tree_flatten(
        value, lambda node: type(node).__module__.startswith("torchrec")
    )
    return spec, [type(leaf) for leaf in leaves]


def assert_same(answer, expected, tolerance=1e-5):
    assert classes(answer) == classes(expected)
    programs.assert_same(_json.encode(answer), expected, tolerance)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("recipe", [r for r in RECIPES if not r.refusal], ids=lambda r: r.name)
def test_each_fixture_is_called_as_its_eager_model_is(recipe, tmp_path):
    eager = recipe.build()
    for folder in (FIXTURES / f"{recipe.name}_{form}" for form in recipe.forms):
        about, weights = (
            json.loads((folder / "about.json").read_text()),
            folder / "tables.safetensors",
        )
        if about["refusal"]:
            with pytest.raises(regraft.ModelError, match=about["refusal"]):
                regraft.load(folder / "model.pt2")
            continue
        model = regraft.load(folder / "model.pt2", weights=weights if weights.exists() else None)
        model.save(tmp_path / "saved.regraft")
        request = recipe.request(Sampler(about["fixed_batch"] or 5, seed=3))
        expected, before = programs.eager(eager, request), _json.encode(request)
        args, kwargs = arguments(eager, request)
        assert_same(model(*args, **kwargs), expected, recipe.tolerance)
        assert_same(regraft.load(tmp_path / "saved.regraft")(**request), expected, recipe.tolerance)
        assert _json.encode(request) == before


class Pair(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor


@dataclasses.dataclass
class Parts:
    score: torch.Tensor
    extra: torch.Tensor | None = None


pytree._register_namedtuple(Pair, serialized_type_name="test_bindings.Pair")
torch.export.register_dataclass(Parts, serialized_type_name="test_bindings.Parts")


def structured(self, pair, parts, by_number):
    x = pair.first - pair.second + parts.score * by_number[7]
    return [
        (x,),
        {3: x + 1, "3a": None},
        collections.OrderedDict(b=x, a=-x),
        Pair(x, x * 2),
        Parts(x),
        x.size(0),
    ]


def test_the_structure_comes_back_with_its_classes(path, monkeypatch):
    eager, x = programs.net(structured), torch.randn(4)
    request = Pair(x, x * 3), Parts(x + 1), {7: x - 2}
    regraft.export(eager, request, path)
    assert_same(regraft.load(path)(*request), eager(*request))
    as_dicts = {"second": x * 3, "first": x}, {"score": x + 1}, {7: x - 2, "unused": object()}
    assert_same(regraft.load(path)(*as_dicts), eager(*request))

    # As in a process that has not got the model's source.
    for name in ("test_bindings.Pair", "test_bindings.Parts"):
        monkeypatch.delitem(pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE, name)
    answer, expected = regraft.load(path)(*request), eager(*request)
    assert torch.equal(answer[3].second, expected[3].second) and isinstance(answer[3], tuple)
    assert torch.equal(answer[4].score, expected[4].score) and answer[4].extra is None


def test_stored_files_give_tuples_unless_they_know_better():
    old = regraft.load(programs.ROOT / "tests/format/v1/structures.regraft")
    assert old.verify().requests > 0
    new = regraft.load(programs.ROOT / "tests/format/v1_additions/python_classes.regraft")
    x = torch.tensor([1.0, 2.0])
    assert_same(new(b=x, a=3 * x), [(2 * x,), {1: 4 * x}])
    with pytest.raises(regraft.RequestError, match="give b, a by keyword"):
        new(3 * x, x)


@pytest.fixture(scope="module")
def example():
    """The example model, one of its requests, and the eager model's answer."""
    request = json.loads((EXAMPLE / "requests.jsonl").read_text().splitlines()[1])
    answer = json.loads((EXAMPLE / "expected.jsonl").read_text().splitlines()[1])
    dense, bags = torch.tensor(request["dense_features"]), request["sparse_features"]
    return regraft.load(EXAMPLE / "model.pt2"), dense, bags, torch.tensor(answer["data"])


def read_only(tensor):
    return np.frombuffer(tensor.numpy().tobytes(), np.float32).reshape(tensor.shape)


@pytest.mark.parametrize(
    "form",
    [
        torch.Tensor.numpy,
        torch.Tensor.tolist,
        torch.Tensor.double,
        nn.Parameter,
        read_only,
        lambda x: x.t().contiguous().t(),
        lambda x: torch._neg_view(-x),
        lambda x: x.flip(0).numpy()[::-1],
        lambda x: np.asfortranarray(x.numpy()),
        lambda x: x.numpy().astype(">f8"),
        lambda x: np.frombuffer(b"x" + x.numpy().tobytes(), np.float32, offset=1).reshape(-1, 2),
    ],
)
def test_a_tensor_in_any_form(example, form):
    model, dense, bags, expected = example
    scores = model(form(dense), bags)
    torch.testing.assert_close(scores, expected)
    assert not scores.requires_grad


def test_features_in_any_form(example):
    model, dense, bags, expected = example
    keys = list(bags)[::-1]
    values = torch.tensor([i for key in keys for bag in bags[key] for i in bag])
    lengths = torch.tensor([len(bag) for key in keys for bag in bags[key]])
    offsets = nn.functional.pad(lengths.cumsum(0), (1, 0))
    kjt = KeyedJaggedTensor(keys, values, lengths=lengths)
    for features in (
        kjt,
        KeyedJaggedTensor(keys, values.int(), offsets=offsets),
        kjt.to_dict(),
        bags
        | {"user": np.array(bags["user"], np.int16), "item": np.array(bags["item"], np.uint64)},
        pd.DataFrame(bags | {"tags": [bag or np.nan for bag in bags["tags"]]}),
        {"keys": keys, "values": values.numpy(), "lengths": lengths.tolist()},
        bags | {"user": np.array(bags["user"]), "item": torch.tensor(bags["item"])[:, 0]},
        bags
        | {"user": [bag[0] for bag in bags["user"]], "tags": [bag or None for bag in bags["tags"]]},
    ):
        torch.testing.assert_close(model(dense, features), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dense_features": torch.ones(3, 5)}, "'dense_features' is .* but the export needs"),
        ({"dense_features": None}, "'dense_features': expected a tensor"),
        ({"dense_features": "1.0"}, "'dense_features': expected a tensor or an array of numbers"),
        ({"dense_features": [[1.0], [1.0, 2.0]]}, "'dense_features': .*inhomogeneous"),
        ({"dense_features": np.ma.masked_equal(np.eye(3, 2), 0)}, "masked"),
        ({"dense_features": torch.eye(3, 2).to_sparse()}, "an ordinary tensor on the CPU"),
        ({"dense_features": torch.ones(3, 2, device="meta")}, "an ordinary tensor on the CPU"),
        ({"sparse_features": torch.ones(3)}, "expected a KeyedJaggedTensor"),
        ({"sparse_features": {"user": [1, 2, 3]}}, r"\['item', 'tags'\] are missing"),
        (
            {"sparse_features": dict.fromkeys(["user", "item", "tags"], (1, 2, 99))},
            "id 99 of feature 'tags'",
        ),
        ({"sparse_features": dict.fromkeys(["user", "item", "tags"], (1, 2, 0.5))}, "cannot hold"),
        (
            {
                "sparse_features": dict.fromkeys(
                    ["user", "item", "tags"], np.full(3, 2**63, np.uint64)
                )
            },
            "cannot hold",
        ),
        (
            {"sparse_features": {"keys": ["user"], "values": [1], "lengths": [2]}},
            "'sparse_features': .*lengths",
        ),
        (
            {"dense_features": torch.masked.masked_tensor(torch.ones(3, 2), torch.ones(3, 2) > 0)},
            "not a MaskedTensor",
        ),
        ({"dense_features": torch._efficientzerotensor(3, 2)}, "has no data"),
        ({"dense_features": list(torch.ones(3, 2, requires_grad=True))}, "stack the tensors"),
        (
            {"sparse_features": dict.fromkeys(["user", "item", "tags"], np.ones(3))},
            "feature 'user': ids are int64",
        ),
        ({"dense": 1}, "no input 'dense'"),
    ],
)
def test_a_bad_request_names_its_cause(example, change, message):
    model, dense, bags, expected = example
    with pytest.raises(regraft.RequestError, match=message):
        model(**{"dense_features": dense, "sparse_features": bags} | change)
    torch.testing.assert_close(model(dense, bags), expected)


def test_too_many_or_too_few_arguments(example):
    model, dense, bags, _ = example
    with pytest.raises(regraft.RequestError, match="takes only dense_features, sparse_features"):
        model(dense, bags, 3)
    with pytest.raises(ValueError, match="'sparse_features' is missing"):
        model(dense)


def test_arguments_are_matched_to_forwards_parameters(path):
    def forward(self, x, context=None, history=None, *, scale=2.0, shift=1):
        return (x if history is None else x - history) * scale + shift

    eager, x, y = programs.net(forward), torch.randn(3), torch.randn(3)
    regraft.export(eager, {"x": x, "history": y, "scale": 2.0}, path)
    regraft.load(path).save(path.with_suffix(".regraft"))
    for model in map(regraft.load, (path, path.with_suffix(".regraft"))):
        assert_same(model(x, None, y), eager(x, None, y))
        assert_same(model(history=y, x=x, context=None, shift=1), eager(x, history=y))
        for call, message in [
            (lambda f: f(x, y), "'context' was left at None"),
            (lambda f: f(x, history=y, shift=2), "'shift' was left at 1"),
            (lambda f: f(x, history=y, scale=3.0), "the export fixed it at 2"),
            (lambda f: f(x), "'history': expected a tensor"),
            (lambda f: f(x, x=x), "'x' is given twice"),
        ]:
            with pytest.raises(regraft.RequestError, match=message):
                call(model)

    torch.export.save(torch.export.export(eager, (x,), {"history": y}), path)
    with pytest.raises(regraft.RequestError, match="give history by keyword"):
        regraft.load(path)(x, y)


def test_a_model_is_pickled_as_its_path_and_options(example):
    _, dense, bags, expected = example
    model = pickle.loads(pickle.dumps(regraft.load(EXAMPLE / "model.pt2", bad_ids="skip")))
    padded = bags | {"tags": [[*bag, 999] for bag in bags["tags"]]}
    torch.testing.assert_close(model(dense, padded), expected)


def test_an_answer_shares_nothing_with_the_arguments_or_the_weights(path):
    def forward(self, x):
        return x, x.mul_(2)[:1], self.top.weight

    eager = programs.net(forward, top=nn.Linear(2, 2))
    programs.export("stock", eager, {"x": torch.ones(3, 2)}, path)
    identity = path.with_name("identity.pt2")
    programs.export(
        "stock", programs.net(lambda self, x: x.view(-1)), {"x": torch.ones(3, 2)}, identity
    )
    model, x = regraft.load(path), read_only(torch.ones(3, 2))
    for tensor in (*model(x=x), regraft.load(identity)(x=x)):
        tensor.zero_()
    assert (x == 1).all()
    answer = model(x=x)
    del model
    gc.collect()
    assert_same(answer, (*eager(torch.ones(3, 2))[:2], eager.top.weight.detach()))


def test_a_call_keeps_no_reference(example):
    model, dense, bags, _ = example
    array = dense.numpy()
    before = sys.getrefcount(dense), sys.getrefcount(array), dense._use_count()
    for _ in range(10):
        model(dense, bags), model(array, bags)
    assert (sys.getrefcount(dense), sys.getrefcount(array), dense._use_count()) == before


def test_the_callers_autocast_does_not_reach_the_model(path):
    eager = programs.net(lambda self, x: self.conv(x), conv=nn.Conv1d(3, 2, 2))
    x = torch.randn(4, 3, 5)
    regraft.export(eager, (x,), path)
    expected = programs.eager(eager, {"x": x})
    with torch.autocast("cpu"), torch.inference_mode():
        answer = regraft.load(path)(x)
    assert_same(answer, expected)


def test_other_threads_run_during_a_call(path):
    """With so long a switch interval, the other thread gets the GIL only if a call lets go."""
    regraft.export(
        programs.net(lambda self, x: (x @ x.mT).sum((1, 2))), (torch.ones(2, 256, 256),), path
    )
    model, x = regraft.load(path), torch.ones(8, 256, 256)
    go, seen = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        go.set()
        give_up = time.monotonic() + 60
        while not seen and time.monotonic() < give_up:
            model(x)
        assert seen
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_share_a_model(path):
    eager = Scorer().eval()
    regraft.export(eager, sparse_request(Sampler(4)), path)
    model, requests = (
        regraft.load(path),
        [sparse_request(Sampler(1 + n, seed=n)) for n in range(24)],
    )
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda request: model(**request), requests * 10))
    for answer, expected in zip(
        answers, [programs.eager(eager, r) for r in requests] * 10, strict=True
    ):
        assert_same(answer, expected)


def test_the_signature_and_the_repr(example):
    model = example[0]
    dense, sparse = model.signature.inputs
    assert (dense.name, dense.kind, dense.dtype, dense.shape) == (
        "dense_features",
        "tensor",
        torch.float32,
        ("batch", 2),
    )
    assert (sparse.kind, sparse.keys, sparse.batched) == (
        "keyed_jagged",
        ("user", "item", "tags"),
        True,
    )
    assert model.signature.sizes["batch"][1] is None
    assert repr(model) == (
        "regraft.Model('model.pt2')\n"
        "  dense_features: float32[batch, 2]\n"
        "  sparse_features: KeyedJaggedTensor of user, item, tags\n"
        "  -> result: float32[batch]"
    )


def test_options_reach_the_library(path):
    eager, request = Ranker().eval(), candidates(20)
    regraft.export(eager, candidates(5), path)
    expected = programs.eager(eager, request)
    once = request | {"history": request["history"][:1]}
    assert_same(regraft.load(path, shared="history", tables="resident")(**once), expected)
    with pytest.raises(regraft.RequestError, match="if `shared` names it"):
        regraft.load(path)(**once)
    narrow = regraft.load(path, dense="int8")(**request)
    assert 1e-5 < (narrow - expected).abs().max() < 2e-2
    bad, zero = (request | {"item": torch.full((20,), id)} for id in (100, 0))
    assert_same(regraft.load(path, bad_ids="row0")(**bad), programs.eager(eager, zero))
    many = {name: torch.cat([tensor] * 2000) for name, tensor in request.items()}
    with pytest.raises(regraft.LimitError, match="raise `max_request_memory`"):
        regraft.load(path, max_request_memory=1 << 16)(**many)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        (
            {"tables": "huge"},
            regraft.ModelError,
            "`tables` is 'huge'; choose from mapped, resident",
        ),
        ({"max_batch": 4}, regraft.ModelError, "need `pad`"),
        ({"disabled_passes": ["none"]}, regraft.ModelError, "none"),
        ({"weights": "missing.safetensors"}, regraft.ModelError, "missing.safetensors"),
        ({"max_request_memory": -1}, TypeError, "'max_request_memory' cannot be -1"),
        ({"threads": 2}, TypeError, "no option 'threads'; choose from weights"),
    ],
)
def test_bad_options_are_refused(options, kind, message):
    with pytest.raises(kind, match=message):
        regraft.load(EXAMPLE / "model.pt2", **options)


def test_a_file_that_is_missing_or_no_model(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        regraft.load(tmp_path / "missing.pt2")
    assert isinstance(caught.value, regraft.ModelError) and caught.value.code == "NOT_FOUND"
    with pytest.raises(regraft.ModelError, match=r"train\.py"):
        regraft.load(EXAMPLE / "train.py")
    odd = shutil.copy(EXAMPLE / "model.pt2", tmp_path / "mod\udcffel é.pt2")
    assert regraft.load(odd).signature.output.shape == ("batch",)


def test_loading_warns_as_the_command_line_does():
    with pytest.warns(UserWarning, match="training mode"):
        regraft.load(FIXTURES / "left_training_plain/model.pt2")


def test_saving_quantizing_and_verifying(path):
    eager, request = Scorer().eval(), sparse_request(Sampler(6))
    regraft.export(eager, request, path)
    model, small = regraft.load(path), path.with_name("small.regraft")
    report = model.verify()
    assert report.requests == 3 and report.largest_difference < 1e-5

    assert set(model.save(small, quantize={"users": "fp16"}).errors) == {"bags.users"}
    saved = model.save(small, quantize="int8")
    assert saved.file_bytes == small.stat().st_size and 0 < max(saved.errors.values()) < 0.01
    quantized = regraft.load(small)
    assert_same(quantized(**request), programs.eager(eager, request), 2e-2)
    with pytest.raises(regraft.VerifyError, match="set `tolerance`"):
        quantized.verify(tolerance=1e-7)
    with pytest.raises(regraft.ModelError, match="int3"):
        model.save(small, quantize="int3")
    with pytest.raises(TypeError, match="`quantize` takes fp32"):
        model.save(small, quantize=True)
    with pytest.raises(regraft.ModelError, match="the name of an export"):
        model.save(path)

    damaged = path.with_name("damaged.regraft")
    damaged.write_bytes(small.read_bytes()[:-1] + bytes([small.read_bytes()[-1] ^ 1]))
    with pytest.raises(regraft.VerifyError, match="checksum"):
        regraft.load(damaged).verify()


def test_an_export_with_its_tables_apart_is_tried_with_them(path):
    eager, tables = Scorer().eval(), path.with_name("tables.safetensors")
    request = {"features": Sampler(4).kjt(ROWS)}
    regraft.export(eager, request, path, tables=tables)
    model = regraft.load(path, weights=tables)
    assert_same(model(**request), programs.eager(eager, request))
    with pytest.raises(regraft.ModelError, match="of `weights`"):
        model.save(tables)
