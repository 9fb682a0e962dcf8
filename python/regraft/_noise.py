"""Drops the messages of torch that are about its own code, and that no user could act on."""

import contextlib
import logging
import warnings
from collections.abc import Iterator

_RNN_WEIGHTS = r"\S+\._flat_weights\[\d+\]"

# By how they start.
_WARNINGS = (
    # Every recurrent layer keeps such a list. A message that has other names too is shown.
    rf"The tensor attributes? {_RNN_WEIGHTS}(, {_RNN_WEIGHTS})* (was|were) assigned during export",
    "The PyTorch API of nested tensors is in prototype stage",  # In nn.TransformerEncoder.
    "No complete tensor found in the group",  # Of a weight that is a view. It is safe on the CPU.
)
_LOGS = {
    "torch._export.serde.serialize": "Unsure how to serialize the given empty list",  # In a loop.
    "torch.fx._symbolic_trace": "is_fx_tracing will return true for both",  # TorchRec calls it.
    "torch.fx.experimental.symbolic_shapes": "Unable to find user code",  # The export finds it.
}


@contextlib.contextmanager
def dropped() -> Iterator[None]:
    def is_wanted(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith(_LOGS[record.name])

    with warnings.catch_warnings(), contextlib.ExitStack() as stack:
        for start in _WARNINGS:
            warnings.filterwarnings("ignore", start, UserWarning)
        for logger in map(logging.getLogger, _LOGS):
            logger.addFilter(is_wanted)
            stack.callback(logger.removeFilter, is_wanted)
        yield
