class ExportError(Exception):
    """The model cannot be exported as it was given. The message names the cause and the cure."""


class UnsupportedError(Exception):
    """No native module computes what this one does. The message completes "because"."""
