"""`Model.score` on each kind of model: every row gets the eager model's answer for it alone."""

import json

import pyarrow as pa
import pytest
import torch
from torch import nn
from torch.export import Dim
from torchrec import JaggedTensor, KeyedJaggedTensor

import programs
import regraft
import rows
from history_ranker import Ranker, candidates
from models import RECIPES
from models.catalog import ROWS, Scorer, weighted_shop_bags
from sampler import Sampler

FIXTURES = programs.ROOT / "tests/fixtures/data"
ROUTES = ["regraft", "stock", "decomposed"]

MIX_SAMPLES = {"branching", "in_place", "left_training", "listwise"}
# They keep their samples apart, in ways for which the analysis has no rule.
UNPROVED = {
    "autocast_block_ir",
    "looping_ir",
    "managed_collision_ir",
    "permuted_plain",
    "position_weighted_collection_plain_decomp",
    "position_weighted_plain",
    "quantized_mean_plain",
    "quantized_weighted_plain",
    "regroup_plain_decomp",
}
# A table cannot hold their requests or answers as they are, or they do not load.
LEFT_OUT = {"nested_io", "plain_bags", "unsupported_ops", "variable_stride", "dlrm_ir_strict"}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "recipe", [r for r in RECIPES if r.name not in LEFT_OUT], ids=lambda r: r.name
)
def test_each_fixture_gives_the_eager_scores_or_is_refused(recipe):
    eager = recipe.build()
    for name in {f"{recipe.name}_{form}" for form in recipe.forms} - LEFT_OUT:
        weights = FIXTURES / name / "tables.safetensors"
        model = regraft.load(
            FIXTURES / name / "model.pt2", weights=weights if weights.exists() else None
        )
        fixed = json.loads((FIXTURES / name / "about.json").read_text())["fixed_batch"]
        request = recipe.request(Sampler(fixed or min(9, recipe.largest_batch), seed=5))
        table = rows.table_of(request)
        if recipe.name in MIX_SAMPLES or name in UNPROVED:
            with pytest.raises(regraft.ModelError, match="not known to stay apart"):
                model.score(table)
        if recipe.name not in MIX_SAMPLES and name != "looping_ir":
            scores = model.score(table, batch_size=1 if name in UNPROVED else 4)
            rows.assert_scores(scores, programs.eager(eager, request), recipe.tolerance)


def test_a_result_that_no_column_holds_is_refused():
    with pytest.raises(regraft.ModelError, match=r"no column can hold 'result\.next_ids'"):
        regraft.load(FIXTURES / "nested_io_ir/model.pt2").score({})


def alone(model, cells):
    """The answers to one request for each row."""
    answers = []
    for row in pa.table(cells).to_pylist():
        request = {k: torch.tensor([v]) for k, v in row.items()}
        answers.append(programs.eager(model, request))
    return torch.cat(answers)


BAGS = [[3, 1], [], [4], None, [0, 9, 2, 2]]
WEIGHTS = [[0.5, 2.0], [], [1.5], None, [1.0, -1.0, 0.25, 3.0]]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("has_last", [False, True])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_a_list_gives_flat_ids_and_their_offsets(path, route, has_last, mode):
    def forward(self, ids, offsets, weights=None):
        return self.bag(ids % 10, offsets, weights).sum(1)

    model = programs.net(
        forward, bag=nn.EmbeddingBag(10, 4, mode=mode, include_last_offset=has_last)
    )
    request = {
        "ids": torch.tensor([3, 1, 4, 0, 9, 2, 2]),
        "offsets": torch.tensor([0, 2, 2, 3, 3, 7][: 5 + has_last]),
    }
    if mode == "sum":
        request["weights"] = torch.tensor([weight for bag in WEIGHTS for weight in bag or ()])
    programs.export(route, model, request, path)
    scores = regraft.load(path).score({"ids": BAGS, "weights": WEIGHTS}, batch_size=2)
    rows.assert_scores(scores, programs.eager(model, request))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("options", [{}, {"padding_idx": 0}, {"mode": "max"}], ids=str)
