"""Each kind of model follows its training through deltas, with eager PyTorch as the oracle."""

import copy
import dataclasses
import functools

import pytest
import safetensors.torch
import torch
from torch import nn
from torchrec import EmbeddingBagCollection
from torchrec.inference.modules import quantize_inference_model
from torchrec.modules.feature_processor_ import PositionWeightedModuleCollection
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection

import delta_files
import programs
import regraft
from history_ranker import Ranker, candidates
from models import RECIPES, catalog, quantized
from retraining import ROWS, Shop, assert_scores, every_row, rounds, shop_request
from sampler import Sampler

RECIPE = {recipe.name: recipe for recipe in RECIPES}
FIXTURES = programs.ROOT / "tests/fixtures/data"
STORED = programs.ROOT / "tests/format"


@pytest.fixture(autouse=True)
def same_weights_in_every_run():
    torch.manual_seed(0)


def assert_follows(path, model, draw, folder, whole=(), tolerance=2e-5, batch=40, **options):
    """From the file and from its conversion, mapped and resident, and after folding."""
    converted, request = folder / "converted.regraft", draw(Sampler(batch, seed=1))
    regraft.load(path, **options).save(converted)
    others = {name: value for name, value in options.items() if name != "weights"}
    first = regraft.load(path, **options)
    served = [
        first,
        regraft.load(path, tables="resident", **options),
        regraft.load(converted, **others),
        regraft.load(converted, tables="resident", **others),
    ]
    for number, step in enumerate(rounds(model, draw, path, folder, whole=whole)):
        with pytest.raises(AssertionError):
            assert_scores(served[0], step.eager, step.request, tolerance)
        served = [each.with_delta(step.delta) for each in served]
        if number == 1:
            served[1].save(folder / "folded.regraft")
            served.append(regraft.load(folder / "folded.regraft", **others))
        for each in served:
            assert_scores(each, step.eager, step.request, tolerance)
    for each in served:
        assert_scores(each, step.eager, request, tolerance)
    assert_scores(first, model, request, tolerance)


@pytest.mark.filterwarnings("ignore:module 'past.bags' has no call signature")
@pytest.mark.parametrize(
    ("name", "form"),
    [
        *(("dlrm", form) for form in ("ir", "ir_decomp", "ir_meta", "plain", "plain_decomp")),
        ("called_twice", "ir"),
        ("managed_collision", "ir"),
        ("plain_bags", "plain"),
        ("plain_bags", "plain_decomp"),
        ("position_weighted", "ir"),
        ("position_weighted", "plain"),
        ("position_weighted_collection", "ir"),
        ("root_ebc", "ir"),
        ("sequence", "plain"),
        ("shared_tables", "ir"),
        ("tied", "ir"),
        ("variable_stride", "ir"),
        ("weighted", "ir"),
        ("weighted", "plain"),
    ],
)
def test_stock_exports(name, form, tmp_path):
    recipe, folder = RECIPE[name], FIXTURES / f"{name}_{form}"
    options = {"weights": folder / "tables.safetensors"} if form == "ir_meta" else {}
    arguments = folder / "model.pt2", recipe.build(), recipe.request, tmp_path
    assert_follows(*arguments, tolerance=2 * recipe.tolerance, **options)


@pytest.mark.parametrize(
    ("name", "apart"),
    [
        ("dlrm", False),
        ("managed_collision", False),
        ("position_weighted_collection", True),
        ("sequence", False),
        ("tied", False),
        ("tied", True),
    ],
)
def test_torchrec_through_regraft_export(name, apart, path):
    recipe, tables = RECIPE[name], path.with_name("tables.safetensors") if apart else None
    regraft.export(recipe.build(), recipe.request(Sampler(6)), path, tables=tables)
    assert_follows(path, recipe.build(), recipe.request, path.parent, weights=tables)


def test_a_fixed_batch_that_is_padded(tmp_path):
    recipe, path = RECIPE["dlrm"], FIXTURES / "dlrm_ir_static/model.pt2"
    with pytest.warns(UserWarning, match="pad"):
        assert_follows(path, recipe.build(), recipe.request, tmp_path, batch=5, pad=True)


