"""The rankers' architectures, written as their authors would: one row for each sample."""

import itertools

import torch
from torch import Tensor, nn

DENSE_INPUTS = 13
CONTEXT_INPUTS, ITEM_INPUTS = 16, 8
HISTORY_LENGTH = 50


def mlp(
    sizes: list[int], activation: type[nn.Module] = nn.ReLU, norm: type[nn.Module] | None = None
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), *([norm(outputs)] if norm else []), activation()]
    return nn.Sequential(*layers)


class Fields(nn.Module):
    """A table for each column."""

    def __init__(self, count: int, rows: int, dim: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(rows, dim) for _ in range(count))

    def forward(self, columns: Tensor) -> Tensor:
        return torch.stack([table(columns[:, i]) for i, table in enumerate(self.tables)], dim=1)


class DeepFm(nn.Module):
    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        self.first_order, self.fields = Fields(fields, rows, 1), Fields(fields, rows, 16)
        hidden = mlp([fields * 16 + DENSE_INPUTS, 400, 400, 400], norm=nn.BatchNorm1d)
        self.deep = nn.Sequential(hidden, nn.Linear(400, 1))

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        rows = self.fields(categories)
        pairs = 0.5 * (rows.sum(1).square() - rows.square().sum(1)).sum(1, keepdim=True)
        deep = self.deep(torch.cat([rows.flatten(1), dense], dim=1))
        return torch.sigmoid(0.1 * (self.first_order(categories).sum(1) + pairs) + deep)


class Dlrm(nn.Module):
    """The layers of the TorchRec workload `dlrm`."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        self.fields, self.bottom = Fields(fields, rows, 64), mlp([DENSE_INPUTS, 512, 256, 64])
        self.register_buffer("pairs", torch.triu_indices(fields + 1, fields + 1, offset=1))
        self.top = nn.Sequential(mlp([64 + self.pairs.size(1), 512, 512, 256]), nn.Linear(256, 1))

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        bottom = self.bottom(dense)
        rows = torch.cat([bottom.unsqueeze(1), self.fields(categories)], dim=1)
        dots = torch.bmm(rows, rows.transpose(1, 2))[:, self.pairs[0], self.pairs[1]]
        return torch.sigmoid(self.top(torch.cat([bottom, dots], dim=1)))


class DcnV2(nn.Module):
    """The dense part of MLPerf's DLRM-v2, over small tables."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        width = (fields + 1) * 128
        self.tables = nn.ModuleList(nn.Embedding(rows, 128) for _ in range(fields))
        self.bottom = mlp([DENSE_INPUTS, 512, 256, 128])
        self.down = nn.ModuleList(nn.Linear(width, 512, bias=False) for _ in range(3))
        self.up = nn.ModuleList(nn.Linear(512, width) for _ in range(3))
        self.top = nn.Sequential(mlp([width, 1024, 1024, 512, 256]), nn.Linear(256, 1))

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        pooled = [table(categories[:, i]).sum(1) for i, table in enumerate(self.tables)]
        first = x = torch.cat([self.bottom(dense), *pooled], dim=1)
        for down, up in zip(self.down, self.up, strict=True):
            x = first * up(down(x)) + x
        return torch.sigmoid(self.top(x))


class HistoryRanker(nn.Module):
    """Target attention (DIN) over a click history, then a mixture of experts for two tasks."""

    def __init__(self, user_fields: int, item_fields: int, rows: int, encoder_layers: int) -> None:
        super().__init__()
        self.users, self.items = Fields(user_fields, rows, 16), Fields(item_fields, rows, 16)
        self.clicks = nn.Embedding(rows, 64, padding_idx=0)
        self.places = nn.Embedding(HISTORY_LENGTH, 64)
        self.encoder = nn.ModuleList(
            nn.TransformerEncoderLayer(64, 4, 256, 0.0, "gelu", batch_first=True)
            for _ in range(encoder_layers)
        )
        self.attention = nn.Sequential(mlp([4 * 64, 64, 32], nn.SiLU), nn.Linear(32, 1))
        width = (user_fields + item_fields) * 16 + 2 * 64 + CONTEXT_INPUTS + ITEM_INPUTS
        self.experts = nn.ModuleList(
            mlp([width, 256, 128], nn.SiLU, nn.LayerNorm) for _ in range(4)
        )
        self.gates = nn.ModuleList(nn.Linear(width, 4) for _ in range(2))
        self.towers = nn.ModuleList(
            nn.Sequential(mlp([128, 64]), nn.Linear(64, 1)) for _ in range(2)
        )

    def forward(
        self,
        user: Tensor,
        context: Tensor,
        history: Tensor,
        item: Tensor,
        item_fields: Tensor,
        item_dense: Tensor,
    ) -> Tensor:
        padding = history == 0
        past = self.clicks(history) + self.places.weight
        for layer in self.encoder:
            past = layer(past, src_key_padding_mask=padding)
        target = self.clicks(item)
        query = target.unsqueeze(1).expand_as(past)
        pairs = torch.cat([query, past, query - past, query * past], dim=-1)
        weights = self.attention(pairs).squeeze(-1)
        interest = (weights.masked_fill(padding, -1e9).softmax(-1).unsqueeze(-1) * past).sum(1)
        of_user = [self.users(user).flatten(1), context]
        of_item = [self.items(item_fields).flatten(1), item_dense, target]
        x = torch.cat([*of_user, *of_item, interest], dim=1)
        experts = torch.stack([expert(x) for expert in self.experts], dim=1)
        mixed = [(gate(x).softmax(-1).unsqueeze(-1) * experts).sum(1) for gate in self.gates]
        logits = [tower(each) for tower, each in zip(self.towers, mixed, strict=True)]
        return torch.sigmoid(torch.cat(logits, dim=1))
