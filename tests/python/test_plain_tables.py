"""`nn.Embedding` as a native table."""

import json

import pytest
import torch
from torch import nn

import programs
from regraft import _json

ROWS = 30


def ranker():
    def forward(self, columns, history):
        fields = [table(columns[:, i]) for i, table in enumerate(self.fields)]
        past = (self.items(history) * (history != 0)[..., None]).sum(1)
        # The nearest item's row depends on the other lookups.
        nearest = self.fields[0]((past @ self.items.weight.T).argmax(1))
        return torch.cat([*fields, past, self.halves(columns[:, 0]).float(), nearest], 1)

    torch.manual_seed(0)
    return programs.net(
        forward,
        fields=nn.ModuleList([nn.Embedding(ROWS, 16), nn.Embedding(ROWS, 8)]),
        items=nn.Embedding(ROWS, 16, padding_idx=0),
        halves=nn.Embedding(ROWS, 4, dtype=torch.float16),
    )


def request(batch):
    return {"columns": torch.randint(ROWS, (batch, 2)), "history": torch.randint(ROWS, (batch, 3))}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "model.pt2"
    programs.export("stock", ranker(), request(3), path)
    return path


def test_independent_lookups_are_one_call(path):
    assert [module["tables"] for module in programs.inspect(path)["swapped"]] == [4, 1]
    for options in ([], ["--tables", "resident"], ["--disable-pass", "fuse-regions"]):
        programs.assert_serves(path, ranker(), [request(1), request(5)], *options)


def test_a_bad_id_names_its_table_and_its_sample(path):
    given = request(3)
    given["columns"][2, 1] = ROWS
    error = programs.command("run", path, stdin=_json.lines([given]), status=1)
    assert f"id {ROWS} " in error and "sample 2 " in error and "table 'fields.1'" in error


@pytest.mark.parametrize("policy", ["skip", "row0"])
def test_the_policies_for_bad_ids(path, policy):
    model, given = ranker(), request(3)
    given["columns"][2, 1] = 0
    expected = programs.eager(model, given)
    if policy == "skip":
        expected[2, 16:24] = 0
    given["columns"][2, 1] = -7
    answer = programs.command("run", path, "--bad-ids", policy, stdin=_json.lines([given]))
    programs.assert_same(json.loads(answer), expected, 1e-5)


def test_quantizing_leaves_a_tied_table_and_says_so(path, tmp_path):
    """Also from a file in which the lookups are still traced."""
    traced = tmp_path / "traced.regraft"
    programs.command("convert", path, traced, "--disable-pass", "raise-embeddings")
    assert programs.inspect(traced, "--disable-pass", "raise-embeddings")["swapped"] == []
    rounded = ranker()
    for table in rounded.fields:
        table.weight.data = table.weight.half().float()
    for source in (path, traced):
        report = programs.command(
            "convert", source, tmp_path / "small.regraft", "--quantize", "fp16"
        )
        assert "traced operators also read it, as 'items.weight'" in report
        programs.assert_serves(tmp_path / "small.regraft", rounded, [request(4)])


def test_quantizing_says_that_it_left_an_item_matrix(tmp_path):
    model = programs.net(lambda self, x: x @ self.items.T)
    model.items = nn.Parameter(torch.randn(5000, 4))
    programs.export("stock", model, {"x": torch.randn(2, 4)}, tmp_path / "model.pt2")
    report = programs.command(
        "convert", tmp_path / "model.pt2", tmp_path / "out.regraft", "--quantize", "int8"
    )
    assert "items" in report and "stays as it is" in report


def test_squeezed_ids_of_one_sample(tmp_path):
    def forward(self, columns, history):
        return self.table(columns[:, :1].squeeze()).view(-1, 4)

    model = programs.net(forward, table=nn.Embedding(ROWS, 4))
    programs.export("stock", model, request(3), tmp_path / "model.pt2")
    programs.assert_serves(tmp_path / "model.pt2", model, [request(1), request(2)])


def test_quantizing_leaves_rows_that_would_grow(path, tmp_path):
    report = programs.command("convert", path, tmp_path / "out.regraft", "--quantize", "int8")
    assert "halves: its rows are too narrow to shrink" in report


def test_ids_that_change_after_their_lookup(tmp_path):
    def forward(self, columns, history):
        ids = columns.clone()
        before = self.table(ids)
        ids[:, 0] = history[:, 0]
        return before + 2 * self.table(ids)

    model = programs.net(forward, table=nn.Embedding(ROWS, 4))
    programs.export("stock", model, request(3), tmp_path / "model.pt2")
    assert len(programs.inspect(tmp_path / "model.pt2")["swapped"]) == 2
    programs.assert_serves(tmp_path / "model.pt2", model, [request(4)])
