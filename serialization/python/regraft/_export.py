"""From an eager model to an archive."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from regraft import _files, _json, _models, _requests, _sizes
from regraft._errors import ExportError
from regraft._guard_log import GuardLog
from regraft._placeholders import drop_size_assertions, is_placeholder
from regraft._requests import Inputs, Request
from regraft._serializer import encapsulate


def export(
    model: nn.Module,
    example_inputs: Inputs,
    path: str | os.PathLike[str],
    *,
    more_inputs: Sequence[Inputs] | None = None,
    fixed_batch: bool = False,
    tables: str | os.PathLike[str] | None = None,
) -> None:
    """Saves the model, as it behaves in eval mode, as a `.pt2` archive that Regraft can serve.

    The model and the inputs are left unchanged. The archive holds the inputs and the eager model's
    answers to them, for `regraft verify`.

    Args:
        model: An unsharded model on the CPU.
        example_inputs: `forward`'s arguments, as a tuple or by name, with at least two samples.
        path: The archive, which is replaced atomically.
        more_inputs: Other requests to store. A tensor's size in which they differ from the example
            is left free. By default, the example's first sample and first half are stored.
        fixed_batch: Whether the export is for the example's batch size alone.
        tables: A safetensors file for the embedding tables, which the archive then leaves out.

    Raises:
        ExportError: No file has been changed.
    """
    archive, tables_path = Path(path), None if tables is None else Path(tables)
    _files.check_targets(archive, tables_path)
    _models.check(model)
    example = _requests.bind(model, example_inputs)
    others = [_requests.bind(model, inputs) for inputs in more_inputs or ()]
    traced = _sizes.with_enough_ids(example)
    sizes = _sizes.free_sizes(traced, others, fixed_batch)

    cases = [(request, _answer(model, request)) for request in (example, *others)]
    if more_inputs is None and not fixed_batch:
        for request in _requests.smaller(example):
            with contextlib.suppress(ExportError):  # The model need not take what it was not given.
                cases.append((request, _answer(model, request)))

    stand_in = _models.light_copy(model)
    program = _trace(stand_in, traced, sizes)
    extra_files = {
        "regraft_requests.jsonl": _json.lines(request for request, _ in cases),
        "regraft_answers.jsonl": _json.lines(answer for _, answer in cases),
    }
    apart = {}
    if tables_path:
        apart[tables_path] = _files.take_weights(program, _models.table_names(stand_in))
    _files.save(program, extra_files, archive, apart)


def _answer(model: nn.Module, request: Request) -> Any:
    """As in the runtime, a call finds no trace of an earlier one in its buffers or inputs."""
    fresh = _models.light_copy(model)
    args, kwargs = _requests.arguments(model, _requests.copy(request))
    try:
        with torch.no_grad():
            return fresh(*args, **kwargs)
    except Exception as error:
        raise ExportError(
            f"the eager model fails on the given inputs ({type(error).__name__}: {error}); give "
            "inputs that it takes in eval mode"
        ) from error


def _trace(model: nn.Module, request: Request, sizes: list[_sizes.FreeSize]) -> ExportedProgram:
    paths = encapsulate(model)
    guards = GuardLog(model)
    args, kwargs = _requests.arguments(model, request)
    try:
        with torch.no_grad():  # Which also keeps the model's own `no_grad` blocks inline.
            program = torch.export.export(
                model,
                args,
                kwargs,
                dynamic_shapes=_sizes.as_shapes(sizes).dynamic_shapes(model, args, kwargs),
                strict=False,  # Strict tracing drops the metadata.
                preserve_module_call_signature=tuple(path for path in paths if path),
            )
    except Exception as error:
        raise ExportError(f"torch.export cannot trace the model: {error}") from error
    _sizes.check_still_free(program, (args, kwargs), sizes, guards)
    _check_placeholders(program, paths)
    drop_size_assertions(program.graph)
    program.graph_module.recompile()
    program.example_inputs = None  # A pickle that the runtime never reads.
    return program


def _check_placeholders(program: ExportedProgram, paths: list[str]) -> None:
    """The runtime can replace only one that is in the top graph, in a call of its own module."""
    for owner in program.graph_module.modules():
        nodes = owner.graph.nodes if isinstance(owner, torch.fx.GraphModule) else ()
        for node in filter(is_placeholder, nodes):
            path, _ = next(reversed(node.meta["nn_module_stack"].values()))
            if owner is not program.graph_module:
                raise ExportError(
                    f"the sparse module '{path}' is called inside a branch, a loop, or an autocast "
                    "or enable_grad block; call it outside"
                )
            if path not in paths:
                raise ExportError(
                    f"'{path or 'the model'}' calls a sparse module's forward method directly, so "
                    "that the call leaves no signature; write module(x), not module.forward(x)"
                )
