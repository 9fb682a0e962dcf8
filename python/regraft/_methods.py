"""The method of the model that is exported, which `torch.export` must take for `forward`."""

import contextlib
import inspect
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from regraft._errors import ExportError

# What a call of a module runs, apart from the methods of its class.
_CALL_STATE = ("forward", "_forward_hooks", "_forward_pre_hooks")


class Method:
    """`name` is an attribute of `model`, or a dotted path to one. It may be a submodule."""

    def __init__(self, model: nn.Module, name: str) -> None:
        cure = "give the name of one of its methods or submodules"
        if not isinstance(name, str):
            raise ExportError(f"`method` is a {type(name).__name__}; {cure}, as a str")
        self.name = name
        self.is_forward = name == "forward"
        try:
            found = self.of(model)
        except AttributeError:
            known = ", ".join(f"'{each}'" for each in _candidates(model))
            raise ExportError(
                f"the {type(model).__name__} has no method '{name}'; {cure}"
                + (known and f", such as {known}")
            ) from None
        if not callable(found):
            kind = type(found).__name__
            raise ExportError(f"the model's '{name}' is a {kind}, which cannot be called; {cure}")
        owner, _, attribute = name.rpartition(".")
        own = getattr(operator.attrgetter(owner)(model) if owner else model, "__dict__", {})
        if not self.is_forward and inspect.isfunction(own.get(attribute)):
            raise ExportError(
                f"the model's '{name}' is a function that was assigned to it, so it would run the "
                "model itself and not the copy that is exported; make it a method of the class"
            )
        # What declares the parameters.
        self.function = found.forward if isinstance(found, nn.Module) else found
        try:
            self.signature = inspect.signature(self.function)
        except ValueError:
            raise ExportError(
                f"the model's '{name}' does not declare its parameters; call it from a method "
                "that does, and export that"
            ) from None

    def of(self, model: nn.Module) -> Callable[..., Any]:
        """What a user would call, on the model or a copy of it."""
        return model if self.is_forward else operator.attrgetter(self.name)(model)

    def as_forward(self, model: nn.Module) -> nn.Module:
        """A module whose call is the method's. It takes over the state of `model`, a copy.

        While the method runs, the model has its own `forward` and hooks again.
        """
        if self.is_forward:
            return model
        kind, state = type(model), vars(model)
        own = {name: state.pop(name) for name in _CALL_STATE if name in state}
        state |= {name: type(own[name])() for name in own.keys() - {"forward"}}
        is_inside = False

        def call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            return (kind if is_inside else nn.Module).__call__(module, *args, **kwargs)

        # `module` may be tracing's proxy of the model, which knows the paths of tied modules.
        def forward(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            nonlocal is_inside
            is_inside = True
            with _swapped(state, {"forward": types.MethodType(kind.forward, module)} | own):
                try:
                    return self.of(module)(*args, **kwargs)
                finally:
                    is_inside = False

        receiver = inspect.Parameter("_module", inspect.Parameter.POSITIONAL_ONLY)
        forward.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [receiver, *self.signature.parameters.values()]
        )
        members = {"__call__": call, "forward": forward, "__module__": __name__}
        subclass = types.new_class(
            kind.__name__, (_Unannounced, kind), exec_body=lambda body: body.update(members)
        )
        heir: nn.Module = object.__new__(subclass)
        object.__setattr__(heir, "__dict__", state)
        return heir


class _Unannounced(nn.Module):
    """A first base, which keeps a subclass from the registries of the model's class."""

    def __init_subclass__(cls) -> None:
        return


@contextlib.contextmanager
def _swapped(state: dict[str, Any], entries: dict[str, Any]) -> Iterator[None]:
    before = {name: state[name] for name in entries if name in state}
    state |= entries
    try:
        yield
    finally:
        for name in entries:
            del state[name]
        state |= before


def _candidates(model: nn.Module) -> list[str]:
    """The public methods that are not `nn.Module`'s."""
    names = (name for name in dir(type(model)) if not name.startswith("_"))
    added = (name for name in names if not hasattr(nn.Module, name))
    return [name for name in added if inspect.isfunction(getattr(type(model), name, None))]
