"""Trains a small DLRM on synthetic clicks, and exports it. Usage: python train.py MODEL.pt2"""

import sys
from collections.abc import Iterable

import torch
from torch import nn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models.dlrm import DLRM

import regraft

ROWS = {"user": 100, "item": 200, "tags": 20}

# The dense features are the item's price and the user's activity, both standardised.
Impressions = tuple[torch.Tensor, KeyedJaggedTensor]


class ClickModel(DLRM):
    """Gives each sample's probability of a click."""

    def __init__(self, device: torch.device | None = None) -> None:
        tables = [
            EmbeddingBagConfig(rows, 8, f"{key}_table", feature_names=[key])
            for key, rows in ROWS.items()
        ]
        super().__init__(EmbeddingBagCollection(tables, device=device), 2, [16, 8], [16, 1])

    def forward(
        self, dense_features: torch.Tensor, sparse_features: KeyedJaggedTensor
    ) -> torch.Tensor:
        return super().forward(dense_features, sparse_features).squeeze(1).sigmoid()


def impressions(batch: int) -> Impressions:
    """Each has a user, an item and up to three tags."""
    ones = torch.ones(batch, dtype=torch.int32)
    lengths = [ones, ones, torch.randint_like(ones, 4)]
    ids = [
        torch.randint(n, (int(bags.sum()),)) for n, bags in zip(ROWS.values(), lengths, strict=True)
    ]
    features = KeyedJaggedTensor(list(ROWS), torch.cat(ids), lengths=torch.cat(lengths))
    return torch.randn(batch, 2), features


def clicks(dense: torch.Tensor, features: KeyedJaggedTensor) -> torch.Tensor:
    """Active users click more, on cheap items, and on items of their own parity."""
    price, activity = dense.unbind(1)
    liked = features["user"].values() % 2 == features["item"].values() % 2
    return torch.bernoulli((0.5 * activity - 0.8 * price + 2.0 * liked - 1.5).sigmoid())


def train(model: nn.Module, batches: Iterable[Impressions]) -> nn.Module:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.binary_cross_entropy(model(*batch), clicks(*batch)).backward()
        optimizer.step()
    return model


def main(path: str) -> None:
    torch.manual_seed(0)
    model = train(ClickModel(), (impressions(512) for _ in range(400)))
    regraft.export(model, impressions(16), path)

    # What score.cc asks: two candidate items for one user.
    ids, lengths = torch.tensor([12, 12, 5, 150, 0, 4, 8]), torch.tensor([1, 1, 1, 1, 3, 0])
    dense = torch.tensor([[-1.0, 0.5], [0.25, 0.5]])
    print(*model(dense, KeyedJaggedTensor(list(ROWS), ids, lengths=lengths)).tolist(), sep="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
