"""The results as Markdown. docs/performance.md takes the first table of a section."""

import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from . import cases
from .results import Records, Results, Section

_TORCHREC_PEERS = ("eager", "TorchScript", "AOTInductor", "table-batched fp32")


def markdown(results: Results) -> str:
    blocks = ["A speed is the best peer's time over Regraft's. Tables are `mapped` by default."]
    for name, (title, write) in _SECTIONS.items():
        if section := results.get(name):
            blocks += [f"## {title}", *write(Records(section.records)), _conditions(section)]
    return "\n\n".join(blocks) + "\n"


def _rankers(records: Records) -> Iterator[str]:
    peers = [peer for peer in cases.RANKER_PEERS if records.has(peer)]
    rows, peer_rows, speeds = [], [], {}
    for start, case in _cases(records, cases.RANKERS, cases.RANKER_BATCHES):
        best = case.fastest(peers)
        theirs, ours, floor = map(case.median, (best, "Regraft", "arithmetic"))
        speeds[" at batch ".join(start)] = theirs / ours
        figures = [number(theirs), number(ours), ratio(theirs / ours), number(floor)]
        rows.append([*start, best, *figures])
        peer_rows.append([*start, *(number(case.median(peer)) for peer in peers)])

    yield (
        "Microseconds a call, in fp32 on one thread, with another user in every row. "
        f"The floor is {_peak(records)}."
    )
    yield table(["Model", "Batch", "Best peer", "Its time", "Regraft", "Speed", "Floor"], rows)
    yield f"{_mean_and_worst(speeds)} Every peer's time:"
    yield table(["Model", "Batch", *(peer[0].upper() + peer[1:] for peer in peers)], peer_rows)


def _untuned(records: Records) -> Iterator[str]:
    rows, speeds = [], {}
    for name in (each for each in cases.UNTUNED_RANKERS if records.where(contest=each).items):
        cells, shares = [], []
        for start, case in _cases(records, [name], cases.RANKER_BATCHES):
            best = case.fastest(cases.RANKER_PEERS)
            speed = speeds[" at batch ".join(start)] = case.median(best) / case.median("Regraft")
            cells.append(ratio(speed))
            shares.append(f"{case.median('Regraft profiled', 'libtorch_share'):.0%}")
        rows.append([f"`{name}`", *cells, " / ".join(shares)])

    yield "Speeds in fp32 on one thread, and the share of Regraft's time on libtorch at each batch."
    yield table(["Model", *(f"Batch {n}" for n in cases.RANKER_BATCHES), "On libtorch"], rows)
    yield _mean_and_worst(speeds)


def _mean_and_worst(speeds: dict[str, float]) -> str:
    worst = min(speeds, key=speeds.__getitem__)
    return (
        f"The geometric mean of the speeds is {ratio(statistics.geometric_mean(speeds.values()))}"
        f", and the worst is {ratio(speeds[worst])}, for {worst}."
    )


def _one_user(records: Records) -> Iterator[str]:
    rows = [
        start
        + _against(case, cases.RANKER_PEERS, "Regraft")
        + _against(case, (*cases.RANKER_PEERS, cases.INT8_PEER), "Regraft int8")
        for start, case in _cases(records, cases.ONE_USER_RANKERS, cases.ONE_USER_BATCHES)
    ]
    yield "Microseconds a call, on one thread. Any peer includes ONNX Runtime in int8."
    fp32 = ["Best fp32 peer", "Regraft", "Speed"]
    yield table(["Model", "Candidates", *fp32, "Best of any peer", "Regraft int8", "Speed"], rows)