def test_a_transformer_with_batch_norm_and_a_tied_output(tmp_path):
    recipe, path = RECIPE["transformer"], FIXTURES / "transformer_plain/model.pt2"
    assert_follows(path, recipe.build(), recipe.request, tmp_path, whole=["items"])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "model.pt2"
    programs.export("stock", Shop(), shop_request(Sampler(3)), path)
    return path


@pytest.mark.parametrize("passes", [[], ["fuse-regions"], ["pool-lookups"], ["raise-embeddings"]])
def test_plain_tables(passes, shop, tmp_path):
    assert_follows(shop, Shop(), shop_request, tmp_path, disabled_passes=passes)


@pytest.mark.parametrize("passes", [[], ["--disable-pass", "fuse-regions"]])
def test_a_large_batch_on_two_threads(passes, shop, tmp_path):
    (step,) = rounds(Shop(), shop_request, shop, tmp_path, ["touched"])
    request = shop_request(Sampler(6000))
    options = ["--delta", step.delta, "--threads", 2, *passes]
    programs.assert_serves(shop, step.eager, [request], *options)


def test_a_large_batch_of_bags_on_two_threads(tmp_path):
    recipe, path = RECIPE["dlrm"], FIXTURES / "dlrm_ir/model.pt2"
    (step,) = rounds(recipe.build(), recipe.request, path, tmp_path, ["touched"])
    request = recipe.request(Sampler(6000))
    programs.assert_serves(path, step.eager, [request], "--delta", step.delta, "--threads", 2)


def test_work_that_candidates_share(path):
    def draw(sampler):
        return candidates(sampler.batch)

    programs.export("stock", Ranker().eval(), candidates(3), path)
    assert_follows(path, Ranker().eval(), draw, path.parent)
    profile = programs.profile(path, candidates(40), "--delta", path.with_name("1.safetensors"))
    assert any(node["name"].startswith("regraft.shared") for node in profile["nodes"])


def test_a_bag_that_all_samples_share(tmp_path):
    def draw(sampler):
        one = catalog.sparse_request(Sampler(2))["features"]
        bags = [one[key].to_dense()[0] for key in one.keys()]
        values = torch.cat([bag.repeat(sampler.batch) for bag in bags])
        lengths = torch.full((len(bags) * sampler.batch,), len(bags[0]), dtype=torch.int32)
        return {"features": type(one)(one.keys(), values, lengths=lengths)}

    assert_follows(FIXTURES / "root_ebc_ir/model.pt2", RECIPE["root_ebc"].build(), draw, tmp_path)


class Oddities(nn.Module):
    """Weights that are easy to miss or to mistake."""

    def __init__(self):
        super().__init__()
        self.capped = nn.Embedding(ROWS, 4, max_norm=1.5)
        self.padded = nn.Embedding(ROWS, 4, padding_idx=1)
        self.positions = nn.Embedding(8, 4)
        self.turned = nn.Embedding.from_pretrained(torch.randn(4, ROWS).T, freeze=False)
        self.mean = nn.EmbeddingBag(ROWS, 4, mode="mean")
        self.tied = nn.Embedding(ROWS, 4)
        self.tied.weight = self.mean.weight
        self.norm = nn.BatchNorm1d(20)
        self.head = nn.Linear(20, 2)
        self.head.rows = nn.Parameter(torch.ones(2))
        self.head.register_buffer("ids", torch.tensor([1, 0]))
        self.unused_head = nn.Linear(20, 2)
        self.unused_table = nn.Embedding(ROWS, 4)

    def forward(self, user, seen):
        past = (self.padded(seen % 4) * self.positions(torch.arange(3))).sum(1)
        pieces = [self.capped(user), past, self.turned(user), self.mean(seen), self.tied(user)]
        x = self.norm(torch.cat(pieces, 1))
        scores = (self.head(x) * self.head.rows)[:, self.head.ids]
        return (
            scores + self.unused_head(x + self.unused_table(user)[:, :1])
            if self.training
            else scores
        )


