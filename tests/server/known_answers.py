"""Models with eager PyTorch's answers, in the command line's JSON and as the protocol's tensors."""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401 (It gives NumPy bfloat16.)
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures/data"

Tensors = dict[str, np.ndarray]


class Case(NamedTuple):
    inputs: Tensors
    outputs: Tensors


class Model:
    """A folder that is laid out as tests/fixtures/README.md says."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = folder / "model.pt2"

    def lines(self, name: str) -> list[Any]:
        text = (self.folder / f"{name}.jsonl").read_text()
        return [json.loads(line) for line in text.splitlines()]

    @functools.cached_property
    def about(self) -> dict[str, Any]:
        return json.loads((self.folder / "about.json").read_text())

    @functools.cached_property
    def cases(self) -> list[Case]:
        pairs = zip(self.lines("requests"), self.lines("expected"), strict=True)
        return [Case(as_inputs(request), as_outputs(answer)) for request, answer in pairs]


def fixture(name: str) -> Model:
    return Model(FIXTURES / name)


def as_inputs(request: dict[str, Any]) -> Tensors:
    tensors: Tensors = {}
    for name, argument in request.items():
        tensors |= _flatten(name, argument)
    return tensors


def as_outputs(answer: Any) -> Tensors:
    """An answer's keys are in the metadata alone."""
    return {name: x for name, x in _flatten("result", answer).items() if not name.endswith(".keys")}


def without(tensors: Tensors, *names: str) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if name not in names}


def _flatten(name: str, value: Any) -> Tensors:
    match value:
        case None:
            return {}
        case {"dtype": dtype, "shape": shape, "data": data}:
            return {name: np.array(data).astype(dtype).reshape(shape)}
        case {"keys": _, "length_per_key": _, "values": values}:
            return _flatten(f"{name}.values", values)
        case {"keys": _, "lengths": _}:
            dtypes = {"keys": object, "weights": np.float32}
            return {f"{name}.{k}": np.array(v, dtypes.get(k, np.int64)) for k, v in value.items()}
        case dict():
            parts = [_flatten(f"{name}.{key}", item) for key, item in value.items()]
        case list():
            parts = [_flatten(f"{name}[{index}]", item) for index, item in enumerate(value)]
        case _:
            return {name: np.array([value])}
    return {name: tensor for part in parts for name, tensor in part.items()}


def assert_close(got: Tensors, expected: Tensors, tolerance: float = 1e-5) -> None:
    """A float may be off by `tolerance * (1 + abs(expected))`. Integers may have any width."""
    assert sorted(got) == sorted(expected), f"{sorted(got)} != {sorted(expected)}"
    for name, want in expected.items():
        have = got[name]
        assert have.shape == want.shape, f"{name}: {have.shape} != {want.shape}"
        if want.dtype.kind in "ib":
            assert have.dtype.kind == want.dtype.kind, f"{name}: {have.dtype} != {want.dtype}"
            np.testing.assert_array_equal(have, want, err_msg=name)
        else:
            assert have.dtype == want.dtype, f"{name}: {have.dtype} != {want.dtype}"
            have, want = have.astype(np.float64), want.astype(np.float64)
            np.testing.assert_allclose(have, want, tolerance, tolerance, err_msg=name)


def with_id(inputs: Tensors, position: int, value: int) -> Tensors:
    """A ranker's request with one id replaced. The first id is a user's, and the last a tag's."""
    ids = inputs["features.values"].copy()
    ids[position] = value
    return inputs | {"features.values": ids}
