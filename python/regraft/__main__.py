"""`python -m regraft score`. docs/tables.md is its manual."""

import argparse
import csv
import gc
import re
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from regraft._errors import Error
from regraft._runtime.model import Model
from regraft._runtime.options import LoadOptions


def _gathered(text: str) -> tuple[str, list[str]]:
    name, _, columns = text.partition("=")
    if not (name and columns):
        raise argparse.ArgumentTypeError("write NAME=COLUMN,COLUMN")
    return name, next(csv.reader([columns]))


def _delimiter(text: str) -> str:
    if len(character := text.replace("\\t", "\t")) != 1:
        raise argparse.ArgumentTypeError("give one character")
    return character


def _add_options(score: argparse.ArgumentParser) -> list[argparse.Action]:
    add = score.add_argument
    add("model", metavar="MODEL", type=Path, help="a .pt2 archive or a .regraft file")
    add("source", metavar="IN", type=Path, help="a Parquet, CSV or Arrow file, or a folder of them")
    add("target", metavar="OUT", type=Path, help="the .parquet, .csv, .tsv or .arrow file to write")
    load = score.add_argument_group("loading", argument_default=argparse.SUPPRESS).add_argument
    return [
        add(
            "--keep",
            metavar="COLUMN",
            action="append",
            default=[],
            help="copy it to OUT; may be repeated",
        ),
        add(
            "--gather",
            metavar="NAME=COLUMN,...",
            type=_gathered,
            action="append",
            default=[],
            help="read an input from these columns; may be repeated",
        ),
        add("--error-column", metavar="NAME", help="put a bad row's message there, and go on"),
        add("--batch-size", metavar="ROWS", type=int, help="the most in one request"),
        add("--threads", metavar="N", type=int, help="one for each core by default"),
        add("--delimiter", metavar="CHARACTER", type=_delimiter, help="of IN, if it is CSV"),
        add("--encoding", metavar="NAME", default="utf-8", help="of IN, if it is CSV"),
        add("--unquoted", action="store_true", help="a quote in CSV is an ordinary character"),
        add("--quiet", action="store_true", help="show no progress and no summary"),
        load("--weights", metavar="FILE", type=Path, help="safetensors for tables exported apart"),
        load("--retrained", action="store_true", help="the weights are newer than the export"),
        load(
            "--delta",
            dest="deltas",
            metavar="FILE",
            type=Path,
            action="append",
            help="new rows and weights; may be repeated, in order",
        ),
        load("--max-overlay", metavar="BYTES", type=int, help="what deltas may add; 0 is no bound"),
        load(
            "--tables", choices=["mapped", "resident"], help="map them, or copy them to huge pages"
        ),
        load(
            "--bad-ids", choices=["error", "skip", "row0"], help="what an id outside its table does"
        ),
        load("--dense", choices=["fp32", "bf16", "int8"], help="what layers compute in"),
        load("--keep-fp32", metavar="MODULE", action="append", help="--dense leaves it alone"),
        load(
            "--disable-pass",
            dest="disabled_passes",
            metavar="NAME",
            action="append",
            help="skip a pass",
        ),
        load("--pad", action="store_true", help="pad requests to a fixed-batch export's shapes"),
        load("--max-request-memory", metavar="BYTES", type=int, help="0 is no limit"),
        load("--store", metavar="URL", help="the Valkey server or cluster of published tables"),
        load("--store-cache", metavar="BYTES", type=int, help="memory for hot rows"),
        load("--store-deadline", metavar="MILLISECONDS", type=int, help="the longest wait for it"),
    ]


def _score(flags: argparse.Namespace) -> list[str]:
    """Returns what the user should be told."""
    from regraft._tables import csv_file, files, reading, scoring

    options = {k: v for k, v in vars(flags).items() if k in LoadOptions.__annotations__}
    files.check_target(
        flags.target,
        [
            flags.source,
            flags.model,
            options.get("weights", flags.model),
            *options.get("deltas", ()),
        ],
    )
    if len(gather := dict(flags.gather)) < len(flags.gather):
        raise Error("`gather` names an input twice; list all its columns in one, with commas")
    start = time.monotonic()
    model = Model(flags.model, **options)
    scorer = scoring.Scorer(model._model, flags.keep, gather, flags.error_column, flags.batch_size)
    dialect = csv_file.Dialect(flags.delimiter, flags.encoding, not flags.unquoted)
    sources = reading.open_files(flags.source, dialect)
    tally = files.score_files(scorer, sources, flags.target, flags.threads, not flags.quiet)
    notes = [f"warning: {warning}" for warning in model.warnings]
    if tally.bad_rows:
        notes.append(f"warning: {tally.bad_rows:,} rows have an error and no scores")
    summary = f"wrote {tally.rows:,} rows to {flags.target} in {time.monotonic() - start:.2f} s"
    return notes if flags.quiet else [*notes, summary]


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 when done, and 1 for a bad model or input. Bad usage exits with 2."""
    parser = argparse.ArgumentParser("python -m regraft")
    about = "Score each row of a table, and write the scores in the rows' order"
    score = parser.add_subparsers(required=True).add_parser("score", help=about, description=about)
    flag_of = {action.dest: action.option_strings[0] for action in _add_options(score)}
    flags = parser.parse_args(arguments)

    def say(message: str) -> None:
        in_flags = re.sub(r"`(\w+)`", lambda found: flag_of.get(found[1], found[0]), message)
        print(f"regraft: {in_flags}", file=sys.stderr)

    try:
        for note in _score(flags):
            say(note)
    except (Error, ImportError, OSError, TypeError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("stopped; nothing was written")
        return 130
    return 0


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:  # nohup has it ignored.
            signal.signal(ending, signal.default_int_handler)  # So that the draft is removed.
    gc.freeze()  # Spares each collection, and the one at exit, a walk over all of torch.
    sys.exit(main())