@pytest.mark.filterwarnings("ignore:the model writes to 'capped", "ignore:No complete tensor")
@pytest.mark.parametrize("route", ["regraft", "apart", "stock", "decomposed"])
@pytest.mark.filterwarnings("ignore:.*the graph does not read")
def test_oddities(route, path):
    model, request = Oddities().eval(), shop_request(Sampler(5))
    model.capped.weight.data /= 4
    tables = path.with_name("tables.safetensors") if route == "apart" else None
    if tables:
        regraft.export(model, request, path, tables=tables)
    else:
        programs.export(route, model, request, path)
    assert_follows(path, model, shop_request, path.parent, weights=tables)


def test_a_tied_output_layer(path):
    def forward(self, user, seen):
        return self.out(self.goods(seen).mean(1) + self.users(user))

    tables = {"users": nn.Embedding(ROWS, 4), "goods": nn.Embedding(ROWS, 4)}
    model = programs.net(forward, **tables, out=nn.Linear(4, ROWS))
    model.out.weight = model.goods.weight
    regraft.export(model, shop_request(Sampler(5)), path)
    assert_follows(path, model, shop_request, path.parent)


def test_a_mask_of_infinities_that_has_not_changed(path):
    def forward(self, user, seen):
        past = self.goods(seen)
        return (past @ past.mT + self.mask).softmax(2) @ past

    model = programs.net(forward, goods=nn.Embedding(ROWS, 4))
    model.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(3))
    programs.export("stock", model, shop_request(Sampler(5)), path)
    assert_follows(path, model, shop_request, path.parent)


def with_position_weights():
    lookup = EmbeddingBagCollection([catalog.table("all", 37, 8, *quantized.ROWS)], True)
    processors = PositionWeightedModuleCollection({"user": 4})
    scorer = catalog.Scorer(FeatureProcessedEmbeddingBagCollection(lookup, processors), 40)
    return programs.net(lambda self, features: self.scorer(features), scorer=scorer)


@pytest.mark.parametrize("construct", [RECIPE["quantized"].construct, with_position_weights])
def test_a_model_that_torchrec_quantized_takes_the_float_models_rows(construct, path):
    def quantize(model):
        return quantize_inference_model(
            copy.deepcopy(model), per_table_weight_dtype=quantized.FORMATS
        )

    model, draw = construct().eval(), RECIPE["quantized"].request
    regraft.export(quantize(model), draw(Sampler(6)), path)
    regraft.load(path).save(path.with_suffix(".regraft"))
    served = [regraft.load(path), regraft.load(path.with_suffix(".regraft"))]
    for step in rounds(model, draw, path, path.parent, ["since", "touched"]):
        served = [each.with_delta(step.delta) for each in served]
        for each in served:
            assert_scores(each, quantize(step.eager), step.request, 1e-4)


@pytest.mark.parametrize("format", ["fp16", "bf16", "int8", "int4", "int2"])
def test_a_quantized_file_becomes_what_converting_the_retrained_model_gives(format, retrained):
    path, steps, latest = retrained
    small, expected = path.with_name(f"{format}.regraft"), path.with_name("expected.regraft")
    regraft.load(path).save(small, quantize=format)
    regraft.load(latest).save(expected, quantize=format)
    deltas, scores = [step.delta for step in steps], regraft.load(expected)(**every_row())
    fresh = regraft.load(small, deltas=deltas)
    assert torch.equal(fresh(**every_row()), scores)
    fresh.save(small)
    assert torch.equal(regraft.load(small)(**every_row()), scores)
    regraft.load(path, deltas=deltas).save(small, quantize=format)
    assert torch.equal(regraft.load(small)(**every_row()), scores)


