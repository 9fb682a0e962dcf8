"""Measures how far answers move when half-precision tables are pooled as the runtime pools them.

Eager PyTorch rounds a bag's sum to the table's type, and a mean once more. The runtime pools in
float32. A native collection gives that result as it is, and any other lookup rounds it once.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from regraft import _families, _tensors
from regraft._eager import Case, Eager, EagerError, Run, by_name
from regraft._operators import QUANTIZED_LOOKUP
from regraft._sparse import SparseModules
from regraft._tensors import HALF_DTYPES

# The values of the quantized lookup's `output_dtype`, which are those of FBGEMM's `SparseType`.
_FLOAT32_OUTPUT = 0
_HALF_OUTPUTS = {1: torch.float16, 5: torch.bfloat16}


def error(eager: Eager, cases: Sequence[Case], native: list[str]) -> float | None:
    """The largest `|difference| / (1 + |answer|)`, or None if nothing is pooled in half precision.

    `native` are the paths of the native modules.
    """
    errors = []
    for request, answer in cases:
        try:
            run = eager.run(
                request, functools.partial(_InFloat32, sparse=eager.sparse, native=native)
            )
        except EagerError:  # The model rejects its own slightly changed numbers, or is random.
            continue
        if not run.found_half:
            return None
        pairs = zip(_tensors.contents(run.answer)[1], _tensors.contents(answer)[1], strict=False)
        errors += [_finite_distance(got, want) for got, want in pairs]
    return max(errors, default=None)


def _finite_distance(got: torch.Tensor, want: torch.Tensor) -> float:
    """Leaves out what no tolerance could excuse."""
    if not want.is_floating_point() or got.shape != want.shape:
        return 0.0
    finite = got.isfinite() & want.isfinite()
    return _tensors.distance(got[finite], want[finite], 1)


class _InFloat32(Run):
    def __init__(self, model: nn.Module, sparse: SparseModules, native: list[str]) -> None:
        super().__init__(model)
        sparse.unfuse(model)
        self.found_half = False
        self._unrounded: torch.Tensor | None = None
        for module in {model.get_submodule(path) for path in native}:
            for bag in sparse.pooling_tables(module):
                bag.register_forward_hook(self._undo_rounding)

    def _undo_rounding(self, bag: nn.Module, args: Any, pooled: torch.Tensor) -> Any:
        return self._unrounded if pooled.dtype in HALF_DTYPES else pooled

    def compute(self, operator: Any, args: Any, kwargs: Any) -> Any:
        if operator in _families.BAGS:
            named = by_name(operator, args, kwargs)
            # The runtime leaves a bag with a padding index to libtorch.
            if named["weight"].dtype in HALF_DTYPES and named["padding_idx"] in (None, -1):
                return self._pool(operator, named)
        elif str(operator) == QUANTIZED_LOOKUP:
            named = by_name(operator, args, kwargs)
            if dtype := _HALF_OUTPUTS.get(named["output_dtype"]):
                self.found_half = True
                return operator(**named | {"output_dtype": _FLOAT32_OUTPUT}).to(dtype)
        return operator(*args, **kwargs)

    def _pool(self, operator: Any, named: dict[str, Any]) -> Any:
        """Widens only the rows that are read."""
        self.found_half = True
        table, ids, weights = named["weight"], named["indices"], named["per_sample_weights"]
        rows, positions = ids.unique(return_inverse=True)
        widened = {
            "weight": table[rows].float(),
            "indices": positions.to(ids.dtype),
            "per_sample_weights": None if weights is None else weights.float(),
        }
        pooled, *others = operator(**named | widened)
        self._unrounded = pooled
        return pooled.to(table.dtype), *others
