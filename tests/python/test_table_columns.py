"""How `Model.score` finds its columns, reads their cells and tells of bad rows."""

import decimal
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from torch import nn

import programs
import regraft
import rows
from models.catalog import ROWS, Scorer, weighted_shop_bags
from sampler import Sampler

LARGE = 2**62 + 1


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """Gives back what it was given, so that each cell can be seen as it was read."""

    def forward(self, dense, ids, small, flag):
        return {"dense": dense * 1, "ids": ids + 0, "small": small + 0, "flag": ~~flag}

    path = tmp_path_factory.mktemp("echo") / "model.pt2"
    example = torch.ones(3, 2), torch.ones(3).long(), torch.ones(3).int(), torch.ones(3).bool()
    regraft.export(programs.net(forward), example, path)
    return regraft.load(path)


def echoed(echo, name, column, **options):
    count = len(column)
    cells = {
        "dense": [[0.0, 0.0]] * count,
        "ids": [0] * count,
        "small": [0] * count,
        "flag": [False] * count,
    }
    return echo.score(cells | {name: column}, **options)[f"result.{name}"].to_pylist()


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path, eager = tmp_path_factory.mktemp("shop") / "model.pt2", Scorer().eval()
    regraft.export(eager, (Sampler(4).kjt(ROWS),), path)
    request = {"features": Sampler(300, seed=1).kjt(ROWS)}
    table = rows.table_of(request).rename_columns(list(ROWS))
    return regraft.load(path), table, programs.eager(eager, request)


def chunked(column):
    array = column.combine_chunks()
    return pa.chunked_array([array[:7], array[7:7], array[7:130], array[130:]])


def sliced(column):
    return pa.array([[1, 2, 3], None, *column.to_pylist(), [4]])[2:-1]


def with_dictionary_items(column):
    array = column.combine_chunks()
    return pa.ListArray.from_arrays(array.offsets, array.values.dictionary_encode())


def dictionary_of_lists(column):
    backwards = pa.array(range(len(column) - 1, -1, -1), pa.int16())
    return pa.DictionaryArray.from_arrays(backwards, pa.array(column.to_pylist()[::-1]))


def views_backwards(column):
    array = pa.array(column.to_pylist()[::-1], pa.list_view(pa.int32()))
    return array.take(pa.array(range(len(column) - 1, -1, -1)))


def nulls_that_hide_items(column):
    lists = [bag or [5, 6] for bag in column.to_pylist()]
    array, empty = pa.array(lists), pa.array([not bag for bag in column.to_pylist()])
    return pa.ListArray.from_arrays(array.offsets, array.values, mask=empty)


def as_text(kind):
    return lambda column: pa.array([str(bag) if bag else "" for bag in column.to_pylist()], kind)


FORMS = {
    "chunked": chunked,
    "sliced": sliced,
    "large": lambda column: column.cast(pa.large_list(pa.uint8())),
    "dictionary items": with_dictionary_items,
    "dictionary of lists": dictionary_of_lists,
    "views": views_backwards,
    "large views": lambda column: pa.array(column.to_pylist(), pa.large_list_view(pa.int64())),
    "nulls": nulls_that_hide_items,
    "floats": lambda column: column.cast(pa.list_(pa.float64())),
    "lists of text": lambda column: column.cast(pa.list_(pa.string())),
    "text": as_text(pa.string()),
    "large text": as_text(pa.large_string()),
    "text views": as_text(pa.string_view()),
}


@pytest.mark.parametrize("form", FORMS)
def test_bags_in_each_of_arrows_layouts(shop, form):
    model, table, expected = shop
    changed = pa.table({name: FORMS[form](table[name]) for name in table.column_names})
    rows.assert_scores(model.score(changed, batch_size=64), expected)
    rows.assert_scores(model.score(changed.slice(11, 200)), expected[11:211])


def test_features_may_be_a_structs_fields(shop):
    model, table, expected = shop
    nested = pa.table({"features": table.to_struct_array()})
    rows.assert_scores(model.score(nested.slice(3)), expected[3:])


