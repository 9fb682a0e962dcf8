"""The version and the labels that an archive carries for its readers."""

import json
from collections.abc import Mapping

from regraft._errors import ExportError

_MOST_BYTES = 65_536  # They travel in every answer to a request for metadata.


def extra_files(version: str | int | None, labels: Mapping[str, str] | None) -> dict[str, str]:
    """The file that holds them, by its name, or none if neither is given."""
    fields: dict[str, object] = {}
    size = 0
    if version is not None:
        fields["version"] = text = _version_text(version)
        size += _size(text, "`version`")
    if labels is not None:
        if not isinstance(labels, Mapping):
            raise ExportError(f"`labels` is a {type(labels).__name__}; give a dict of str by name")
        fields["labels"] = named = dict(labels)
        for name, value in named.items():
            if not isinstance(name, str) or not name:
                raise ExportError(f"a label's name is {name!r}; give a str that is not empty")
            size += _size(name, "a label's name") + _size(value, f"the label {name!r}")
    if size > _MOST_BYTES:
        raise ExportError(
            f"`version` and `labels` have {size:,} bytes of UTF-8, and may have {_MOST_BYTES:,}; "
            "keep long text elsewhere, and label the model with its address"
        )
    return {"regraft_labels.json": json.dumps(fields, ensure_ascii=False)} if fields else {}


def _version_text(version: object) -> str:
    if isinstance(version, str):
        return version
    if isinstance(version, bool) or not isinstance(version, int):
        raise ExportError(f"`version` is a {type(version).__name__}; give a str or an int")
    try:
        return str(int(version))
    except ValueError:  # Python's own limit on digits.
        raise ExportError("`version` has too many digits; give a shorter one") from None


def _size(text: object, what: str) -> int:
    if not isinstance(text, str):
        raise ExportError(f"{what} is a {type(text).__name__}; give a str")
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        raise ExportError(
            f"{what} has a lone surrogate at index {error.start}, and so is not Unicode text; "
            "decode it with the right encoding, or with errors='replace'"
        ) from None
