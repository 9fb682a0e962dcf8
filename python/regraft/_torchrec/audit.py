"""Compares what an export would store of each sparse module with what that module does.

A module is rebuilt from its metadata and weights alone, as the runtime rebuilds it. The two are
given the calls that the eager model makes, and a probe that is shaped like those.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import _disable_current_modes
from torchrec.modules.regroup import KTRegroupAsDict

from regraft import _metadata, _tensors
from regraft._eager import Eager, EagerError, Run
from regraft._errors import ExportError, UnsupportedError
from regraft._requests import Request
from regraft._torchrec import key_order, probes, quantized
from regraft._torchrec.kinds import KINDS
from regraft._torchrec.rebuild import rebuild
from regraft._torchrec.serializer import describe

_ROUNDING_STEPS = 4  # A rebuilt quantized lookup gives float32, where the real one may round.

_DIFFERENT = "its results differ from those that its configuration and weights give"
_STALE = (
    f"{_DIFFERENT}: it keeps the groups and the order of keys of its first call, until you call "
    "clear_cache()"
)

Call = tuple[Any, Any]  # (args, kwargs)


@dataclass
class _Record:
    """What one module did in the eager model."""

    calls: list[tuple[Call, Any]] = field(default_factory=list)  # Each with its result.
    change: str | None = None  # How `forward` changed it, to complete "because".


def differences(eager: Eager, requests: Sequence[Request]) -> dict[str, str]:
    """By path, why a module that can be described must still be traced.

    The paths are those of a model whose quantized collections are unfused.
    """
    untouched = eager.copy().apply(quantized.unfuse)
    stored = {}
    for path, module in untouched.named_modules():
        with contextlib.suppress(UnsupportedError):  # Encapsulating will say why.
            stored[path] = _metadata.decode(_metadata.encode(describe(module, {})))
    if not stored:
        return {}
    records = {path: _Record() for path in stored}
    for request in requests:
        try:
            start = functools.partial(_Recording, paths=list(stored), method=eager.method.name)
            eager.run(request, start).add_to(records)
        except EagerError as error:
            raise ExportError(
                f"the model fails once its sparse modules are prepared for export ({error}); call "
                "a quantized collection as a whole, and do not reach into it"
            ) from error.__cause__
    found = {
        path: record.change or _difference(untouched.get_submodule(path), stored[path], record)
        for path, record in records.items()
    }
    return {path: reason for path, reason in found.items() if reason}


class _Recording(Run):
    """Notes the calls of the modules at `paths`, and any change to their settings or weights."""

    def __init__(self, model: nn.Module, paths: list[str], method: str) -> None:
        super().__init__(model)
        self._method = method
        model.apply(quantized.unfuse)
        self._modules = {path: model.get_submodule(path) for path in paths}
        self._records = {path: _Record() for path in paths}
        self._states = {path: _state(module) for path, module in self._modules.items()}
        self._weights = {
            path: _tensors.storages(KINDS[type(module)].weights(module))
            for path, module in self._modules.items()
        }
        self._open_calls: list[Call] = []
        for path, module in self._modules.items():
            module.register_forward_pre_hook(functools.partial(self._enter, path), with_kwargs=True)
            module.register_forward_hook(functools.partial(self._leave, path))

    def _enter(self, path: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        with _disable_current_modes():
            if _state(module) != self._states[path]:
                self.note_changes()
                self._records[
                    path
                ].change = f"{self._method} changes its settings or replaces its weights"
        self._open_calls.append(_tensors.cloned((args, kwargs)))

    def _leave(self, path: str, module: nn.Module, args: Any, result: Any) -> None:
        self._records[path].calls.append((self._open_calls.pop(), _tensors.cloned(result)))

    def add_to(self, records: dict[str, _Record]) -> None:
        """For after the run."""
        for path, record in self._records.items():
            if self._weights[path] & self.written:
                record.change = f"{self._method} writes to its weights"
            records[path].calls += record.calls
            records[path].change = records[path].change or record.change


def _state(module: nn.Module) -> object:
    kind = KINDS[type(module)]
    try:
        return kind.describe(module), [_tensors.location(t) for t in kind.weights(module)]
    except UnsupportedError:
        return None


@torch.no_grad()
def _difference(module: nn.Module, stored: _metadata.Metadata, record: _Record) -> str | None:
    if not record.calls:
        return None
    try:
        rebuilt = rebuild(stored, _stand_in(module), None)
    except Exception as error:
        return f"it cannot be rebuilt from its configuration ({type(error).__name__}: {error})"
    calls = list(record.calls)
    probe = probes.like(calls[0][0], module)
    with contextlib.suppress(Exception):  # What the real module refuses needs no answer.
        calls.append((probe, _result(module, probe)))
    for call, result in calls:
        try:
            if not _are_alike(_result(_forgetful(rebuilt), call), result):
                return _STALE if isinstance(module, KTRegroupAsDict) else _DIFFERENT
        except Exception as error:
            return f"its configuration does not fit its calls ({type(error).__name__}: {error})"
    return None


def _stand_in(module: nn.Module) -> nn.Module:
    """Has the weights as they are stored, and the parts, which are compared in their own turn."""
    if not isinstance(module, quantized.LOOKUPS):
        return module
    return nn.ModuleDict({quantized.tables_name(module): quantized.plain_tables(module)})


def _forgetful(rebuilt: nn.Module) -> nn.Module:
    """The runtime goes by the names of keys in every call."""
    if isinstance(rebuilt, KTRegroupAsDict):
        rebuilt.clear_cache()
    return rebuilt


def _result(module: nn.Module, call: Call) -> Any:
    args, kwargs = _tensors.cloned(call)
    return module.apply(key_order.forget)(*args, **kwargs)


def _are_alike(rebuilt: Any, real: Any) -> bool:
    (structure, numbers), (real_structure, real_numbers) = map(_tensors.contents, (rebuilt, real))
    return structure == real_structure and all(map(_is_within_rounding, numbers, real_numbers))


def _is_within_rounding(got: torch.Tensor, want: torch.Tensor) -> bool:
    step = torch.finfo(want.dtype).eps if want.is_floating_point() else 0
    floor = _tensors.largest(want)
    return _tensors.distance(got.to(want.dtype), want, floor) <= _ROUNDING_STEPS * step
