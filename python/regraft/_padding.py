"""Finds out whether `--pad` would change the answers of a model with a fixed batch size.

A trace cannot show that: in `x / len(x)` it has only a constant. So the eager model answers some
smaller requests, and then the same ones padded as the runtime pads them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

from regraft import _families, _staging, _tensors
from regraft._eager import Eager, EagerError, Run
from regraft._requests import Request
from regraft._staging import Batch

# Differences are shares of the answer's size. Between these two there is no verdict.
_HARMLESS = 1e-5
_WRONG = 1e-4
_ROUNDING_STEPS = 4  # What `_WRONG` is instead in a model that computes in half precision.
_LEAST_SIZE = 1e-2  # Smaller answers may be all rounding error.
_LEAST_TELLING = 1e-4  # In smaller ones, a change would pass for harmless.

_SMALL_COUNTS = 8  # Every number of samples up to this is tried.
_REPEATS = 3  # How often a wrong answer must come back, to be no random one.


class _Steady(Run):
    """Sums products in float64, since the order of those sums depends on the batch size."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.rounding_step = 0.0  # Of the coarsest type that was computed in.

    def compute(self, operator: Any, args: Any, kwargs: Any) -> Any:
        if operator in _families.PRODUCTS and args[0].is_floating_point():
            wide = pytree.tree_map_only(torch.Tensor, torch.Tensor.double, args)
            result = operator(*wide, **kwargs).to(args[0].dtype)
        else:
            result = operator(*args, **kwargs)
        if torch.is_tensor(result) and result.dtype in _tensors.HALF_DTYPES:
            self.rounding_step = max(self.rounding_step, torch.finfo(result.dtype).eps)
        return result


@dataclass(frozen=True)
class _Trial:
    """The model's answers to some samples, alone and padded."""

    alone: Any
    padded: Any
    difference: float
    is_wrong: bool


def fault(eager: Eager, requests: Sequence[Request]) -> str | None:
    """Why padding is wrong, or "" if it was seen to be harmless, or None if that is unknown."""
    batches = [batch for request in requests[:2] if (batch := Batch.of(request))]
    if not batches:
        return None
    if batches[0].size == 1:
        return ""
    batches.append(batches[0].scrambled())
    seen = []  # For each trial, whether each float tensor of the answer was large enough to tell.
    is_harmless = True
    for batch, kept in _choices(batches):
        try:
            trial = _try(eager, batch, kept)
            if trial.is_wrong and not all(
                _repeats(trial, _try(eager, batch, kept)) for _ in range(_REPEATS)
            ):
                return None  # The model is random.
        except EagerError:
            continue
        if trial.is_wrong:
            count = int(kept.sum())
            return (
                f"the eager model's answer to a batch of {count} changes when that is padded to "
                f"{batch.size}, so it uses the batch size as a number or mixes samples"
            )
        is_harmless &= trial.difference <= _HARMLESS
        floats = (t for t in _tensors.contents(trial.alone)[1] if t.is_floating_point())
        seen.append([_tensors.largest(tensor) > _LEAST_TELLING for tensor in floats])
    is_telling = bool(seen) and all(map(any, zip(*seen, strict=False)))
    return "" if is_harmless and is_telling else None


def _choices(batches: list[Batch]) -> Iterator[tuple[Batch, torch.Tensor]]:
    """Masks of samples. The last batch is tried at each size that a branch is likely to test."""
    size = batches[0].size
    samples = torch.arange(size)
    for batch in batches[:-1]:
        for count in sorted({1, size - 1}):
            yield from ((batch, samples < count), (batch, samples >= size - count))
        yield batch, samples == batch.fullest_sample()
    powers = (2**exponent for exponent in range(size.bit_length()))
    counts = {*range(1, _SMALL_COUNTS + 1), *powers, size - 1}
    for count in sorted(counts & set(range(1, size))):
        yield batches[-1], samples < count


def _try(eager: Eager, batch: Batch, kept: torch.Tensor) -> _Trial:
    alone = eager.run(batch.only(kept), _Steady)
    padded = eager.run(batch.padded(kept), _Steady)
    (structure, wanted), (padded_structure, given) = map(
        _tensors.contents, (alone.answer, padded.answer)
    )
    difference = math.inf
    if structure == padded_structure:
        distances = (
            _distance(got, want, batch.size, int(kept.sum()))
            for got, want in zip(given, wanted, strict=True)
        )
        difference = max(distances, default=0.0)
    is_wrong = difference > max(_WRONG, _ROUNDING_STEPS * alone.rounding_step)
    return _Trial(alone.answer, padded.answer, difference, is_wrong)


def _distance(padded: torch.Tensor, alone: torch.Tensor, size: int, count: int) -> float:
    """Under the best way to cut `padded` back. The runtime reads the right one from the graph."""
    floor = min(max(_tensors.largest(alone), _LEAST_SIZE), 1)
    cuts = _staging.cut_back(padded, alone.shape, size, count)
    return min((_tensors.distance(cut, alone, floor) for cut in cuts), default=math.inf)


def _repeats(first: _Trial, second: _Trial) -> bool:
    (structure, ones), (other_structure, others) = (
        _tensors.contents((trial.alone, trial.padded)) for trial in (first, second)
    )
    distances = (_tensors.distance(one, other, 1) for one, other in zip(ones, others, strict=True))
    return structure == other_structure and not any(distances)
