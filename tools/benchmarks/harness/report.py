"""The results as Markdown, with every ratio held against its target."""

import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from . import cases
from .results import Records, Results, Section

_PYTORCH_PEERS = ("eager", "TorchScript", "AOTInductor")

# Speed against the fastest of _PYTORCH_PEERS, by workload and batch.
_PYTORCH_TARGETS = {
    "dlrm": {1: 2.5, 16: 1.6, 128: 1.3, 1024: 1.3},
    "wide": {1: 15.0, 16: 6.0, 128: 2.3, 1024: 1.4},
}
_TABLE_BATCHED_TARGET = 1.2
_FLOOR_LIMIT, _FLOOR_FROM_BATCH = 1.2, 16
_FORM_LIMIT = 1.2
_LOOKUP_CELL_TARGET, _LOOKUP_MEAN_TARGET = 0.95, 1.25
_TWO_CORES_TARGET = 1.7
_EXTRA_LOAD_MS_LIMIT, _PRIVATE_MB_LIMIT, _TENFOLD_LOAD_LIMIT = 100, 100, 12


def markdown(results: Results) -> str:
    blocks = ["✓ meets the target and ✗ misses it. `mapped` tables are Regraft's default."]
    for name, (title, write) in _SECTIONS.items():
        if section := results.get(name):
            blocks += [f"## {title}", *write(Records(section.records)), _conditions(section)]
    return "\n\n".join(blocks) + "\n"


def _models(records: Records) -> Iterator[str]:
    times, ratios, int8 = [], [], []
    for (name, batch), case in _by_model_and_batch(records):
        start = [f"`{name}`", f"{batch:,}"]
        peers = [case.median(peer) for peer in _PYTORCH_PEERS]
        batched = case.median("table-batched fp32")
        floors = [case.floor(storage) for storage in cases.STORAGES]
        ours = [case.median(f"fp32 {storage}") for storage in cases.STORAGES]
        times.append([*start, *map(number, [*peers, batched, *floors, *ours])])

        target = _PYTORCH_TARGETS[name][batch]
        limit = _FLOOR_LIMIT if batch >= _FLOOR_FROM_BATCH else None
        row = [*start, f"{target:g}x"]
        row += [ratio(min(peers) / time, least=target) for time in ours]
        row += [ratio(batched / time, least=_TABLE_BATCHED_TARGET) for time in ours]
        row += [ratio(time / floor, most=limit) for time, floor in zip(ours, floors, strict=True)]
        ratios.append(row)

        batched = case.median("table-batched int8")
        ours = [case.median(f"int8 {storage}") for storage in cases.STORAGES]
        row = [*start, *map(number, [batched, *ours])]
        int8.append(row + [ratio(batched / time, least=_TABLE_BATCHED_TARGET) for time in ours])

    start = ["Workload", "Batch"]
    dense = "the linear layers' products in libtorch" if records.has("products") else _peak(records)
    yield (
        f"Microseconds a call, on one thread with fp32 tables. The floor is {dense}, plus a bare "
        "read of the rows."
    )
    peer_names = ["Eager", "TorchScript", "AOTInductor", "Table-batched"]
    yield table([*start, *peer_names, *_both("Floor"), *_both("Regraft")], times)
    yield (
        "Regraft's speed against the fastest of the first three peers, its speed against the "
        f"table-batched one (target {_TABLE_BATCHED_TARGET}x), and its time over the floor's "
        f"(at most {_FLOOR_LIMIT}x from batch {_FLOOR_FROM_BATCH} up)."
    )
    columns = [*_both("Fastest of three"), *_both("Table-batched"), *_both("Floor")]
    yield table([*start, "Target", *columns], ratios)
    yield f"With int8 tables: microseconds a call, and speed (target {_TABLE_BATCHED_TARGET}x)."
    yield table([*start, "Table-batched", *_both("Regraft"), *_both("Speed")], int8)


