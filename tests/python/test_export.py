"""`regraft.export`: what it writes, what it leaves alone and what it refuses."""

import copy
import math

import pytest
import safetensors.torch
import torch
import torch.distributed as dist
from torch import nn
from torchrec import (
    EmbeddingBagCollection,
    EmbeddingCollection,
    EmbeddingConfig,
    JaggedTensor,
    KeyedJaggedTensor,
    KeyedTensor,
)
from torchrec.distributed import DistributedModelParallel
from torchrec.inference.modules import quantize_inference_model
from torchrec.modules.feature_processor_ import (
    FeatureProcessor,
    PositionWeightedModule,
    PositionWeightedModuleCollection,
)
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingBagCollection
from torchrec.modules.mc_modules import (
    LFU_EvictionPolicy,
    ManagedCollisionCollection,
    MCHManagedCollisionModule,
)
from torchrec.sparse.jagged_tensor import ComputeJTDictToKJT, ComputeKJTToJTDict

import programs
import regraft
from archives import stored
from models import RECIPES
from models.catalog import (
    POOLED_WIDTH,
    ROWS,
    Scorer,
    ShopModel,
    mixed_request,
    shop_bags,
    sparse_request,
    table,
    weighted_shop_bags,
)
from regraft import _json
from regraft._eager import Eager
from sampler import Sampler

RECIPE = {recipe.name: recipe for recipe in RECIPES}


def with_forward(forward):
    return type("Shop", (ShopModel,), {"forward": forward})()


def negate(module, inputs, pooled):
    return KeyedTensor(pooled.keys(), pooled.length_per_key(), -pooled.values())


def sparse_requests(*batches):
    return [sparse_request(Sampler(batch, seed=batch)) for batch in batches]


@pytest.mark.filterwarnings("error:Regraft lacks")
@pytest.mark.parametrize("name", [recipe.name for recipe in RECIPES if not recipe.refusal])
def test_serves_the_fixtures_models_at_any_batch_size(name, path):
    recipe = RECIPE[name]
    model = recipe.build()
    regraft.export(model, recipe.request(Sampler(6)), path)

    draws = [Sampler(1, 1), Sampler(recipe.largest_batch, 2), Sampler(2, 3, recipe.allows_no_ids)]
    requests = [recipe.request(draw) for draw in draws]
    programs.assert_serves(path, model, requests, tolerance=recipe.tolerance)
    programs.command("verify", path, "--tolerance", recipe.tolerance)


@pytest.mark.parametrize("name", ["in_place", "managed_collision", "quantized"])
def test_leaves_the_model_and_the_inputs_unchanged(name, path):
    def state():
        modules = [(type(m), m.training, sorted(vars(m))) for m in model.modules()]
        named = [*model.named_parameters(), *model.named_buffers()]
        # TorchRec keeps the bytes of a narrow table in `elem`.
        weights = {key: getattr(weight, "elem", weight) for key, weight in named}
        return modules, _json.encode([weights, example])

    model, example = RECIPE[name].build().train(), RECIPE[name].request(Sampler(6))
    before = state()
    regraft.export(model, example, path, tables=path.with_suffix(".safetensors"))
    assert state() == before


def test_copies_no_table():
    model = Scorer()
    eager = Eager(model)
    eager.answer(sparse_request(Sampler(4)))
    light = eager.copy()
    assert light.bags.embedding_bags.users.weight.is_set_to(model.bags.embedding_bags.users.weight)
    assert not light.score.weight.is_set_to(model.score.weight)


def test_exports_eval_behaviour_straight_after_training(path):
    model = with_forward(lambda self, features: self.drop(self.bags(features).values()))
    model.drop = nn.Dropout(0.5)
    model.last_loss = model(**sparse_request(Sampler(4))).sum()
    regraft.export(model, sparse_request(Sampler(4)), path)
    del model.last_loss
    programs.assert_serves(path, model, sparse_requests(5))


def test_stores_the_example_and_parts_of_it(path):
    model, example = RECIPE["dlrm"].build(), RECIPE["dlrm"].request(Sampler(6))
    regraft.export(model, tuple(example.values()), path)
    requests, answers = stored(path, "requests"), stored(path, "answers")
    assert requests[0] == _json.encode(example)
    scores = programs.eager(model, example)
    programs.assert_same(answers, [scores, scores[:1], scores[:3]], 1e-6)


