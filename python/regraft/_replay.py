"""Runs an export in Python, so that it can be compared with the model that it came from."""

import copy
from typing import Any

import torch
from torch import fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.fx._pytree import tree_flatten_spec
from torch.utils import _pytree as pytree

from regraft import _families, _requests, _tensors
from regraft._methods import Method
from regraft._placeholder import is_placeholder, module_path
from regraft._requests import Request
from regraft._tensors import Storages


class ReplayError(Exception):
    """The graph gave no answer."""


class Replay(fx.Interpreter):
    """One call of `program`'s graph, whatever its guards say.

    The sparse modules of `model`, a copy of the eager model, give what placeholders stand for.
    """

    def __init__(self, program: ExportedProgram, model: nn.Module, method: Method) -> None:
        super().__init__(program.graph_module, garbage_collect_values=False)
        self._program = program
        self._model = model
        self._method = method
        self._nodes = {node.name: node for node in program.graph.nodes}
        self._results: dict[str, Any] = {}  # Of the modules that have been called, by node.
        self.failed_an_assertion = False

    def answer(self, request: Request, written: Storages) -> Any:
        """The graph works on copies of the weights in `written`. Raises ReplayError."""
        weights = self._program.state_dict | self._program.constants
        kept = {id(storage): storage for storage in _tensors.storages(weights.values()) - written}
        given = iter(pytree.tree_leaves(_requests.arguments(self._method, _requests.copy(request))))
        try:
            inputs = [
                next(given)
                if spec.kind is InputKind.USER_INPUT
                else copy.deepcopy(weights[spec.target].detach(), kept)
                for spec in self._program.graph_signature.input_specs
            ]
            with torch.no_grad():
                results = self.run(*inputs, enable_io_processing=False)
            return pytree.tree_unflatten(results, self._program.call_spec.out_spec)
        except Exception as error:
            raise ReplayError from error

    def run_node(self, node: fx.Node) -> Any:
        if node.target is _families.ASSERTION:
            # It may be one that the runtime drops.
            self.failed_an_assertion |= not self.fetch_args_kwargs_from_env(node)[0][0]
            return None
        if not is_placeholder(node):
            return super().run_node(node)
        if node.name not in self._results:
            self._call_module_of(node)
        return self._results[node.name]

    def _call_module_of(self, placeholder: fx.Node) -> None:
        path = module_path(placeholder)
        call = next(
            entry.signature
            for entry in self._program.module_call_graph
            if entry.signature
            and entry.fqn.partition("@")[0] == path
            and any(result.name == placeholder.name for result in entry.signature.outputs)
        )
        operands = [
            given.value
            if isinstance(given, ConstantArgument)
            else self.env[self._nodes[given.name]]
            for given in call.inputs
        ]
        args, kwargs = pytree.tree_unflatten(operands, call.in_spec)
        results = _flattened(self._model.get_submodule(path)(*args, **kwargs), call.out_spec)
        self._results |= {spec.name: leaf for spec, leaf in zip(call.outputs, results, strict=True)}


def _flattened(result: Any, spec: pytree.TreeSpec) -> list[Any]:
    """TorchRec permutes a keyed tensor to fit a spec and logs a warning, even if it fits."""
    leaves, own = pytree.tree_flatten(result)
    return leaves if own == spec else tree_flatten_spec(result, spec)
