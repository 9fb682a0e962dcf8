"""Writes record batches to a Parquet, CSV or Arrow file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, csv, parquet

from regraft._errors import RequestError

_FORMATS = {
    ".parquet": "parquet",
    ".csv": ",",
    ".tsv": "\t",
    ".arrow": "arrow",
    ".feather": "arrow",
}
_GROUP_ROWS, _GROUP_BYTES = 1 << 17, 32 << 20  # The most that is held before it is written.


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise RequestError(f"the name '{path}' must end in one of {', '.join(_FORMATS)}")


def write(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """In the format of the path's suffix. The batches are cast to `schema`."""
    form = _FORMATS[path.suffix.lower()]
    is_text = form not in ("parquet", "arrow")

    def prepare(table: pa.Table) -> pa.Table:
        return pa.table([*map(_as_text, table.columns)], table.column_names) if is_text else table

    written = prepare(schema.empty_table()).schema
    if form == "parquet":
        # Scores seldom repeat, so a dictionary of them only costs time.
        repeating = [field.name for field in schema if pa.types.is_string(field.type)]
        writer = parquet.ParquetWriter(path, written, use_dictionary=repeating)
    elif form == "arrow":
        writer = pa.ipc.new_file(path, written)
    else:
        writer = csv.CSVWriter(path, written, write_options=csv.WriteOptions(delimiter=form))
    with writer:
        for group in _groups(batch.cast(schema) for batch in batches):
            writer.write_table(prepare(group))


def _groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
            yield pa.Table.from_batches(held).combine_chunks()
            held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held).combine_chunks()


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A list becomes "[1, 2]", which is how one is read."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if not pa.types.is_nested(array.type):
        return array
    item = getattr(array.type, "value_type", None)
    while item is not None and pa.types.is_nested(item):
        item = getattr(item, "value_type", None)
    if item is None or not (
        pa.types.is_integer(item) or pa.types.is_floating(item) or item == pa.bool_()
    ):
        raise RequestError(f"CSV cannot hold a column of {array.type}; write Parquet instead")
    lists = array.cast(pa.list_(array.type.value_type))
    items = _as_text(lists.values).cast(pa.string()).fill_null("null")
    joined = compute.binary_join(pa.ListArray.from_arrays(lists.offsets, items), ", ")
    return compute.if_else(
        lists.is_valid(), compute.binary_join_element_wise("[", joined, "]", ""), None
    )
