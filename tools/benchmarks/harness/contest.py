"""Contestants, and the rounds in which they take turns."""

import dataclasses
import json
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .cache import progress

FEWEST_CALLS = 3  # That a turn's median is taken from, however slow the calls are.

# One measurement: its figures, such as `p50_us`, and the labels that say what was measured.
Record = dict[str, Any]

# Takes one turn, timing each of its cases for about that many seconds.
Turn = Callable[[float], list[Record]]

# Loads, warms up and has its answers checked. Making a contestant makes the files that it needs,
# and calling it is the only way to a turn, so nothing is timed unchecked.
Contestant = Callable[[], Turn]


class ContestError(Exception):
    """A contestant failed, or gave a wrong answer."""


@dataclasses.dataclass(frozen=True)
class Contest:
    name: str
    contestants: Mapping[str, Contestant]

    def run(self, rounds: int, seconds: float) -> Iterator[Record]:
        turns = {}
        for name, contestant in self.contestants.items():
            progress(f"{self.name}: checking {name}")
            turns[name] = contestant()
        for index in range(rounds):
            progress(f"{self.name}: round {index + 1} of {rounds}")
            # Going back and forth cancels a steady drift in the machine's speed.
            for name in reversed(turns) if index % 2 else turns:
                for record in turns[name](seconds):
                    yield {"contest": self.name, "contestant": name, "round": index, **record}


def output_of(command: Sequence[object], text_in: str = "") -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, input=text_in, capture_output=True, text=True)
    if result.returncode != 0:
        raise ContestError(f"`{' '.join(words)}` failed ({result.returncode}):\n{result.stderr}")
    return result.stdout


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]
