"""The model of docs/walkthrough.md: it ranks items by what a user has clicked before."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

PADDING = 0  # The id that fills a short history.


class Ranker(nn.Module):
    """Adds how well an item suits the history, by target attention, to its own appeal."""

    def __init__(self, items: int, width: int = 16) -> None:
        super().__init__()
        self.items = nn.Embedding(items, width)
        nn.init.normal_(self.items.weight, std=0.1)
        self.key = nn.Linear(width, width)
        self.top = nn.Sequential(nn.Linear(width + 1, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, item: Tensor, price: Tensor, history: Tensor) -> Tensor:
        """Each item's probability of a click. `history` has a row for each item, or one for all."""
        target, past = self.items(item), self.items(history)
        affinity = (self.key(past) * target[:, None]).sum(2)
        attention = affinity.masked_fill(history == PADDING, -1e4).softmax(1)
        interest = (attention[:, :, None] * past).sum(1)
        appeal = self.top(torch.cat([target, price[:, None]], 1)).squeeze(1)
        return ((target * interest).sum(1) + appeal).sigmoid()


def train(model: Ranker, batches: Iterable[tuple[dict[str, Tensor], Tensor]]) -> None:
    """Takes a step for each batch of inputs and clicks."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for inputs, clicks in batches:
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy(model(**inputs), clicks).backward()
        optimizer.step()
