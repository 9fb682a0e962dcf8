"""`python -m regraft score`: files as people save them, and an output that is whole or absent."""

import gzip
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from pyarrow import csv, feather, parquet
from torch import nn

import programs
import rows
from regraft.__main__ import main

COUNT = 50


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Its scores depend on the last bits of ids that a double cannot hold."""

    def forward(self, dense, user, tags, starts):
        return self.top(torch.cat([dense, self.users(user % 7), self.tags(tags, starts)], 1))

    torch.manual_seed(0)
    eager = programs.net(
        forward, users=nn.Embedding(7, 2), tags=nn.EmbeddingBag(9, 2), top=nn.Linear(34, 2)
    )
    lengths = torch.arange(COUNT) % 4
    request = {
        "dense": torch.randint(-99, 99, (COUNT, 30)) / 8,
        "user": 2**62 + torch.arange(COUNT),
        "tags": torch.randint(9, (int(lengths.sum()),)),
        "starts": lengths.cumsum(0) - lengths,
    }
    path = tmp_path_factory.mktemp("score") / "model.pt2"
    programs.export("stock", eager, request, path)
    columns = {
        "id": [f"00{i}" for i in range(COUNT)],
        "dense": request["dense"].tolist(),
        "user": request["user"].tolist(),
        "tags": [bag.tolist() for bag in request["tags"].split(lengths.tolist())],
        "note": ['=1+1, "é"\nmore'] * COUNT,
    }
    return path, pa.table(columns), programs.eager(eager, request)


@pytest.fixture
def logs(exported):
    return exported[1]


@pytest.fixture
def score(exported, tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, and gives what it says."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        before = set(Path().iterdir())
        assert main(["score", str(exported[0]), *arguments]) == status, capsys.readouterr().err
        assert status == 0 or set(Path().iterdir()) == before
        return capsys.readouterr().err

    return run


def pandas_csv(logs, **options):
    frame = pd.DataFrame(logs.to_pydict())
    return frame.to_csv(**{"index": False} | options)


def write_stream(logs, path):
    with pa.ipc.new_stream(path, logs.schema) as writer:
        writer.write_table(logs, max_chunksize=7)


def write_text(change):
    return lambda logs, path: Path(path).write_bytes(change(pandas_csv(logs)))


SAVED = {
    "in.parquet": lambda logs, path: parquet.write_table(logs, path, row_group_size=7),
    "000000_0": parquet.write_table,
    "in.arrow": lambda logs, path: feather.write_feather(logs, path, chunksize=7),
    "in.arrows": write_stream,
    "lists.csv": write_text(str.encode),
    "arrays.csv": lambda logs, path: logs.to_pandas().to_csv(path),  # With the index, and wrapped.
    "in.tsv": lambda logs, path: pandas_csv(logs, path_or_buf=path, sep="\t"),
    "quoted.CSV": lambda logs, path: pandas_csv(logs, path_or_buf=path, quoting=1),
    "excel.csv": write_text(
        lambda text: (text.replace('more"\n', 'more"\r\n') + "\r\n").encode("utf-8-sig")
    ),
    "spaced.csv": write_text(lambda text: text.replace(",user,", ", user ,", 1).encode()),
    "empty_bags.csv": write_text(lambda text: text.replace("[]", "").encode()),
    "in.csv.gz": write_text(lambda text: gzip.compress(text.encode())),
}


@pytest.mark.parametrize("name", SAVED)
def test_each_form_of_file_gives_the_same_scores(score, exported, logs, name):
    SAVED[name](logs, name)
    assert "wrote 50 rows" in score(name, "out.parquet", "--keep", "note", "--keep", "id")
    scores = parquet.read_table("out.parquet")
    assert scores.select(["note", "id"]) == logs.select(["note", "id"])
    rows.assert_scores(scores.drop_columns(["note", "id"]), exported[2])


@pytest.mark.parametrize(
    ("saving", "cure"),
    [
        ({"sep": ";"}, ["--delimiter", ";"]),
        ({"encoding": "utf-16"}, ["--encoding", "utf-16"]),
        ({"encoding": "cp1252"}, ["--encoding", "cp1252"]),
    ],
)
def test_another_dialect_names_its_option(score, exported, logs, saving, cure):
    pandas_csv(logs, path_or_buf="in.csv", **saving)
    message = score("in.csv", "out.arrow", "--keep", "note", status=1)
    assert message.startswith("regraft: in.csv: ") and cure[0] in message
    score("in.csv", "out.arrow", "--keep", "note", *cure)
    scores = feather.read_table("out.arrow")
    assert scores["note"] == logs["note"]
    rows.assert_scores(scores.select(["result"]), exported[2])


@pytest.mark.parametrize("later", ["plain", '12" pizza'])
def test_a_stray_quote_swallows_no_rows(score, exported, logs, later):
    notes = ["plain"] * 10 + ['"red shoes', "plain", later] + ["plain"] * (COUNT - 13)
    pandas_csv(
        logs.set_column(4, "note", [notes]),
        path_or_buf="in.tsv",
        sep="\t",
        quoting=3,
        quotechar="~",
    )
    message = score("in.tsv", "out.arrow", status=1)
    assert "in.tsv: line 12: a quote opens a cell" in message and "--unquoted" in message
    score("in.tsv", "out.arrow", "--unquoted", "--keep", "note")
    assert feather.read_table("out.arrow")["note"].to_pylist() == notes


def test_an_empty_line_is_a_row_where_there_is_one_column(tmp_path):
    programs.export(
        "stock", programs.net(lambda self, x: x * 2), {"x": torch.ones(3)}, tmp_path / "m"
    )
    (tmp_path / "in.csv").write_text("x\n1\n\n3\n")
    files = [str(tmp_path / name) for name in ("m", "in.csv", "out.arrow")]
    assert main(["score", *files, "--error-column", "why"]) == 0
    assert feather.read_table(files[2])["result"].to_pylist() == [2, None, 6]


def test_ids_that_pandas_made_floats_are_refused(score, logs):
    pandas_csv(
        logs.set_column(2, "user", logs["user"].cast(pa.float64(), safe=False)),
        path_or_buf="in.csv",
    )
    assert "in.csv: row 0 (from 0), column 'user': '4.6" in score("in.csv", "out.csv", status=1)


def test_csv_is_written_so_that_it_reads_back(score, exported, logs):
    users = [*logs["user"].to_pylist()[:-1], None]
    coded = logs.set_column(0, "id", logs["id"].dictionary_encode()).set_column(2, "user", [users])
    parquet.write_table(coded, "in.parquet", row_group_size=7)
    keep = [word for name in logs.column_names for word in ("--keep", name)]
    assert "1 rows have an error" in score("in.parquet", "out.csv", *keep, "--error-column", "why")
    written = pd.read_csv("out.csv", dtype=str)
    assert list(written["note"]) == logs["note"].to_pylist() and written["id"][0] == "000"
    assert written["user"][1] == str(2**62 + 1) and written["why"][COUNT - 1].startswith(
        "column 'user'"
    )
    np.testing.assert_allclose(
        [eval(cell) for cell in written["result"][:-1]], exported[2][:-1], atol=1e-5
    )

    score("out.csv", "again.arrow", "--error-column", "why")
    rows.assert_scores(feather.read_table("again.arrow").select(["result"])[:-1], exported[2][:-1])


def test_a_folder_as_spark_writes_it(score, exported, logs):
    for day in (0, 1):
        Path(f"in/day={day}").mkdir(parents=True)
        Path(f"in/day={day}/.part.crc").write_text("x")
    Path("in/_SUCCESS").touch()
    parquet.write_table(logs[:20], "in/day=0/a.parquet")
    parquet.write_table(logs[:0], "in/day=0/b.parquet")
    pandas_csv(logs[20:].select(["tags", "user", "dense"]), path_or_buf="in/day=1/a.csv")
    score("in", "out.parquet", "--keep", "day")
    scores = parquet.read_table("out.parquet")
    assert scores["day"].to_pylist() == ["0"] * 20 + ["1"] * 30
    rows.assert_scores(scores.select(["result"]), exported[2])

    assert "in/day=1/a.csv: --keep names 'id', but no column" in score(
        "in", "x.csv", "--keep", "id", status=1
    )
    assert "would replace or join the input" in score("in", "in/out.parquet", status=1)
    Path("in/notes.md").write_text("Nothing is passed over.")
    assert "in/notes.md: it is no Parquet or Arrow file" in score("in", "x.csv", status=1)


def test_a_bad_row_names_its_file_and_leaves_the_old_output(score, logs):
    Path("in").mkdir()
    many = pa.concat_tables([logs] * 200)
    parquet.write_table(many, "in/a.parquet")
    parquet.write_table(
        pa.concat_tables([many, logs[:1].set_column(3, "tags", [[[9]]])]), "in/b.parquet"
    )
    Path("out.parquet").write_text("older")
    message = score("in", "out.parquet", status=1)
    assert (
        "in/b.parquet: row 10000 (from 0), column 'tags': " in message
        and "--error-column" in message
    )
    assert Path("out.parquet").read_text() == "older"
    assert score("in", "out.parquet", "--bad-ids", "skip", "--quiet") == ""
    assert parquet.read_metadata("out.parquet").num_rows == 20001


def test_scalar_columns_are_gathered(score, exported, logs):
    frame = logs.select(["user", "tags"]).to_pandas()
    names = [f"I{i}" for i in range(29)] + ["last, really"]
    frame[names] = logs["dense"].to_pylist()
    frame.to_parquet("in.parquet")
    assert "no column 'dense'" in score("in.parquet", "out.parquet", status=1)
    score("in.parquet", "out.parquet", "--gather", f'dense={",".join(names[:-1])},"last, really"')
    rows.assert_scores(parquet.read_table("out.parquet"), exported[2])


@pytest.mark.parametrize("target", ["out.parquet", "out.csv", "out.arrow"])
def test_no_rows_give_a_file_with_no_rows(score, logs, target):
    pandas_csv(logs[:0], path_or_buf="in.csv")
    score("in.csv", target, "--keep", "id")
    read = {".parquet": parquet.read_table, ".csv": csv.read_csv, ".arrow": feather.read_table}
    assert read[Path(target).suffix](target).to_pydict() == {"id": [], "result": []}


def test_files_that_cannot_be_used(score, logs):
    parquet.write_table(logs, "in.parquet")
    Path("cut.parquet").write_bytes(Path("in.parquet").read_bytes()[:-9])
    Path("titled.csv").write_text("Monday's logs\n" + pandas_csv(logs))
    Path("empty").mkdir()
    for source, target, message in [
        ("cut.parquet", "out.csv", "cut.parquet: "),
        ("titled.csv", "out.csv", "the first line must name the columns"),
        ("missing.csv", "out.csv", "neither a file nor a folder"),
        ("empty", "out.csv", "has no files"),
        ("in.parquet", "in.parquet", "would replace"),
        ("in.parquet", "out.xlsx", "must end in one of .parquet"),
        ("in.parquet", "nowhere/out.csv", "no folder 'nowhere'"),
    ]:
        assert message in score(source, target, status=1)


def test_a_signal_leaves_nothing_behind(exported, logs, tmp_path):
    source, folder = tmp_path / "in", tmp_path / "out"
    source.mkdir(), folder.mkdir()
    parquet.write_table(pa.concat_tables([logs] * 1000), tmp_path / "part")
    for i in range(2000):  # Far more than it scores before the signal.
        os.link(tmp_path / "part", source / f"{i}.parquet")
    command = [
        sys.executable,
        "-m",
        "regraft",
        "score",
        exported[0],
        source,
        folder / "out.parquet",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not list(folder.glob(".*/*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert "nothing was written" in process.communicate(timeout=300)[1]
    assert process.returncode == 130 and not list(folder.iterdir())
