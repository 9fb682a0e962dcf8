"""`regraft.export` traces a sparse module that is not what its configuration says."""

import copy
import json

import pytest
import torch
from fbgemm_gpu.split_table_batched_embeddings_ops_common import PoolingMode
from torch import nn
from torch.nn.utils import parametrizations
from torchrec import (
    DataType,
    EmbeddingBagCollection,
    EmbeddingCollection,
    EmbeddingConfig,
    PoolingType,
)
from torchrec.inference.modules import quantize_inference_model
from torchrec.modules.feature_processor_ import (
    PositionWeightedModule,
    PositionWeightedModuleCollection,
)
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection
from torchrec.modules.hash_mc_modules import HashZchManagedCollisionModule
from torchrec.modules.mc_embedding_modules import ManagedCollisionEmbeddingBagCollection
from torchrec.modules.mc_modules import (
    LFU_EvictionPolicy,
    ManagedCollisionCollection,
    MCHManagedCollisionModule,
)
from torchrec.modules.regroup import KTRegroupAsDict
from torchrec.quant import embedding_modules as quant

import programs
import regraft
from models.catalog import table
from regraft import _json
from regraft._eager import Eager
from sampler import Sampler

IDS = {"a": 9, "b": 9}


def request(batch, most_ids=None):
    return {"features": Sampler(batch, seed=batch, most_ids=most_ids).kjt(IDS)}


class Model(nn.Module):
    def __init__(self, lookup, regroup=None):
        super().__init__()
        self.lookup, self.regroup = lookup, regroup
        with torch.no_grad():
            for seed, weight in enumerate(self.parameters()):
                if weight.is_floating_point():
                    weight.copy_(Sampler(0, seed).floats(*weight.shape))

    def before(self):
        pass

    def after(self):
        pass

    def forward(self, features):
        self.before()
        found = self.lookup(features)
        self.after()
        return self.regroup([found]) if self.regroup else found

    @property
    def bags(self):
        return self.lookup.embedding_bags


def bag_collection(**options):
    return EmbeddingBagCollection([table("t", 9, 8, "a"), table("u", 9, 8, "b")], **options)


def pooled():
    return Model(bag_collection())


def unpooled():
    return Model(EmbeddingCollection([EmbeddingConfig(9, 4, "t", feature_names=["a", "b"])]))


def weighted():
    processors = {name: PositionWeightedModule(4) for name in IDS}
    return Model(
        FeatureProcessedEmbeddingBagCollection(bag_collection(is_weighted=True), processors)
    )


def weighted_together():
    processors = PositionWeightedModuleCollection({"a": 4, "b": 4})
    return Model(
        FeatureProcessedEmbeddingBagCollection(bag_collection(is_weighted=True), processors)
    )


def regrouped():
    return Model(bag_collection(), KTRegroupAsDict([["a"], ["b"]], ["first", "second"]))


def regrouped_once():
    model = regrouped()
    with torch.no_grad():
        model(**request(2))
    return model


def remapped_by(make):
    lookup = bag_collection()
    modules = ManagedCollisionCollection({"t": make(), "u": make()}, lookup.embedding_bag_configs())
    return Model(ManagedCollisionEmbeddingBagCollection(lookup, modules))


def remapped():
    model = remapped_by(
        lambda: MCHManagedCollisionModule(9, torch.device("cpu"), LFU_EvictionPolicy(), 1)
    )
    with torch.no_grad():
        model(**request(3))
    return model.eval()


def quantized():
    return quantize_inference_model(pooled(), per_table_weight_dtype={"u": torch.quint4x2})


def quantized_unregistered():
    lookup, rows = pooled().lookup, {}
    configs = lookup.embedding_bag_configs()
    for config in configs:
        config.data_type = DataType.INT8
    quant.quantize_state_dict(lookup, rows, dict.fromkeys("tu", DataType.INT8))
    cpu = torch.device("cpu")
    return Model(quant.EmbeddingBagCollection(configs, False, cpu, torch.float32, rows))