def test_a_data_frame_and_a_reader(shop):
    model, table, expected = shop
    rows.assert_scores(model.score(table.to_pandas()), expected)
    reader = model.score(table.to_reader(max_chunksize=9), threads=3)
    assert isinstance(reader, pa.RecordBatchReader)
    rows.assert_scores(reader.read_all(), expected)


def test_a_column_that_arrow_cannot_hold_matters_only_if_it_is_used(shop):
    model, table, expected = shop
    frame = table.to_pandas().assign(junk=[1, "a"] * 150)
    rows.assert_scores(model.score(frame), expected)
    with pytest.raises(regraft.RequestError, match="Arrow cannot hold 'junk'"):
        model.score(frame, keep=["junk"])


def test_a_reader_is_read_only_a_little_ahead(shop):
    model, table, _ = shop
    taken = []

    def endless():
        while True:
            taken.append(1)
            yield table.to_batches()[0]

    reader = model.score(pa.RecordBatchReader.from_batches(table.schema, endless()), threads=2)
    assert reader.read_next_batch().num_rows == 300
    assert len(taken) < 20


def test_a_scalar_is_a_bag_of_one_and_a_null_is_an_empty_one(shop):
    model = shop[0]
    lists = {"user": [[3], [], [5]], "viewed": [[], [], []], "bought": [[], [7], []]}
    scalars = {
        "user": [3, None, 5],
        "viewed": pa.nulls(3),
        "bought": pd.Series([np.nan, 7, np.nan]),
    }
    expected = model(lists)
    rows.assert_scores(model.score(pd.DataFrame(scalars | {"viewed": [None] * 3})), expected, 0)
    rows.assert_scores(model.score(scalars), expected, 0)


def test_kept_columns_come_first_and_as_they_are(shop):
    model, table, expected = shop
    labels = pa.array([f"00{i}" for i in range(300)]).dictionary_encode()
    scores = model.score(table.append_column("label", labels), keep=["label", "user"], batch_size=7)
    assert scores.column_names == ["label", "user", "result"]
    assert scores["label"].to_pylist() == labels.to_pylist() and scores["user"] == table["user"]
    rows.assert_scores(scores.select(["result"]), expected)


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("ids", pa.array([LARGE, -LARGE]), [LARGE, -LARGE]),
        ("ids", pa.array([LARGE], pa.uint64()), [LARGE]),
        ("ids", [str(LARGE), " 7.0 ", "+3", "007", "3.00", "[4.]"], [LARGE, 7, 3, 7, 3, 4]),
        ("ids", pa.array([decimal.Decimal(LARGE)]), [LARGE]),
        ("ids", pa.array([4.0, -2.0], pa.float32()), [4, -2]),
        ("ids", [[5], [6]], [5, 6]),
        ("ids", pa.array([9, 8, 9]).dictionary_encode(), [9, 8, 9]),
        ("small", [2**31 - 1, -(2**31)], [2**31 - 1, -(2**31)]),
        ("flag", [True, False] * 5, [True, False] * 5),
        ("flag", ["TRUE", "False", "1", "0"], [True, False, True, False]),
        ("dense", pa.array([[1, 2**24]], pa.list_(pa.int64(), 2)), [[1, 2**24]]),
        ("dense", np.array([[1.0, 2.0], [3.0, 4.0]]).T, [[1, 3], [2, 4]]),
        ("dense", torch.tensor([[1.0, 2.0]]), [[1, 2]]),
        ("dense", pa.array([np.array([0.5, -2], np.float16)]), [[0.5, -2]]),
        ("dense", [[0.1, float("inf")]], [[np.float32(0.1), float("inf")]]),
        ("dense", [[decimal.Decimal("-1.25"), decimal.Decimal("3.50")]], [[-1.25, 3.5]]),
        (
            "dense",
            ["[1.5, -2e3]", "[ 1.  \n 2. ]", "[true,inf]"],
            [[1.5, -2000], [1, 2], [1, float("inf")]],
        ),
    ],
)
def test_a_cell_keeps_its_value(echo, name, column, expected):
    assert echoed(echo, name, column) == expected


