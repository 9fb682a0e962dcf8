"""Finds out whether `forward` treats a single sample, no ids or one id in a way of its own.

Tracing assumes that no size is 0 or 1, so it takes the other side of `if len(x) == 1` and leaves
no sign of it. The runtime lets such sizes through. So the trace and the eager model both answer
some small requests, and where they differ the export gets a guard that the runtime never relaxes.
"""

import contextlib
import enum
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from regraft import _quantized, _requests, _sizes, _tensors
from regraft._eager import Eager, EagerError
from regraft._replay import Replay, ReplayError
from regraft._requests import JAGGED, Request
from regraft._sizes import FreeSize
from regraft._tensors import Storages

_TOLERANCE = 1e-4  # As a share of 1 + abs(expected). Both run the same operators, or nearly.
_HALF_TOLERANCE = 2e-2


class Size(NamedTuple):
    """One size of one of the graph's inputs."""

    leaf: int
    dim: int
    value: int

    def is_in(self, leaves: Sequence[Any]) -> bool:
        return bool(leaves[self.leaf].size(self.dim) == self.value)


class _Verdict(enum.Enum):
    SAME = enum.auto()  # Or there is no telling.
    DIFFERENT = enum.auto()
    REFUSED = enum.auto()  # By the eager model alone.


class Branches:
    """`written` are the weights of `program` that it writes to."""

    def __init__(self, program: ExportedProgram, eager: Eager, written: Storages) -> None:
        self._program = program
        self._eager = eager
        self._written = written
        self._model = self._copy()
        self._ruled_out: list[Size] = []

    def guard(self, example: Request, sizes: Sequence[FreeSize]) -> None:
        """`example` was traced, and `sizes` are of its tensors."""
        if self._compare(example) is not _Verdict.SAME:
            if self._is_repeatable(example):
                warnings.warn(
                    "the traced graph does not give the eager model's answer to the example, so "
                    "Regraft will not either; look for code that behaves differently under "
                    "torch.export, and do not serve the archive until `regraft verify` passes",
                    stacklevel=3,
                )
            return
        call = _requests.arguments(self._model, example)
        fixed = set(map(id, _sizes.fixed_by(self._program, call, sizes)))
        sizes = [size for size in sizes if id(size) not in fixed]
        for count in (0, 1):
            self._guard_ids(example, sizes, count)
        for count, request in _requests.smaller(example):
            if count == 1 and self.allows(request):
                batches = [size for size in sizes if size.is_batch]
                self._rule_out(example, request, batches, "a batch of one")

    def allows(self, request: Request) -> bool:
        leaves = self._leaves(request)
        return not any(size.is_in(leaves) for size in self._ruled_out)

    def _guard_ids(self, example: Request, sizes: Sequence[FreeSize], count: int) -> None:
        jagged = {
            n: part for n, part in _requests.parts(example).items() if isinstance(part, JAGGED)
        }
        # One request clears all inputs at once, as it does for nearly every model.
        if (
            not jagged
            or self._compare(_cut(example, list(jagged.values()), count)) is _Verdict.SAME
        ):
            return
        for name, part in jagged.items():
            ids = [size for size in sizes if size.tensor is part.values()]
            what = f"{'one id' if count else 'no ids'} in '{name}'"
            self._rule_out(example, _cut(example, [part], count), ids, what)

    def _rule_out(
        self, example: Request, small: Request, sizes: Sequence[FreeSize], what: str
    ) -> None:
        if not sizes or (verdict := self._compare(small)) is _Verdict.SAME:
            return
        place = {id(leaf): index for index, leaf in enumerate(self._leaves(example))}
        for free in sizes:
            leaf = place[id(free.tensor)]
            size = Size(leaf, free.dim, self._leaves(small)[leaf].size(free.dim))
            self._ruled_out.append(size)
            self._program._guards_code.append(
                f"bool(L['flat_args'][{leaf}].size()[{size.dim}] != {size.value})"
            )
        if verdict is _Verdict.DIFFERENT:
            warnings.warn(
                f"forward takes a branch of its own for {what}, which tracing cannot see, so the "
                "archive refuses such a request; remove the branch, or write it with torch.cond",
                stacklevel=4,
            )

    def _compare(self, request: Request) -> _Verdict:
        replay = Replay(self._program, self._copy())
        try:
            traced = replay.answer(request, self._written)
            return (
                _Verdict.SAME if _agree(traced, self._eager.answer(request)) else _Verdict.DIFFERENT
            )
        except ReplayError:
            return _Verdict.SAME
        except EagerError:
            return _Verdict.SAME if replay.failed_an_assertion else _Verdict.REFUSED

    def _is_repeatable(self, request: Request) -> bool:
        with contextlib.suppress(EagerError):
            return _agree(self._eager.answer(request), self._eager.answer(request))
        return False

    def _copy(self) -> nn.Module:
        return self._eager.copy().apply(_quantized.unfuse)

    def _leaves(self, request: Request) -> list[Any]:
        return pytree.tree_leaves(_requests.arguments(self._model, request))


def _cut(request: Request, parts: list[Any], count: int) -> Request:
    """With only the first `count` ids of each of `parts`."""

    def cut(part: Any) -> Any:
        if not any(part is chosen for chosen in parts):
            return part
        lengths = part.lengths()
        ends = lengths.cumsum(0, dtype=lengths.dtype).clamp(max=count)
        lengths = ends.diff(prepend=ends.new_zeros(1))
        return _requests.with_bags(part, torch.arange(int(lengths.sum())), lengths)

    return _requests.copy(_requests.map_parts(cut, request))


def _agree(one: Any, other: Any) -> bool:
    (structure, ones), (other_structure, others) = map(_tensors.contents, (one, other))
    return structure == other_structure and all(
        _tensors.distance(a, b, 1)
        <= (_HALF_TOLERANCE if b.dtype in _tensors.HALF_DTYPES else _TOLERANCE)
        for a, b in zip(ones, others, strict=True)
    )
