"""Tries an export in the runtime, where that is installed, before it replaces any file."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from regraft._errors import Error, ExportError
from regraft._runtime.model import Model


def has_runtime() -> bool:
    return find_spec("regraft_runtime") is not None


def check_operators(lacking: Sequence[str], strictly: bool) -> None:
    """Loading would not tell, since this process has the operators that a server lacks."""
    if not lacking:
        return
    cause = (
        f"Regraft lacks these operators, and will not load the archive: {', '.join(lacking)}; "
        "export the model without them, or link in a C++ library that registers your own with "
        "libtorch"
    )
    if strictly:
        raise ExportError(f"{cause}, and pass check=False")
    warnings.warn(cause, stacklevel=3)


def check_serves(archive: Path, tables: Path | None) -> None:
    """Raises ExportError unless it loads and gives its stored answers."""
    try:
        Model(archive, weights=tables)._replay()
    except ImportError as error:
        warnings.warn(f"the export was not tried in the runtime: {error}", stacklevel=4)
    except Error as error:
        cause = str(error).removeprefix(f"{archive.absolute()}: ")
        raise ExportError(
            f"Regraft would not serve this export: {cause}. To save it all the same, pass "
            "check=False"
        ) from error
