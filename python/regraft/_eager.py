"""Runs the user's model without changing it."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import nn
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from regraft import _models, _requests, _sparse, _tensors
from regraft._errors import ExportError
from regraft._methods import Method
from regraft._requests import Request
from regraft._tensors import Storages

Case = tuple[Request, Any]  # A request with the eager model's answer.


class EagerError(Exception):
    """The model's own code failed. The message is that failure's type and text."""


class Run(TorchDispatchMode):
    """One call of a copy of the model, which sees each operator before it runs.

    A subclass may prepare the copy, or compute some operators in another way.
    """

    supports_higher_order_operators = True

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.answer: Any = None
        self.written: Storages = set()
        self.read_only: Storages = set()  # A write to one of these fails, and changes nothing.
        self.changed: set[str] = set()  # The model's tensors, as `note_changes` has found them.
        self._before = {
            name: (tensor, _tensors.storages([tensor]), _tensors.location(tensor))
            for name, tensor in _tensors.held_by(model).items()
        }

    def note_changes(self) -> None:
        """Notes the tensors that have been written to, or now have other `.data`."""
        self.changed |= {
            name
            for name, (tensor, storages, location) in self._before.items()
            if storages & self.written or location != _tensors.location(tensor)
        }

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Eager `torch.cond` compiles its branches.

    def compute(self, operator: Any, args: Any, kwargs: Any) -> Any:
        return operator(*args, **kwargs)

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        written = _written(operator, args, kwargs or {})
        self.written |= written
        if written & self.read_only:
            raise RuntimeError("this table is shared with the model that is being exported")
        return self.compute(operator, args, kwargs or {})


_Run = TypeVar("_Run", bound=Run)


def by_name(operator: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """All the arguments of an operator's call, with the defaults that the dispatcher leaves out."""
    defaults = {p.name: p.default_value for p in operator._schema.arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | kwargs


def _written(operator: Any, args: Any, kwargs: Any) -> Storages:
    if not isinstance(operator, torch._ops.OpOverload) or not operator._schema.is_mutable:
        return set()
    if torch.Tag.inplace_view in operator.tags:
        return set()
    parameters = operator._schema.arguments
    given = by_name(operator, args, kwargs)
    targets = [given[p.name] for p in parameters if p.alias_info and p.alias_info.is_write]
    return _tensors.storages(pytree.tree_leaves(targets))


class Eager:
    """The user's model. Each call is made on a new copy, since the runtime keeps no state.

    Copies share the embedding tables, which may fill most of the memory. A call that is about to
    write to one is stopped, and starts again with that table copied as well.
    """

    def __init__(self, model: nn.Module, method: Method | None = None) -> None:
        self._model = model
        self.method = method or Method(model, "forward")
        self.sparse = _sparse.modules_of(model)
        self._tables = _models.table_storages(model, self.sparse)
        self._shared = set(self._tables)
        # The names of the tensors that calls have written to, or given other `.data`.
        self.changed: set[str] = set()

    def copy(self) -> nn.Module:
        return _models.light_copy(self._model, self.sparse, self._shared)

    def answer(self, request: Request) -> Any:
        return self.run(request, Run).answer

    def run(self, request: Request, start: Callable[[nn.Module], _Run]) -> _Run:
        """Raises EagerError if the model fails."""
        while True:
            run = start(self.copy())
            run.read_only = self._tables
            try:
                self._call(run, request)
            except Exception as error:
                if not run.written & self._tables:
                    raise EagerError(f"{type(error).__name__}: {error}") from error
            if not (stopped := run.written & self._tables):
                return run
            self._stop_sharing(stopped)

    def _call(self, run: Run, request: Request) -> None:
        args, kwargs = _requests.arguments(self.method, _requests.copy(request))
        with torch.no_grad(), run:
            run.answer = self.method.of(run.model)(*args, **kwargs)
        run.note_changes()
        self.changed |= run.changed

    def _stop_sharing(self, tables: Storages) -> None:
        if stuck := tables - self._shared:
            held = _tensors.held_by(self._model).items()
            name = next((name for name, t in held if _tensors.storages([t]) & stuck), "a table")
            raise ExportError(
                f"{self.method.name} writes to '{name}', which is quantized or is reached through "
                "a closure or a global, so that a copy of the model would change the original; "
                "write to the table before exporting, or reach it through self"
            )
        self._shared -= tables