def _int8(records: Records) -> Iterator[str]:
    rows = []
    for start, case in _cases(records, cases.RANKERS, cases.INT8_BATCHES):
        fp32, int8 = case.median("Regraft"), case.median("Regraft int8")
        best = case.median(case.fastest((*cases.RANKER_PEERS, cases.INT8_PEER)))
        ours = [number(fp32), number(int8), ratio(fp32 / int8)]
        rows.append([*start, *ours, number(best), ratio(best / int8)])
    yield "Microseconds a call, on one thread. Any peer includes ONNX Runtime in int8."
    ours = ["Regraft fp32", "Regraft int8", "Gain"]
    yield table(["Model", "Batch", *ours, "Best of any peer", "Speed"], rows)


def _against(case: Records, peers: Sequence[str], contestant: str) -> list[str]:
    """The best peer's time, the contestant's time and its speed."""
    theirs, ours = case.median(case.fastest(peers)), case.median(contestant)
    return [number(theirs), number(ours), ratio(theirs / ours)]


def _models(records: Records) -> Iterator[str]:
    rows, other_rows = [], []
    for start, case in _cases(records, cases.MODELS, cases.BATCHES):
        peers = [case.median(peer) for peer in _TORCHREC_PEERS]
        mapped, resident = (case.median(f"fp32 {storage}") for storage in cases.STORAGES)
        int8_peer = case.median("table-batched int8")
        int8 = [case.median(f"int8 {storage}") for storage in cases.STORAGES]
        speeds = min(peers) / mapped, min(peers) / resident, int8_peer / int8[0]
        rows.append([*start, *map(number, [*peers, mapped]), *map(ratio, speeds)])
        floors = map(case.floor, cases.STORAGES)
        other_rows.append([*start, *map(number, [resident, int8_peer, *int8, *floors])])

    yield "Microseconds a call, on one thread. With int8 tables, the peer is the table-batched one."
    times = ["Eager", "TorchScript", "AOTInductor", "Table-batched", "Regraft"]
    yield table(["Model", "Batch", *times, "Speed", "Speed, resident", "Speed, int8 tables"], rows)
    yield f"The other times. The floor is {_peak(records)}, plus a bare read of the rows."
    times = ["Regraft, resident", "Table-batched int8", *_both("Regraft int8"), *_both("Floor")]
    yield table(["Model", "Batch", *times], other_rows)


def _peak(records: Records) -> str:
    billions = records.median("arithmetic", "multiply_adds_per_second") / 1e9
    return (
        f"the model's multiply-adds at the core's measured peak ({billions:.0f} billion a second)"
    )


def _lookups(records: Records) -> Iterator[str]:
    kinds = list(itertools.product(cases.LOOKUP_BAGS, cases.LOOKUP_ZIPFS))
    speeds: dict[str, list[float]] = {storage: [] for storage in cases.STORAGES}
    rows = []
    for row_format, dim in itertools.product(cases.LOOKUP_FORMATS, cases.LOOKUP_DIMS):
        row = [row_format, str(dim)]
        for bag, zipf in kinds:
            case = records.where(contest=f"{row_format} x {dim}", largest_bag=bag, zipf=zipf)
            for storage, seen in speeds.items():
                seen.append(case.median("FBGEMM") / case.median(storage))
            row.append(" / ".join(ratio(seen[-1]) for seen in speeds.values()))
        rows.append(row)

    yield (
        "Regraft's speed against FBGEMM's table-batched operator, at batch "
        f"{cases.LOOKUP_BATCH:,} on one thread."
    )
    summary = [
        [f"`{storage}`"]
        + [ratio(of(seen)) for of in (statistics.geometric_mean, min, max)]
        + [f"{sum(speed < 1 for speed in seen)} of {len(seen)}"]
        for storage, seen in speeds.items()
    ]
    yield table(["Tables", "Geometric mean", "Worst", "Best", "Slower than FBGEMM in"], summary)
    yield "Every case, with mapped / resident tables:"
    names = [f"Bags of {bag}, {f'Zipf {zipf}' if zipf else 'uniform'}" for bag, zipf in kinds]
    yield table(["Rows", "Dim", *names], rows)


