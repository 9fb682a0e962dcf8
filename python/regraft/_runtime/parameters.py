"""Matches a call's arguments to an export's inputs, as Python would match them to `forward`'s."""

import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from regraft._errors import RequestError


def describe(forward: Callable[..., Any], exported: Sequence[str]) -> dict[str, Any]:
    """What an export does not record of `forward`, for `regraft.export` to store as JSON."""
    positional, defaults = [], {}
    for name, parameter in inspect.signature(forward).parameters.items():
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += [key for key in exported if key.removeprefix(f"{name}_").isdigit()]
        elif parameter.kind < parameter.KEYWORD_ONLY:
            positional.append(name)
        default = parameter.default
        if isinstance(default, int | str | None) or (
            isinstance(default, float) and math.isfinite(default)
        ):
            defaults[name] = default
    return {"positional": positional, "defaults": defaults}


class Parameters:
    def __init__(self, inputs: Sequence[str], keyword_inputs: int, described: str) -> None:
        """Without `described`, only the inputs that were exported by position have one."""
        self._inputs = list(inputs)
        usual = {"positional": inputs[: len(inputs) - keyword_inputs], "defaults": {}}
        facts: Any = json.loads(described) if described else usual
        self._positional = list(facts["positional"])
        defaults = dict(facts["defaults"])
        self._filled = {name: defaults[name] for name in defaults if name in inputs}
        self._left_out = {name: defaults[name] for name in defaults if name not in inputs}

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """The inputs by name. The library tells of any that is missing or unknown."""
        if len(args) > len(self._positional):
            raise self._too_many(len(args))
        given = dict(zip(self._positional, args, strict=False))
        if twice := kwargs and given.keys() & kwargs.keys():
            raise RequestError(f"'{min(twice)}' is given twice")
        given |= kwargs
        for name, default in self._left_out.items():
            value = given.pop(name, default)
            if not isinstance(value, int | float | str | None) or value != default:
                raise RequestError(
                    f"'{name}' was left at {default!r} when the model was exported; leave it so, "
                    "or export with an example that has it"
                )
        for name, default in self._filled.items():
            given.setdefault(name, default)
        return given

    def _too_many(self, count: int) -> RequestError:
        keywords = ", ".join(name for name in self._inputs if name not in self._positional)
        if keywords:
            return RequestError(
                f"got {count} arguments by position, but the export has {len(self._positional)}; "
                f"give {keywords} by keyword, as it was exported"
            )
        names = ", ".join(self._positional)
        return RequestError(f"got {count} arguments, but the model takes only {names}")
