"""Which operators the runtime can call. A test holds these lists against the `regraft` command."""

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from regraft import _families
from regraft._placeholder import is_placeholder

_PYTHON = {
    "_operator": """abs add and_ eq floordiv ge gt le lshift lt mod mul ne neg or_ pos pow rshift
        sub truediv xor""",
    "math": "ceil floor trunc",
    "builtins": "round",
    "torch": "_sym_sqrt sym_float sym_int sym_ite sym_max sym_min sym_not",
    "higher_order": """cond invoke_subgraph map_impl scan while_loop wrap_with_autocast
        wrap_with_set_grad_enabled""",
}

_FBGEMM = """
    asynchronous_complete_cumsum asynchronous_exclusive_cumsum asynchronous_inclusive_cumsum
    batch_index_select_dim0 batch_index_select_dim0_forward_cpu_impl batch_index_select_dim0_tensor
    batch_index_select_dim0_tensor_forward_cpu_impl batched_dense_vec_jagged_2d_mul
    batched_dense_vec_jagged_2d_mul_forward bounds_check_indices dense_to_jagged
    dense_to_jagged_forward expand_into_jagged_permute group_index_select_dim0
    int_nbit_split_embedding_codegen_lookup_function jagged_1d_to_dense jagged_2d_to_dense
    jagged_dense_bmm jagged_dense_bmm_forward jagged_dense_dense_elementwise_add_jagged_output
    jagged_dense_dense_elementwise_add_jagged_output_forward jagged_dense_elementwise_add
    jagged_dense_elementwise_add_jagged_output jagged_dense_elementwise_mul
    jagged_dense_elementwise_mul_forward jagged_index_select jagged_index_select_2d_forward
    jagged_index_select_2d_forward_v2 jagged_jagged_bmm jagged_jagged_bmm_forward jagged_softmax
    jagged_softmax_forward jagged_to_padded_dense jagged_to_padded_dense_forward
    keyed_jagged_index_select_dim1 kt_regroup_arguments lengths_range offsets_range pack_segments
    pack_segments_v2 permute_1D_sparse_data permute_2D_sparse_data permute_2D_sparse_data_input1D
    permute_multi_embedding permute_multi_embedding_function permute_pooled_embs
    permute_pooled_embs_auto_grad regroup_keyed_tensor segment_sum_csr zero_collision_hash
"""

# The namespaces that libtorch defines itself, apart from those that a model may not call.
_LIBTORCH = "_quantized aten mkl mkldnn mkldnn_prepacked onednn quantization quantized sparse"

_HIGHER_ORDER = "higher_order"
# Loading calls the operator inside these, which is the argument at this position.
_WRAPPERS = {f"{_HIGHER_ORDER}.with_effects": 1, f"{_HIGHER_ORDER}.auto_functionalized_v2": 0}
# By name, since fbgemm_gpu may not be there.
QUANTIZED_LOOKUP = "fbgemm.int_nbit_split_embedding_codegen_lookup_function.default"


def is_supported(name: str) -> bool:
    """`name` is as in an archive, less `torch.ops.`: "quantized.add.Scalar" or "math.floor"."""
    space, _, rest = name.partition(".")
    if space in _PYTHON:
        return rest in _PYTHON[space].split()
    base, _, overload = rest.partition(".")
    if space == "fbgemm":
        return base in _FBGEMM.split() and overload == "default"
    if _families.is_forbidden(space, base):
        return False
    # This leaves out the overloads that only TorchScript has.
    qualified = f"{space}::{rest.removesuffix('.default')}"
    return space in _LIBTORCH.split() and torch._C._dispatch_has_kernel(qualified)


def lacking(module: GraphModule) -> list[str]:
    """The operators for which loading would fail, in the graph and its subgraphs."""
    return sorted({name for name in _called(module) if not is_supported(name)})


def _called(module: GraphModule) -> Iterator[str]:
    """Leaves out what loading removes or replaces, which includes calls that nothing needs."""
    needed: set[Node] = set()
    for node in reversed(module.graph.nodes):
        if not (node.op == "output" or _has_effect(node) or needed.intersection(node.users)):
            continue
        needed.add(node)
        if node.op == "get_attr":
            if isinstance(subgraph := operator.attrgetter(node.target)(module), GraphModule):
                yield from _called(subgraph)
        elif node.op == "call_function" and not _is_removed(node):
            name = _name(node.target)
            yield _name(node.args[_WRAPPERS[name]]) if name in _WRAPPERS else name


def _name(target: Any) -> str:
    if isinstance(target, torch._ops.OpOverload):
        return str(target)
    is_higher_order = isinstance(target, torch._ops.HigherOrderOperator)
    return f"{_HIGHER_ORDER if is_higher_order else target.__module__}.{target.__name__}"


def _has_effect(node: Node) -> bool:
    """Loading keeps calls that give nothing, and those that it knows to write."""
    if node.op != "call_function" or node.target is operator.getitem:
        return False
    if not isinstance(node.target, torch._ops.OpOverload):
        return not pytree.tree_any(lambda result: result is not None, node.meta.get("val"))
    schema = node.target._schema
    return not schema.returns or (schema.is_mutable and is_supported(_name(node.target)))


def _is_removed(node: Node) -> bool:
    name = _name(node.target)
    if name == f"{_HIGHER_ORDER}.call_torchbind":  # A quantized lookup's hint to a GPU's cache.
        lookups = (str(user.target) == QUANTIZED_LOOKUP for user in node.users)
        return node.args[1] == "pop" and all(lookups)
    is_marker = name == f"{_HIGHER_ORDER}._export_tracepoint"
    return is_marker or is_placeholder(node) or node.target is operator.getitem
