"""Turns an argument into a tensor or an array whose memory the extension module can share."""

from typing import Any

import numpy as np
import torch

_PLAIN_DISPATCH = torch.Tensor.__torch_dispatch__


def described(value: object) -> str:
    return f"a {type(value).__name__}"


def as_tensor(value: Any) -> Any:
    """None stays None. It raises a TypeError or a ValueError."""
    if isinstance(value, torch.Tensor):
        is_plain = (
            value.layout is torch.strided and type(value).__torch_dispatch__ is _PLAIN_DISPATCH
        )
        if not (is_plain and value.is_cpu):
            raise TypeError(
                f"give an ordinary tensor on the CPU, not {described(value)} "
                f"({value.layout}, {value.device})"
            )
        # DLPack does not know that it is lazily negated.
        return value.resolve_neg().resolve_conj() if value.is_neg() or value.is_conj() else value
    if value is None:
        return None
    if np.ma.is_masked(value):
        raise ValueError("some values are masked; fill them in")
    try:
        array = np.asarray(value)
    except RuntimeError as error:  # From tensors in a list.
        raise ValueError(f"{error}; or stack the tensors") from None
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"expected a tensor or an array of numbers, got {described(value)} of {array.dtype}"
        )
    if array.size == 0 and not isinstance(value, np.ndarray):
        return array.astype(np.int64)  # Which, unlike NumPy's choice, can become any dtype.
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def as_copy(value: Any) -> Any:
    """Kernels trust offsets once they are checked, and another thread could change the caller's."""
    tensor = as_tensor(value)
    if isinstance(tensor, torch.Tensor):
        return tensor.clone()
    return None if tensor is None else tensor.copy()
