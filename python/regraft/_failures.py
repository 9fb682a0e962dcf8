"""Puts a failure inside the model or `torch.export` in few words. The cause has the rest."""

import re

from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from regraft._user_code import UserCode

_PLACE = re.compile(r'\.py(:|", line )\d')


def gist(error: Exception) -> str:
    """Its first paragraph, with any that it leads into, but for the lines that name places."""
    opening = re.split(r"(?<=[^:\s])\s*\n\s*\n", str(error).strip(), maxsplit=1)[0]
    first, *others = opening.splitlines() or [type(error).__name__]
    kept = [first, *(line for line in others if not _PLACE.search(line))]
    return " ".join(" ".join(kept).split()).rstrip(".")


def of_tracing(error: Exception, user_code: UserCode) -> str:
    line = user_code.line_of(error)
    message = f"torch.export cannot trace the model{line}: {gist(error)}"
    if isinstance(error, GuardOnDataDependentSymNode):
        return (
            f"{message}. Python code depends on a tensor's values there. Keep them in tensors, as "
            "with torch.where or torch.cond, or state what holds of a size with torch._check"
        )
    if line:
        return f"{message}. Write that with torch's operators, or do it outside the model"
    return message
