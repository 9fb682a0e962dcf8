"""Finds the code that made each guard. Torch records only its own innermost frame."""

import inspect
import itertools
import sys
import traceback
from pathlib import Path
from typing import Any

import torch
from torch import nn


def _is_in(file: str, package: str) -> bool:
    """No code that is running is in a package that was never imported."""
    folders = getattr(sys.modules.get(package), "__path__", ())
    return any(map(Path(file).is_relative_to, folders))


def _is_machinery(frame: traceback.FrameSummary) -> bool:
    is_standard = Path(frame.filename).parent == Path(traceback.__file__).parent
    return is_standard or _is_in(frame.filename, "torch")


def _model_frame() -> traceback.FrameSummary | None:
    """The innermost in the user's code, or else in TorchRec's."""
    outwards = (f for f in reversed(traceback.extract_stack()) if f.filename != __file__)
    traced = itertools.takewhile(lambda frame: not _is_in(frame.filename, "regraft"), outwards)
    frames = itertools.filterfalse(_is_machinery, traced)
    return min(frames, key=lambda frame: _is_in(frame.filename, "torchrec"), default=None)


def _is_models_own() -> bool:
    """Whether the model itself is testing a size, and not an operator or a library for it."""
    torch_folder = Path(torch.__file__).parent
    testing = (
        __file__,
        torch.__file__,
        str(torch_folder / "fx" / "experimental" / "sym"),
        str(torch_folder / "fx" / "experimental" / "recording"),
    )
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
    asker = next(file for file in files if not file.startswith(testing))
    return not any(_is_in(asker, name) for name in ("regraft", "torch", "torchrec", "fbgemm_gpu"))


class GuardLog(list[Any]):
    """Takes the place of the list of guards when `model` is next traced."""

    def __init__(self, model: nn.Module) -> None:
        self._equalities: list[tuple[Any, traceback.FrameSummary]] = []
        self.own: list[Any] = []  # Of the model's branches and checks. Equalities are left out.
        model.register_forward_pre_hook(self._install)

    def _install(self, *_: object) -> None:
        shape_env = torch._guards.detect_fake_mode().shape_env
        self[:] = shape_env.guards
        shape_env.guards = self

    def append(self, guard: Any) -> None:
        super().append(guard)
        if not guard.expr.is_Equality and _is_models_own():
            self.own.append(guard.expr)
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
