"""From an eager model to an archive."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from regraft import (
    _failures,
    _files,
    _json,
    _labels,
    _models,
    _noise,
    _operators,
    _padding,
    _pooling,
    _requests,
    _sizes,
    _tensors,
    _unread,
)
from regraft._branches import Branches
from regraft._eager import Case, Eager, EagerError
from regraft._errors import ExportError
from regraft._guard_log import GuardLog
from regraft._methods import Method
from regraft._placeholder import drop_size_assertions, is_placeholder, module_path
from regraft._requests import Inputs, Request
from regraft._runtime import parameters
from regraft._serving_check import check_operators, check_serves, has_runtime
from regraft._symbols import Symbols
from regraft._user_code import UserCode
from regraft._writes import Writes


def export(
    model: nn.Module,
    example_inputs: Inputs,
    path: str | os.PathLike[str],
    *,
    method: str = "forward",
    more_inputs: Sequence[Inputs] | None = None,
    fixed_batch: bool = False,
    tables: str | os.PathLike[str] | None = None,
    version: str | int | None = None,
    labels: Mapping[str, str] | None = None,
    check: bool = True,
) -> None:
    """Saves the model, as it behaves in eval mode, as a `.pt2` archive that Regraft can serve.

    The model and the inputs are left unchanged. The archive holds the inputs and the eager model's
    answers to them, for `regraft verify`. It warns of a sparse module that is traced because no
    native one does the same, of a request that it drops, of a branch that the trace
    lacks, and of operators that Regraft lacks.

    Args:
        model: An unsharded model on the CPU.
        example_inputs: The method's arguments, as a tuple or by name, with at least two samples.
        path: The archive, which is replaced atomically.
        method: The method or submodule to export, by its name or dotted path. Weights keep their
            names, and those that only other methods read are left out.
        more_inputs: Other requests to store. A tensor's size in which they differ from the example
            is left free. By default, the example's first sample and first half are stored.
        fixed_batch: Whether the export is for the example's batch size alone.
        tables: A safetensors file for the embedding tables, which the archive then leaves out.
        version: The model's version, which `regraft inspect` and the server show.
        labels: Any other text by name, which they show too.
        check: Whether the archive must load and give its stored answers, where the wheel
            `regraft-runtime` is installed.

    Raises:
        ExportError: No file has been changed.
    """
    archive, tables_path = Path(path), None if tables is None else Path(tables)
    _files.check_targets(archive, tables_path)
    extra_files = _labels.extra_files(version, labels)
    _models.check(model)
    entry = Method(model, method)
    user_code = UserCode(model, method)
    example = _requests.bind(entry, example_inputs)
    others = [_requests.bind(entry, inputs) for inputs in more_inputs or ()]
    traced = _sizes.with_enough_ids(example)
    sizes = _sizes.free_sizes(traced, others, fixed_batch)

    with _noise.dropped():
        eager = Eager(model, entry)
        cases = _given_cases(eager, example, others, user_code)
        differences = eager.sparse.differences(eager, [example, *others])
        uncalled = set() if entry.is_forward else eager.sparse.uncalled(eager, [example, *others])

        stand_in = entry.as_forward(eager.copy())
        changed = [t for name, t in _tensors.held_by(stand_in).items() if name in eager.changed]
        native = eager.sparse.encapsulate(stand_in, differences, uncalled)
        writes = Writes(stand_in, changed)
        guards = GuardLog(stand_in, user_code)
        program = _trace(stand_in, native, _requests.arguments(entry, traced), sizes, user_code)
        symbols = Symbols(program, entry, traced)
        _check_still_free(symbols, sizes, guards)
        _check_placeholders(program, native)
        writes.check(program, method)
        check = check and has_runtime()
        check_operators(_operators.lacking(program.graph_module), strictly=check)
        branches = Branches(program, symbols, eager, _tensors.storages(changed))
        branches.guard([traced, *others], sizes, guards.own)

        if more_inputs is None and not fixed_batch:
            cases += [case for case in _smaller_cases(eager, example) if branches.allows(case[0])]
        findings = {
            "padding_fault": _padding.fault(eager, [example, *others]) if fixed_batch else None,
            "pooling_error": _pooling.error(eager, cases, native),
        }
        extra_files |= {
            "regraft_requests.jsonl": _json.lines(request for request, _ in cases),
            "regraft_answers.jsonl": _json.lines(answer for _, answer in cases),
            "regraft_parameters.json": _json.lines(
                [parameters.describe(entry.function, list(example))]
            ),
            "regraft_findings.json": _json.lines(
                [{k: v for k, v in findings.items() if v is not None}]
            ),
        }
        if not entry.is_forward:
            for name in _unread.names(program, model, native):
                _files.leave_out(program, name)
        apart = None
        if tables_path:
            names = _models.table_names(stand_in, eager.sparse)
            kept = writes.aliased | _unread.behind_constants(program, model)
            taken = _files.take_weights(program, [n for n in names if n not in kept])
            apart = tables_path, taken
        _files.save(program, extra_files, archive, apart, check_serves if check else None)


def _given_cases(
    eager: Eager, example: Request, others: list[Request], user_code: UserCode
) -> list[Case]:
    named = {"example_inputs": example} | {f"more_inputs[{i}]": r for i, r in enumerate(others)}
    cases = []
    for name, request in named.items():
        try:
            cases.append((request, eager.answer(request)))
        except EagerError as error:
            raise ExportError(
                f"the eager model fails on {name} ({_failures.gist(error)})"
                f"{user_code.line_of(error.__cause__)}; give inputs that it takes in eval mode"
            ) from error.__cause__
    return cases


def _smaller_cases(eager: Eager, example: Request) -> list[Case]:
    cases = []
    for count, request in _requests.smaller(example):
        try:
            cases.append((request, eager.answer(request)))
        except EagerError as error:  # The model need not take what it was not given.
            name = "sample" if count == 1 else f"{count} samples"
            warnings.warn(
                f"the eager model fails on the example's first {name} ({error}), so that request "
                "is not stored for `regraft verify`, and the archive may refuse a batch of that "
                "size; mend the model, or choose the stored requests with more_inputs",
                stacklevel=3,
            )
    return cases


def _trace(
    model: nn.Module,
    paths: list[str],
    call: tuple[tuple[Any, ...], dict[str, Any]],
    sizes: list[_sizes.FreeSize],
    user_code: UserCode,
) -> ExportedProgram:
    """`paths` are those of the encapsulated modules."""
    args, kwargs = call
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
        raise ExportError(_failures.of_tracing(error, user_code)) from error
    drop_size_assertions(program.graph)
    program.graph_module.recompile()
    program.example_inputs = None  # A pickle that the runtime never reads.
    return program


def _check_still_free(symbols: Symbols, sizes: list[_sizes.FreeSize], guards: GuardLog) -> None:
    for size in sizes:
        if size.must_stay_free and symbols.is_fixed(size):
            example = size.tensor.size(size.dim)
            count = example // size.step
            if not size.can_be_free:
                raise ExportError(
                    f"tracing fixed {size.name} at {count}, as it does any size below 2; give an "
                    "example in which it is larger"
                )
            raise ExportError(
                f"tracing fixed {size.name} at {count}{guards.blame(example, size.step)}. "
                "That happens where a size becomes a Python int, as in len(x), int(n), range(n) or "
                "KeyedJaggedTensor.from_jt_dict, or has to equal a constant. Use x.size(0), -1 and "
                "ComputeJTDictToKJT instead, and an example whose batch size is none of the "
                "model's other sizes; or pass fixed_batch=True"
            )


def _check_placeholders(program: ExportedProgram, paths: list[str]) -> None:
    """The runtime can replace only one that is in the top graph, in a call of its own module."""
    for owner in program.graph_module.modules():
        nodes = owner.graph.nodes if isinstance(owner, torch.fx.GraphModule) else ()
        for node in filter(is_placeholder, nodes):
            path = module_path(node)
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
