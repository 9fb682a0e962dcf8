"""Finds the user's own line in a stack that also has those of libraries."""

import functools
import inspect
import linecache
import sys
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

from torch import nn

# Wherever they are, which may be a checkout.
LIBRARIES = ("fbgemm_gpu", "regraft", "torch", "torchrec")

Stack = Iterable[tuple[FrameType, int]]  # Frames with their lines, the innermost first.


def package_of(frame: FrameType) -> str:
    """The top-level package or module. Generated code has none."""
    return _top(frame.f_globals.get("__name__"))


class UserCode:
    """All code that is not installed, or else that of the packages which define the model."""

    def __init__(self, model: nn.Module, method: str) -> None:
        self._packages = {*_defining(model), *_defining_method(model, method)}

    def line(self, stack: Stack) -> str:
        """The innermost, as a clause such as ", in `x / len(x)` (model.py:7)". May be empty."""
        frames = [each for each in stack if package_of(each[0]) not in ("", *LIBRARIES)]
        found = [each for each in frames if not _is_installed(each[0])]
        found += [each for each in frames if package_of(each[0]) in self._packages]
        if not found:
            return ""
        frame, number = found[0]
        file = frame.f_code.co_filename
        source = linecache.getline(file, number, frame.f_globals).strip()
        return f", in `{source}` ({file}:{number})" if source else f", at {file}:{number}"

    def line_of(self, error: BaseException | None) -> str:
        """Where `error` arose, or else what caused it."""
        while error is not None:
            if line := self.line(reversed(list(traceback.walk_tb(error.__traceback__)))):
                return line
            error = error.__cause__
        return ""


def _top(module: object) -> str:
    return module.partition(".")[0] if isinstance(module, str) else ""


def _defining(module: nn.Module) -> Iterator[str]:
    """The package of its class. A container such as `nn.Sequential` is what it holds."""
    package = _top(type(module).__module__)
    if package not in LIBRARIES:
        yield package
    else:
        for child in module.children():
            yield from _defining(child)


def _defining_method(model: nn.Module, name: str) -> Iterator[str]:
    """The package of the class that has it. The function's own may be a decorator's."""
    owner, path = model, name.split(".")
    while path and isinstance(getattr(owner, path[0]), nn.Module):
        owner = getattr(owner, path.pop(0))
    attribute = path[0] if path else "forward"
    classes = [kind for kind in type(owner).__mro__ if attribute in vars(kind)]
    return (_top(kind.__module__) for kind in classes[:1])


def _is_installed(frame: FrameType) -> bool:
    package = package_of(frame)
    if package == "__main__":
        return False
    file = frame.f_globals.get("__file__") or frame.f_code.co_filename
    return _is_standard(package, file) or _is_beside_wheels(package, file)


def _is_standard(package: str, file: str) -> bool:
    is_there = file.startswith("<frozen") or Path(file).is_relative_to(
        Path(inspect.__file__).parent
    )
    return package in sys.stdlib_module_names and is_there


@functools.cache
def _is_beside_wheels(package: str, file: str) -> bool:
    """Whether it is in site-packages, or in another folder that pip has installed into."""
    path = Path(file)
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    home = next((folder for folder in path.parents if folder.name == package), path).parent
    return any(home.glob("*.dist-info"))
