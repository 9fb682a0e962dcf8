"""`regraft.spark.score`, on a local Spark with two Python workers."""

import contextlib
import decimal
import os
import runpy
import sys
from pathlib import Path

import pytest
import torch

# isort: split
import pyarrow as pa
from pyarrow import parquet
from pyspark.errors import PythonException
from pyspark.sql import SparkSession

import programs
import regraft
import regraft.spark

TRAIN = runpy.run_path(str(programs.ROOT / "examples/dlrm/train.py"))
ROWS = 1_000_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The current one, for Spark's JVM too."""
    with contextlib.chdir(tmp_path_factory.mktemp("spark")):
        yield Path.cwd()


@pytest.fixture(scope="module")
def spark(folder):
    conda = programs.ROOT / "third_party/conda"
    java = programs.execute(conda / "install.sh", conda / "java.txt").strip()
    os.environ.update(
        JAVA_HOME=f"{java}/lib/jvm", PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1"
    )
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        # A worker imports pyarrow first, which would load a libstdc++ too old for conda's torch.
        "spark.executorEnv.LD_PRELOAD": f"{sys.base_prefix}/lib/libstdc++.so.6",
        "spark.sql.files.maxPartitionBytes": "2m",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def eager(folder):
    """The model that is exported as clicks.pt2."""
    torch.manual_seed(0)
    model = TRAIN["ClickModel"]().eval()
    regraft.export(model, TRAIN["impressions"](8), folder / "clicks.pt2")
    return model


def test_a_million_rows_score_as_they_do_locally(spark, eager, monkeypatch):
    dense, features = TRAIN["impressions"](ROWS)
    tags = features["tags"]
    logs = {
        "impression": range(ROWS),
        "price": dense[:, 0].numpy(),
        "activity": dense[:, 1].numpy(),
        "user": features["user"].values().numpy(),
        "item": features["item"].values().numpy(),
        "tags": pa.ListArray.from_arrays(tags.offsets().numpy(), tags.values().numpy()),
    }
    parquet.write_table(pa.table(logs), "logs.parquet", row_group_size=ROWS // 10)

    extract = programs.ROOT / "tests/manual/extract.awk"
    programs.execute("awk", "-v", "out=.", "-f", extract, programs.ROOT / "docs/tables.md")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    programs.execute("bash", "-eu", "score_files.sh")
    exec(Path("score_on_spark.py").read_text(), {"spark": spark})

    local = parquet.read_table("scores.parquet")
    assert len(list(Path("scores").glob("*.parquet"))) > 2
    assert parquet.read_table("scores").sort_by("impression").to_pydict() == local.to_pydict()
    with torch.no_grad():
        torch.testing.assert_close(torch.tensor(local["result"].to_numpy()), eager(dense, features))

    def count_loads(batches):
        list(batches)  # Spark keeps only a worker that has read all its input.
        info = sys.modules["regraft.spark"]._load_once.cache_info()
        yield pa.record_batch({"loads": [info.misses], "reuses": [info.hits]})

    workers = spark.range(2, numPartitions=2).mapInArrow(count_loads, "loads long, reuses long")
    assert all(worker.loads == 1 and worker.reuses > 0 for worker in workers.collect())


SCHEMA = (
    "`log.id` string, dense_features array<double>, "
    "sparse_features struct<user: long, item: decimal(20), tags: array<int>>, day date"
)


def frame_of(spark, users):
    rows = [
        (f"00{i}", [-0.5, 1.0], (user, decimal.Decimal(42), None), None)
        for i, user in enumerate(users)
    ]
    return spark.createDataFrame(rows, SCHEMA).coalesce(1)


def test_a_bad_row_fails_the_job_or_gets_a_message(spark, eager):
    path, frame = "clicks.pt2", frame_of(spark, [7, 700, 7])
    with pytest.raises(PythonException, match=r"partition 0: row 1 .*'sparse_features\.user'"):
        regraft.spark.score(frame, path).collect()

    good, bad, _ = regraft.spark.score(frame, path, keep=["log.id"], error_column="why").collect()
    features = {"user": [7], "item": [42], "tags": [[]]}
    expected = regraft.load(path)([[-0.5, 1.0]], features).item()
    assert good.asDict() == {"log.id": "000", "result": pytest.approx(expected), "why": None}
    assert bad["result"] is None and "id 700" in bad["why"]
    assert regraft.spark.score(frame, path, bad_ids="skip").where("result > 0").count() == 3


def test_what_is_wrong_with_the_columns_shows_before_any_job(spark, eager):
    with pytest.raises(regraft.RequestError, match="no column 'dense_features'"):
        regraft.spark.score(frame_of(spark, [7]).drop("dense_features"), "clicks.pt2")
