"""The models that are timed."""

import dataclasses
import math
from typing import Literal

import torch
from torch import nn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor
from torchrec.models import dlrm

DENSE_INPUTS = 13
_DISTINCT_ROWS = 1021  # A prime, so that no likely slip in an address lands on an equal row.


@dataclasses.dataclass(frozen=True)
class Workload:
    """A model with one feature a table. Its weights are the same in every build."""

    name: str
    head: Literal["dlrm", "mlp"] | None  # None returns the pooled rows.
    tables: int
    rows: int
    dim: int
    bag_sizes: tuple[int, int]  # The fewest and the most ids in a bag.

    @property
    def keys(self) -> list[str]:
        return [f"f{table}" for table in range(self.tables)]

    def scaled(self, scale: float) -> "Workload":
        tables = max(3, math.ceil(self.tables * scale))
        return dataclasses.replace(self, tables=tables, rows=max(16, int(self.rows * scale)))

    def build(self) -> nn.Module:
        configs = [
            EmbeddingBagConfig(
                name=f"t{table}",
                feature_names=[key],
                num_embeddings=self.rows,
                embedding_dim=self.dim,
            )
            for table, key in enumerate(self.keys)
        ]
        tables = EmbeddingBagCollection(configs, device=torch.device("meta"))
        tables.to_empty(device="cpu")
        tables._device = torch.device("cpu")
        for table, bag in enumerate(tables.embedding_bags.values()):
            fill(bag.weight.data, self.distinct_rows(table))

        torch.manual_seed(0)
        if self.head == "dlrm":
            model = dlrm.DLRM(tables, DENSE_INPUTS, [512, 256, self.dim], [512, 512, 256, 1])
        elif self.head == "mlp":
            model = _Wide(tables, self.tables * self.dim)
        else:
            model = _Lookup(tables)
        return model.eval().requires_grad_(False)

    def distinct_rows(self, table: int) -> torch.Tensor:
        """The rows that a table repeats, which makes gigabytes quick to build and to quantize.

        Each takes its values from 16 even steps, both ends included, so fp16, int8 and int4 all
        hold it exactly. Every contestant then owes the same answers, whatever its row format.
        """
        generator = torch.Generator().manual_seed(table)
        steps = torch.randint(16, (_DISTINCT_ROWS, self.dim), generator=generator)
        steps[:, 0], steps[:, -1] = 0, 15
        exponents = torch.randint(8, 11, (_DISTINCT_ROWS, 1), generator=generator)
        return (17 * steps - 128) / 2.0**exponents


def fill(table: torch.Tensor, rows: torch.Tensor) -> None:
    """Repeats `rows` down the whole of `table`."""
    for part in table.split(len(rows)):
        part.copy_(rows[: len(part)])


class _Wide(nn.Module):
    def __init__(self, tables: EmbeddingBagCollection, width: int) -> None:
        super().__init__()
        self.tables = tables
        self.head = nn.Sequential(
            nn.Linear(width + DENSE_INPUTS, 128),
            nn.ReLU(),
            nn.Linear(128, 64),
            nn.ReLU(),
            nn.Linear(64, 1),
        )

    def forward(
        self, dense_features: torch.Tensor, sparse_features: KeyedJaggedTensor
    ) -> torch.Tensor:
        pooled = self.tables(sparse_features).values()
        return self.head(torch.cat([pooled, dense_features], dim=1))


class _Lookup(nn.Module):
    def __init__(self, tables: EmbeddingBagCollection) -> None:
        super().__init__()
        self.tables = tables

    def forward(self, sparse_features: KeyedJaggedTensor) -> torch.Tensor:
        return self.tables(sparse_features).values()


DLRM = Workload("dlrm", "dlrm", tables=26, rows=200_000, dim=64, bag_sizes=(1, 1))
WIDE = Workload("wide", "mlp", tables=200, rows=50_000, dim=16, bag_sizes=(0, 10))
MODELS = (DLRM, WIDE)

TINY = Workload("tiny", "mlp", tables=8, rows=100, dim=128, bag_sizes=(1, 1))
HUGE = dataclasses.replace(TINY, name="huge", rows=2**20)  # 4 GiB.


def with_features(count: int) -> Workload:
    """A model whose load time is all in its graph."""
    return Workload(f"features{count}", "mlp", tables=count, rows=100, dim=4, bag_sizes=(1, 1))


def lookup(dim: int) -> Workload:
    """1 GiB in fp32, so that even in int4 the tables are several times a large cache."""
    return Workload(f"lookup{dim}", None, tables=8, rows=2**25 // dim, dim=dim, bag_sizes=(1, 1))
