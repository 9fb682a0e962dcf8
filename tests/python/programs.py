"""Runs the C++ programs, and compares what they print with what Python computed."""

import copy
import json
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import Dim, ShapesCollection
from torch.utils import _pytree as pytree

import regraft
from regraft import _json

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("REGRAFT_BIN", ROOT / "bazel-bin"))


def execute(*command: object, stdin: str = "", status: int = 0) -> str:
    """The standard output, or the standard error if a failure is expected."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, f"{words}\n{done.stdout}{done.stderr}"
    return done.stderr if status else done.stdout


def command(*arguments: object, stdin: str = "", status: int = 0) -> str:
    return execute(BIN / "tools/regraft", *arguments, stdin=stdin, status=status)


def completed(*arguments: object) -> subprocess.CompletedProcess[str]:
    """For a command that succeeds, and may warn."""
    words = [str(word) for word in (BIN / "tools/regraft", *arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, check=True)


def profile(path: Path, request: dict[str, Any], *options: object) -> dict[str, Any]:
    arguments = ["--input", "-", "--seconds", 0.001, "--profile", "--json", *options]
    return json.loads(command("bench", path, *arguments, stdin=_json.lines([request])))


def inspect(path: Path, *options: object) -> dict[str, Any]:
    return json.loads(command("inspect", path, "--json", *options))


def native_types(summary: dict[str, Any]) -> set[str]:
    return {module["type"] for module in summary["swapped"]}


def probe(questions: Sequence[Any]) -> list[Any]:
    output = execute(BIN / "tests/python/probe", stdin=_json.lines(questions))
    return [json.loads(line) for line in output.splitlines()]


def net(forward: Callable[..., Any], **children: nn.Module) -> nn.Module:
    model = type("Net", (nn.Module,), {"forward": forward})()
    for name, child in children.items():
        model.add_module(name, child)
    return model.eval()


def export(route: str, model: nn.Module, example: dict[str, Any], path: Path) -> None:
    """By "regraft", "stock" or "decomposed", with the first size of each tensor left free."""
    if route == "regraft":
        regraft.export(model, example, path)
        return
    shapes = ShapesCollection()
    for leaf in filter(torch.is_tensor, pytree.tree_leaves(example)):
        shapes[leaf] = {0: Dim.AUTO}
    program = torch.export.export(model, (), example, dynamic_shapes=shapes)
    torch.export.save(program.run_decompositions() if route == "decomposed" else program, path)


@torch.no_grad()
def eager(model: nn.Module, request: dict[str, Any]) -> Any:
    """On copies, since TorchRec keeps the key order of a first call, and calls may write."""
    return copy.deepcopy(model).eval()(**copy.deepcopy(request))


def assert_serves(
    path: Path,
    model: nn.Module,
    requests: Sequence[dict[str, Any]],
    *options: object,
    tolerance: float = 1e-5,
) -> None:
    answers = command("run", path, *options, stdin=_json.lines(requests)).splitlines()
    expected = [eager(model, request) for request in requests]
    assert_same([json.loads(line) for line in answers], expected, tolerance)


def assert_same(printed: Any, expected: Any, tolerance: float = 0) -> None:
    """A float may be off by `tolerance * (1 + abs(expected))`. All else must be equal."""
    _compare(printed, _json.encode(expected), tolerance, "answer")


def _compare(got: Any, want: Any, tolerance: float, where: str) -> None:
    if isinstance(want, dict):
        assert isinstance(got, dict) and list(got) == list(want), f"{where}: {got} != {want}"
        for key in want:
            _compare(got[key], want[key], tolerance, f"{where}.{key}")
    elif isinstance(want, list):
        assert isinstance(got, list) and len(got) == len(want), f"{where}: {got} != {want}"
        for index, item in enumerate(want):
            _compare(got[index], item, tolerance, f"{where}[{index}]")
    elif isinstance(want, float) and not isinstance(got, str):  # As NaN and infinity are.
        assert abs(got - want) <= tolerance * (1 + abs(want)), f"{where}: {got} != {want}"
    else:
        assert got == want, f"{where}: {got} != {want}"
