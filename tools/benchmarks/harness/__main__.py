"""The command line of `compare`."""

import argparse
import ctypes
import functools
import logging
import shlex
import sys
import warnings
from pathlib import Path

import torch

from . import cache, cases, chart, fbgemm, machine, report, results
from .cache import progress
from .command_line import Regraft, built
from .contest import ContestError
from .sections import CONTESTS, Setup

# A round of lookups is long, since each of its cells loads the tables again.
_ROUNDS = {
    "models": 5,
    "rankers": 5,
    "untuned": 5,
    "int8": 5,
    "one-user": 5,
    "forms": 3,
    "lookups": 2,
    "threads": 3,
    "loading": 3,
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="compare",
        description="Times Regraft beside the other ways to run a recommender, and prints "
        f"Markdown. The first run makes about 25 GB of models in {cache.root()}.",
    )
    add = parser.add_argument
    add("sections", nargs="*", choices=list(CONTESTS), help="all of them by default")
    add("--prepare", action="store_true", help="make the models, and time nothing")
    add(
        "--output",
        type=Path,
        default=cache.root() / "results",
        metavar="FOLDER",
        help="for results.md, results.json and chart.svg, where sections that are not run again "
        "are kept (default: %(default)s)",
    )
    add("--rounds", type=int, help="turns of each contestant (default: 2 to 5, by section)")
    add("--seconds", type=float, default=0.1, help="for one case in one turn (default: 0.1)")
    add("--scale", type=float, default=1.0, help="fewer and smaller tables, to try the harness")
    add(
        "--ranker",
        action="append",
        choices=cases.RANKERS + cases.UNTUNED_RANKERS,
        help="of the rankers, only this workload; may be repeated",
    )
    add(
        "--peer",
        action="append",
        choices=cases.RANKER_PEERS,
        help="for the rankers, only this peer; may be repeated",
    )
    add("--regraft", type=Path, metavar="PATH", help="a binary to use instead of building one")
    add("--read-rows", type=Path, metavar="PATH", help="likewise, for the floor's bare read")
    flags = parser.parse_args()
    for name in "rounds", "seconds", "scale":
        if (value := getattr(flags, name)) is not None and value <= 0:
            parser.error(f"--{name} must be positive")
    for binary in flags.regraft, flags.read_rows:
        if binary and not binary.is_file():
            parser.error(f"{binary} is not a file")
    return flags


def _configure_peers() -> None:
    fbgemm.require_jit_kernels()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    # Have malloc keep what a call frees, so that the next call does not fault it in again.
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
    # These would only repeat that TorchScript is deprecated and that plain exports are slow.
    warnings.filterwarnings("ignore", module="torch.jit")
    warnings.simplefilter("ignore", FutureWarning)
    logging.disable(logging.WARNING)


def _measure(name: str, setup: Setup, flags: argparse.Namespace) -> results.Section:
    rounds = flags.rounds or _ROUNDS[name]
    contests = list(CONTESTS[name](setup))
    with torch.inference_mode():
        records = [record for each in contests for record in each.run(rounds, flags.seconds)]
    words = ["tools/benchmarks/compare", name]
    if name in ("rankers", "untuned", "int8", "one-user"):
        words += [word for each in flags.ranker or () for word in ("--ranker", each)]
        words += [word for each in flags.peer or () for word in ("--peer", each)]
    command = shlex.join(words)
    return results.Section(command, machine.describe(), flags.scale, rounds, flags.seconds, records)


def _write(saved: results.Results, folder: Path) -> None:
    results.save(saved, folder / "results.json")
    (folder / "results.md").write_text(report.markdown(saved))
    if "rankers" in saved:
        (folder / "chart.svg").write_text(chart.svg(saved["rankers"]))


def main() -> int:
    flags = _parse()
    names = flags.sections or list(CONTESTS)
    setup = Setup(
        Regraft(built(flags.regraft, "tools:regraft")),
        functools.cache(lambda: built(flags.read_rows, "tools/benchmarks:read_rows")),
        flags.scale,
        [name for name in cases.RANKERS if not flags.ranker or name in flags.ranker],
        [name for name in cases.UNTUNED_RANKERS if not flags.ranker or name in flags.ranker],
        [name for name in cases.RANKER_PEERS if not flags.peer or name in flags.peer],
    )
    _configure_peers()
    # Listing the contests makes their files. `--ranker` may leave a section with none.
    names = [name for name in names if list(CONTESTS[name](setup))]
    if not names:
        sys.exit("compare: no such ranker in these sections")
    if flags.prepare:
        return 0

    flags.output.mkdir(parents=True, exist_ok=True)
    raw = flags.output / "results.json"
    saved = results.load(raw) if raw.exists() else {}
    for name in names:
        try:
            saved[name] = _measure(name, setup, flags)
        except ContestError as error:
            progress(f"compare: {error}")
            saved.pop(name, None)  # An earlier run's figures must not pass for this one's.
        _write(saved, flags.output)

    print(report.markdown({name: saved[name] for name in names if name in saved}), end="")
    progress(f"Wrote {flags.output}")
    if failed := [name for name in names if name not in saved]:
        progress(f"compare: no results for {', '.join(failed)}; the causes are above")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ContestError as error:
        sys.exit(f"compare: {error}")
