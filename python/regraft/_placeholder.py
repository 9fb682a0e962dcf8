"""The placeholder: the operator that is traced in place of an encapsulated module.

Importing `regraft` registers it, so that `torch.export.load` can read an archive that has one.
"""

import operator

import torch

from regraft import _families


@torch.library.custom_op("regraft::placeholder", mutates_args=())
def placeholder(
    operands: list[torch.Tensor],
    like: torch.Tensor | None,
    factors: list[int],
    other_sizes: list[int],
    dtype: torch.dtype,
) -> torch.Tensor:
    raise RuntimeError("an encapsulated module can only be exported; decapsulate it to run it")


@placeholder.register_fake
def _(
    operands: list[torch.Tensor],
    like: torch.Tensor | None,
    factors: list[int],
    other_sizes: list[int],
    dtype: torch.dtype,
) -> torch.Tensor:
    over, times, plus = factors
    if like is None:
        size = torch.library.get_ctx().new_dynamic_size()
    else:
        size = like.size(0) // over * times + plus
    return operands[0].new_empty([size, *other_sizes], dtype=dtype)


def is_placeholder(node: torch.fx.Node) -> bool:
    return node.target is torch.ops.regraft.placeholder.default


def module_path(node: torch.fx.Node) -> str:
    """The path of the innermost module in whose call a placeholder was traced."""
    path, _ = next(reversed(node.meta["nn_module_stack"].values()))
    return path


def drop_size_assertions(graph: torch.fx.Graph) -> None:
    """Drops `result.size(0) >= 0`, which tracing asserts of every size that depends on data.

    That always holds, yet it would keep alive a module whose results nothing else reads.
    """
    for size in graph.find_nodes(op="call_function", target=_families.SIZE):
        if not is_placeholder(size.args[0]):
            continue
        for test in list(size.users):
            is_asserted = [user.target for user in test.users] == [_families.ASSERTION]
            if is_asserted and test.target is operator.ge and test.args == (size, 0):
                graph.erase_node(*test.users)
                graph.erase_node(test)
        if not size.users:
            graph.erase_node(size)