@pytest.fixture(scope="module")
def retrained(shop, tmp_path_factory):
    """The first export, the rounds of training, and an export from after them."""
    folder = tmp_path_factory.mktemp("retrained")
    steps = list(rounds(Shop(), shop_request, shop, folder))
    programs.export("stock", steps[-1].eager, shop_request(Sampler(3)), folder / "model.pt2")
    return shop, steps, folder / "model.pt2"


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("fixed_batch", "dlrm"),
        ("managed_collision", "managed_collision"),
        ("position_weighted", "position_weighted"),
        ("position_weighted_collection", "position_weighted_collection"),
        ("unpooled", "sequence"),
        ("variable_stride", "variable_stride"),
    ],
)
def test_files_of_the_first_release(file, name, tmp_path):
    recipe, path = RECIPE[name], STORED / f"v1/{file}.regraft"
    assert_follows(path, recipe.build(), recipe.request, tmp_path, batch=4)


def test_every_row_format_of_the_first_release(tmp_path):
    """Rows of 0 to 3 are exact in all of them, but for the rounding of a scale."""
    formats = ["fp32", "fp16", "bf16", "int8", "int4", "int2"]
    tables = [catalog.table(name, 7, 8, name) for name in formats]
    model = catalog.Scorer(EmbeddingBagCollection(tables, is_weighted=True), 48)
    for table in model.bags.embedding_bags.values():
        table.weight.data = torch.rand(7, 8).argsort() % 4.0
    path, old = STORED / "v1/row_formats.regraft", copy.deepcopy(model)
    for table in model.bags.embedding_bags.values():
        table.weight.data[[2, 5]] = table.weight.data[[5, 2]]
    regraft.export_delta(model, tmp_path / "rows", base=path, since=old)
    served = regraft.load(path, deltas=[delta_files.write(tmp_path / "all", old.state_dict())])
    request = {"features": Sampler(20).kjt(dict.fromkeys(formats, 7), weighted=True)}
    assert_scores(served, old, request, 1e-2)
    assert_scores(served.with_delta(tmp_path / "rows"), model, request, 1e-2)


def test_plain_lookups_of_the_first_release(tmp_path):
    def forward(self, columns, history):
        fields = [self.users(columns[:, 0]), self.items(columns[:, 1]), self.items(history).mean(1)]
        return self.head(torch.cat(fields, 1))

    def draw(sampler):
        shapes = {"columns": 2, "history": 5}
        return {name: sampler.integers(0, 7, sampler.batch, n) for name, n in shapes.items()}

    tables = {"users": nn.Embedding(7, 4), "items": nn.Embedding(9, 4)}
    model = programs.net(forward, **tables, head=nn.Linear(12, 1))
    path = STORED / "v1_additions/plain_lookups.regraft"
    served = regraft.load(path, deltas=[delta_files.write(tmp_path / "all", model.state_dict())])
    for step in rounds(model, draw, path, tmp_path):
        served = served.with_delta(step.delta)
        assert_scores(served, step.eager, step.request)


def assert_follows_or_refuses(served, delta, eager, request):
    try:
        fresh = served.with_delta(delta)
    except regraft.ModelError as error:
        assert error.code == "UNIMPLEMENTED", error
    else:
        assert_scores(fresh, eager, request, 1e-4)


@pytest.mark.parametrize("route", ["regraft", "stock", "decomposed"])
def test_a_weight_that_the_trace_reads_as_a_constant_is_not_taken_for_unused(route, path):
    """PositionWeightedModuleCollection reads its parameters so, through a plain dict."""
    model = programs.net(lambda self, x: x * self.by_key["scale"])
    model.scale = nn.Parameter(torch.rand(3))
    model.by_key, request = {"scale": model.scale}, {"x": torch.rand(4, 3)}
    programs.export(route, model, request, path)
    (step,) = rounds(model, lambda sampler: request, path, path.parent, ["since"])
    assert_follows_or_refuses(regraft.load(path), step.delta, step.eager, request)


