"""Synthetic traffic for docs/walkthrough.md. Each shopper likes one category, and low prices."""

from collections.abc import Iterator

import torch
from torch import Tensor

CATEGORIES = 10  # An item's is the last digit of its id.
ITEMS = 200  # Ids below CATEGORIES are no items, so that 0 can pad a history.


def _histories(liked: Tensor, length: int) -> Tensor:
    """From one click up to `length`, and then zeros."""
    ids = CATEGORIES * torch.randint(1, ITEMS // CATEGORIES, (len(liked), length)) + liked[:, None]
    return ids * (torch.arange(length) <= torch.randint(length, (len(liked), 1)))


def _offers(count: int) -> dict[str, Tensor]:
    return {"item": torch.randint(CATEGORIES, ITEMS, (count,)), "price": torch.randn(count)}


def clicks(steps: int, trend: int | None = None) -> Iterator[tuple[dict[str, Tensor], Tensor]]:
    """Batches of impressions, each with its clicks. Everyone also likes the category `trend`."""
    for _ in range(steps):
        liked = torch.randint(CATEGORIES, (512,))
        inputs = _offers(len(liked)) | {"history": _histories(liked, 12)}
        category = inputs["item"] % CATEGORIES
        appeal = 3.0 * (category == liked) + 3.0 * (category == trend) - inputs["price"] - 2
        yield inputs, torch.bernoulli(appeal.sigmoid())


def request(candidates: int, history: int) -> dict[str, Tensor]:
    """One shopper's."""
    return _offers(candidates) | {"history": _histories(torch.randint(CATEGORIES, (1,)), history)}