@pytest.mark.parametrize("name", ["managed_collision", "quantized"])
def test_the_example_may_have_its_keys_in_a_new_order(name, path):
    model, features = RECIPE[name].build(), RECIPE[name].request(Sampler(6))["features"]
    reordered = features.permute(list(range(len(features.keys())))[::-1])
    regraft.export(model, (reordered,), path)
    expected = programs.eager(model, {"features": features})
    programs.assert_same(stored(path, "answers")[0], expected, 1e-6)


def test_verify_fails_on_other_tables(path):
    tables = path.with_suffix(".safetensors")
    regraft.export(Scorer(), sparse_request(Sampler(4)), path, tables=tables)
    programs.command("verify", path, "--weights", tables)
    doubled = {name: 2 * rows for name, rows in safetensors.torch.load_file(tables).items()}
    safetensors.torch.save_file(doubled, path.with_name("other.safetensors"))
    programs.command("verify", path, "--weights", path.with_name("other.safetensors"), status=1)


def test_non_finite_numbers_are_stored(path):
    model = with_forward(lambda self, dense: dense.log())
    regraft.export(model, (torch.tensor([-1.0, 0.0, math.inf]),), path)
    assert stored(path, "answers")[0]["data"] == ["NaN", "-Infinity", "Infinity"]
    programs.command("verify", path)


@pytest.mark.parametrize("name", ["dlrm", "tied", "sequence", "quantized", "transformer"])
def test_tables_in_a_file_of_their_own(name, path):
    recipe, tables = RECIPE[name], path.with_name("tables.safetensors")
    model = recipe.build()
    regraft.export(model, recipe.request(Sampler(6)), path, tables=tables)
    assert sorted(path.parent.iterdir()) == [path, tables]
    assert tables.stat().st_mode == path.stat().st_mode
    assert "--weights" in programs.command("verify", path, status=1)
    requests = [recipe.request(Sampler(3, 1))]
    programs.assert_serves(path, model, requests, "--weights", tables, tolerance=recipe.tolerance)


def test_a_failed_write_changes_no_file(path, monkeypatch):
    def fail(weights, target):
        target.write_bytes(b"half")
        raise OSError("the disk is full")

    path.write_text("old")
    monkeypatch.setattr(safetensors.torch, "save_file", fail)
    with pytest.raises(OSError, match="disk is full"):
        regraft.export(Scorer(), sparse_request(Sampler(4)), path, tables=path.with_name("tables"))
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "old"


def test_more_inputs_free_the_sizes_in_which_they_differ(path):
    model = with_forward(lambda self, history: self.items(history).sum(1))
    model.items = nn.Embedding(9, 4)
    first, second, third = ({"history": Sampler(0).integers(0, 9, 3, n)} for n in (4, 6, 11))
    regraft.export(model, first, path, more_inputs=[second])
    assert stored(path, "requests") == _json.encode([first, second])
    programs.assert_serves(path, model, [third])


def test_an_example_without_ids(path):
    model = Scorer()
    regraft.export(model, sparse_request(Sampler(3, most_ids=0)), path)
    programs.assert_serves(path, model, sparse_requests(1, 5))


def test_an_input_that_all_samples_share(path):
    def forward(self, features, user, scale):
        return self.score(self.bags(features).values() * self.bags(user).values()) * scale

    def request(batch):
        user = Sampler(1, seed=3).kjt(ROWS)
        return sparse_request(Sampler(batch)) | {"user": user, "scale": Sampler(0).floats(3)}

    model = with_forward(forward)
    regraft.export(model, request(4), path)
    programs.assert_serves(path, model, [request(1), request(7)])


def test_variadic_arguments(path):
    model = with_forward(lambda self, *parts, **named: parts[0] - 2 * parts[1])
    regraft.export(model, (Sampler(4).dense(2), Sampler(4, 1).dense(2)), path)
    assert list(stored(path, "requests")[0]) == ["parts_0", "parts_1"]
    programs.command("verify", path)


def test_half_precision_output_of_a_quantized_lookup(path):
    recipe, model = RECIPE["quantized"], with_forward(lambda self, features: self.bags(features))
    model.bags = recipe.construct().bags
    quantize_inference_model(model, output_dtype=torch.float16)
    regraft.export(model, recipe.request(Sampler(4)), path)
    programs.assert_serves(path, model, [recipe.request(Sampler(5, 1))], tolerance=1e-3)


