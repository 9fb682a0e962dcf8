"""Tries an export in the runtime, where that is installed, before it replaces any file."""

import math
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import torch

from regraft._errors import Error, ExportError, VerifyError
from regraft._runtime.model import Model

_ROUNDING = 2e-2  # The most that it is taken to explain, as in a model of bfloat16.
_CURE = "To save the export all the same, pass check=False"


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
    """Raises ExportError unless it loads and gives its stored answers, rounding apart."""
    try:
        model = Model(archive, weights=tables)
        with torch.random.fork_rng(devices=[]):
            state = torch.get_rng_state()
            if _agrees(model):
                return
            difference = model._replay(math.inf, 0)
            if not torch.equal(state, torch.get_rng_state()):
                return  # A random model's answers cannot be compared.
    except ImportError as error:
        warnings.warn(f"the export was not tried in the runtime: {error}", stacklevel=4)
        return
    except Error as error:
        cause = str(error).removeprefix(f"{archive.absolute()}: ").partition("; the tables that")[0]
        raise ExportError(f"Regraft would not serve this export: {cause}. {_CURE}") from error
    off = f"Regraft's answers differ from the eager model's (floats by up to {difference:.3g})"
    if not _agrees(model, tolerance=_ROUNDING, min_overlap=0.5):
        raise ExportError(
            f"{off}. Tracing may have taken another path than eager; for nn.TransformerEncoder "
            f"with a padding mask, call torch.backends.mha.set_fastpath_enabled(False). {_CURE}"
        )
    warnings.warn(
        f"{off}, which may be rounding or tied scores; `verify` will need a tolerance or a least "
        "overlap",
        stacklevel=4,
    )


def _agrees(model: Model, **bounds: float) -> bool:
    try:
        model._replay(**bounds)
    except VerifyError:
        return False
    return True
