"""A run's raw records, and the medians that are reported."""

import dataclasses
import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any


@dataclasses.dataclass(frozen=True)
class Records:
    """Measurements, each a flat object of figures and labels."""

    items: list[dict[str, Any]]

    def where(self, **labels: object) -> "Records":
        return Records([item for item in self.items if labels.items() <= item.items()])

    def median(self, contestant: str, figure: str = "p50_us") -> float:
        return statistics.median(item[figure] for item in self.where(contestant=contestant).items)

    def has(self, contestant: str) -> bool:
        return bool(self.where(contestant=contestant).items)

    def fastest(self, contestants: Iterable[str]) -> str:
        """Of those that took part."""
        return min(filter(self.has, contestants), key=self.median)

    def floor(self, storage: str) -> float:
        return self.median("arithmetic") + self.median(f"read {storage}")

    def spread(self) -> float:
        """How far a typical round's `p50_us` lies from the median of its case, as a fraction."""
        cases = defaultdict(list)
        for item in self.items:
            labels = ("contest", "contestant", "batch", "largest_bag", "zipf")
            cases[tuple(item.get(label) for label in labels)].append(item["p50_us"])
        return statistics.mean(
            statistics.median(abs(time / statistics.median(times) - 1) for time in times)
            for times in cases.values()
        )


@dataclasses.dataclass(frozen=True)
class Section:
    command: str
    machine: dict[str, Any]
    scale: float
    rounds: int
    seconds: float
    records: list[dict[str, Any]]


Results = dict[str, Section]


def save(results: Results, path: Path) -> None:
    fields = {name: dataclasses.asdict(section) for name, section in results.items()}
    path.write_text(json.dumps(fields) + "\n")


def load(path: Path) -> Results:
    return {name: Section(**fields) for name, fields in json.loads(path.read_text()).items()}