def test_the_parts_of_compound_modules_are_native_on_their_own(path):
    def forward(self, features):
        return self.weigh(features), self.remap(features), self.remap_one(self.to_dict(features))

    model = with_forward(forward)
    model.weigh = RECIPE["position_weighted_collection"].build().bags._feature_processors
    model.remap = RECIPE["managed_collision"].build().bags._managed_collision_collection
    model.remap_one = copy.deepcopy(model.remap._managed_collision_modules["users"])
    model.to_dict = ComputeKJTToJTDict()
    requests = [RECIPE["managed_collision"].request(Sampler(batch)) for batch in (4, 1, 7)]
    regraft.export(model, requests[0], path)
    programs.assert_serves(path, model, requests)
    swapped = {module["path"] for module in programs.inspect(path)["swapped"]}
    assert swapped == {"weigh", "remap", "remap_one", "to_dict"}


def test_converters_that_undo_each_other_are_removed(path):
    regraft.export(RECIPE["dict_round_trip"].build(), sparse_request(Sampler(4)), path)
    assert programs.native_types(programs.inspect(path)) == {"EmbeddingBagCollection"}


def test_variable_stride_through_the_converters_and_a_sequence_lookup(path):
    model = with_forward(lambda self, features: self.rows(self.converters(features)))
    model.converters = nn.Sequential(ComputeKJTToJTDict(), ComputeJTDictToKJT())
    model.rows = EmbeddingCollection([EmbeddingConfig(37, 4, "all", feature_names=list(ROWS))])
    requests = [RECIPE["variable_stride"].request(Sampler(batch)) for batch in (6, 1, 9)]
    regraft.export(model, requests[0], path)
    programs.assert_serves(path, model, requests)


def test_variable_stride_through_managed_collision(path):
    model = with_forward(lambda self, features: self.bags(features))
    tables = [table("all", 16, 4, *ROWS)]  # TorchRec loses inverse indices if it has to reorder.
    ids = MCHManagedCollisionModule(16, torch.device("cpu"), LFU_EvictionPolicy(), 1)
    ids(Sampler(8).kjt(ROWS).to_dict())
    model.bags = ManagedCollisionEmbeddingBagCollection(
        EmbeddingBagCollection(tables), ManagedCollisionCollection({"all": ids}, tables), True
    )
    requests = [RECIPE["variable_stride"].request(Sampler(batch)) for batch in (6, 1, 9)]
    regraft.export(model, requests[0], path)
    programs.assert_serves(path, model, requests)


def test_a_quantized_lookup_with_processors_keeps_its_hooks(path):
    lookup = EmbeddingBagCollection([table("all", 37, 8, *ROWS)], is_weighted=True)
    processors = PositionWeightedModuleCollection({"user": 4})
    model = nn.Sequential(Scorer(FeatureProcessedEmbeddingBagCollection(lookup, processors), 24))
    quantize_inference_model(model)
    model[0].bags.register_forward_hook(negate)
    requests = [{"input": Sampler(batch).kjt(ROWS)} for batch in (4, 1)]
    tables = path.with_name("tables.safetensors")
    regraft.export(model, requests[0], path, tables=tables)
    assert len(safetensors.torch.load_file(tables)) == 1
    programs.assert_serves(path, model, requests, "--weights", tables)


def test_refuses_a_sharded_model(path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        model = DistributedModelParallel(Scorer(), device=torch.device("cpu"))
        with pytest.raises(regraft.ExportError, match="is sharded; save a distributed checkpoint"):
            regraft.export(model, sparse_request(Sampler(4)), path)
    finally:
        dist.destroy_process_group()


# Each of these is traced, since its native module would compute something else.


class Damping(FeatureProcessor):
    def forward(self, features):
        weights = 1 / (features.values() + 1)
        return JaggedTensor(features.values(), weights, features.lengths())


def own_processor():
    processors = {"user": Damping(), "bought": PositionWeightedModule(4), "viewed": Damping()}
    return Scorer(FeatureProcessedEmbeddingBagCollection(weighted_shop_bags(), processors))


def hooked():
    model = Scorer()
    model.bags.register_forward_hook(negate)
    return model


def with_indices():
    model = with_forward(lambda self, features: self.rows(features)["user"].weights())
    users = EmbeddingConfig(ROWS["user"], 4, "users", feature_names=["user"])
    model.rows = EmbeddingCollection([users], need_indices=True)
    return model


def own_hash():
    model = RECIPE["managed_collision"].construct()
    modules = model.bags._managed_collision_collection._managed_collision_modules
    modules["users"]._input_hash_func = lambda ids, size: (ids * 7) % 11
    with torch.no_grad():
        model(**sparse_request(Sampler(8)))
    return model


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (own_processor, "no native Damping"),
        (hooked, "forward hooks"),
        (with_indices, "need_indices"),
        (own_hash, "more than a remainder"),
    ],
)
def test_traces_what_has_no_native_equal(make, reason, path):
    model = make()
    with pytest.warns(UserWarning, match=f"is traced instead.*{reason}"):
        regraft.export(model, sparse_request(Sampler(4)), path)
    programs.assert_serves(path, model, sparse_requests(1, 7))


