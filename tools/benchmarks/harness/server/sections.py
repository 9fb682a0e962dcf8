"""Each table of the report, and the measurements that give its rows."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from ..cache import progress
from ..contest import Contest, Record, Turn, json_lines, output_of
from ..rankers.exports import export
from ..report import number, ratio
from ..results import Records
from . import pool
from .client import CONNECTIONS
from .lineup import OURS, OURS_UNBATCHED, PEERS, Lineup

# Each ranker, and the lowest rate that it is offered.
FIRST_RATES = {"deepfm": 1000, "dcn": 250}

_KEPT_UP = 0.9  # The share of the offered rate that a server must answer.

_Timer = Callable[[float], Record]  # Measures for that many seconds.


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    caption: str
    columns: list[str]  # After the model and the protocol.
    rows: Callable[[Lineup, str, int, float], Iterator[list[str]]]  # Of protocol, rounds, seconds.


def _overhead(lineup: Lineup, protocol: str, rounds: int, seconds: float) -> Iterator[list[str]]:
    command = [lineup.command_line, "bench", export(lineup.ranker), "--json", "--threads=1"]
    command += ["--tables=resident", f"--input={pool.for_bench(lineup.ranker)}"]

    def bench(seconds: float) -> Record:
        return json_lines(output_of([*command, f"--seconds={seconds}"]))[0]

    client = lineup.client(OURS, protocol)
    timers: dict[str, _Timer] = {"bench": bench, OURS: partial(client.in_turn, 1)}
    records = _take_turns(f"{lineup.ranker.name}, overhead, {protocol}", timers, rounds, seconds)
    inside, served = records.median("bench"), records.median(OURS)
    yield [*map(number, (inside, served, records.median(OURS, "p99_us"), served - inside))]


def _throughput(lineup: Lineup, protocol: str, rounds: int, seconds: float) -> Iterator[list[str]]:
    timers = {
        who: partial(lineup.client(who, protocol).in_turn, CONNECTIONS)
        for who in (OURS, OURS_UNBATCHED, *PEERS)
    }
    records = _take_turns(f"{lineup.ranker.name}, throughput, {protocol}", timers, rounds, seconds)
    rates = [records.median(who, "per_second") for who in timers]
    ours, _, *peers = rates
    yield [*map(number, rates), ratio(ours / max(peers))]


def _load(lineup: Lineup, protocol: str, rounds: int, seconds: float) -> Iterator[list[str]]:
    """Doubles the rate until no server keeps up. One long turn serves a p99 better than rounds."""
    clients = {who: lineup.client(who, protocol) for who in (OURS, *PEERS)}
    rate = FIRST_RATES[lineup.ranker.name]
    while clients:
        progress(f"{lineup.ranker.name}, load, {protocol}: {rate:,} a second")
        records = {who: client.at_rate(rate, 2 * seconds) for who, client in clients.items()}
        cells = dict.fromkeys((OURS, *PEERS), "")
        for who, record in records.items():
            if record["per_second"] >= _KEPT_UP * rate:
                cells[who] = f"{number(record['p50_us'])} / {number(record['p99_us'])}"
            else:
                cells[who] = f"*answers {number(record['per_second'])}*"
                del clients[who]
        yield [f"{rate:,}", *cells.values()]
        rate *= 2


def _take_turns(name: str, timers: Mapping[str, _Timer], rounds: int, seconds: float) -> Records:
    def contestant(timer: _Timer) -> Turn:
        return lambda seconds: [timer(seconds)]

    contest = Contest(name, {who: partial(contestant, timer) for who, timer in timers.items()})
    return Records(list(contest.run(rounds, seconds)))


SECTIONS = {
    "overhead": Section(
        "The cost of a request",
        "Microseconds for one sample, from one connection.",
        ["`bench`, p50", "Served, p50", "Served, p99", "Added"],
        _overhead,
    ),
    "throughput": Section(
        "Throughput",
        f"Single samples a second, from {CONNECTIONS} connections.",
        [OURS, OURS_UNBATCHED, *PEERS, "Speed"],
        _throughput,
    ),
    "load": Section(
        "Latency under load",
        "p50 / p99 in microseconds, for single samples that come at random moments. A server that "
        f"answers less than {_KEPT_UP:.0%} of the offered rate shows its own rate, and drops out.",
        ["Offered, a second", OURS, *PEERS],
        _load,
    ),
}
