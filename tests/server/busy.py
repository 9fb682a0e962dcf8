"""Holds a server's one worker, so that a test decides what waits and when it runs.

The server needs `--workers 1` and the model `counter`.
"""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait

import numpy as np

from known_answers import Tensors
from servers import PATIENCE, Server
from triton_clients import OVERLOADED, Call, Grpc, has_code

ENDLESS = {"steps": np.array([2**62])}


@contextlib.contextmanager
def until_it_runs(server: Server) -> Iterator[None]:
    """Waits until a worker has taken the request for `counter` that its body sends."""
    before = server.metric("queue_seconds_count", model="counter")
    yield
    server.wait_for_metric("queue_seconds_count", before + 1, model="counter")


@contextlib.contextmanager
def worker_held(server: Server) -> Iterator[Call]:
    with contextlib.closing(Grpc(server)) as client:
        with until_it_runs(server):
            call = client.start("counter", ENDLESS)
        try:
            yield call
        finally:
            call.context.cancel()


def fill_queue(client: Grpc, model: str, requests: Sequence[Tensors]) -> dict[int, Call]:
    """Sends one request more than the queue holds, and returns by index the calls that wait.

    The refusal of one shows that all the others have arrived.
    """
    calls = {index: client.start(model, inputs) for index, inputs in enumerate(requests)}
    answers = [call.answer for call in calls.values()]
    (refused,) = wait(answers, PATIENCE, FIRST_COMPLETED).done
    assert has_code(refused.exception(), OVERLOADED), refused
    return {index: call for index, call in calls.items() if call.answer is not refused}
