"""A bad delta changes nothing, and its refusal names the file, the tensor and the cause."""

import re

import pytest
import torch
from torch import nn

import delta_files
import programs
import regraft
from delta_files import rows
from retraining import ROWS, Shop, assert_scores, every_row

ROW = torch.ones(1, 16)
USERS = "users.weight"
GOOD = rows("items.weight", [3], ROW) | {"top.0.bias": torch.ones(8)}


def eager_model():
    """`out` is tied to a table, `part` is one of `all`, and `turned` a view of `square`."""

    def forward(self, user, seen):
        x = self.out(self.goods(user) + self.left(user) * self.right(user))[:, self.order]
        x = (x + self.part) @ self.square @ self.turned * self.all.sum()
        return Shop.forward(self, user, seen) + x

    tables = {name: nn.Embedding(ROWS, 16) for name in ("goods", "left", "right")}
    model = programs.net(
        forward, **dict(Shop().named_children()), **tables, out=nn.Linear(16, ROWS)
    )
    model.out.weight, model.right.weight = model.goods.weight, model.left.weight
    model.register_buffer("order", torch.tensor([5, 2]))
    model.register_buffer("all", torch.rand(4))
    model.register_buffer("part", model.all[2:])
    model.register_buffer("square", torch.rand(2, 2))
    model.register_buffer("turned", model.square.T)
    return model.requires_grad_(False)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    eager, path = eager_model(), tmp_path_factory.mktemp("bad") / "model.pt2"
    programs.export("stock", eager, every_row(), path)
    return eager, regraft.load(path)


@pytest.fixture
def delta(tmp_path):
    return tmp_path / "bad.safetensors"


def assert_refuses(model, delta, code, *patterns):
    before = model(**every_row()), model.revision
    with pytest.raises(regraft.ModelError) as caught:
        model.with_delta(delta)
    assert caught.value.code == code, caught.value
    file, _, message = str(caught.value).partition(": ")
    assert file == str(delta)
    for pattern in patterns:
        assert re.search(pattern, message)
    assert torch.equal(model(**every_row()), before[0]) and model.revision == before[1]


def with_value(value, dtype=torch.float32):
    return rows(USERS, [2, 41], torch.tensor([[1.0], [value]], dtype=dtype).repeat(1, 16))


INVALID = {
    "unknown": ({"user.weight": ROW}, "user.weight", "no table or weight"),
    "unknown_rows": (rows("user.weight", [1], ROW), "user.weight", "no table or weight"),
    "ids_alone": ({f"{USERS}.ids": torch.tensor([1])}, USERS, r"\.rows"),
    "rows_alone": ({f"{USERS}.rows": ROW}, USERS, r"\.ids"),
    "rows_and_whole": (rows(USERS, [1], ROW) | {USERS: torch.zeros(ROWS, 16)}, USERS, "differ"),
    "narrow_rows": (rows(USERS, [1], ROW[:, :15]), USERS, "wrong width"),
    "too_few_rows": (rows(USERS, [1, 2], ROW), USERS, "1, 16"),
    "flat_rows": (rows(USERS, [1], ROW[0]), USERS, r"\[16\]"),
    "integer_rows": (rows(USERS, [1], ROW.int()), USERS, "float"),
    "float_ids": (rows(USERS, [1], ROW) | {f"{USERS}.ids": torch.ones(1)}, USERS, "int64"),
    "nested_ids": (rows(USERS, [[1]], ROW), USERS, r"\[1, 1\]"),
    "id_past_the_end": (rows(USERS, [ROWS], ROW), USERS, f"id {ROWS}"),
    "negative_id": (rows(USERS, [-1], ROW), USERS, "id -1"),
    "repeated_id": (rows(USERS, [7, 3, 7], ROW.expand(3, 16)), USERS, "id 7 .* repeated"),
    "nan": (with_value(torch.nan), USERS, "finite"),
    "infinity": (with_value(torch.inf, torch.float16), USERS, "finite"),
    "too_large_for_float32": (with_value(1e60, torch.float64), USERS, "finite"),
    "longer_table": ({USERS: ROW.expand(ROWS + 1, 16)}, USERS, f"{ROWS + 1}, 16"),
    "dense_shape": ({"top.2.weight": torch.ones(8, 2)}, "top.2.weight", "8, 2"),
    "dense_integers": ({"top.2.bias": torch.ones(2).long()}, "top.2.bias", "int64"),
    "dense_nan": ({"top.2.bias": torch.tensor([0, torch.nan])}, "top.2.bias", "finite"),
    "dense_id": (rows("top.2.weight", [2], ROW[:, :8]), "top.2.weight", "id 2"),
    "rows_of_a_vector": (rows("top.2.bias", [0], ROW[:, :1]), "top.2.bias", "whole"),
    "other_integers": ({"order": torch.tensor([1, 2]).int()}, "order", "int32"),
    "ties_that_differ": (
        rows("left.weight", [1], ROW) | rows("right.weight", [1], 2 * ROW),
        "(left|right).weight",
        "one weight",
    ),
    "whole_ties_that_differ": (
        {"goods.weight": ROW.expand(ROWS, 16), "out.weight": 2 * ROW.expand(ROWS, 16)},
        "(goods|out).weight",
        "one weight",
    ),
}