def _threads(records: Records) -> Iterator[str]:
    rows = []
    for name in cases.MODELS:
        large = records.where(contest=name, batch=cases.THREADS_BATCH)
        small = records.where(contest=name, batch=cases.CALLERS_BATCH)
        one, two = (small.median(who, "samples_per_second") for who in ("one", "two callers"))
        gains = large.median("one") / large.median("two threads"), two / one
        rows.append([f"`{name}`", *map(ratio, gains)])
    yield "The gain from a second core."
    threads = f"Two threads: speed at batch {cases.THREADS_BATCH:,}"
    callers = f"Two callers: throughput at batch {cases.CALLERS_BATCH}"
    yield table(["Model", threads, callers], rows)


def _loading(records: Records) -> Iterator[str]:
    models = {
        "tables": ("Tiny tables", "4 GiB of tables"),
        "encapsulated": ("200 features, encapsulated", "2,000 features, encapsulated"),
        "plain": ("20 features, plain trace", "200 features, plain trace"),
    }
    rows = [
        [label, number(records.where(contest=contest).median(who, "load_ms"))]
        for contest, labels in models.items()
        for who, label in zip(("small", "large"), labels, strict=True)
    ]
    yield table(["Model", "Load, ms"], rows)
    private = records.where(contest="tables").median("large", "private_bytes") / 1e6
    yield f"With 4 GiB of mapped tables the process holds {private:.0f} MB of private memory."


def _forms(records: Records) -> Iterator[str]:
    base, *others = cases.FORMS
    rows = [
        [*start, number(case.median(base))]
        + [ratio(case.median(form) / case.median(base)) for form in others]
        for start, case in _cases(records, cases.MODELS, cases.BATCHES)
    ]
    yield "Each form's time over the encapsulated export's."
    names = [form.replace("-", ", ").capitalize() for form in others]
    yield table(["Model", "Batch", "Encapsulated, µs", *names], rows)


_SECTIONS: dict[str, tuple[str, Callable[[Records], Iterator[str]]]] = {
    "rankers": ("Rankers in plain PyTorch", _rankers),
    "untuned": ("Models that Regraft was not tuned on", _untuned),
    "one-user": ("One user's candidates", _one_user),
    "int8": ("Layers in int8", _int8),
    "models": ("TorchRec models", _models),
    "lookups": ("Lookups", _lookups),
    "threads": ("A second core", _threads),
    "loading": ("Loading", _loading),
    "forms": ("Forms of export", _forms),
}


def _conditions(section: Section) -> str:
    rounds = f"one round of {section.seconds:g} s"
    if section.rounds > 1:
        rounds = (
            f"medians of {section.rounds} rounds of {section.seconds:g} s, from which a typical "
            f"round differs by {Records(section.records).spread():.1%}"
        )
    text = f"From `{section.command}`: {rounds}. {hardware(section.machine)}"
    if section.scale != 1:
        text += f" **The tables were scaled by {section.scale:g}.**"
    return text


def hardware(machine: dict[str, Any]) -> str:
    packages = ", ".join(" ".join(pair) for pair in machine["packages"].items())
    peers = ", which the peers ask for too" if machine["peers_ask_for_huge_pages"] else ""
    return (
        "{cpu} with {instructions}, {cores} cores, {l3_cache} of L3 cache and {memory_gib} GiB; "
        "transparent huge pages on `{huge_pages}`"
    ).format_map(machine) + f"{peers}; {packages}."


def _cases(
    records: Records, names: Sequence[str], batches: Sequence[int]
) -> Iterator[tuple[list[str], Records]]:
    """For each model and batch that was run: the first two cells of its row, and its records."""
    for name, batch in itertools.product(names, batches):
        case = records.where(contest=name, batch=batch)
        if case.items:
            yield [f"`{name}`", f"{batch:,}"], case


def _both(column: str) -> list[str]:
    return [f"{column}, {storage}" for storage in cases.STORAGES]


def number(value: float) -> str:
    return f"{value:,.{1 if value < 10 else 0}f}"


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
