"""Measures Regraft's server with perf_analyzer, beside Triton, and prints Markdown."""

import argparse
import signal
import sys
import warnings
from pathlib import Path

from .. import machine, report
from ..cache import progress
from ..contest import ContestError
from ..rankers.workloads import rankers
from .lineup import Lineup
from .sections import FIRST_RATES, SECTIONS

_PROTOCOLS = {"http": "HTTP", "grpc": "gRPC"}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="server", description=__doc__)
    add = parser.add_argument
    add("bin", type=Path, help=argparse.SUPPRESS)
    add("sections", nargs="*", choices=SECTIONS, metavar="SECTION", help=", ".join(SECTIONS))
    add("--model", action="append", choices=FIRST_RATES, help="may be repeated")
    add("--protocol", action="append", choices=_PROTOCOLS, help="may be repeated")
    add("--rounds", type=int, default=3, help="a figure is their median")
    add(
        "--seconds",
        type=float,
        default=2,
        help="for each turn; `load` has one round, twice as long",
    )
    add("--scale", type=float, default=1, help="under 1 for fewer, smaller tables")
    flags = parser.parse_intermixed_args()
    for name in ("rounds", "seconds", "scale"):
        if getattr(flags, name) <= 0:
            parser.error(f"--{name} must be positive")
    for binary in (flags.bin / "tools/regraft", flags.bin / "tools/server"):
        if not binary.is_file():
            parser.error(f"{binary} is not a file")
    return flags


def _measure(flags: argparse.Namespace, tables: dict[str, list[list[str]]]) -> None:
    binaries = flags.bin / "tools/regraft", flags.bin / "tools/server"
    for model in flags.model or FIRST_RATES:
        with Lineup(rankers(flags.scale)[model], *binaries) as lineup:
            for name, rows in tables.items():
                for protocol in flags.protocol or _PROTOCOLS:
                    for row in SECTIONS[name].rows(lineup, protocol, flags.rounds, flags.seconds):
                        rows.append([f"`{model}`", _PROTOCOLS[protocol], *row])


def _print(flags: argparse.Namespace, tables: dict[str, list[list[str]]]) -> None:
    for name, rows in tables.items():
        if rows:
            section = SECTIONS[name]
            table = report.table(["Model", "Protocol", *section.columns], rows)
            print(f"## {section.title}", section.caption, table, sep="\n\n", end="\n\n")
    print(f"Rounds: {flags.rounds} of {flags.seconds:g} s. {report.hardware(machine.describe())}")
    if flags.scale != 1:
        print(f"**The tables were scaled by {flags.scale:g}.**")


def main() -> int:
    flags = _parse()
    warnings.simplefilter("ignore")  # Tracing has many.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped.
    tables: dict[str, list[list[str]]] = {name: [] for name in flags.sections or SECTIONS}
    try:
        _measure(flags, tables)
    except ContestError as error:
        progress(f"server: {error}")
        return 1
    finally:
        _print(flags, tables)  # A failure does not lose the rows before it.
    return 0


if __name__ == "__main__":
    sys.exit(main())