def remapper(model):
    return model.lookup._managed_collision_collection


def bag(rows=9, dim=8, kind=nn.EmbeddingBag, **options):
    return kind(rows, dim, **{"mode": "sum", "include_last_offset": True} | options)


class Doubling(nn.EmbeddingBag):
    def forward(self, input, offsets, per_sample_weights):
        return 2 * super().forward(input, offsets)


def replace(make):
    return lambda model: model.bags.update({"t": make()})


def assign(owner, name, value):
    return lambda model: setattr(owner(model), name, value)


def reorder_tables(model):
    model.bags["t"] = model.bags.pop("t")


def other_position_weights(model):
    model.lookup._feature_processors.position_weights["a"] = nn.Parameter(torch.ones(4))


def swap_features(model):
    first, second = model.lookup.embedding_bag_configs()
    first.feature_names, second.feature_names = ["b"], ["a"]


def swap_remapped_features(model):
    remapper(model)._feature_names.reverse()
    remapper(model)._created_feature_order = [False]


def assert_traced(model, reason, path):
    """The example has no ids, and so shows nothing by itself."""
    with pytest.warns(UserWarning, match="is traced instead") as caught:
        regraft.export(model, request(3, most_ids=0), path)
    assert any(reason in str(warning.message) for warning in caught)
    programs.assert_serves(path, model, [request(1), request(7)])
    programs.command("verify", path)


DIFFER = "results differ"

ALTERED = {
    "mean": (pooled, assign(lambda m: m.bags.t, "mode", "mean"), "pools by mean"),
    "max": (pooled, replace(lambda: bag(mode="max")), "pools by max"),
    "subclass": (pooled, replace(lambda: bag(kind=Doubling)), "no plain embedding"),
    "padding": (pooled, replace(lambda: bag(padding_idx=5)), "no plain embedding"),
    "float64": (pooled, replace(lambda: bag(dtype=torch.float64)), "no plain embedding"),
    "weight norm": (pooled, lambda m: parametrizations.weight_norm(m.bags.t), "no plain embedding"),
    "hook": (pooled, lambda m: m.bags.t.register_forward_hook(lambda *call: -call[2]), "hooks"),
    "order": (pooled, reorder_tables, "not the ones"),
    "features": (pooled, swap_features, "other features"),
    "names": (pooled, assign(lambda m: m.lookup, "_embedding_names", ["b", "a"]), DIFFER),
    "pooling": (
        pooled,
        assign(lambda m: m.lookup.embedding_bag_configs()[0], "pooling", PoolingType.MEAN),
        "configured for mean",
    ),
    "width": (unpooled, lambda m: m.lookup.embeddings.update({"t": nn.Embedding(9, 3)}), "4 wide"),
    "sequence names": (
        unpooled,
        assign(lambda m: m.lookup, "_embedding_names_by_table", [["b", "a"]]),
        DIFFER,
    ),
    "inner mode": (
        remapped,
        assign(lambda m: m.lookup._embedding_module.embedding_bags.t, "mode", "mean"),
        "of '_embedding_module': its table 't' pools by mean",
    ),
    "position weights": (weighted_together, other_position_weights, "position weights"),
    "remapping order": (remapped, swap_remapped_features, DIFFER),
    "method": (
        remapped,
        assign(lambda m: remapper(m)._managed_collision_modules.t, "remap", lambda ids: ids),
        "other method",
    ),
    "groups": (regrouped_once, lambda m: m.regroup._groups.reverse(), DIFFER),
}


@pytest.mark.parametrize("name", ALTERED)
def test_traces_an_altered_module(name, path):
    make, alter, reason = ALTERED[name]
    model = make()
    alter(model)
    assert_traced(model, reason, path)


