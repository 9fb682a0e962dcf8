"""Reads Parquet, CSV and Arrow files a batch at a time."""

import contextlib
import os
import urllib.parse
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from regraft._errors import RequestError
from regraft._tables.csv_file import CsvFile, Dialect

_ROWS = 8192  # In a batch of a Parquet file.
Read = Callable[[Sequence[str]], Iterator[pa.RecordBatch]]  # It takes the columns that are wanted.


class TableFile:
    """Any failure to read it is a RequestError that names it."""

    def __init__(self, path: Path, partitions: dict[str, str | None], dialect: Dialect) -> None:
        """`partitions` are columns that its folders' names give, unless it has them itself."""
        self.path = path
        self.rows: int | None = None  # If that is known without reading them.
        with self.naming_errors():
            self._own_schema, self._read = self._open(dialect)
        self._partitions = {k: v for k, v in partitions.items() if k not in self._own_schema.names}
        added = [(name, pa.string()) for name in self._partitions]
        self.schema = pa.schema([*self._own_schema, *added])

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with self.naming_errors():
            for batch in self._read([name for name in columns if name not in self._partitions]):
                for name, text in self._partitions.items():
                    values = pa.repeat(pa.scalar(text, pa.string()), batch.num_rows)
                    batch = batch.append_column(name, values)
                yield batch

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, LookupError) as error:
            raise RequestError(f"{self.path}: {error}") from None

    def _open(self, dialect: Dialect) -> tuple[pa.Schema, Read]:
        with self.path.open("rb") as file:
            magic = file.read(6)
        if magic.startswith(b"PAR1"):
            return self._open_parquet()
        if magic == b"ARROW1" or magic.startswith(b"\xff\xff\xff\xff"):
            return self._open_arrow(is_stream=magic != b"ARROW1")
        text = CsvFile(self.path, dialect)
        return text.schema, text.batches

    def _open_parquet(self) -> tuple[pa.Schema, Read]:
        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            # Otherwise it would hold a whole row group, which may be the whole file.
            with parquet.ParquetFile(
                self.path, pre_buffer=False, buffer_size=1 << 16, page_checksum_verification=True
            ) as file:
                yield from file.iter_batches(_ROWS, columns=columns)

        with parquet.ParquetFile(self.path) as file:
            self.rows = file.metadata.num_rows
            return file.schema_arrow, read

    def _open_arrow(self, is_stream: bool) -> tuple[pa.Schema, Read]:
        open_reader = pa.ipc.open_stream if is_stream else pa.ipc.open_file

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            with pa.OSFile(os.fspath(self.path)) as file:
                reader = open_reader(file)
                count = 0 if is_stream else reader.num_record_batches
                for whole in reader if is_stream else map(reader.get_batch, range(count)):
                    batch = whole.select(columns)
                    batch.validate(full=True)  # These bytes are used as they are.
                    yield batch

        with pa.OSFile(os.fspath(self.path)) as file:
            return open_reader(file).schema, read


def open_files(path: Path, dialect: Dialect) -> list[TableFile]:
    """The file, or all under the folder in the order of their paths."""
    if path.is_file():
        return [TableFile(path, {}, dialect)]
    if not path.is_dir():
        raise RequestError(f"'{path}' is neither a file nor a folder")
    files = [TableFile(file, _partitions(file.relative_to(path)), dialect) for file in _walk(path)]
    if not files:
        raise RequestError(f"the folder '{path}' has no files")
    return files


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        # Spark and Hadoop keep their markers and checksums under such names.
        if not path.name.startswith((".", "_")) or (path.is_dir() and "=" in path.name):
            yield from _walk(path) if path.is_dir() else [path]


def _partitions(relative: Path) -> dict[str, str | None]:
    """From folders such as `day=17`, as Spark and Hive write them."""
    pairs = (map(urllib.parse.unquote, p.split("=", 1)) for p in relative.parts[:-1] if "=" in p)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
