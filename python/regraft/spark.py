"""Scores a Spark DataFrame. The driver and the workers need `regraft-runtime` and pyarrow."""

import functools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from pyspark import TaskContext
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from regraft._runtime.model import Model, load
from regraft._runtime.options import LoadOptions, StrPath
from regraft._tables.scoring import Part, Scorer

__all__ = ["score"]


def score(
    frame: DataFrame,
    path: StrPath,
    *,
    keep: Sequence[str] = (),
    gather: Mapping[str, Sequence[str]] | None = None,
    error_column: str | None = None,
    batch_size: int | None = None,
    **load_options: Unpack[LoadOptions],
) -> DataFrame:
    """The kept columns and each row's scores, as `Model.score` gives them.

    The model and the columns are checked now, and the rows when Spark runs the job. Each Python
    worker loads the model once, and scores on as many threads as its task has cores.

    Args:
        path: The model's file, which the driver and every worker must have at this path.
        load_options: Those of `regraft.load`.
    """
    file = os.fspath(Path(path).absolute())
    if weights := load_options.get("weights"):
        load_options["weights"] = os.fspath(Path(weights).absolute())
    settings = keep, gather, error_column, batch_size
    scorer = Scorer(load(file, **load_options)._model, *settings)
    columns = scorer.columns(to_arrow_schema(frame.schema))
    schema = StructType(
        [*(frame.schema[name] for name in scorer.keep), *from_arrow_schema(scorer.scores)]
    )
    options = json.dumps(load_options, sort_keys=True)

    def score_partition(batches: Iterator[Any]) -> Iterator[Any]:
        task = TaskContext.get()
        named = (batch.rename_columns(columns) for batch in batches)
        own = Scorer(_worker_model(file, options)._model, *settings)
        yield from own.stream([Part(f"partition {task.partitionId()}", named)], task.cpus())

    # Spark takes a dot in a name for a struct's field, so the columns travel under their numbers.
    quoted = (functions.col(f"`{name.replace('`', '``')}`") for name in columns)
    numbered = [column.alias(f"c{i}") for i, column in enumerate(quoted)]
    return frame.select(numbered).mapInArrow(score_partition, schema)


def _worker_model(path: str, options: str) -> Model:
    """Spark keeps a worker's process between jobs, and a file may be replaced meanwhile."""
    files = map(os.stat, filter(None, [path, json.loads(options).get("weights")]))
    return _load_once(path, options, tuple((f.st_ino, f.st_size, f.st_mtime_ns) for f in files))


@functools.lru_cache(maxsize=4)
def _load_once(path: str, options: str, versions: object) -> Model:
    return Model(path, **json.loads(options))
