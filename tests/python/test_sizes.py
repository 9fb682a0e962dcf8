"""An export answers the sizes that the eager model answers, and refuses those of other branches."""

import itertools
import json
import re
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.export import Dim
from torchrec import KeyedJaggedTensor

import programs
import regraft
from models import RECIPES
from models.catalog import POOLED_WIDTH, ROWS, shop_bags
from programs import net
from random_models import KINDS, RandomModel
from regraft import _json
from sampler import Sampler, offsets_of

FIXTURES = Path(__file__).parents[1] / "fixtures/data"


def small_requests(model, draw):
    """Batches of 1, 2 and 3 with no ids, one and several, as far as the eager model takes them."""
    answered = []
    for batch, most_ids in itertools.product([1, 2, 3], [0, 1, None]):
        request = draw(Sampler(batch, seed=batch, most_ids=most_ids))
        try:
            programs.eager(model, request)
        except (RuntimeError, IndexError):
            continue
        answered.append(request)
    assert len(answered) >= 3
    return answered


def is_dynamic(recipe, form):
    about = json.loads((FIXTURES / f"{recipe.name}_{form}/about.json").read_text())
    return not about["refusal"] and not about["fixed_batch"]


@pytest.mark.parametrize(
    "recipe",
    [recipe for recipe in RECIPES if any(is_dynamic(recipe, form) for form in recipe.forms)],
    ids=lambda recipe: recipe.name,
)
def test_fixtures_answer_small_requests(recipe):
    model = recipe.build()
    requests = small_requests(model, recipe.request)
    answers = [programs.eager(model, request) for request in requests]
    for form in filter(lambda form: is_dynamic(recipe, form), recipe.forms):
        folder = FIXTURES / f"{recipe.name}_{form}"
        options = ["--weights", folder / "tables.safetensors"] if form == "ir_meta" else []
        lines = programs.command("run", folder / "model.pt2", *options, stdin=_json.lines(requests))
        programs.assert_same(list(map(json.loads, lines.splitlines())), answers, recipe.tolerance)


@pytest.mark.parametrize("seed", range(100, 100 + len(KINDS)))
def test_random_models_answer_small_requests(seed, path):
    model = RandomModel(seed)
    regraft.export(model, model.request(Sampler(4, seed)), path)
    programs.assert_serves(path, model, small_requests(model, model.request))


def one_user(draw):
    return {"user": Sampler(1, 3, most_ids=draw.most_ids).kjt(ROWS), "items": draw.kjt(ROWS)}


def flat_features(draw):
    features = draw.kjt(ROWS)
    return {"ids": features.values(), "lengths": features.lengths()}


def flat_bags(draw):
    ids, lengths = draw.bags(draw.batch, 9)
    return {"ids": ids, "offsets": offsets_of(lengths.long())}


def flat_steps(draw):
    return {"user": draw.dense(), "steps": draw.integers(0, 9, 5 * draw.batch)}


def user_expanded(s, user, items):
    rows = s.bags(items).values()
    return torch.cat([s.bags(user).values().expand(rows.size(0), -1), rows], 1)


def user_tiled_if_need_be(s, user, items):
    rows, own = s.bags(items).values(), s.bags(user).values()
    return rows * (own.tile(rows.size(0), 1) if rows.size(0) > 1 else own)


def user_broadcast(s, user, items):
    return s.bags(user).values() * s.bags(items).values()


def built_inside(s, ids, lengths):
    return s.bags(KeyedJaggedTensor(list(ROWS), ids, lengths=lengths)).values().relu()


def bag_with_last_offset(s, ids, offsets):
    return s.bag(ids, offsets).relu()


def all_but_the_last_step(s, user, steps):
    rows = s.table(steps).view(user.size(0), -1, POOLED_WIDTH)
    return rows[:, :-1].reshape(-1, POOLED_WIDTH).sum(0) + user[:, None]


RANKERS = [
    (user_expanded, one_user),
    (user_tiled_if_need_be, one_user),
    (user_broadcast, one_user),
    (built_inside, flat_features),
    (bag_with_last_offset, flat_bags),
    (all_but_the_last_step, flat_steps),
]


@pytest.mark.parametrize("route", ["regraft", "stock", "decomposed"])
@pytest.mark.parametrize(("forward", "draw"), RANKERS, ids=lambda x: x.__name__)
def test_sizes_that_are_expressions(forward, draw, route, path):
    model = net(
        forward,
        bags=shop_bags(),
        bag=nn.EmbeddingBag(9, 3, include_last_offset=True),
        table=nn.Embedding(9, POOLED_WIDTH),
    )
    programs.export(route, model, draw(Sampler(4)), path)
    programs.assert_serves(path, model, small_requests(model, draw))


