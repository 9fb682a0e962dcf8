"""`regraft.export` of another method than `forward`."""

import abc
import copy

import pytest
import safetensors.torch
import torch
from torch import nn

import programs
import regraft
import retraining
from archives import described
from models.catalog import Scorer, shop_bags
from random_models import KINDS, RandomModel
from sampler import Sampler
from towers import ITEMS, TwoTowers, assert_serves, item, user

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ITEM_TABLE_BYTES = ITEMS * 16 * 4


def with_methods(**members):
    return type("Towers", (TwoTowers,), members)()


def test_a_tower_is_native_and_has_the_methods_parameters(path):
    model = TwoTowers()
    regraft.export(model, user(4), path, method="encode_user")
    for batch in (1, 7):
        assert_serves(path, model, "encode_user", user(batch))
    assert [module["path"] for module in programs.inspect(path)["swapped"]] == ["user_tower.bags"]
    parameters = {"positional": ["features", "scale"], "defaults": {"scale": 2.0}}
    assert described(path, "parameters") == parameters
    served = regraft.load(path)(user(3)["features"], 2.0)
    torch.testing.assert_close(served, model.encode_user(**user(3)))
    assert path.stat().st_size < ITEM_TABLE_BYTES / 10


@pytest.mark.parametrize("method", ["item_tower", "item_tower.forward"])
def test_a_submodule(method, path):
    model = TwoTowers()
    regraft.export(model, (item(4)["ids"],), path, method=method)
    assert_serves(path, model, method, item(9))
    assert [module["path"] for module in programs.inspect(path)["swapped"]] != ["user_tower.bags"]


def test_the_model_is_left_unchanged(path):
    model = TwoTowers().train()
    model.register_forward_hook(lambda module, args, result: result)
    attributes, weights = dict(vars(model)), copy.deepcopy(model.state_dict())
    regraft.export(model, user(4), path, method="encode_user", tables=path.with_name("tables"))
    assert type(model) is TwoTowers and vars(model) == attributes
    assert model.training and len(model._forward_hooks) == 1
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)


def test_tables_have_the_names_of_the_whole_model(path):
    model, tables, whole = TwoTowers(), path.with_name("tables"), path.with_name("whole")
    regraft.export(model, user(4), path, method="encode_user", tables=tables)
    own = {name for name in model.state_dict() if name.startswith("user_tower.bags.")}
    assert safetensors.torch.load_file(tables).keys() == own
    assert_serves(path, model, "encode_user", user(5), "--weights", tables)

    retraining.train(model, item(4) | user(4))
    safetensors.torch.save_file(model.state_dict(), whole)
    assert_serves(path, model, "encode_user", user(5), "--weights", whole)


@pytest.mark.parametrize("way", ["since", "touched"])
@pytest.mark.parametrize(("method", "draw"), [("encode_user", user), ("item_tower", item)])
def test_takes_a_delta_of_the_whole_model(method, draw, way, path):
    model, converted = TwoTowers(), path.with_suffix(".regraft")
    regraft.export(model, draw(4), path, method=method)
    programs.command("convert", path, converted)
    (step,) = retraining.rounds(model, lambda _: item(4) | user(4), path, path.parent, [way])
    for file in (path, converted):
        assert_serves(file, step.eager, method, draw(4), "--delta", step.delta)