def _rankers(records: Records) -> Iterator[str]:
    peers = [peer for peer in cases.RANKER_PEERS if records.has(peer)]
    rows, peer_rows, speeds = [], [], {}
    for name, batch in itertools.product(cases.RANKERS, cases.RANKER_BATCHES):
        case = records.where(contest=name, batch=batch)
        if not case.items:
            continue
        best = min(peers, key=case.median)
        theirs, ours, floor = map(case.median, (best, "Regraft", "arithmetic"))
        speeds[f"`{name}` at batch {batch:,}"] = theirs / ours
        start = [f"`{name}`", f"{batch:,}"]
        figures = [number(theirs), number(ours), ratio(theirs / ours), number(floor)]
        rows.append([*start, best, *figures])
        peer_rows.append([*start, *(number(case.median(peer)) for peer in peers)])

    yield (
        "Microseconds a call, in fp32 on one thread, with another user in every row. The speed is "
        f"the best peer's time over Regraft's. The floor is {_peak(records)}."
    )
    yield table(["Workload", "Batch", "Best peer", "Its time", "Regraft", "Speed", "Floor"], rows)
    worst = min(speeds, key=speeds.__getitem__)
    yield (
        f"The geometric mean of the speeds is {ratio(statistics.geometric_mean(speeds.values()))}"
        f", and the worst is {ratio(speeds[worst])}, for {worst}. Every peer's time:"
    )
    yield table(["Workload", "Batch", *(peer[0].upper() + peer[1:] for peer in peers)], peer_rows)


def _with_int8(records: Records, batches: Sequence[int]) -> Iterator[str]:
    peers = [peer for peer in cases.RANKER_PEERS if records.has(peer)]
    rows, speeds = [], []
    for name, batch in itertools.product(cases.RANKERS, batches):
        case = records.where(contest=name, batch=batch)
        if not case.items:
            continue
        fp32, int8 = case.median("Regraft"), case.median("Regraft int8")
        theirs = min(map(case.median, peers))
        best = min(theirs, case.median(cases.INT8_PEER)) if case.has(cases.INT8_PEER) else theirs
        speeds.append(best / int8)
        figures = [number(theirs), number(fp32), ratio(theirs / fp32)]
        figures += [number(best), number(int8), ratio(best / int8), ratio(theirs / int8)]
        rows.append([f"`{name}`", f"{batch:,}", *figures])

    yield "Microseconds a call, on one thread. Any peer includes ONNX Runtime in int8."
    header = ["Workload", "Batch", "Best fp32 peer", "Regraft", "Speed"]
    yield table([*header, "Best of any peer", "Regraft int8", "Speed", "Against fp32"], rows)
    if speeds:
        mean = ratio(statistics.geometric_mean(speeds))
        yield f"The geometric mean of the int8 speeds is {mean}."


def _peak(records: Records) -> str:
    billions = records.median("arithmetic", "multiply_adds_per_second") / 1e9
    return (
        f"the model's multiply-adds at the core's measured peak ({billions:.0f} billion a second)"
    )


def _forms(records: Records) -> Iterator[str]:
    base, *others = cases.FORMS
    rows = [
        [f"`{name}`", f"{batch:,}", number(case.median(base))]
        + [ratio(case.median(form) / case.median(base), most=_FORM_LIMIT) for form in others]
        for (name, batch), case in _by_model_and_batch(records)
    ]
    yield f"Each form's time over the encapsulated export's (at most {_FORM_LIMIT}x)."
    names = [form.replace("-", ", ").capitalize() for form in others]
    yield table(["Workload", "Batch", "Encapsulated, µs", *names], rows)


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
            row.append(" / ".join(_cell(seen[-1]) for seen in speeds.values()))
        rows.append(row)

    yield (
        "Regraft's speed against FBGEMM's table-batched operator, with mapped / resident tables, "
        f"at batch {cases.LOOKUP_BATCH:,} on one thread. No cell should be under "
        f"{_LOOKUP_CELL_TARGET}x, and the geometric mean with resident tables should reach "
        f"{_LOOKUP_MEAN_TARGET}x."
    )
    names = [f"Bags of {bag}, {f'Zipf {zipf}' if zipf else 'uniform'}" for bag, zipf in kinds]
    yield table(["Rows", "Dim", *names], rows)
    summary = []
    for storage, seen in speeds.items():
        target = _LOOKUP_MEAN_TARGET if storage == "resident" else None
        mean = ratio(statistics.geometric_mean(seen), least=target)
        summary.append([storage, ratio(min(seen), least=_LOOKUP_CELL_TARGET), mean])
    yield table(["Tables", "Worst cell", "Geometric mean"], summary)


