"""Who runs each ranker."""

from collections.abc import Callable, Iterable
from functools import partial

from .. import cases, floor, in_process, peers
from ..answers import Answers
from ..command_line import Regraft
from ..contest import Contest
from ..in_process import Variants
from . import runtimes
from .exports import export, trace
from .traffic import Traffic
from .workloads import Ranker, rankers

# For each of `cases.RANKER_PEERS`: makes its files, and returns what loads them.
_PEERS: dict[str, Callable[[Ranker], Callable[[], Variants]]] = {
    "eager": lambda ranker: partial(peers.eager, ranker),
    "AOTInductor": lambda ranker: partial(
        peers.aot_inductor, peers.compiled_folder(ranker, partial(trace, ranker))
    ),
    "ONNX Runtime": lambda ranker: partial(runtimes.onnx_runtime, runtimes.onnx_file(ranker)),
    "OpenVINO": lambda ranker: partial(runtimes.openvino, runtimes.openvino_folder(ranker)),
}


def contest(name: str, scale: float, regraft: Regraft, peer_names: Iterable[str]) -> Contest:
    ranker, batches = rankers(scale)[name], cases.RANKER_BATCHES
    traffic = Traffic(ranker)
    answers = Answers(ranker, traffic, batches)
    contestants = {
        peer: in_process.contestant(_PEERS[peer](ranker), answers, [traffic], batches)
        for peer in peer_names
    }
    pools = [(traffic.pool(batch, scale), traffic.labels(batch)) for batch in batches]
    contestants["Regraft"] = regraft.replaying(export(ranker), answers, pools)
    contestants["arithmetic"] = floor.arithmetic(ranker, traffic, batches)
    return Contest(name, contestants)