def by_len(self, dense, features):
    return self.score(self.bags(features).values()) + dense.view(len(dense), 3)


def by_stride(self, dense, features):
    return self.bags(features).values().view(4, POOLED_WIDTH)


def by_dict(self, dense, features):
    return self.bags(KeyedJaggedTensor.from_jt_dict(features.to_dict())).values()


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (by_len, r"batch size of 'dense' at 4, in .*len\(dense\)"),
        (by_stride, r"batch size of 'features' at 4, in .*view\(4, POOLED"),
        (by_dict, "batch size of 'features' at 4, in `return self.bags.*ComputeJTDictToKJT"),
    ],
)
def test_a_batch_size_is_fixed_only_when_asked_for(forward, message, path):
    model, example = with_forward(forward), mixed_request(Sampler(4))
    with pytest.raises(regraft.ExportError, match=message):
        regraft.export(model, example, path)
    assert not path.exists()

    regraft.export(model, example, path, fixed_batch=True)
    assert programs.inspect(path)["fixed_batch"] == 4
    programs.assert_serves(path, model, [mixed_request(Sampler(4, 1))])


def in_autocast(self, features):
    with torch.autocast("cpu"):
        return self.bags(features).values()


def encapsulated():
    model = Scorer()
    regraft.CapnpSerializer.encapsulate_module(model.bags)
    return model


FEATURES = Sampler(4).kjt(ROWS)


@pytest.mark.parametrize(
    ("make", "inputs", "options", "message"),
    [
        (Scorer, FEATURES, {}, r"give a tuple .* \(features,\)"),
        (Scorer, {"ids": FEATURES}, {}, r"do not fit forward\(features\)"),
        (Scorer, (object(),), {}, "'features' is a object"),
        (Scorer, (KeyedTensor(["a"], [1], torch.ones(2, 1)),), {}, "is a KeyedTensor.*its fields"),
        (Scorer, (JaggedTensor(torch.ones(1), lengths=torch.tensor([2])),), {}, "fit its 1 values"),
        (Scorer, (Sampler(1).kjt(ROWS),), {}, "fewer than two samples"),
        (Scorer, (Sampler(4).kjt({"user": 9}),), {}, "eager model fails.*bought"),
        (Scorer, (FEATURES,), {"more_inputs": [(Sampler(4).kjt({"a": 9}),)]}, "same arguments"),
        (
            Scorer,
            (FEATURES,),
            {"more_inputs": sparse_requests(5), "fixed_batch": True},
            "another batch size",
        ),
        (Scorer, (FEATURES,), {"tables": "absent/tables"}, "no folder 'absent'"),
        (lambda: Scorer().state_dict(), (FEATURES,), {}, "give a torch.nn.Module"),
        (lambda: shop_bags().to("meta"), (FEATURES,), {}, "on meta.*load its values"),
        (encapsulated, (FEATURES,), {}, "'bags' is encapsulated already"),
        (lambda: with_forward(in_autocast), (FEATURES,), {}, "'bags' is called inside"),
        (
            lambda: with_forward(lambda self, features: self.bags.forward(features)),
            (FEATURES,),
            {},
            r"write module\(x\)",
        ),
        (
            lambda: with_forward(lambda self, ids: ids.values()[: len(ids.values()) // 2]),
            (FEATURES,),
            {},
            "fixed the number of ids in 'ids'",
        ),
        (
            lambda: with_forward(lambda self, x: x if x.sum() > 0 else -x),
            (torch.ones(2),),
            {},
            "cannot trace the model.*data-dependent",
        ),
    ],
)
def test_refusals_say_why(make, inputs, options, message, path):
    with pytest.raises(regraft.ExportError, match=message):
        regraft.export(make(), copy.deepcopy(inputs), path, **options)
    assert not list(path.parent.iterdir())
