"""Lets TorchRec's hash-based managed collision be traced.

When traced, FBGEMM's `zero_collision_hash` returns the very tensor that it was given. Any later
use of those ids would then become a use of the remapped ones.
"""

import functools
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode


class _HashesACopy(TorchFunctionMode):
    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if getattr(function, "overloadpacket", function) is torch.ops.fbgemm.zero_collision_hash:
            ids = args[0] if args else kwargs.pop("input")
            args = (ids.clone(), *args[1:])
        return function(*args, **kwargs)


def keep_raw_ids(module: nn.Module) -> None:
    """Makes such a module hash a copy of its ids, and leaves any other module alone."""
    if not hasattr(module, "_hash_zch_identities"):
        return
    remap = module.remap

    @functools.wraps(remap)
    def remap_a_copy(*args: Any, **kwargs: Any) -> Any:
        with _HashesACopy():
            return remap(*args, **kwargs)

    module.remap = remap_a_copy
