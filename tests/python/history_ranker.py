"""A small ranker with all that a user's candidates can share."""

import torch
from torch import Tensor, nn

WIDTH = 64


class Ranker(nn.Module):
    """An encoder and target attention over a history, and layers over all features."""

    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.items = nn.Embedding(100, WIDTH)
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 2, 96, 0.0, batch_first=True)
        self.attention = nn.Sequential(nn.Linear(4 * WIDTH, 32), nn.ReLU(), nn.Linear(32, 1))
        self.top = nn.Sequential(nn.Linear(140 + 3 * WIDTH, 80), nn.ReLU(), nn.Linear(80, 2))

    def forward(self, profile: Tensor, history: Tensor, item: Tensor) -> Tensor:
        past, target = self.encoder(self.items(history)), self.items(item)
        query = target[:, None].expand_as(past)
        weights = self.attention(torch.cat([query, past, query - past, query * past], -1))
        interest = (weights.softmax(1) * past).sum(1)
        return self.top(torch.cat([profile, target, interest, interest + target], 1)).sigmoid()


def candidates(count: int, clicks: int = 6, seed: int = 0) -> dict[str, Tensor]:
    """One user's."""
    generator = torch.Generator().manual_seed(seed)
    return {
        "profile": torch.randn(140, generator=generator).repeat(count, 1),
        "history": torch.randint(99, (clicks,), generator=generator).repeat(count, 1),
        "item": torch.randperm(100, generator=generator)[:count],
    }