@pytest.mark.parametrize("is_patched", [False, True])
@pytest.mark.parametrize(
    "probability",
    [
        lambda self, features, ids: self(ids, features).sigmoid(),
        lambda self, features, ids: self.forward(ids, features).sigmoid(),
        lambda self, features, ids: self(ids, features) - self(ids // 2, features),
        lambda self, features, ids: self.encode_user(features) + self.item_tower(ids),
    ],
    ids=["call", "forward", "twice", "neither"],
)
def test_forward_and_its_hooks_run_only_where_the_method_calls_them(probability, is_patched, path):
    def call(self, ids, features):
        return nn.Module.__call__(self, ids, features) / 3

    def halved(self, ids, features):
        return TwoTowers.forward(self, ids, features) / 2

    model = with_methods(probability=probability, __call__=call)
    model.register_forward_pre_hook(lambda module, args: (args[0] // 3, args[1]))
    model.register_forward_hook(lambda module, args, result: result + 1)
    if is_patched:
        model.forward = halved.__get__(model)
    regraft.export(model, user(4) | item(4), path, method="probability")
    assert_serves(path, model, "probability", user(6) | item(6))


@pytest.mark.parametrize(
    ("encode", "has_self"),
    [
        (torch.no_grad()(lambda self, ids: self.item_tower(ids)), True),
        (torch.inference_mode()(lambda self, ids: self.item_tower(ids)), True),
        (lambda self, *, ids, **options: self.item_tower(ids), True),
        (staticmethod(lambda ids: ids / 2), False),
    ],
    ids=["no_grad", "inference_mode", "keywords", "static"],
)
def test_kinds_of_method(encode, has_self, path):
    model = with_methods(encode=encode)
    regraft.export(model, item(4), path, method="encode")
    assert_serves(path, model, "encode", item(2))
    assert (path.stat().st_size > ITEM_TABLE_BYTES) == has_self


def test_a_class_that_registers_its_subclasses_gets_no_new_one(path):
    registered = []
    model = with_methods(__init_subclass__=lambda cls: registered.append(cls))
    regraft.export(model, user(4), path, method="encode_user")
    assert not registered


def test_a_class_whose_first_base_is_no_module(path):
    class Abstract(abc.ABC, TwoTowers):
        pass

    model = Abstract()
    regraft.export(model, user(4), path, method="encode_user")
    assert_serves(path, model, "encode_user", user(3))


@pytest.mark.parametrize("method", ["encode_user", "encode_query"])
def test_towers_that_share_a_collection(method, path):
    model = with_methods(encode_query=lambda self, features: self.query_tower(features))
    model.query_tower = Scorer(model.user_tower.bags)
    regraft.export(model, user(4), path, method=method)
    assert programs.inspect(path)["swapped"]
    (step,) = retraining.rounds(model, lambda _: item(4) | user(4), path, path.parent, ["since"])
    assert_serves(path, step.eager, method, user(4), "--delta", step.delta)


def test_a_method_that_writes(path):
    def encode(self, ids):
        self.calls.data += 1
        return self(ids, None) * self.calls

    model = with_methods(encode=encode, forward=lambda self, ids, _: self.item_tower(ids))
    model.register_buffer("calls", torch.ones(()))
    regraft.export(model, item(4), path, method="encode", check=False)
    assert_serves(path, model, "encode", item(3))


@pytest.mark.parametrize("kind", ["remapped", "quantized", "quantized_position_weighted"])
def test_sparse_modules_of_the_other_tower_are_left_out(kind, path):
    def encode_other(self, **request):
        return self.other(**request)

    model = with_methods(encode_other=encode_other)
    model.other = RandomModel(KINDS.index(kind))
    model.hooked = shop_bags()  # It would be traced, with a warning.
    model.hooked.register_forward_hook(lambda module, args, result: result)
    regraft.export(model, user(4), path, method="encode_user")
    assert_serves(path, model, "encode_user", user(3))
    stored = torch.export.load(path).state_dict
    assert {name.partition(".")[0] for name, t in stored.items() if not t.is_meta} == {"user_tower"}

    regraft.export(model, model.other.request(Sampler(3)), path, method="encode_other")
    assert_serves(path, model, "encode_other", model.other.request(Sampler(5)))


def test_a_table_that_is_read_without_a_call_is_kept(path):
    def encode(self, ids):
        return self.user_tower.bags.embedding_bags["users"].weight[ids % 5]

    model = with_methods(encode=encode)
    regraft.export(model, item(4), path, method="encode")
    assert_serves(path, model, "encode", item(6))


@pytest.mark.parametrize("through", ["list", "closure"])
def test_a_weight_that_is_traced_as_a_constant_is_not_taken_for_unused(through, path):
    def encode(self, ids):
        return self.item_tower.table(ids) @ (self.kept[0] if through == "list" else view)

    model = with_methods(encode=encode)
    view = model.item_tower.top.weight.detach().t()
    model.kept = [view] if through == "list" else []
    regraft.export(model, item(4), path, method="encode")
    old = copy.deepcopy(model.state_dict())
    view += 1
    regraft.export_delta(model, path.with_name("delta"), base=path, since=old)
    with pytest.raises(regraft.ModelError, match="a delta cannot change it"):
        regraft.load(path).with_delta(path.with_name("delta"))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("encode_usr", "the Towers has no method 'encode_usr'; .*such as 'direct', 'encode_user'"),
        ("item_tower.encode", "has no method 'item_tower.encode'"),
        ("", "has no method ''"),
        ("training", "'training' is a bool, which cannot be called; give the name"),
        (TwoTowers.encode_user, "`method` is a function; give the name"),
        ("item_tower", r"do not fit item_tower\(ids\)"),
        ("direct", r"write module\(x\)"),
    ],
)
def test_refusals_say_why(method, message, path):
    model = with_methods(direct=lambda self, features: self.user_tower.bags.forward(features))
    with pytest.raises(regraft.ExportError, match=message):
        regraft.export(model, user(4), path, method=method)
    assert not list(path.parent.iterdir())


def test_a_buffer_that_only_another_method_reads_is_left_out(path):
    model = TwoTowers()
    model.register_buffer("index", torch.rand(ITEMS, 16), persistent=False)
    regraft.export(model, user(4), path, method="encode_user")
    assert_serves(path, model, "encode_user", user(3))
    assert path.stat().st_size < ITEM_TABLE_BYTES / 10


def test_a_function_that_was_assigned_to_the_model_is_refused(path):
    model = TwoTowers()
    model.encode = lambda ids: model.item_tower(ids)
    with pytest.raises(regraft.ExportError, match="make it a method of the class"):
        regraft.export(model, (item(4)["ids"],), path, method="encode")


def test_new_rows_are_refused_for_a_table_that_a_closure_reads(path):
    model = programs.net(lambda self, ids: self.look_up(ids), table=nn.Embedding(9, 4))
    model.look_up = lambda ids: model.table(ids)
    tables = path.with_name("tables")
    regraft.export(model, (torch.arange(4),), path, tables=tables, check=False)
    safetensors.torch.save_file({"table.weight": torch.rand(9, 4)}, tables)
    with pytest.raises(regraft.ModelError, match="has changed, but the graph reads its old values"):
        regraft.load(path, weights=tables, retrained=True)
