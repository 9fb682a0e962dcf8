"""Scores files into a file."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from regraft import _files
from regraft._errors import RequestError
from regraft._tables import reading, writing
from regraft._tables.scoring import Part, Scorer


@dataclasses.dataclass
class Tally:
    rows: int = 0
    bad_rows: int = 0


def check_target(target: Path, inputs: Sequence[Path]) -> None:
    """Fails before the slow part, not after it."""
    writing.check_suffix(target)
    if not target.parent.is_dir():
        raise RequestError(f"there is no folder '{target.parent}'; create it first")
    if target.exists() and not target.is_file():
        raise RequestError(f"'{target}' is there, and is no ordinary file; give another name")
    for path in inputs:
        if target.resolve().is_relative_to(path.resolve()):
            raise RequestError(
                f"'{target}' would replace or join the input '{path}'; write elsewhere"
            )


def score_files(
    scorer: Scorer,
    files: Sequence[reading.TableFile],
    target: Path,
    threads: int | None,
    progress: bool,
) -> Tally:
    """`target` appears whole or not at all. All the files' columns are checked first."""
    parts = []
    for file in files:
        with file.naming_errors():
            parts.append(Part(str(file.path), file.batches(scorer.columns(file.schema))))
    counts = [file.rows for file in files if file.rows is not None]
    total = sum(counts) if len(counts) == len(files) else None
    tally = Tally()

    def counted(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            tally.rows += batch.num_rows
            if scorer.error_column:
                tally.bad_rows += batch.num_rows - batch[scorer.error_column].null_count
            yield batch

    try:
        kept = [
            pa.schema(_plain(file.schema.field(name)) for name in scorer.keep) for file in files
        ]
        schema = pa.schema([*pa.unify_schemas(kept, promote_options="permissive"), *scorer.scores])
        with (
            _files.replacing(target) as draft,
            contextlib.closing(scorer.stream(parts, threads, progress, total)) as batches,
        ):
            writing.write(draft, schema, counted(batches))
    except pa.ArrowException as error:
        raise RequestError(
            f"cannot write '{target}': {error}; change or leave out `keep`"
        ) from None
    return tally


def _plain(field: pa.Field) -> pa.Field:
    """Without a dictionary, which may differ from batch to batch."""
    return pa.field(
        field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    )
