"""Finds the line of a model that fixed a size. Torch records only its own innermost frame."""

import itertools
import traceback
from pathlib import Path
from typing import Any

import torch
import torchrec
from torch import nn


def _is_in(frame: traceback.FrameSummary, package_file: str) -> bool:
    return Path(frame.filename).is_relative_to(Path(package_file).parent)


def _is_machinery(frame: traceback.FrameSummary) -> bool:
    is_standard = Path(frame.filename).parent == Path(traceback.__file__).parent
    return is_standard or _is_in(frame, torch.__file__)


def _model_frame() -> traceback.FrameSummary | None:
    """The innermost in the user's code, or else in TorchRec's."""
    outwards = (f for f in reversed(traceback.extract_stack()) if f.filename != __file__)
    traced = itertools.takewhile(lambda frame: not _is_in(frame, __file__), outwards)
    frames = itertools.filterfalse(_is_machinery, traced)
    return min(frames, key=lambda frame: _is_in(frame, torchrec.__file__), default=None)


class GuardLog(list[Any]):
    """Takes the place of the list of guards when `model` is next traced."""

    def __init__(self, model: nn.Module) -> None:
        self._equalities: list[tuple[Any, traceback.FrameSummary]] = []
        model.register_forward_pre_hook(self._install)

    def _install(self, *_: object) -> None:
        shape_env = torch._guards.detect_fake_mode().shape_env
        self[:] = shape_env.guards
        shape_env.guards = self

    def append(self, guard: Any) -> None:
        super().append(guard)
        may_pin = guard.expr.is_Equality and len(guard.expr.free_symbols) == 1
        if may_pin and (frame := _model_frame()):
            self._equalities.append((guard.expr, frame))

    def blame(self, size: int) -> str:
        """Where a symbol first had to be `size`, as a clause. May be empty."""
        for equality, frame in self._equalities:
            (symbol,) = equality.free_symbols
            if equality.subs(symbol, size) and not equality.subs(symbol, 2 * size):
                return f", in `{frame.line}` ({frame.filename}:{frame.lineno})"
        return ""
