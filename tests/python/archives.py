"""Reads what `regraft.export` adds to an archive."""

import json
import zipfile
from pathlib import Path
from typing import Any


def _extra(path: Path, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return archive.read(f"model/extra/regraft_{name}")


def stored(path: Path, name: str) -> list[Any]:
    """The "requests" or the "answers"."""
    return [json.loads(line) for line in _extra(path, f"{name}.jsonl").splitlines()]


def described(path: Path, name: str) -> Any:
    """The "parameters" or the "labels". Raises KeyError if it has none."""
    return json.loads(_extra(path, f"{name}.json"))


def findings(path: Path) -> dict[str, Any]:
    return json.loads(_extra(path, "findings.json"))
