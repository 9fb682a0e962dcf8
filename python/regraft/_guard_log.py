"""Finds the code that made each guard. Torch records only its own innermost frame."""

import collections
import inspect
import itertools
import traceback
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import nn

from regraft._symbols import holds
from regraft._user_code import LIBRARIES, UserCode, package_of


def _is_models_own() -> bool:
    """Whether the model itself is testing a size, and not an operator or a library for it."""
    torch_folder = Path(torch.__file__).parent
    testing = (
        __file__,
        torch.__file__,
        str(torch_folder / "fx" / "experimental" / "sym"),
        str(torch_folder / "fx" / "experimental" / "recording"),
    )
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    asker = next(frame for frame in frames if not frame.f_code.co_filename.startswith(testing))
    return package_of(asker) not in LIBRARIES


class GuardLog(list[Any]):
    """Takes the place of the list of guards when `model` is next traced."""

    def __init__(self, model: nn.Module, user_code: UserCode) -> None:
        self._user_code = user_code
        self._on_one_size: list[tuple[Any, str]] = []  # Each with the user's line.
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
        if len(guard.expr.free_symbols) == 1:
            # Further out are the lines that call `export`.
            traced = itertools.takewhile(
                lambda each: each[0].f_globals.get("__name__") != "regraft._export",
                traceback.walk_stack(inspect.currentframe()),
            )
            self._on_one_size.append((guard.expr, self._user_code.line(traced)))

    def blame(self, size: int, step: int) -> str:
        """Where a symbol first had to be `size`, and not `step` more or less, as a clause."""
        others = {other for other in (size - step, size + step, 2 * size) if other > 1}
        possible: dict[Any, set[int]] = collections.defaultdict(lambda: {size, *others})
        for guard, line in self._on_one_size:
            (symbol,) = guard.free_symbols
            possible[symbol] = {
                n for n in possible[symbol] if holds(guard, {symbol: sympy.Integer(n)})
            }
            if possible[symbol] == {size}:
                return line
        return ""