def histories(batch, length, items):
    return {"x": torch.randn(batch, length, 4), "y": torch.randn(items, 4)}


def export_histories(forward, path):
    model = net(forward)
    shapes = {"x": {0: Dim.AUTO, 1: Dim.AUTO}, "y": {0: Dim.AUTO}}
    program = torch.export.export(model, (), histories(5, 7, 6), dynamic_shapes=shapes)
    torch.export.save(program, path)
    return model


VIEWS = {
    "swapped": (lambda s, x, y: x.reshape(x.size(1), x.size(0), 4) + 1, lambda b, h, n: True),
    "shifted": (lambda s, x, y: x[:, 1:] - x[:, :-1], lambda b, h, n: True),
    "stepped": (lambda s, x, y: x[:, ::2].reshape(-1, 4), lambda b, h, n: True),
    "halves": (lambda s, x, y: x.chunk(2, 1)[0] * 2, lambda b, h, n: h > 1),
    "latest": (lambda s, x, y: x[:, -3:].sum(1), lambda b, h, n: h >= 3),
    "cut_to_fit": (lambda s, x, y: x[:, : y.size(0)].sum(1), lambda b, h, n: n <= h),
}


@pytest.mark.parametrize("name", VIEWS)
def test_sizes_that_a_view_leaves_equal(name, path):
    forward, is_traced = VIEWS[name]
    model = export_histories(forward, path)
    sizes = itertools.product(range(1, 5), repeat=3)
    programs.assert_serves(path, model, [histories(*size) for size in sizes if is_traced(*size)])


BRANCHES = {
    "equal": (
        lambda s, x, y: x[:, 0] * y if x.size(0) == y.size(0) else x[:, 0] @ y.T,
        [(1, 3, 1), (3, 3, 3)],
        "dimension 0 of 'x' to differ from dimension 0 of 'y'",
    ),
    "large": (
        lambda s, x, y: x[3:].sum(0) if x.size(0) > 3 else x.mean(0),
        [(1, 3, 3), (3, 3, 3)],
        "dimension 0 of 'x' to be (more than 3|at least [34])",
    ),
    "odd": (
        lambda s, x, y: x[:, :2] if x.size(1) % 2 else x,
        [(1, 2, 1), (3, 4, 3)],
        "dimension 1 of 'x' modulo 2 to differ from 0",
    ),
    "full": (
        lambda s, x, y: -x if x.size(1) == 3 else x[:, :3],
        [(2, 3, 2)],
        "dimension 1 of 'x' to differ from 3",
    ),
    "checked": (
        lambda s, x, y: (torch._check(x.size(0) * x.size(1) <= 40), y + 1)[1],
        [(1, 41, 1), (7, 6, 3)],
        "to be at most [24]0",
    ),
}


@pytest.mark.parametrize("name", BRANCHES)
def test_other_branches_are_refused_in_words(name, path):
    forward, others, need = BRANCHES[name]
    model = export_histories(forward, path)
    programs.assert_serves(path, model, [histories(7, 5, 2)])
    for size in others:
        message = programs.command("run", path, stdin=_json.lines([histories(*size)]), status=1)
        assert re.search(need, message), message


def test_errors_name_what_a_jagged_input_counts(path):
    programs.export("regraft", net(user_expanded, bags=shop_bags()), one_user(Sampler(4)), path)
    request = {"user": Sampler(2).kjt(ROWS), "items": Sampler(3).kjt(ROWS)}
    message = programs.command("run", path, stdin=_json.lines([request]), status=1)
    assert "the export needs the batch size of 'user' to equal 1" in message


def test_assertions_name_inputs(path):
    request = flat_features(Sampler(4))
    programs.export("stock", net(built_inside, bags=shop_bags()), request, path)
    request["ids"] = torch.cat([request["ids"], request["ids"]])
    options = ["--disable-pass", "raise-embedding-bags"]
    message = programs.command("run", path, *options, stdin=_json.lines([request]), status=1)
    assert "a number computed from 'lengths' to equal dimension 0 of 'ids'" in message


def test_the_example_request_leaves_a_convolution_a_step(path):
    model = net(lambda s, x: s.conv(x), conv=nn.Conv1d(2, 2, 3))
    shapes = {"x": {0: Dim.AUTO, 2: Dim.AUTO}}
    program = torch.export.export(model, (torch.ones(4, 2, 9),), dynamic_shapes=shapes)
    torch.export.save(program, path)
    request = programs.inspect(path)["example_request"]
    assert json.loads(programs.command("run", path, stdin=json.dumps(request)))["shape"][2] == 1
