"""The servers that are compared on one ranker. Each starts when it is first needed."""

import contextlib
from functools import partial
from pathlib import Path

from ..cache import progress
from ..rankers.workloads import Ranker
from . import servers
from .client import Client

OURS, OURS_UNBATCHED = "Regraft", "Regraft, unbatched"
PEERS = ("Triton", "Triton, unbatched")


class Lineup(contextlib.ExitStack):
    """The servers stay up, idle between their turns, until the `with` ends."""

    def __init__(self, ranker: Ranker, command_line: Path, server: Path) -> None:
        super().__init__()
        self.ranker, self.command_line = ranker, command_line
        self._starters = {
            OURS: partial(servers.regraft, server, ranker, batching=True),
            OURS_UNBATCHED: partial(servers.regraft, server, ranker, batching=False),
            PEERS[0]: partial(servers.triton, ranker, batching=True),
            PEERS[1]: partial(servers.triton, ranker, batching=False),
        }
        self._ports: dict[str, servers.Ports] = {}
        self._clients: dict[tuple[str, str], Client] = {}

    def client(self, who: str, protocol: str) -> Client:
        if who not in self._ports:
            progress(f"{self.ranker.name}: starting {who}")
            self._ports[who] = self.enter_context(self._starters[who]())
        if (who, protocol) not in self._clients:
            self._clients[who, protocol] = Client(who, self.ranker, self._ports[who], protocol)
        return self._clients[who, protocol]
