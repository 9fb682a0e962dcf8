"""The symbols that tracing gave to the sizes of a model's inputs."""

from typing import Any

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree
from torch.utils._sympy.printers import PythonPrinter

from regraft import _requests
from regraft._methods import Method
from regraft._requests import Request
from regraft._sizes import FreeSize


class Symbols:
    """`program` is the trace of `method` on `example`. Sizes are of the example's tensors."""

    def __init__(self, program: ExportedProgram, method: Method, example: Request) -> None:
        self._method = method
        leaves = self._leaves(example)
        self._index = {id(leaf): index for index, leaf in enumerate(leaves)}
        # In torch.fx's words. The weights come first.
        self._inputs = program.graph.find_nodes(op="placeholder")[-len(leaves) :]
        sizes = {
            (leaf, dim): size.node
            for leaf, node in enumerate(self._inputs)
            for dim, size in enumerate(getattr(node.meta["val"], "shape", ()))
            if not isinstance(size, int)
        }
        self._shape_env: Any = next((size.shape_env for size in sizes.values()), None)
        # Tracing's own symbols are positive, so `s != 0` would be true as soon as it was written.
        places = {size.expr: place for place, size in sizes.items() if size.expr.is_Symbol}
        self._sources = {
            symbol: sympy.Symbol(f"L['flat_args'][{leaf}].size()[{dim}]", integer=True)
            for symbol, (leaf, dim) in places.items()
        }
        self._places = {self._sources[symbol]: place for symbol, place in places.items()}
        self._sizes = {place: self.translate(size.expr) for place, size in sizes.items()}
        guards = (guard.expr for guard in self._shape_env.guards) if self._shape_env else ()
        translated = (self.translate(guard) for guard in guards if guard.is_Equality)
        self.equalities = [guard for guard in translated if guard.is_Equality]

    def translate(self, traced: Any) -> Any:
        """One of tracing's expressions, in the symbols that the other methods take and give."""
        return self._shape_env.replace(traced).xreplace(self._sources) if self._sources else traced

    def input(self, tensor: torch.Tensor) -> fx.Node:
        return self._inputs[self._index[id(tensor)]]

    def of(self, size: FreeSize) -> Any:
        return self._sizes[self._index[id(size.tensor)], size.dim]

    def is_fixed(self, free: FreeSize) -> bool:
        """A size that looks symbolic can still be pinned by a guard, such as `bags // 3 == 4`."""
        fake = self.input(free.tensor).meta["val"]
        size, shape_env = fake.size(free.dim), fake.fake_mode.shape_env
        example, step = free.tensor.size(free.dim), free.step
        if isinstance(size, int) or not size.node.expr.free_symbols:
            return True
        symbol = size.node.expr
        if not symbol.is_Symbol:  # It follows from other sizes, which are checked in their turn.
            return False
        guards = [shape_env.replace(guard.expr) for guard in shape_env.guards]
        own = [guard for guard in guards if guard.free_symbols == {symbol}]
        others = (example - step, example + step, 2 * example)
        return not any(all(guard.subs(symbol, other) for guard in own) for other in others)

    def fit(self, request: Request) -> bool:
        """Whether those of its sizes agree that the trace needs to."""
        leaves = self._leaves(request)
        sizes = (
            sympy.Eq(expr, leaves[leaf].size(dim)) for (leaf, dim), expr in self._sizes.items()
        )
        values = self._values(request)
        return all(holds(guard, values) for guard in (*sizes, *self.equalities))

    def holds(self, guard: Any, request: Request) -> bool:
        return holds(guard, self._values(request))

    def exact_code(self, guard: Any) -> str | None:
        """The guard as an archive holds it, marked so that the runtime does not relax it."""
        if not guard.free_symbols or not guard.free_symbols <= self._places.keys():
            return None
        return f"bool({PythonPrinter().doprint(guard)})"

    def _values(self, request: Request) -> dict[Any, Any]:
        leaves = self._leaves(request)
        return {
            symbol: sympy.Integer(leaves[leaf].size(dim))
            for symbol, (leaf, dim) in self._places.items()
        }

    def _leaves(self, request: Request) -> list[Any]:
        return pytree.tree_leaves(_requests.arguments(self._method, request))


def holds(guard: Any, values: dict[Any, Any]) -> bool:
    """As in the runtime, one that cannot be worked out does not fail."""
    try:
        return guard.xreplace(values) is not sympy.false
    except (ArithmeticError, AssertionError, TypeError, ValueError):
        return True
