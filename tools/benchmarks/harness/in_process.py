"""Times the contestants that are called from Python."""

import dataclasses
import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .answers import Answers
from .contest import FEWEST_CALLS, Contestant, Record, Turn
from .interfaces import AnyRequest, AnyTraffic

_TRIAL_SECONDS = 0.05
_BURST_SAMPLES = 256


def _only_tensor(result: Any) -> torch.Tensor:
    return result[0] if isinstance(result, list) else result


@dataclasses.dataclass(frozen=True)
class Variant:
    """One configuration of a contestant. Only `call` is timed."""

    call: Callable[..., Any]
    arguments: Callable[[Any], tuple[Any, ...]]  # From a request.
    answer: Callable[[Any], torch.Tensor] = _only_tensor  # From what `call` returned.

    def answers(self, requests: list[AnyRequest]) -> list[torch.Tensor]:
        return [self.answer(self.call(*self.arguments(request))) for request in requests]


Variants = Mapping[str, Variant]


def contestant(
    load: Callable[[], Variants],
    answers: Answers,
    traffics: Sequence[AnyTraffic],
    batches: Sequence[int],
) -> Contestant:
    """Enters each case with the variant that wins a trial."""

    def enter() -> Turn:
        variants = load()
        for name, variant in variants.items():
            answers.check(f"the variant '{name}'", variant.answers)

        def fastest(traffic: AnyTraffic, batch: int) -> str:
            if len(variants) == 1:
                return next(iter(variants))
            trial = functools.partial(_median_us, traffic, batch, _TRIAL_SECONDS)
            return min(variants, key=lambda name: trial(variants[name]))

        cases = [(each, batch, fastest(each, batch)) for each in traffics for batch in batches]

        def turn(seconds: float) -> list[Record]:
            return [
                traffic.labels(batch)
                | {"variant": name, "p50_us": _median_us(traffic, batch, seconds, variants[name])}
                for traffic, batch, name in cases
            ]

        return turn

    return enter


def _median_us(traffic: AnyTraffic, batch: int, seconds: float, variant: Variant) -> float:
    _times_us(traffic, batch, seconds / 4, 1, variant)  # The last contestant emptied the caches.
    return statistics.median(_times_us(traffic, batch, seconds, FEWEST_CALLS, variant))


def _times_us(
    traffic: AnyTraffic, batch: int, seconds: float, fewest: int, variant: Variant
) -> list[float]:
    # Drawing a request disturbs the caches, so small ones are drawn several at a time.
    burst = max(1, min(8, _BURST_SAMPLES // batch))
    call, clock = variant.call, time.perf_counter
    times: list[float] = []
    end = clock() + seconds
    while len(times) < fewest or clock() < end:
        for arguments in [variant.arguments(traffic.draw(batch)) for _ in range(burst)]:
            start = clock()
            call(*arguments)
            times.append((clock() - start) * 1e6)
    return times