@pytest.mark.parametrize(
    ("name", "good", "bad", "message"),
    [
        ("ids", 1, None, "null"),
        ("ids", "1", " ", "null"),
        ("ids", 1.0, 1.5, "cannot stand for 1.5"),
        ("ids", 1.0, float("nan"), "cannot stand for nan"),
        ("ids", 1.0, 2.0**53, "may have lost digits"),
        ("ids", np.float32(1), np.float32(2**24), "may have lost digits"),
        ("ids", np.uint64(1), np.uint64(2**63), "cannot stand for 9223372036854775808"),
        ("ids", "1", str(2**64), "not an integer of 64 bits"),
        ("ids", "1", "1.23457E+15", "a spreadsheet rounds long ids"),
        ("ids", "1", "1.000", "not an integer"),
        ("ids", "1", "1,000", "no separators of thousands"),
        ("ids", "1", "a\nb", r"'a\\nb' is not"),
        ("ids", [1], [1, 2], "expected one value, got a list of 2"),
        ("ids", decimal.Decimal("1.0"), decimal.Decimal("1.5"), "cannot stand for 1.5"),
        ("small", 1, 2**31, "takes int32"),
        ("flag", 1, 2, "takes bool"),
        ("dense", [1.0, 2.0], None, "null"),
        ("dense", [1.0, 2.0], [1.0, None], "null"),
        ("dense", [1.0, 2.0], [1.0], "expected a list of 2, got one value"),
        ("dense", [1.0, 2.0], [1.0, 1e300], "takes float32"),
        ("dense", [1, 2], [1, 2**24 + 1], "make the column a float"),
        ("dense", "[1, 2]", "[1, nan]", "missing"),
        ("dense", "[1, 2]", "[1, 1e999]", "not a number"),
        ("dense", "[1, 2]", "(1, 2)", "write it as"),
        ("dense", "[1, 2]", "[1, 0x10]", "not a number"),
        ("dense", "[1, 2]", "[1, 2", "not closed"),
        ("dense", "[1, 2]", "[1,, 2]", "goes wrong at"),
        ("dense", "[1, 2]", "[1, 2] 3", "goes wrong at"),
        ("dense", "[1, 2]", "[1 ... 2]", "cut short"),
        ("dense", "[1, 2]", "[" * 100_000, "goes wrong at"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_cell_is_named_or_set_aside(echo, name, good, bad, message):
    column = pa.array([good] * 5 + [bad, good, bad])
    with pytest.raises(
        regraft.RowError, match=rf"^row 5 \(from 0\), column '{name}': .*{message}"
    ) as caught:
        echoed(echo, name, column)
    assert (caught.value.row, caught.value.column, caught.value.file) == (5, name, None)
    (value,) = echoed(echo, name, pa.array([good]))
    assert echoed(echo, name, column, error_column="why") == [value] * 5 + [None, value, None]


def test_a_bad_id_spoils_only_its_row(shop):
    model, table, expected = shop
    bought = table["bought"].to_pylist()
    bought[17], bought[290] = [1, 37], [-1]
    spoilt = table.set_column(2, "bought", pa.array(bought))
    scores = model.score(spoilt, error_column="why")
    good = [why is None for why in scores["why"].to_pylist()]
    assert [i for i in range(300) if not good[i]] == [17, 290]
    assert "column 'bought'" in scores["why"][17].as_py() and "id 37" in scores["why"][17].as_py()
    assert scores["result"].null_count == 2
    rows.assert_scores(scores.select(["result"]).filter(good), expected[good])

    with pytest.raises(regraft.RowError) as caught:
        model.score(pa.concat_tables([table] * 9 + [spoilt, spoilt]), threads=4)
    error = pickle.loads(pickle.dumps(caught.value))  # As from another process.
    assert (error.row, error.column, error.code) == (2717, "bought", "INVALID_ARGUMENT")


@pytest.fixture(scope="module")
def criteo(tmp_path_factory):
    """One table for all fields, with ids that the model computes."""

    def forward(self, dense, fields):
        looked_up = self.table(fields + torch.tensor([0, 0, 10])).flatten(1)
        return self.top(torch.cat([dense, looked_up], 1))

    eager = programs.net(forward, table=nn.Embedding(20, 2), top=nn.Linear(8, 1))
    request = {"dense": torch.randn(6, 2), "fields": torch.randint(10, (6, 3))}
    path = tmp_path_factory.mktemp("criteo") / "model.pt2"
    regraft.export(eager, request, path)
    columns = [*request["dense"].t().tolist(), *request["fields"].t().tolist()]
    cells = dict(zip(["I1", "I2", "C1", "C2", "C3"], columns, strict=True))
    return regraft.load(path), cells, programs.eager(eager, request)


GATHER = {"dense": ["I1", "I2"], "fields": ["C1", "C2", "C3"]}


def test_scalar_columns_are_gathered_in_the_order_given(criteo):
    model, cells, expected = criteo
    rows.assert_scores(model.score(dict(reversed(cells.items())), gather=GATHER), expected)


@pytest.mark.parametrize(("column", "bad"), [("C1", 20), ("C2", -1), ("C3", 10), ("I2", None)])
def test_the_gathered_column_at_fault_is_named(criteo, column, bad):
    model, cells, _ = criteo
    with pytest.raises(regraft.RowError) as caught:
        model.score(cells | {column: [*cells[column][:4], bad, bad]}, gather=GATHER)
    assert (caught.value.row, caught.value.column) == (4, column)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no column 'dense', 'fields', only 'I1', 'I2', 'C1', 'C2', 'C3'; .*`gather`"),
        (
            {"gather": GATHER | {"fields": ["C1", "C2"]}},
            "has 2 columns for 'fields', which takes 3",
        ),
        ({"gather": GATHER | {"fields": ["C1", "C2", "C9"]}}, "no column 'C9'"),
        ({"gather": GATHER | {"dense": []}}, "has 0 columns"),
        ({"gather": {"sparse": "C1"}}, "'sparse', which is none of the model's inputs"),
        ({"gather": GATHER, "keep": "id"}, "`keep` names 'id', but no column"),
        ({"gather": GATHER, "keep": "I1", "error_column": "I1"}, "which the result has itself"),
        ({"gather": GATHER, "error_column": "result"}, "as an output is"),
        ({"gather": GATHER, "batch_size": 0}, "`batch_size` must be at least 1"),
        ({"gather": GATHER, "threads": 0}, "`threads` must be at least 1"),
    ],
)
def test_bad_options_are_refused(criteo, options, message):
    with pytest.raises(regraft.RequestError, match=message):
        criteo[0].score(criteo[1], **options)


def test_columns_that_are_ambiguous_or_of_no_use_are_refused(shop):
    model, table, expected = shop
    dates = pa.array(np.arange(300).astype("datetime64[D]"))
    rows.assert_scores(model.score(table.append_column("day", dates)), expected)
    with pytest.raises(regraft.RequestError, match="column 'user' holds neither numbers nor text"):
        model.score(table.set_column(1, "user", dates))
    with pytest.raises(regraft.RequestError, match="several columns are called 'user'"):
        model.score(table.append_column("user", table["user"]))


def test_one_short_name_does_not_feed_two_inputs(tmp_path):
    eager = programs.net(lambda self, user, item: user["id"] * 10 + item["id"])
    regraft.export(eager, ({"id": torch.arange(3)}, {"id": torch.arange(3)}), tmp_path / "m.pt2")
    model = regraft.load(tmp_path / "m.pt2")
    with pytest.raises(regraft.RequestError, match=r"'id' could be 'user\.id' or 'item\.id'"):
        model.score({"id": [1]})
    assert model.score({"user.id": [1], "id": [2]})["result"].to_pylist() == [12]
    assert model.score({"id": [1]}, gather={"item.id": "id"})["result"].to_pylist() == [11]


def test_each_id_needs_one_weight(tmp_path):
    request = {"features": Sampler(5).kjt(ROWS, weighted=True)}
    regraft.export(Scorer(weighted_shop_bags()), request, tmp_path / "m.pt2")
    cells = rows.table_of(request).to_pydict()
    cells["features.user_weights"][3].append(1.0)
    with pytest.raises(
        regraft.RowError, match=r"row 3 .*'features\.user_weights'.*one value for each"
    ):
        regraft.load(tmp_path / "m.pt2").score(cells)
