"""The extension module, and its failures as Regraft's exceptions."""

import contextlib
import re
from collections.abc import Iterator

import torch  # It must be first, since it loads the libtorch that the module calls.

from regraft._errors import Error, LimitError, ModelError, RequestError, RowError, StoreError
from regraft._version import VERSION

_INSTALL = (
    "pip install 'regraft-runtime @ git+URL#subdirectory=python/runtime' with the URL of Regraft's "
    "repository, or in a checkout run ./bazelw build //python/runtime:wheel and install that"
)

try:
    import regraft_runtime
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"running a model needs the wheel regraft-runtime; {_INSTALL}", name=error.name
    ) from None
if regraft_runtime.VERSION != VERSION:
    raise ImportError(
        f"regraft is {VERSION}, but regraft-runtime is {regraft_runtime.VERSION}; install both "
        f"from one commit: {_INSTALL}"
    )
if torch.__version__.partition("+")[0] != regraft_runtime.TORCH_VERSION:
    raise ImportError(
        f"regraft-runtime was built for torch {regraft_runtime.TORCH_VERSION}, but this is "
        f"{torch.__version__}; pip install torch=={regraft_runtime.TORCH_VERSION}"
    )

from regraft_runtime import _native as lib  # noqa: E402 Only now is it safe to load.

__all__ = ["lib", "raising", "translate", "with_keywords"]

_OPTION = re.compile(r"\b(?:Dense|Load|Pad|Save|Table|Valkey|Verify)Options::(\w+)")
_KEYWORDS = {  # Where they are not called as the library's fields are.
    "cache_bytes": "store_cache",
    "deadline": "store_deadline",
    "fp32_modules": "keep_fp32",
    "max_overlay_bytes": "max_overlay",
    "quantize_tables": "quantize",
    "weights_path": "weights",
}
_OF_STORE = {"UNAVAILABLE", "DEADLINE_EXCEEDED", "UNAUTHENTICATED"}
_OF_STORE_IN_A_CALL = {"NOT_FOUND", "DATA_LOSS", "PERMISSION_DENIED"}


def with_keywords(message: str) -> str:
    """Has `bad_ids`, in backticks, for LoadOptions::bad_ids."""
    return _OPTION.sub(lambda found: f"`{_KEYWORDS.get(found[1], found[1])}`", message)


def translate(failure: lib.Failure, usual: type[Error], place: str = "") -> Error:
    """`usual` is for the codes that say nothing more. `place` goes in front of the message."""
    code, message, row, column = failure.args
    kind = usual
    if row is not None:
        kind = RowError
    elif code == "RESOURCE_EXHAUSTED":
        kind = LimitError
    elif code in _OF_STORE or (usual is RequestError and code in _OF_STORE_IN_A_CALL):
        kind = StoreError
    elif usual is RequestError and code != "INVALID_ARGUMENT":
        kind = ModelError
    error = kind(place + with_keywords(message))
    error.code = code
    if isinstance(error, RowError) and row is not None:
        error.row, error.column = row, column
    return error


@contextlib.contextmanager
def raising(usual: type[Error], place: str = "") -> Iterator[None]:
    try:
        yield
    except lib.Failure as failure:
        raise translate(failure, usual, place) from None
