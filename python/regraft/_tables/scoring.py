"""Scores a stream of record batches on several threads, in order and in bounded memory."""

import collections
import contextlib
import dataclasses
import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pyarrow as pa
from tqdm.auto import tqdm

from regraft._errors import RequestError, RowError
from regraft._runtime.native import lib, raising, with_keywords
from regraft._runtime.options import names
from regraft._tables.frames import as_table

_BATCH_SIZE = 256  # As the library's.
# A thread's task is enough to hide what Python costs for each, and no more, since rows may be wide.
_TASK_REQUESTS, _LEAST_TASK_ROWS = 8, 64


@dataclasses.dataclass(frozen=True)
class Part:
    """Rows that are counted from 0, such as a file's."""

    name: str | None
    batches: Iterable[pa.RecordBatch]


@dataclasses.dataclass(frozen=True)
class _Capsules:
    """A record batch of the extension module, for pyarrow to take over."""

    schema: object
    array: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema, self.array


class Scorer:
    def __init__(
        self,
        model: lib.Model,
        keep: Sequence[str],
        gather: Mapping[str, Sequence[str]] | None,
        error_column: str | None,
        batch_size: int | None,
    ) -> None:
        if error_column == "":
            raise RequestError("`error_column` is empty; give the column a name")
        batch_size = _BATCH_SIZE if batch_size is None else batch_size
        gathered = {name: names(columns) for name, columns in (gather or {}).items()}
        with raising(RequestError):
            self._scorer = lib.Scorer.create(model, gathered, error_column or "", batch_size)
        self._task_rows = batch_size * max(_TASK_REQUESTS, _LEAST_TASK_ROWS // batch_size)
        self.error_column = error_column
        self.keep = list(dict.fromkeys(names(keep)))
        self.scores = pa.schema(self._scorer)
        if both := [name for name in self.keep if name in self.scores.names]:
            raise RequestError(f"`keep` names {both}, which the result has itself; rename yours")

    def columns(self, schema: pa.Schema) -> list[str]:
        """Those that are read or kept, in the schema's order."""
        with raising(RequestError):
            read = set(self._scorer.columns_read(schema.__arrow_c_schema__()))
        for name in self.keep:
            if (count := schema.names.count(name)) != 1:
                found = "several columns are" if count else "no column is"
                raise RequestError(
                    f"`keep` names {name!r}, but {found} called so; choose from {schema.names}"
                )
        return [name for i, name in enumerate(schema.names) if i in read or name in self.keep]

    def score(self, rows: Any, threads: int | None, progress: bool) -> Any:
        """As `Model.score`."""
        if isinstance(rows, pa.RecordBatchReader):
            self.columns(rows.schema)
            return self._reader(rows, threads, progress, total=None)
        table, left_out = as_table(rows)
        try:
            self.columns(table.schema)
        except RequestError as error:
            reasons = "".join(
                f"; Arrow cannot hold {name!r}: {why}" for name, why in left_out.items()
            )
            raise RequestError(f"{error}{reasons}") from None
        return self._reader(table.to_reader(), threads, progress, table.num_rows).read_all()

    def _reader(
        self, rows: pa.RecordBatchReader, threads: int | None, progress: bool, total: int | None
    ) -> pa.RecordBatchReader:
        batches = self.stream([Part(None, rows)], threads, progress, total)
        return pa.RecordBatchReader.from_batches(self._result_schema(rows.schema), batches)

    def _result_schema(self, schema: pa.Schema) -> pa.Schema:
        return pa.schema([*map(schema.field, self.keep), *self.scores])

    def stream(
        self,
        parts: Iterable[Part],
        threads: int | None,
        progress: bool = False,
        total: int | None = None,
    ) -> Generator[pa.RecordBatch, None, None]:
        """The kept columns and the scores. It reads only a little ahead of what it has given."""
        if threads is None:
            threads = len(os.sched_getaffinity(0))
        if threads < 1:
            raise RequestError("`threads` must be at least 1")
        running: collections.deque[Future[pa.RecordBatch]] = collections.deque()
        with contextlib.ExitStack() as stack:
            pool = ThreadPoolExecutor(threads, "regraft", lib.use_one_core)
            stack.callback(pool.shutdown, cancel_futures=True)
            hidden = None if progress else True  # None shows it on a terminal.
            bar = stack.enter_context(
                tqdm(total=total, unit=" rows", unit_scale=True, disable=hidden)
            )

            def finish_down_to(count: int) -> Iterator[pa.RecordBatch]:
                while len(running) > count:
                    done = running.popleft().result()
                    bar.update(done.num_rows)
                    yield done

            for task in self._tasks(parts):
                running.append(pool.submit(self._score, *task))
                yield from finish_down_to(2 * threads)
            yield from finish_down_to(0)

    def _tasks(self, parts: Iterable[Part]) -> Iterator[tuple[pa.RecordBatch, str | None, int]]:
        for part in parts:
            first_row = 0
            for batch in part.batches:
                for start in range(0, batch.num_rows, self._task_rows):
                    yield batch.slice(start, self._task_rows), part.name, first_row + start
                first_row += batch.num_rows

    def _score(self, rows: pa.RecordBatch, part: str | None, first_row: int) -> pa.RecordBatch:
        columns, cells = rows.__arrow_c_array__()
        try:
            with raising(RequestError, f"{part}: " if part else ""):
                array = self._scorer.score(columns, cells, first_row)
        except RowError as error:
            error.file = part
            raise
        scores = pa.record_batch(_Capsules(self._scorer.__arrow_c_schema__(), array))
        if self.error_column and (errors := scores[self.error_column]).null_count < len(errors):
            worded = pa.array([text and with_keywords(text) for text in errors.to_pylist()])
            scores = scores.set_column(scores.num_columns - 1, self.error_column, worded)
        schema = self._result_schema(rows.schema)
        return pa.record_batch([*map(rows.column, self.keep), *scores.columns], schema=schema)