@pytest.mark.parametrize("also_read", [False, True])
def test_new_weights_never_pass_in_silence_where_the_trace_has_a_constant_copy(also_read, path):
    model = programs.net(lambda self, x: x * self.by_key["scale"] + (also_read and self.scale))
    model.scale = nn.Parameter(torch.rand(3))
    model.by_key, request = {"scale": model.scale}, {"x": torch.rand(4, 3)}
    programs.export("stock", model, request, path)
    weights = path.with_name("weights")
    safetensors.torch.save_file(model.state_dict(), weights)
    assert_scores(regraft.load(path, weights=weights), model, request)

    model.scale.data += 1
    safetensors.torch.save_file(model.state_dict(), weights)
    notice, kind = (pytest.warns, UserWarning) if also_read else (pytest.raises, regraft.ModelError)
    with notice(kind, match="'scale' has changed.*old values"):
        regraft.load(path, weights=weights)


@pytest.mark.parametrize(
    ("view", "keep"),
    [
        (lambda weight: weight, setattr),
        (lambda weight: weight.T, setattr),
        (lambda weight: weight, functools.partial(nn.Module.register_buffer, persistent=False)),
        (lambda weight: [weight[1]], setattr),
    ],
    ids=["attribute", "transposed", "buffer_not_saved", "row_in_a_list"],
)
def test_a_weight_that_is_read_through_a_kept_view_is_not_taken_for_unused(view, keep, path):
    model = programs.net(lambda self, x: x * self.kept[0], layer=nn.Linear(3, 3))
    keep(model, "kept", view(model.layer.weight.data))
    old, request, delta = copy.deepcopy(model), {"x": torch.rand(4, 3)}, path.with_name("delta")
    programs.export("stock", model, request, path)
    model.layer.weight.data += 1
    regraft.export_delta(model, delta, base=path, since=old)
    assert_follows_or_refuses(regraft.load(path), delta, model, request)


def test_a_snapshot_is_not_taken_for_the_weight_that_it_equals(path):
    model = programs.net(lambda self, x: x @ self.frozen, online=nn.Linear(3, 3))
    model.register_buffer("frozen", model.online.weight.detach().clone(), persistent=False)
    old, request, delta = copy.deepcopy(model), {"x": torch.rand(4, 3)}, path.with_name("delta")
    programs.export("stock", model, request, path)
    model.online.weight.data += 1
    regraft.export_delta(model, delta, base=path, since=old)
    assert_follows_or_refuses(regraft.load(path), delta, model, request)


def test_a_weight_that_is_ignored_gets_one_warning(path, recwarn):
    model = programs.net(lambda self, x: x @ self.cached, items=nn.Embedding(3, 3))
    model.cached = nn.functional.normalize(model.items.weight.detach())
    programs.export("stock", model, {"x": torch.rand(4, 3)}, path)
    served, delta = regraft.load(path), path.with_name("delta")
    recwarn.clear()
    for _ in range(2):
        regraft.export_delta(model, delta, base=served, touched={"items": [1]})
        served = served.with_delta(delta)
    (warning,) = recwarn
    assert "does not read 'items.weight'" in str(warning.message)
    assert served.warnings == (str(warning.message),)


def test_traced_position_weights_are_not_taken_for_unused(tmp_path):
    recipe = RECIPE["position_weighted_collection"]
    path = FIXTURES / "position_weighted_collection_plain_decomp/model.pt2"
    (step,) = rounds(recipe.build(), recipe.request, path, tmp_path, ["since"])
    assert_follows_or_refuses(regraft.load(path), step.delta, step.eager, step.request)


@pytest.mark.parametrize("name", ["users", "brands"])
def test_a_table_of_a_traced_quantized_model_is_not_taken_for_unused(name, tmp_path):
    recipe, path = RECIPE["quantized"], FIXTURES / "quantized_plain/model.pt2"
    model = dataclasses.replace(recipe, prepare=lambda model: model).build()
    old = copy.deepcopy(model)
    model.bags.embedding_bags[name].weight.data[:9] *= -1
    regraft.export_delta(model, tmp_path / "delta", base=path, since=old)
    eager, request = recipe.prepare(model), recipe.request(Sampler(20))
    assert_follows_or_refuses(regraft.load(path), tmp_path / "delta", eager, request)
