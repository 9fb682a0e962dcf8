"""Clients that keep sending while a test changes what a ranker's server has."""

import contextlib
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from known_answers import Model, assert_close
from servers import Server, eventually
from training import Training
from triton_clients import Client, Grpc, Http

# One turn of a client, which is given its number.
Step = Callable[[Client, int], None]


class Traffic:
    def __init__(self, server: Server, pool: ThreadPoolExecutor) -> None:
        self._server = server
        self._pool = pool
        self._senders: list[Future[None]] = []
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._counts: Counter[object] = Counter()

    def add(self, kind: type[Http] | type[Grpc], step: Step, pause: float = 0.02) -> None:
        """Repeats the step on a connection of its own."""
        first = len(self._senders)

        def send() -> None:
            with contextlib.closing(kind(self._server)) as client:
                for turn in itertools.count(first):
                    step(client, turn)
                    if self._stopping.wait(pause):
                        return

        self._senders.append(self._pool.submit(send))

    def scoring(self, weights_of: Callable[[int], Model]) -> Step:
        """A step that holds the answer to eager's for the version that it names, and counts it."""

        def step(client: Client, turn: int) -> None:
            cases = weights_of(1).cases
            answer = client.infer("ranker", cases[turn % len(cases)].inputs)
            version = int(answer.version)
            assert_close(answer.outputs, weights_of(version).cases[turn % len(cases)].outputs)
            self.count(client.protocol, version)

        return step

    def count(self, *key: object) -> None:
        with self._lock:
            self._counts[key] += 1

    def counts(self) -> Counter[object]:
        with self._lock:
            return self._counts.copy()

    def following(self, training: Training, model: str) -> Step:
        """A step for one client, which counts an answer under the step of training that gives it.

        There must be exactly one, and it may not be earlier than that of the answer before.
        """
        latest = 0

        def step(client: Client, turn: int) -> None:
            nonlocal latest
            case = turn % len(training.requests)
            answer = client.infer(model, training.requests[case])
            before, latest = latest, training.step_that_gives(case, answer.outputs)
            assert latest >= before
            self.count(client.protocol, latest)

        return step

    def wait_for_answers(self, version: int, count: int = 10) -> None:
        """Until each protocol has had that many more answers from the version, or the step."""
        before = self.counts()

        def probe() -> bool:
            self._raise_failures()
            since = self.counts() - before
            return min(since["http", version], since["grpc", version]) >= count

        eventually(probe, f"answers from version {version}")

    def stop(self) -> None:
        self._stopping.set()
        self._pool.shutdown()
        self._raise_failures()

    def _raise_failures(self) -> None:
        for sender in self._senders:
            if sender.done():
                sender.result()


@contextlib.contextmanager
def traffic_to(server: Server) -> Iterator[Traffic]:
    """Fails at the end if any step has failed."""
    traffic = Traffic(server, ThreadPoolExecutor(max_workers=64))
    try:
        yield traffic
    finally:
        traffic.stop()