def test_traces_a_bag_without_its_last_offset(path):
    model = pooled()
    model.bags.t.include_last_offset = model.bags.u.include_last_offset = False
    assert_traced(model, "include_last_offset", path)


def test_traces_a_patched_class(path, monkeypatch):
    forward = nn.EmbeddingBag.forward
    monkeypatch.setattr(nn.EmbeddingBag, "forward", lambda *a, **named: -forward(*a, **named))
    assert_traced(pooled(), "replaced forward", path)


@pytest.mark.parametrize(
    ("alter", "reason"),
    [
        (assign(lambda m: m.lookup._emb_modules[0], "pooling_mode", PoolingMode.MEAN), "by mean"),
        (lambda m: m.lookup._embedding_names.reverse(), DIFFER),
    ],
)
@pytest.mark.parametrize("make", [quantized, quantized_unregistered])
def test_traces_an_altered_quantized_lookup(make, alter, reason, path):
    model = make()
    alter(model)
    assert_traced(model, reason, path)


@pytest.mark.parametrize(
    ("make", "alter"),
    [
        (pooled, replace(lambda: bag(rows=30))),
        (pooled, assign(lambda m: m.bags.t, "weight", nn.Parameter(torch.ones(9, 8)))),
        (pooled, lambda m: setattr(m.bags.t, "weight", m.bags.u.weight)),
        (
            weighted,
            assign(
                lambda m: m.lookup._feature_processors.a,
                "position_weight",
                nn.Parameter(torch.arange(6.0)),
            ),
        ),
        (regrouped, lambda m: m.regroup._groups.reverse()),
        (regrouped_once, lambda m: None),
    ],
)
def test_a_change_that_is_stored_stays_native(make, alter, path):
    model = make()
    alter(model)
    regraft.export(model, request(3), path)
    programs.assert_serves(path, model, [request(7)])


def scale(self):
    self.bags.t.weight.mul_(2)


def set_rows(self):
    self.bags.t.weight[torch.tensor([1, 5])] = 3.0


def scale_data(self):
    self.bags.t.weight.data *= 2


def assign_data(self):
    self.bags.t.weight.data = self.bags.u.weight.data + 1


def assign_weight(self):
    self.bags.t.weight = nn.Parameter(self.bags.t.weight + 1)


def assign_mode(self):
    self.bags.t.mode = "mean"


def scale_position_weights(self):
    self.lookup._feature_processors.position_weights["a"].mul_(2)


def tie(model):
    model.other = nn.Embedding(9, 8, max_norm=0.5)
    model.other.weight = model.bags.t.weight


def keep_view(model):
    model.view = model.bags.t.weight.detach()[2:]


def keep_list(model):
    model.tables = [model.bags.t.weight]


WRITTEN = {
    "mul_": (pooled, None, "before", scale),
    "after the lookup": (pooled, None, "after", scale),
    "index_put_": (pooled, None, "before", set_rows),
    "view": (pooled, None, "before", lambda m: m.bags.t.weight[2:].t().add_(1)),
    "out": (pooled, None, "before", lambda m: torch.neg(m.bags.u.weight, out=m.bags.t.weight)),
    "data": (pooled, None, "before", scale_data),
    "new data": (pooled, None, "before", assign_data),
    "new weight": (pooled, None, "before", assign_weight),
    "new mode": (pooled, None, "before", assign_mode),
    "tied": (pooled, tie, "before", lambda m: m.other(torch.arange(9))),
    "kept view": (pooled, keep_view, "before", lambda m: m.view.add_(1)),
    "list": (pooled, keep_list, "before", lambda m: m.tables[0].add_(1)),
    "sequence": (unpooled, None, "before", lambda m: m.lookup.embeddings.t.weight.clamp_(min=0)),
    "position": (
        weighted,
        None,
        "before",
        lambda m: m.lookup._feature_processors.a.position_weight.neg_(),
    ),
    "positions": (weighted_together, None, "before", scale_position_weights),
    "mapping": (
        remapped,
        None,
        "before",
        lambda m: remapper(m)._managed_collision_modules.t._mch_remapped_ids_mapping.clamp_(max=2),
    ),
}


