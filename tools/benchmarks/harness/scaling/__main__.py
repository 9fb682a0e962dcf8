"""The command line of `scaling`."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from .. import cache, machine, report
from ..command_line import built
from ..contest import ContestError
from .series import SERIES, Meter, Series

_HEADER = ["Size", "Step", "CPU, ms", "Growth", "Private memory, MB", "Growth"]

# Less than this is within the noise of starting the program.
_LEAST_MS, _LEAST_MB = 50, 1


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scaling",
        description="Measures Regraft's CPU time and peak private memory at two sizes, and prints "
        f"Markdown. It needs 11 GB in {cache.root()}, of which it keeps 6.",
    )
    add = parser.add_argument
    add("series", nargs="*", choices=SERIES, metavar="SERIES", help=f"of {', '.join(SERIES)}")
    add("--regraft", type=Path, metavar="PATH", help="a binary to use instead of building one")
    flags = parser.parse_args()
    if flags.regraft and not flags.regraft.is_file():
        parser.error(f"{flags.regraft} is not a file")
    return flags


def _rows(series: Series, meter: Meter) -> Iterator[list[str]]:
    trials = [series.trial(size) for size in series.sizes]
    least, most = map(series.amount, trials) if series.amount else series.sizes
    label = f"{least:,} → {most:,} {series.unit}"
    small, large = (series.steps(meter, trial) for trial in trials)
    for step in small:
        times = _cells(small[step].seconds * 1e3, large[step].seconds * 1e3, _LEAST_MS)
        memory = _cells(small[step].private_bytes / 1e6, large[step].private_bytes / 1e6, _LEAST_MB)
        yield [label, step, *times, *memory]
        label = ""


def _cells(small: float, large: float, least: int) -> list[str]:
    shown = [report.number(each) if each >= least else f"<{least}" for each in (small, large)]
    return [" → ".join(shown), f"{large / small:.1f}x" if min(small, large) >= least else ""]


def main() -> int:
    flags = _parse()
    warnings.simplefilter("ignore")  # Tracing has many.
    meter = Meter(built(flags.regraft, "tools:regraft"))
    chosen = [SERIES[name] for name in flags.series or SERIES]
    # All files are made before anything is measured.
    for series in chosen:
        for size in series.sizes:
            series.trial(size)
    print(report.table(_HEADER, []), flush=True)
    try:
        for series in chosen:
            for row in _rows(series, meter):
                print(f"| {' | '.join(row)} |", flush=True)
    except ContestError as error:
        cache.progress(f"scaling: {error}")
        return 1
    start_up = meter.start_up()
    print(
        f"\nStarting the program takes a further {start_up.seconds * 1e3:.0f} ms and "
        f"{start_up.private_bytes / 1e6:.0f} MB. {report.hardware(machine.describe())}"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