@pytest.mark.parametrize("name", INVALID)
def test_bad_tensors(name, exported, delta):
    tensors, *patterns = INVALID[name]
    delta_files.write(delta, GOOD | tensors)
    assert_refuses(exported[1], delta, "INVALID_ARGUMENT", *patterns)


@pytest.mark.parametrize(
    ("metadata", "code", "cause"),
    [
        ({"base": "0123456789abcdef"}, "FAILED_PRECONDITION", "0123456789abcdef"),
        ({"checksum": "none"}, "INVALID_ARGUMENT", "checksum"),
        ({"sequence": "0"}, "INVALID_ARGUMENT", "sequence"),
        ({"sequence": "2"}, "FAILED_PRECONDITION", "sequence"),
        ({"sequence": "first"}, "INVALID_ARGUMENT", "sequence"),
        ({"checksum": "00000000"}, "DATA_LOSS", "checksum"),
    ],
)
def test_bad_metadata(metadata, code, cause, exported, delta):
    assert_refuses(exported[1], delta_files.write(delta, GOOD, **metadata), code, cause)


def test_a_delta_is_taken_once(exported, delta):
    fresh = exported[1].with_delta(delta_files.write(delta, GOOD, sequence="1"))
    assert_refuses(fresh, delta, "FAILED_PRECONDITION", "sequence")


def test_a_damaged_file(exported, delta):
    whole = delta_files.write(delta, GOOD, checksum=delta_files.checksum(GOOD)).read_bytes()
    delta.write_bytes(b"")
    assert_refuses(exported[1], delta, "INVALID_ARGUMENT", "empty")
    for size in (40, len(whole) - 1):
        delta.write_bytes(whole[:size])
        assert_refuses(exported[1], delta, "DATA_LOSS")
    for damaged in (whole[:-2] + b"\x81\x3f", whole.replace(b"items", b"users")):
        delta.write_bytes(damaged)
        assert_refuses(exported[1], delta, "DATA_LOSS", "checksum")


def test_a_missing_file(exported, delta):
    assert_refuses(exported[1], delta, "NOT_FOUND")


@pytest.mark.parametrize("name", ["goods.weight", "out.weight"])
def test_a_table_that_an_output_layer_reads_changes_only_whole(name, exported, delta):
    model = exported[1]
    delta_files.write(delta, rows(name, [1], ROW))
    assert_refuses(model, delta, "FAILED_PRECONDITION", "(goods|out).weight", "traced", "whole")
    eager = eager_model()
    eager.load_state_dict(exported[0].state_dict())
    eager.goods.weight[1] = ROW
    eager.left.weight[2] = ROW
    tied = rows("left.weight" if name == "out.weight" else "right.weight", [2], ROW)
    delta_files.write(delta, {name: eager.goods.weight} | tied)
    assert_scores(model.with_delta(delta), eager, every_row(), 1e-4)


@pytest.mark.parametrize("name", ["part", "turned"])
def test_a_view_cannot_change(name, exported, delta):
    delta_files.write(delta, {name: getattr(exported[0], name) + 1})
    assert_refuses(exported[1], delta, "UNIMPLEMENTED", name, "another view")


def test_views_that_have_not_changed_do_not_stop_a_delta(exported, delta):
    eager, model = exported
    regraft.export_delta(eager, delta, base=model, touched={"users": [1]})
    assert_scores(model.with_delta(delta), eager, every_row(), 1e-4)


@pytest.mark.parametrize(("format", "value"), [("fp16", 1e5), ("int4", 1e9), ("int2", -1e5)])
def test_a_value_that_the_format_cannot_hold(format, value, exported, delta):
    exported[1].save(delta.with_name("small.regraft"), quantize=format)
    delta_files.write(delta, with_value(value))
    model = regraft.load(delta.with_name("small.regraft"))
    assert_refuses(model, delta, "INVALID_ARGUMENT", USERS, format)


def test_a_path_for_a_weight_gets_that_weight_suggested(exported, tmp_path):
    delta = delta_files.write(tmp_path / "delta", rows("users", [1], ROW))
    with pytest.raises(regraft.ModelError, match=re.escape(f"such as '{USERS}'")):
        exported[1].with_delta(delta)