def _cell(speed: float) -> str:
    return ratio(speed, least=_LOOKUP_CELL_TARGET).removesuffix(" ✓")


def _threads(records: Records) -> Iterator[str]:
    rows = []
    for name in cases.MODELS:
        large = records.where(contest=name, batch=cases.THREADS_BATCH)
        small = records.where(contest=name, batch=cases.CALLERS_BATCH)
        one, two = (small.median(who, "samples_per_second") for who in ("one", "two callers"))
        gains = large.median("one") / large.median("two threads"), two / one
        rows.append([f"`{name}`", *(ratio(gain, least=_TWO_CORES_TARGET) for gain in gains)])
    yield f"The gain from a second core (target {_TWO_CORES_TARGET}x)."
    threads = f"Two threads: speed at batch {cases.THREADS_BATCH:,}"
    callers = f"Two callers: throughput at batch {cases.CALLERS_BATCH}"
    yield table(["Workload", threads, callers], rows)


def _loading(records: Records) -> Iterator[str]:
    def load_ms(contest: str) -> list[float]:
        return [records.where(contest=contest).median(who, "load_ms") for who in ("small", "large")]

    small, large = load_ms("tables")
    rows = [["Tiny tables, and 4 GiB of them", number(small), number(large)]]
    rows[-1].append(f"{large - small:+.0f} ms" + mark(large - small <= _EXTRA_LOAD_MS_LIMIT))
    rows[-1].append(f"+{_EXTRA_LOAD_MS_LIMIT} ms")
    for form, counts in ("encapsulated", "200 and 2,000"), ("plain", "20 and 200"):
        small, large = load_ms(form)
        growth = [ratio(large / small, most=_TENFOLD_LOAD_LIMIT), f"{_TENFOLD_LOAD_LIMIT}x"]
        rows.append([f"{counts} features, {form}", number(small), number(large), *growth])
    yield table(["Models", "Smaller, ms", "Larger, ms", "Growth", "At most"], rows)

    private = records.where(contest="tables").median("large", "private_bytes") / 1e6
    yield (
        f"With 4 GiB of mapped tables the process holds {private:.0f} MB of private memory "
        f"(target: under {_PRIVATE_MB_LIMIT} MB){mark(private < _PRIVATE_MB_LIMIT)}. "
        "A plain export of 2,000 features is not measured, since it takes too long to trace."
    )


_SECTIONS: dict[str, tuple[str, Callable[[Records], Iterator[str]]]] = {
    "models": ("Whole models", _models),
    "rankers": ("Rankers in plain PyTorch", _rankers),
    "int8": ("Layers in int8", partial(_with_int8, batches=cases.INT8_BATCHES)),
    "one-user": ("One user's candidates", partial(_with_int8, batches=cases.ONE_USER_BATCHES)),
    "forms": ("Forms of export", _forms),
    "lookups": ("Lookups", _lookups),
    "threads": ("Threads and callers", _threads),
    "loading": ("Loading", _loading),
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
        text += f" **The tables were scaled by {section.scale:g}, so no target applies.**"
    return text


def hardware(machine: dict[str, Any]) -> str:
    packages = ", ".join(" ".join(pair) for pair in machine["packages"].items())
    peers = ", which the peers ask for too" if machine["peers_ask_for_huge_pages"] else ""
    return (
        "{cpu} with {instructions}, {cores} cores, {l3_cache} of L3 cache and {memory_gib} GiB; "
        "transparent huge pages on `{huge_pages}`"
    ).format_map(machine) + f"{peers}; {packages}."


def _by_model_and_batch(records: Records) -> Iterator[tuple[tuple[str, int], Records]]:
    for name, batch in itertools.product(cases.MODELS, cases.BATCHES):
        yield (name, batch), records.where(contest=name, batch=batch)


def _both(column: str) -> list[str]:
    return [f"{column}, {storage}" for storage in cases.STORAGES]


def number(value: float) -> str:
    return f"{value:,.{1 if value < 10 else 0}f}"


def ratio(value: float, least: float | None = None, most: float | None = None) -> str:
    text = f"{value:.2f}x"
    if least is not None:
        return text + mark(value >= least)
    return text if most is None else text + mark(value <= most)


def mark(met: bool) -> str:
    return " ✓" if met else " ✗"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
