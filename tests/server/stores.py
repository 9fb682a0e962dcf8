"""Starts a Valkey server, and looks at what it holds."""

import contextlib
import itertools
import socket
import socketserver
import subprocess
import threading
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from known_answers import ROOT
from servers import BIN, PATIENCE, eventually, execute


def _read(stream: BufferedIOBase) -> tuple[bytes, Any]:
    """One command or reply, as its bytes and as its value."""
    line = stream.readline()
    if not line.endswith(b"\r\n"):
        raise EOFError
    kind, rest = line[:1], line[1:-2]
    if kind == b"$" and int(rest) >= 0:
        body = stream.read(int(rest) + 2)
        return line + body, body[:-2]
    if kind == b"*":
        items = [_read(stream) for _ in range(int(rest))]
        return line + b"".join(raw for raw, _ in items), [value for _, value in items]
    return line, rest


class Store:
    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self.process = process
        self.port = port
        self.url = f"redis://127.0.0.1:{port}"

    def regraft(self, *arguments: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        return execute(BIN / "tools/regraft", *arguments, "--store", self.url, status=status)

    @contextlib.contextmanager
    def connect(self) -> Iterator[BufferedIOBase]:
        with (
            socket.create_connection(("127.0.0.1", self.port), PATIENCE) as connection,
            connection.makefile("rwb") as stream,
        ):
            yield stream

    def ask(self, *words: bytes) -> Any:
        with self.connect() as stream:
            stream.write(b"*%d\r\n" % len(words))
            stream.writelines(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
            stream.flush()
            raw, value = _read(stream)
        assert not raw.startswith(b"-"), raw
        return value

    def contents(self) -> dict[bytes, bytes]:
        return {key: self.ask(b"GET", key) for key in self.ask(b"KEYS", b"*")}

    def rows(self) -> dict[bytes, bytes]:
        """The contents, without the notes of which files need which rows."""
        return {key: value for key, value in self.contents().items() if not key.endswith(b":users")}

    def restore(self, contents: dict[bytes, bytes]) -> None:
        self.ask(b"FLUSHALL")
        self.ask(b"MSET", *itertools.chain.from_iterable(contents.items()))


@contextlib.contextmanager
def running_store(scratch: Path) -> Iterator[Store]:
    conda = ROOT / "third_party/conda"
    prefix = execute(conda / "install.sh", conda / "valkey.txt").stdout.strip()
    log = scratch / "valkey.log"
    log.touch()
    with socket.socket() as reserved:
        # While this is bound, the port is given only to a program that asks for it by number.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", str(log)]
        with subprocess.Popen([f"{prefix}/bin/valkey-server", *options], cwd=scratch) as process:
            try:
                eventually(lambda: "Ready to accept" in log.read_text(), "the store")
                yield Store(process, port)
            finally:
                process.kill()


class Relay(socketserver.ThreadingTCPServer):
    """Passes `limit` commands on to a store and drops the rest, so that a client stalls there."""

    def __init__(self, store: Store, limit: int | None) -> None:
        super().__init__(("127.0.0.1", 0), _RelayedConnection)
        self.store = store
        self.limit = limit
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        self.passed: list[list[bytes]] = []
        self.stalled = threading.Event()


class _RelayedConnection(socketserver.StreamRequestHandler):
    server: Relay
    disable_nagle_algorithm = True

    def handle(self) -> None:
        relay = self.server
        with relay.store.connect() as store, contextlib.suppress(EOFError, ConnectionError):
            while True:
                raw, command = _read(self.rfile)
                if len(relay.passed) == relay.limit:
                    relay.stalled.set()
                    continue
                relay.passed.append(command)
                store.write(raw)
                store.flush()
                self.wfile.write(_read(store)[0])


@contextlib.contextmanager
def relay_to(store: Store, limit: int | None = None) -> Iterator[Relay]:
    with Relay(store, limit) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02]).start()
        try:
            yield relay
        finally:
            relay.shutdown()
