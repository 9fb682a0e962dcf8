"""Finds the sizes at which `forward` does something else than its trace.

The runtime relaxes guards that look like tracing's own, and tracing takes the other side of
`if len(x) == 1` with no guard at all. So the trace and the eager model both answer some small
requests. Where they differ, or where the model's own branch was never seen to be harmless, the
export gets a guard that the runtime does not relax.
"""

import enum
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram

from regraft import _tensors
from regraft._eager import Eager, EagerError
from regraft._replay import Replay, ReplayError
from regraft._requests import Request
from regraft._shrinking import Group, Shrinker
from regraft._sizes import FreeSize
from regraft._symbols import Symbols
from regraft._tensors import Storages

# As a share of an output's size. Both sides run the same operators, or nearly.
_TOLERANCE = 1e-4
_HALF_TOLERANCE = 2e-2

_LARGEST_SMALL = 3  # At which `length // 2` and `length - 2` are still 1.
_MOST_GROUPS = 32  # Each costs a few calls of the model.


class _Verdict(enum.Enum):
    SAME = enum.auto()
    DIFFERENT = enum.auto()
    REFUSED = enum.auto()  # By the eager model alone.
    UNKNOWN = enum.auto()


class Branches:
    """`written` are the weights of `program` that it writes to."""

    def __init__(
        self, program: ExportedProgram, symbols: Symbols, eager: Eager, written: Storages
    ) -> None:
        self._program = program
        self._symbols = symbols
        self._eager = eager
        self._written = written
        self._scales: list[float] = []  # How large each output is, for the first request.
        self._agreed: list[Request] = []
        self._exact: list[Any] = []

    def guard(
        self, requests: Sequence[Request], sizes: Sequence[FreeSize], own_guards: Sequence[Any]
    ) -> None:
        """The first request was traced, with `sizes` left free. The model made `own_guards`."""
        verdicts = [self._compare(request) for request in requests]
        if verdicts[0] is _Verdict.SAME:
            free = [size for size in sizes if not self._symbols.is_fixed(size)]
            shrinker = Shrinker(self._symbols, requests[0], free)
            for group in shrinker.groups()[-_MOST_GROUPS:]:
                self._try_small(shrinker, group)
        self._exact += [
            guard
            for guard in map(self._symbols.translate, own_guards)
            if all(self._symbols.holds(guard, request) for request in self._agreed)
        ]
        self._program._guards_code += filter(None, map(self._symbols.exact_code, self._exact))
        if any(
            verdict is _Verdict.DIFFERENT and self.allows(request)
            for verdict, request in zip(verdicts, requests, strict=True)
        ):
            warnings.warn(
                "the traced graph does not give the eager model's answer to the given inputs, so "
                "Regraft will not either; look for code that behaves differently under "
                "torch.export, and do not serve the archive until `regraft verify` passes",
                stacklevel=3,
            )

    def allows(self, request: Request) -> bool:
        return all(self._symbols.holds(guard, request) for guard in self._exact)

    def _try_small(self, shrinker: Shrinker, group: Group) -> None:
        size, differing = group[0], []
        for count in range(_LARGEST_SMALL + 1):
            request = shrinker.shrunk(group, count)
            if request is None or not self.allows(request):
                continue
            verdict = self._compare(request)
            if verdict in (_Verdict.DIFFERENT, _Verdict.REFUSED):
                self._exact.append(sympy.Ne(self._symbols.of(size), count * size.step))
            if verdict is _Verdict.DIFFERENT:
                differing.append(str(count))
        if differing:
            warnings.warn(
                f"the trace does not hold where {size.name} is "
                f"{' or '.join(differing)}, so the archive refuses such a request. An `if`, a "
                f"max() or a slice in {self._eager.method.name} depends on that size; use "
                "torch.cond or clamp instead",
                stacklevel=4,
            )

    def _compare(self, request: Request) -> _Verdict:
        model = self._eager.copy()
        self._eager.sparse.unfuse(model)
        replay = Replay(self._program, model, self._eager.method)
        try:
            traced = _seeded(lambda: replay.answer(request, self._written))
            expected = _seeded(lambda: self._eager.answer(request))
        except ReplayError:
            return _Verdict.UNKNOWN
        except EagerError:
            return _Verdict.UNKNOWN if replay.failed_an_assertion else _Verdict.REFUSED
        (structure, given), (expected_structure, wanted) = map(
            _tensors.contents, (traced, expected)
        )
        self._scales = self._scales or [_tensors.largest(t) for t in wanted]
        if structure != expected_structure or not all(map(_agree, given, wanted, self._scales)):
            return _Verdict.DIFFERENT
        self._agreed.append(request)
        return _Verdict.SAME


def _seeded(call: Callable[[], Any]) -> Any:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return call()


def _agree(got: torch.Tensor, want: torch.Tensor, scale: float) -> bool:
    tolerance = _HALF_TOLERANCE if want.dtype in _tensors.HALF_DTYPES else _TOLERANCE
    return _tensors.distance(got, want, min(scale, 1) or 1) <= tolerance
