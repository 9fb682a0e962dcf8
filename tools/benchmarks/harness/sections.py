"""The contests of each section. Listing them makes every file that they need."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from . import cases, fbgemm, floor, in_process, peers, workloads
from .answers import Answers
from .command_line import Regraft
from .contest import Contest, Contestant
from .exports import export
from .rankers import contests as ranker_contests
from .rankers.traffic import Traffic as RankerTraffic
from .rankers.workloads import rankers
from .traffic import Traffic
from .workloads import Workload


@dataclasses.dataclass(frozen=True)
class Setup:
    regraft: Regraft
    read_rows: Callable[[], Path]  # Builds it if need be; only `models` does.
    scale: float
    rankers: Sequence[str]
    untuned_rankers: Sequence[str]
    ranker_peers: Sequence[str]


def _models(setup: Setup) -> Iterator[Contest]:
    for workload in (each.scaled(setup.scale) for each in workloads.MODELS):
        answers = Answers(workload, Traffic(workload), cases.BATCHES)
        traffics = [Traffic(workload)]
        loaders = {
            "eager": partial(peers.eager, workload),
            "TorchScript": partial(peers.scripted, peers.torchscript_file(workload)),
            "AOTInductor": partial(peers.aot_inductor, peers.aot_inductor_folder(workload)),
        }
        for rows in "fp32", "int8":
            path = peers.table_batched_file(workload, rows)
            loaders[f"table-batched {rows}"] = partial(peers.scripted, path)

        contestants = {
            name: in_process.contestant(load, answers, traffics, cases.BATCHES)
            for name, load in loaders.items()
        }
        few_rows = dataclasses.replace(workload, rows=1)  # The same arithmetic, and quick to build.
        contestants["arithmetic"] = floor.arithmetic(few_rows, Traffic(few_rows), cases.BATCHES)
        for storage in cases.STORAGES:
            contestants[f"read {storage}"] = floor.read(
                setup.read_rows(), export(workload), workload, cases.BATCHES, storage
            )
            for rows in "fp32", "int8":
                model = setup.regraft.model(workload, rows)
                contestants[f"{rows} {storage}"] = setup.regraft.contestant(
                    model, answers, traffics, cases.BATCHES, storage=storage
                )
        yield Contest(workload.name, contestants)


def _rankers(setup: Setup) -> Iterator[Contest]:
    for name in setup.rankers:
        yield ranker_contests.contest(name, setup.scale, setup.regraft, setup.ranker_peers)


def _untuned(setup: Setup) -> Iterator[Contest]:
    for name in setup.untuned_rankers:
        yield ranker_contests.untuned_contest(name, setup.scale, setup.regraft, setup.ranker_peers)


def _int8(setup: Setup) -> Iterator[Contest]:
    for name in setup.rankers:
        traffic = RankerTraffic(rankers(setup.scale)[name])
        yield ranker_contests.contest_with_int8(
            traffic, cases.INT8_BATCHES, setup.scale, setup.regraft, setup.ranker_peers
        )


def _one_user(setup: Setup) -> Iterator[Contest]:
    for name in (each for each in setup.rankers if each in cases.ONE_USER_RANKERS):
        traffic = RankerTraffic(rankers(setup.scale)[name], one_user=True)
        yield ranker_contests.contest_with_int8(
            traffic, cases.ONE_USER_BATCHES, setup.scale, setup.regraft, setup.ranker_peers
        )


def _forms(setup: Setup) -> Iterator[Contest]:
    for workload in (each.scaled(setup.scale) for each in workloads.MODELS):
        answers = Answers(workload, Traffic(workload), cases.BATCHES)
        contestants = {
            form: setup.regraft.contestant(
                export(workload, form), answers, [Traffic(workload)], cases.BATCHES
            )
            for form in cases.FORMS
        }
        yield Contest(workload.name, contestants)


def _lookups(setup: Setup) -> Iterator[Contest]:
    batches = [cases.LOOKUP_BATCH]
    for dim in cases.LOOKUP_DIMS:
        workload = workloads.lookup(dim).scaled(setup.scale)
        every_bag = Traffic(dataclasses.replace(workload, bag_sizes=(0, 20)))
        answers = Answers(workload, every_bag, [16])  # Pooled rows make long lines of JSON.
        traffics = [
            Traffic(dataclasses.replace(workload, bag_sizes=(bag, bag)), zipf)
            for bag in cases.LOOKUP_BAGS
            for zipf in cases.LOOKUP_ZIPFS
        ]
        for rows in cases.LOOKUP_FORMATS:
            load = partial(fbgemm.operator, workload, rows)
            contestants = {"FBGEMM": in_process.contestant(load, answers, traffics, batches)}
            for storage in cases.STORAGES:
                contestants[storage] = setup.regraft.contestant(
                    setup.regraft.model(workload, rows), answers, traffics, batches, storage=storage
                )
            yield Contest(f"{rows} x {dim}", contestants)


def _threads(setup: Setup) -> Iterator[Contest]:
    large, small = cases.THREADS_BATCH, cases.CALLERS_BATCH
    for workload in (each.scaled(setup.scale) for each in workloads.MODELS):
        answers = Answers(workload, Traffic(workload), cases.BATCHES)
        regraft = partial(setup.regraft.contestant, export(workload), answers, [Traffic(workload)])
        contestants = {
            "one": regraft([large, small]),
            "two threads": regraft([large], threads=2),
            "two callers": regraft([small], callers=2),
        }
        yield Contest(workload.name, contestants)


def _loading(setup: Setup) -> Iterator[Contest]:
    def load(workload: Workload, form: str = "encapsulated") -> Contestant:
        workload = workload.scaled(setup.scale)
        answers = Answers(workload, Traffic(workload), [16])
        return setup.regraft.contestant(export(workload, form), answers, [Traffic(workload)], [1])

    yield Contest("tables", {"small": load(workloads.TINY), "large": load(workloads.HUGE)})
    small, large = (load(workloads.with_features(count)) for count in (200, 2000))
    yield Contest("encapsulated", {"small": small, "large": large})
    # Tracing a plain export takes minutes at 200 features, and grows faster than their number.
    small = load(dataclasses.replace(workloads.WIDE, tables=20), "plain")
    yield Contest("plain", {"small": small, "large": load(workloads.WIDE, "plain")})


CONTESTS: dict[str, Callable[[Setup], Iterator[Contest]]] = {
    "models": _models,
    "rankers": _rankers,
    "untuned": _untuned,
    "int8": _int8,
    "one-user": _one_user,
    "forms": _forms,
    "lookups": _lookups,
    "threads": _threads,
    "loading": _loading,
}
