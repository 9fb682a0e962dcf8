"""Reads CSV as text, so that no guess at a type rounds an id or drops a leading zero."""

import csv
import dataclasses
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

_DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ","}
_COMPRESSIONS = (".gz", ".bz2", ".zst", ".lz4")  # Those that Arrow tells by the suffix.
_CURE = (
    "the first line must name the columns, and a file that is not UTF-8 with commas needs "
    "`encoding` or `delimiter`"
)


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str | None = None  # By default, the suffix decides.
    encoding: str = "utf-8"
    quoted: bool = True  # Or else a quote is a character like any other.


class CsvFile:
    """What it cannot read is a ValueError, or one of Arrow's."""

    def __init__(self, path: Path, dialect: Dialect) -> None:
        suffix = Path(path.stem).suffix if path.suffix in _COMPRESSIONS else path.suffix
        if not (delimiter := dialect.delimiter or _DELIMITERS.get(suffix.lower())):
            raise ValueError(
                "it is no Parquet or Arrow file; if it is CSV, name it *.csv, and compress it, if "
                f"at all, as {', '.join(_COMPRESSIONS)}"
            )
        self._path, self._dialect = path, dialect
        self._reading = pa.csv.ReadOptions(encoding=dialect.encoding, use_threads=False)
        self._parsing = pa.csv.ParseOptions(
            delimiter=delimiter, quote_char=dialect.quoted and '"', newlines_in_values=True
        )
        try:
            with pa.csv.open_csv(path, self._reading, self._parsing) as header:
                names = header.schema.names
        except ValueError as error:
            raise ValueError(f"{error}; {_CURE}") from None
        if len(names) == 1 and any(other in names[0] for other in ",;|\t"):
            raise ValueError(f"its one column is called {names[0]!r}; {_CURE}")
        self._parsing.ignore_empty_lines = len(names) > 1  # With one, an empty line is a null.
        self._written = {name.strip(): name for name in names}
        self.schema = pa.schema((name.strip(), pa.string()) for name in names)

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if self._dialect.quoted:
            self._check_quotes()
        types = {self._written[name]: pa.string() for name in columns}
        converting = pa.csv.ConvertOptions(column_types=types, include_columns=list(types))
        try:
            with pa.csv.open_csv(self._path, self._reading, self._parsing, converting) as reader:
                yield from (batch.rename_columns(columns) for batch in reader)
        except pa.ArrowInvalid as error:
            cure = "; name the file's `encoding`" if "UTF8" in str(error) else ""
            raise ValueError(f"{error}{cure}") from None

    def _check_quotes(self) -> None:
        """Arrow lets a stray quote swallow the rows after it. Only lines with quotes can tell."""
        opened = 0  # The first line of the row that is being read.

        def lines_with_quotes(text: io.TextIOWrapper) -> Iterator[str]:
            nonlocal opened
            for number, line in enumerate(text, 1):
                if '"' in line:
                    opened = opened or number
                    yield line

        csv.field_size_limit(sys.maxsize)
        stream = pa.input_stream(self._path)
        with io.TextIOWrapper(stream, self._dialect.encoding, "replace", newline="") as text:
            try:
                for _ in csv.reader(
                    lines_with_quotes(text), delimiter=self._parsing.delimiter, strict=True
                ):
                    opened = 0
            except csv.Error:
                raise ValueError(
                    f"line {opened}: a quote opens a cell, but none closes it at a cell's end; "
                    "double the quotes inside quoted cells, or if none is quoted, give `unquoted`"
                ) from None
