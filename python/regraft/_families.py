"""The ATen operators that the exporter treats specially. No other file here names one."""

import torch

_ATEN = torch.ops.aten

ASSERTION = _ATEN._assert_scalar.default
REMAINDER = _ATEN.remainder.Scalar
SIZE = _ATEN.sym_size.int

BAGS = (
    _ATEN._embedding_bag.default,
    _ATEN._embedding_bag_forward_only.default,
    _ATEN.embedding_bag.padding_idx,  # What inference mode shows instead.
)

PRODUCTS = {
    getattr(_ATEN, name).default
    for name in ("addmm", "addmv", "baddbmm", "bmm", "convolution", "linear", "matmul", "mm", "mv")
}

_TRUSTING = ("fbgemm.", "quantized.", "regraft.", "embedding_bag", "segment_reduce")

_FORBIDDEN = """
    _indices _jagged_to_padded_dense_forward _nested_tensor_size _nested_tensor_storage_offsets
    _nested_tensor_strides _padded_dense_to_jagged_forward _print _reshape_alias_copy ccol_indices
    col_indices crow_indices from_file indices row_indices save
"""


def trusts_offsets(operator: object) -> bool:
    """Whether it reads wherever offsets and lengths point, so that wrong ones may crash it."""
    return any(name in str(operator) for name in _TRUSTING)


def takes_as_ids(call: torch.fx.Node, value: torch.fx.Node) -> bool:
    """Whether `value` is the ids of a call that pools bags, and not also its offsets."""
    is_bag = call.target in (*BAGS, _ATEN.embedding_bag.default)
    return is_bag and [argument is value for argument in call.args[1:3]] == [True, False]


def is_forbidden(space: str, base: str) -> bool:
    """Whether the runtime refuses every overload of the operator `base` of that namespace."""
    is_raw = base.startswith("_nested_view_from_") or ("sparse_" in base and "_tensor" in base)
    return space == "aten" and (is_raw or base in _FORBIDDEN.split())
