"""A request as a table with a row for each sample, and an answer as the columns it should give."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import torch

from regraft._containers import is_jagged, is_keyed_tensor, is_kjt


def table_of(request: Mapping[str, Any]) -> pa.Table:
    """Each column has its whole name."""
    return pa.table(dict(cell for name, part in request.items() for cell in _columns(name, part)))


def assert_scores(table: pa.Table, answer: Any, tolerance: float = 1e-5) -> None:
    expected = dict(_columns("result", answer))
    assert table.column_names == list(expected)
    for name, cells in expected.items():
        got, want = (torch.tensor(c, dtype=torch.float64) for c in (table[name].to_pylist(), cells))
        want = want.flatten() if want.numel() == len(want) else want
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance)


def _columns(name: str, part: Any) -> Iterator[tuple[str, list[Any]]]:
    if torch.is_tensor(part):
        yield name, part.tolist()
    elif is_kjt(part) or is_keyed_tensor(part):
        yield from _columns(name, part.to_dict())
    elif is_jagged(part):
        yield name, [bag.tolist() for bag in part.to_dense()]
        if part.weights_or_none() is not None:
            yield f"{name}_weights", [bag.tolist() for bag in part.to_dense_weights()]
    elif hasattr(part, "_asdict") or dataclasses.is_dataclass(part):
        yield from _columns(name, part._asdict() if hasattr(part, "_asdict") else vars(part))
    elif isinstance(part, Mapping):
        for key, item in part.items():
            yield from _columns(f"{name}.{key}", item)
    elif isinstance(part, list | tuple):
        for index, item in enumerate(part):
            yield from _columns(f"{name}[{index}]", item)