def writing(name):
    make, prepare, when, write = WRITTEN[name]
    model = make()
    model.__class__ = type("Writing", (Model,), {when: write})
    if prepare:
        prepare(model)
    return model


@pytest.mark.parametrize("name", WRITTEN)
def test_traces_a_module_that_forward_changes(name, path):
    model = writing(name)
    before = _json.encode(model.state_dict())
    with pytest.warns(UserWarning, match="is traced instead.*because.* forward (writes|changes)"):
        regraft.export(model, request(3), path)
    assert _json.encode(model.state_dict()) == before
    requests = [request(1), request(7)]
    with torch.no_grad():  # On new models, since a deep copy would lose what is tied by a view.
        expected = [writing(name)(**copy.deepcopy(asked)) for asked in requests]
    answers = programs.command("run", path, stdin=_json.lines(requests)).splitlines()
    programs.assert_same([json.loads(line) for line in answers], expected, 1e-5)
    programs.command("verify", path)


class Swapping(Model):
    def forward(self, features):
        weight = self.bags.t.weight
        kept, weight.data = weight.data, 2 * weight.data
        doubled = self.lookup(features).values()
        weight.data = kept
        return doubled + self.lookup(features).values()


class Branching(Model):
    def forward(self, features):
        scale(self)
        found = self.lookup(features).values()
        return torch.cond(found.sum() > 0, torch.sin, torch.cos, (found,))


@pytest.mark.parametrize("kind", [Swapping, Branching])
def test_follows_a_write_among_other_work(kind, path):
    assert_traced(kind(bag_collection()), "because forward", path)


def test_a_written_table_may_be_in_a_file_of_its_own(path):
    model, tables = writing("mul_"), path.with_name("tables")
    with pytest.warns(UserWarning, match="is traced instead"):
        regraft.export(model, request(3), path, tables=tables)
    programs.assert_serves(path, model, [request(7)], "--weights", tables)


def test_copies_only_the_table_that_is_written():
    model = writing("view")
    eager = Eager(model)
    eager.answer(request(3))
    bags = eager.copy().bags
    assert [bags[name].weight.is_set_to(model.bags[name].weight) for name in "tu"] == [False, True]


def through_a_closure():
    model = pooled()
    model.before = lambda: scale(model)
    return model


def through_a_listed_view():
    model = writing("list")
    model.tables = [model.bags.t.weight.detach()[2:]]
    return model


def of_a_quantized_table():
    model = quantized()
    model.__class__ = type("Writing", (Model,), {"before": lambda m: m.bags.t.weight.zero_()})
    return model


@pytest.mark.filterwarnings("ignore:.*is traced instead")
@pytest.mark.parametrize("make", [through_a_closure, through_a_listed_view, of_a_quantized_table])
def test_refuses_a_write_that_it_cannot_keep(make, path):
    model = make()
    before = model.bags.t.weight.clone()
    with pytest.raises(regraft.ExportError, match=r"writes to 'lookup\.embedding_bags\.t\.weight'"):
        regraft.export(model, request(3), path)
    assert model.bags.t.weight.equal(before)


@pytest.mark.filterwarnings("ignore:To copy construct")
def test_hashed_managed_collision_is_traced_for_any_batch_size(path):
    def hashed():
        module = HashZchManagedCollisionModule(9, torch.device("cpu"), 1, is_inference=True)
        module._hash_zch_identities.data[:5, 0] = torch.arange(5)  # Training it needs a GPU.
        return module

    model = remapped_by(hashed)
    assert_traced(model, "no native HashZchManagedCollisionModule", path)
    summary = programs.inspect(path)
    assert programs.native_types(summary) == {"EmbeddingBagCollection"}
    assert summary["fixed_batch"] is None
