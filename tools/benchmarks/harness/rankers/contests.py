"""Who runs each ranker."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from .. import cases, floor, in_process, peers
from ..answers import Answers
from ..command_line import Regraft
from ..contest import Contest, Contestant
from ..in_process import Variants
from . import runtimes
from .exports import export, trace
from .traffic import Traffic
from .workloads import Ranker, rankers, untuned_rankers

_INT8_TOLERANCE = 2e-2
# ONNX Runtime scales a whole batch at once, and may saturate without VNNI.
_PEER_INT8_TOLERANCE = 1.0

# For each of `cases.RANKER_PEERS`: makes its files, and returns what loads them.
_PEERS: dict[str, Callable[[Ranker], Callable[[], Variants]]] = {
    "eager": lambda ranker: partial(peers.eager, ranker),
    "AOTInductor": lambda ranker: partial(
        peers.aot_inductor, peers.compiled_folder(ranker, partial(trace, ranker))
    ),
    "ONNX Runtime": lambda ranker: partial(runtimes.onnx_runtime, runtimes.onnx_file(ranker)),
    "OpenVINO": lambda ranker: partial(runtimes.openvino, runtimes.openvino_folder(ranker)),
}


def contest(name: str, scale: float, regraft: Regraft, peer_names: Sequence[str]) -> Contest:
    traffic, batches = Traffic(rankers(scale)[name]), cases.RANKER_BATCHES
    contestants = _in_fp32(traffic, batches, scale, regraft, peer_names)
    contestants["arithmetic"] = floor.arithmetic(traffic.ranker, traffic, batches)
    return Contest(name, contestants)


def untuned_contest(
    name: str, scale: float, regraft: Regraft, peer_names: Sequence[str]
) -> Contest:
    ranker, batches = untuned_rankers(scale)[name], cases.RANKER_BATCHES
    traffic = Traffic(ranker)
    contestants = _in_fp32(traffic, batches, scale, regraft, peer_names)
    answers = Answers(ranker, traffic, batches)
    pools = [(traffic.pool(batch, scale), traffic.labels(batch)) for batch in batches]
    contestants["Regraft profiled"] = regraft.replaying(
        export(ranker), answers, pools, profile=True
    )
    return Contest(name, contestants)


def contest_with_int8(
    traffic: Traffic,
    batches: Sequence[int],
    scale: float,
    regraft: Regraft,
    peer_names: Sequence[str],
) -> Contest:
    ranker = traffic.ranker
    contestants = _in_fp32(traffic, batches, scale, regraft, peer_names)
    answers = Answers(ranker, traffic, batches, _INT8_TOLERANCE)
    pools = [(traffic.pool(batch, scale), traffic.labels(batch)) for batch in batches]
    contestants["Regraft int8"] = regraft.replaying(export(ranker), answers, pools, "--dense=int8")
    if "ONNX Runtime" in peer_names:
        load = partial(runtimes.onnx_runtime, runtimes.int8_onnx_file(ranker))
        answers = Answers(ranker, traffic, batches, _PEER_INT8_TOLERANCE)
        contestants[cases.INT8_PEER] = in_process.contestant(load, answers, [traffic], batches)
    return Contest(ranker.name, contestants)


def _in_fp32(
    traffic: Traffic,
    batches: Sequence[int],
    scale: float,
    regraft: Regraft,
    peer_names: Iterable[str],
) -> dict[str, Contestant]:
    ranker = traffic.ranker
    answers = Answers(ranker, traffic, batches)
    contestants = {
        peer: in_process.contestant(_PEERS[peer](ranker), answers, [traffic], batches)
        for peer in peer_names
    }
    pools = [(traffic.pool(batch, scale), traffic.labels(batch)) for batch in batches]
    contestants["Regraft"] = regraft.replaying(export(ranker), answers, pools)
    return contestants
