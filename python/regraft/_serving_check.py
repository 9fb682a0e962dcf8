"""Tries an export in the runtime, where that is installed, before it replaces any file."""

import warnings
from importlib.util import find_spec
from pathlib import Path

from regraft._errors import Error, ExportError
from regraft._runtime.model import Model


def check_serves(archive: Path, tables: Path | None) -> None:
    """Raises ExportError unless it loads and gives its stored answers."""
    if not find_spec("regraft_runtime"):
        return
    try:
        Model(archive, weights=tables)._replay()
    except ImportError as error:
        warnings.warn(f"the export was not tried in the runtime: {error}", stacklevel=4)
    except Error as error:
        cause = str(error).removeprefix(f"{archive.absolute()}: ")
        raise ExportError(
            f"Regraft would not serve this export: {cause}. To save it all the same, pass check=False"
        ) from error
