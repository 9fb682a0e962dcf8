"""Starts the server, and watches it from outside: its log, its metrics and its process."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from prometheus_client.parser import text_string_to_metric_families

from known_answers import ROOT

BIN = Path(os.environ.get("REGRAFT_BIN", ROOT / "bazel-bin"))
FREE_PORTS = ("--http-port", "0", "--grpc-port", "0")
PATIENCE = 120  # In seconds. It is enough for a sanitizer's build on a busy machine.

Event = dict[str, Any]
T = TypeVar("T")


def eventually(probe: Callable[[], T], what: str) -> T:
    """The first result of `probe` that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return result


def execute(*command: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=5 * PATIENCE)
    assert done.returncode == status, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def is_sanitized() -> bool:
    program = (BIN / "tools/server").read_bytes()
    return b"__tsan_init" in program or b"__asan_init" in program


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response: http.client.HTTPResponse) -> "Response":
        return cls(response.status, response.headers, response.read())

    def json(self) -> Any:
        assert self.status == 200, self.body
        return json.loads(self.body)

    def error(self, status: int) -> str:
        """The message of an answer that must be an error with this status."""
        assert self.status == status, f"{self.status} != {status}: {self.body[:500]!r}"
        assert self.headers["Content-Type"] == "application/json", self.headers
        ((field, message),) = json.loads(self.body).items()
        assert field == "error" and isinstance(message, str) and message, self.body
        return message


class Server:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self.process = process
        self._log = log
        self._proc = Path(f"/proc/{process.pid}")
        listening = self.wait_for("listening")
        self.http_port, self.grpc_port = listening["http_port"], listening["grpc_port"]

    def events(self, event: str | None = None, **fields: object) -> list[Event]:
        """Those that are logged so far with these fields. Each line must be JSON."""
        text = self._log.read_text()
        try:
            events = [json.loads(line) for line in text.split("\n")[:-1]]
        except json.JSONDecodeError:
            raise AssertionError(f"a line of the log is not JSON:\n{text}") from None
        wanted = fields | ({"event": event} if event else {})
        return [e for e in events if all(str(e.get(k)) == str(v) for k, v in wanted.items())]

    def wait_for(self, event: str, count: int = 1, **fields: object) -> Event:
        """The `count`th such event."""

        def probe() -> list[Event]:
            status = self.process.poll()
            found = self.events(event, **fields)[count - 1 :]
            assert found or status is None, f"exit status {status} before {event} {fields}"
            return found

        return eventually(probe, f"the event {event} {fields}")[0]

    def wait_for_exit(self) -> None:
        status = self.process.wait(PATIENCE)
        assert status == 0, f"exit status {status}:\n{self._log.read_text()}"
        assert self.events()[-1]["event"] == "stopped"
        assert self._log.read_text().endswith("\n")

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=PATIENCE)
        connection.connect()
        return connection

    def request(
        self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None
    ) -> Response:
        """On a connection of its own. A dict is sent as JSON."""
        if isinstance(body, dict):
            body = json.dumps(body)
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers or {})
            return Response.read(connection.getresponse())

    def metric_families(self) -> list[Any]:
        response = self.request("GET", "/metrics")
        assert response.status == 200, response.body
        return list(text_string_to_metric_families(response.body.decode()))

    def samples(self, name: str, **labels: str) -> list[Any]:
        return [
            sample
            for family in self.metric_families()
            for sample in family.samples
            if sample.name == f"regraft_{name}" and labels.items() <= sample.labels.items()
        ]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples with these labels."""
        return sum(sample.value for sample in self.samples(name, **labels))

    def wait_for_metric(self, name: str, value: float, **labels: str) -> None:
        """A request may be counted just after it is answered."""
        eventually(lambda: self.metric(name, **labels) >= value, f"{name} {labels} = {value}")
        assert self.metric(name, **labels) == value, self.samples(name, **labels)

    def resident_bytes(self) -> int:
        return int((self._proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def mappings(self) -> str:
        return (self._proc / "maps").read_text()

    def listeners(self) -> set[tuple[str, int]]:
        """The IPv4 address and port of each listening socket, or an IPv6 address in hex."""
        sockets = set()
        for descriptor in (self._proc / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                sockets.add(str(descriptor.readlink()))
        found = set()
        for table in (self._proc / "net").glob("tcp*"):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                if row[3] == "0A" and f"socket:[{row[9]}]" in sockets:
                    address, port = row[1].removeprefix("0000000000000000FFFF0000").split(":")
                    if len(address) == 8:
                        address = ".".join(map(str, reversed(bytes.fromhex(address))))
                    found.add((address, int(port, 16)))
        return found


@contextlib.contextmanager
def running(log: Path, *options: object, ready: bool = True) -> Iterator[Server]:
    """Fails at the end unless the server stops cleanly, and has logged only JSON."""
    command = [str(word) for word in (BIN / "tools/server", *FREE_PORTS, *options)]
    with log.open("wb") as stderr:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=stderr)
    try:
        server = Server(process, log)
        if ready:
            server.wait_for("ready")
        yield server
        process.send_signal(signal.SIGTERM)
        server.wait_for_exit()
    finally:
        process.kill()
        process.wait()
        print(log.read_text(errors="replace"))  # pytest shows it with a failure.
