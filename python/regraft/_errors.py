class Error(Exception):
    """The base of Regraft's exceptions. A message names the cause and the cure."""

    code: str | None = None  # The C++ library's, such as "INVALID_ARGUMENT", if the error is its.


class ExportError(Error):
    """The model cannot be exported as it was given."""


class ModelError(Error):
    """The model cannot be loaded, saved or used in this way."""


class RequestError(Error, ValueError):
    """The arguments or the table do not suit the model."""


class RowError(RequestError):
    """One row of a table cannot be scored."""

    file: str | None = None
    row: int = 0  # Counted from 0, in its file if it has one.
    column: str | None = None  # Unless no one column is at fault.


class LimitError(Error):
    """The model or the request is past a limit, such as that on memory."""


class StoreError(Error):
    """The store of the published tables is down, slow or damaged."""


class VerifyError(Error):
    """The model's file is damaged, or it does not give the answers that were stored with it."""


class MissingModelError(ModelError, FileNotFoundError):
    """Either kind of handler expects a file that is not there."""


class UnsupportedError(Exception):
    """No native module computes what this one does. The message completes "because"."""