def test_a_matrix_of_ids_is_pooled_row_by_row(path, route, options):
    def forward(self, ids, dense):
        return self.top(torch.cat([self.bag(ids), dense], 1))

    model = programs.net(forward, bag=nn.EmbeddingBag(10, 4, **options), top=nn.Linear(6, 1))
    request = {"ids": torch.randint(10, (7, 3)), "dense": torch.randn(7, 2)}
    programs.export(route, model, request, path)
    scores = regraft.load(path).score(rows.table_of(request), batch_size=3)
    rows.assert_scores(scores, programs.eager(model, request))


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, ids, starts: self.bag(ids.flip(0), starts),
        lambda self, ids, starts: self.bag(ids, starts) + starts[:, None],
        lambda self, ids, starts: self.bag(ids, starts) / ids.size(0),
        lambda self, ids, starts: self.bag(ids, starts // 2),
        lambda self, ids, starts: self.bag(ids, torch.arange(0, 2 * starts.size(0), 2)),
    ],
)
def test_bags_that_reach_other_samples_are_refused(path, forward):
    model = programs.net(forward, bag=nn.EmbeddingBag(10, 4))
    request = {"ids": torch.arange(9), "starts": torch.tensor([0, 2, 2, 5])}
    programs.export("stock", model, request, path)
    with pytest.raises(regraft.ModelError, match="not known to stay apart"):
        regraft.load(path).score({"ids": BAGS, "starts": range(5)})


def test_a_matrix_that_is_pooled_across_its_rows_is_refused(path):
    def forward(self, ids):
        return self.bag(ids.t().reshape(-1, 3))

    programs.export(
        "stock",
        programs.net(forward, bag=nn.EmbeddingBag(10, 4)),
        {"ids": torch.ones(5, 3).long()},
        path,
    )
    with pytest.raises(regraft.ModelError, match="not known to stay apart"):
        regraft.load(path).score({"ids": [[1, 2, 3]]})


@pytest.mark.parametrize("bounds", ["lengths", "offsets"])
def test_features_that_the_model_puts_together_itself(path, bounds):
    def forward(self, values, weights, sizes):
        return self.scorer(KeyedJaggedTensor(list(ROWS), values, weights, **{bounds: sizes}))

    def flat(kjt):
        return kjt.values(), kjt.weights(), getattr(kjt, bounds)()

    model, features = (
        programs.net(forward, scorer=Scorer(weighted_shop_bags())),
        Sampler(9).kjt(ROWS, weighted=True),
    )
    regraft.export(
        model, flat(Sampler(5).kjt(ROWS, weighted=True)), path, more_inputs=[flat(features)]
    )
    table = rows.table_of(features.to_dict())
    expected = programs.eager(model.scorer, {"features": features})
    rows.assert_scores(regraft.load(path).score(table, batch_size=4), expected)


@pytest.mark.parametrize("key", ROWS)
def test_one_feature_taken_out_of_the_others(path, key):
    def forward(self, features):
        bags = features[key]
        return self.items(bags.to_padded_dense(3).long()).sum((1, 2)) + bags.lengths()

    model, request = (
        programs.net(forward, items=nn.Embedding(40, 2)),
        {"features": Sampler(9).kjt(ROWS)},
    )
    regraft.export(model, request, path)
    scores = regraft.load(path).score(rows.table_of(request), batch_size=4)
    rows.assert_scores(scores, programs.eager(model, request))


def test_one_features_ids_under_anothers_lengths_are_refused(path):
    def forward(self, features):
        return JaggedTensor(
            features["user"].values(), lengths=features["viewed"].lengths()
        ).to_padded_dense(2)

    features = KeyedJaggedTensor(list(ROWS), torch.arange(12), lengths=torch.ones(12).int())
    regraft.export(programs.net(forward), (features,), path, check=False)
    with pytest.raises(regraft.ModelError, match="not known to stay apart"):
        regraft.load(path).score(rows.table_of({"features": features}))


@pytest.mark.parametrize("route", ROUTES)
def test_assigning_by_mask_or_to_a_column(path, route):
    def forward(self, x):
        x = x.clone()
        x[x < 0] = 5
        x[:, 0] = x[:, 1] * 2
        return x

    model, request = programs.net(forward), {"x": torch.randn(9, 3)}
    programs.export(route, model, request, path)
    scores = regraft.load(path).score(rows.table_of(request), batch_size=4)
    rows.assert_scores(scores, programs.eager(model, request))


def test_a_row_is_never_read_along_the_wrong_axis(path):
    def forward(self, item, history):
        return self.items(item).kthvalue(1, 1).values, self.items(history).mean(1).sum(1)

    model, cells = (
        programs.net(forward, items=nn.Embedding(9, 4)),
        {"item": [1], "history": [[1, 2, 3]]},
    )
    shapes = {0: Dim("batch")}, {0: Dim("other"), 1: Dim("length")}
    example = torch.arange(4), torch.ones(4, 3).long()
    torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), path)
    expected = programs.eager(model, {name: torch.tensor(cells[name]) for name in cells})
    rows.assert_scores(regraft.load(path).score(cells, batch_size=1), expected)

    # Here the history is a whole input, with two axes.
    model = programs.net(lambda self, item, history: item + history.sum(1).max())
    torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), path)
    assert (
        regraft.load(path).score(cells | {"history": [[[1, 2], [3, 4]]]})["result"][0].as_py() == 8
    )
    with pytest.raises(regraft.RowError, match="expected a list of lists"):
        regraft.load(path).score(cells)


def test_a_fixed_export_that_divides_by_its_batch_or_fixes_its_ids_is_refused(path):
    regraft.export(
        programs.net(lambda self, x: x / len(x)), (torch.randn(5, 2),), path, fixed_batch=True
    )
    with pytest.raises(regraft.ModelError, match="not known to stay apart"):
        regraft.load(path).score({"x": [[1.0, 2.0]]})
    model = programs.net(lambda self, ids, starts: self.bag(ids, starts), bag=nn.EmbeddingBag(9, 2))
    torch.export.save(torch.export.export(model, (torch.arange(9), torch.tensor([0, 2, 5]))), path)
    with pytest.raises(regraft.ModelError, match="fixed the number of ids in 'ids'"):
        regraft.load(path).score({"ids": BAGS})


def test_native_managed_collision(path):
    recipe = next(recipe for recipe in RECIPES if recipe.name == "managed_collision")
    model, request = recipe.build(), recipe.request(Sampler(9, seed=2))
    regraft.export(model, recipe.request(Sampler(5)), path)
    scores = regraft.load(path).score(rows.table_of(request), batch_size=4)
    rows.assert_scores(scores, programs.eager(model, request))
    padded = regraft.load(path, pad=True, max_batch=16)
    torch.testing.assert_close(padded(**request), programs.eager(model, request))


def test_a_squeeze_never_meets_a_lone_row(path):
    model = programs.net(lambda self, x: self.top(x).squeeze(), top=nn.Linear(3, 1))
    request = {"x": torch.randn(9, 3)}
    programs.export("stock", model, request, path)
    scores = regraft.load(path).score(rows.table_of(request), batch_size=4)
    rows.assert_scores(scores, programs.eager(model, request))


def test_histories_of_different_lengths_are_not_padded(path):
    def forward(self, history, item):
        return (self.items(history).mean(1) * self.items(item)).sum(1)

    model = programs.net(forward, items=nn.Embedding(50, 4))
    example = torch.ones(4, 3).long(), torch.ones(4).long()
    regraft.export(
        model, example, path, more_inputs=[(torch.ones(2, 5).long(), torch.ones(2).long())]
    )
    cells = {
        "history": [torch.randint(50, (1 + i % 7,)).tolist() for i in range(40)],
        "item": range(40),
    }
    rows.assert_scores(regraft.load(path).score(cells), alone(model, cells))


def test_one_users_inputs_may_change_from_row_to_row(path):
    def forward(self, user, history, items):
        taste = (self.items(history).mean(0) + self.user(user)).tile(items.size(0), 1)
        return (self.items(items) * taste).sum(1)

    model = programs.net(forward, items=nn.Embedding(50, 4), user=nn.Linear(2, 4))
    example = torch.randn(1, 2), torch.arange(3), torch.arange(5)
    shapes = None, {0: Dim("length")}, {0: Dim("batch")}
    torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), path)
    users = [([0.5, 1.0], [1, 2, 3]), ([0.5, 2.0], [1, 2, 3]), ([0.5, 1.0], [7, 8])]
    cells = [(*users[i % 3], i) for i in range(20)]
    table = pa.table(dict(zip(["user", "history", "items"], zip(*cells, strict=True), strict=True)))
    with torch.no_grad():
        expected = [
            model(torch.tensor([u]), torch.tensor(h), torch.tensor([i])) for u, h, i in cells
        ]
    rows.assert_scores(regraft.load(path).score(table), torch.cat(expected))


def test_the_batch_need_not_be_the_first_axis(path):
    model = programs.net(lambda self, steps: self.top(steps.mean(0)), top=nn.Linear(2, 3))
    steps = torch.randn(4, 6, 2)
    program = torch.export.export(model, (steps,), dynamic_shapes=({1: Dim("batch")},))
    torch.export.save(program, path)
    scores = regraft.load(path).score({"steps": steps.transpose(0, 1).tolist()})
    rows.assert_scores(scores, programs.eager(model, {"steps": steps}))


@pytest.mark.parametrize("batch", [None, Dim("batch", min=3, max=5)], ids=["fixed", "bounded"])
@pytest.mark.parametrize("count", [0, 1, 13])
def test_any_number_of_rows_suits_a_fixed_or_bounded_batch(path, batch, count):
    model = programs.net(lambda self, x: self.top(x), top=nn.Linear(3, 2))
    shapes = batch and ({0: batch},)
    torch.export.save(torch.export.export(model, (torch.randn(4, 3),), dynamic_shapes=shapes), path)
    x = torch.randn(count, 3)
    scores = regraft.load(path).score({"x": pa.array(x.tolist(), pa.list_(pa.float32()))})
    assert scores.schema == pa.schema({"result": pa.list_(pa.float32())})
    torch.testing.assert_close(
        torch.tensor(scores["result"].to_pylist()).view(-1, 2), programs.eager(model, {"x": x})
    )


def test_an_encoder_and_attention_over_a_history(path):
    model, request = Ranker().eval(), candidates(20)
    regraft.export(model, candidates(5), path)
    rows.assert_scores(
        regraft.load(path).score(rows.table_of(request)), programs.eager(model, request)
    )


def test_a_model_that_mixes_samples_takes_rows_only_one_by_one(path):
    model = programs.net(lambda self, x: (x - x.mean()).sum(1) + x[:, 0])
    regraft.export(model, (torch.randn(4, 3),), path)
    cells = {"x": torch.randn(5, 3).tolist()}
    with pytest.raises(
        regraft.ModelError, match=r"aten\.mean.*across the batch.*`batch_size` to 1"
    ):
        regraft.load(path).score(cells)
    rows.assert_scores(regraft.load(path).score(cells, batch_size=1), alone(model, cells))


def test_outputs_keep_their_names_shapes_and_types(path):
    def forward(self, x, scale=2):
        top = x.topk(2)
        return {
            "click": x[:, :1].sigmoid() * scale,
            "top": (top.values.half(), top.indices),
            "flags": x.view(-1, 2, 2) > 0,
            "nothing": None,
        }

    model, request = programs.net(forward), {"x": torch.randn(11, 4), "scale": 3}
    regraft.export(model, request, path)
    scores = regraft.load(path).score({"x": request["x"].tolist()}, batch_size=3)
    assert scores.schema == pa.schema(
        {
            "result.click": pa.float32(),
            "result.top[0]": pa.list_(pa.float32()),
            "result.top[1]": pa.list_(pa.int64()),
            "result.flags": pa.list_(pa.list_(pa.bool_())),
        }
    )
    scores.validate(full=True)
    rows.assert_scores(scores, programs.eager(model, request))
