"""The architectures of the section `untuned`, written from their papers without regard to Regraft.

They are a fair sample only while none is changed to suit Regraft, and no kernel to suit them.
"""

import itertools

import torch
from torch import Tensor, nn

from .models import DENSE_INPUTS, Fields, mlp

MOST_CLICKS = 200  # That `SasRec` has positions for.


def _head(sizes: list[int], activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(mlp(sizes, activation), nn.Linear(sizes[-1], 1))


class AutoInt(nn.Module):
    """Three layers of self-attention between the fields, beside a deep network (AutoInt+)."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        count = fields + DENSE_INPUTS
        self.fields, self.numbers = Fields(fields, rows, 32), nn.Embedding(DENSE_INPUTS, 32)
        self.attentions = nn.ModuleList(
            nn.MultiheadAttention(32, 2, batch_first=True) for _ in range(3)
        )
        self.residuals = nn.ModuleList(nn.Linear(32, 32, bias=False) for _ in range(3))
        self.output, self.deep = nn.Linear(count * 32, 1), _head([count * 32, 400, 400])

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        numbers = dense.unsqueeze(-1) * self.numbers.weight
        rows = x = torch.cat([self.fields(categories), numbers], dim=1)
        for attention, residual in zip(self.attentions, self.residuals, strict=True):
            x = torch.relu(attention(x, x, x, need_weights=False)[0] + residual(x))
        return torch.sigmoid(self.output(x.flatten(1)) + self.deep(rows.flatten(1)))


class _Bilinear(nn.Module):
    """The product of each pair of fields, with a matrix for each field."""

    def __init__(self, fields: int, dim: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(fields, dim, dim) * dim**-0.5)
        self.register_buffer("pairs", torch.triu_indices(fields, fields, offset=1))

    def forward(self, rows: Tensor) -> Tensor:
        projected = torch.einsum("bfd,fde->bfe", rows, self.weight)
        return (projected[:, self.pairs[0]] * rows[:, self.pairs[1]]).flatten(1)


class FiBiNet(nn.Module):
    """Bilinear interactions of the fields, both as they are and weighted by a SENet."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        self.first_order, self.fields = Fields(fields, rows, 1), Fields(fields, rows, 16)
        self.excitation = mlp([fields, fields // 3, fields])
        self.plain, self.weighted = _Bilinear(fields, 16), _Bilinear(fields, 16)
        self.deep = _head([fields * (fields - 1) * 16 + DENSE_INPUTS, 400, 400, 400])

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        rows = self.fields(categories)
        weighted = rows * self.excitation(rows.mean(-1)).unsqueeze(-1)
        deep = self.deep(torch.cat([self.plain(rows), self.weighted(weighted), dense], dim=1))
        return torch.sigmoid(self.first_order(categories).sum(1) + deep)


class _Extraction(nn.Module):
    """A level of PLE. Its inputs and outputs are each task's, and then the shared one."""

    def __init__(self, tasks: int, sizes: list[int], last: bool) -> None:
        super().__init__()
        self.groups = nn.ModuleList(
            nn.ModuleList(mlp(sizes) for _ in range(2)) for _ in range(tasks + 1)
        )
        self.gates = nn.ModuleList(nn.Linear(sizes[0], 4) for _ in range(tasks))
        self.shared_gate = None if last else nn.Linear(sizes[0], 2 * (tasks + 1))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        def mix(logits: Tensor, experts: list[Tensor]) -> Tensor:
            return torch.bmm(logits.softmax(-1).unsqueeze(1), torch.stack(experts, 1)).squeeze(1)

        made = [[each(x) for each in group] for group, x in zip(self.groups, inputs, strict=True)]
        outputs = [mix(gate(inputs[i]), made[i] + made[-1]) for i, gate in enumerate(self.gates)]
        if self.shared_gate is not None:
            outputs.append(mix(self.shared_gate(inputs[-1]), list(itertools.chain(*made))))
        return outputs


class Ple(nn.Module):
    """Progressive layered extraction: two levels of own and shared experts, for three tasks."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        self.fields = Fields(fields, rows, 16)
        self.lower = _Extraction(3, [fields * 16 + DENSE_INPUTS, 256, 256], last=False)
        self.upper = _Extraction(3, [256, 256, 128], last=True)
        self.towers = nn.ModuleList(_head([128, 64]) for _ in range(3))

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        x = torch.cat([self.fields(categories).flatten(1), dense], dim=1)
        of_tasks = self.upper(self.lower([x] * 4))
        logits = [tower(each) for tower, each in zip(self.towers, of_tasks, strict=True)]
        return torch.sigmoid(torch.cat(logits, dim=1))


class _MaskBlock(nn.Module):
    def __init__(self, guide: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mask = nn.Sequential(mlp([guide, 2 * inputs]), nn.Linear(2 * inputs, inputs))
        self.hidden = nn.Sequential(
            nn.Linear(inputs, outputs, bias=False), nn.LayerNorm(outputs), nn.ReLU()
        )

    def forward(self, guide: Tensor, x: Tensor) -> Tensor:
        return self.hidden(x * self.mask(guide))


class MaskNet(nn.Module):
    """Three blocks in series, each masked by a function of the sample's embeddings."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        width = fields * 16 + DENSE_INPUTS
        self.fields, self.norm = Fields(fields, rows, 16), nn.LayerNorm(16)
        self.blocks = nn.ModuleList(_MaskBlock(width, size, 400) for size in (width, 400, 400))
        self.output = nn.Linear(400, 1)

    def forward(self, dense: Tensor, categories: Tensor) -> Tensor:
        rows = self.fields(categories)
        guide = torch.cat([rows.flatten(1), dense], dim=1)
        x = torch.cat([self.norm(rows).flatten(1), dense], dim=1)
        for block in self.blocks:
            x = block(guide, x)
        return torch.sigmoid(self.output(x))


class GruRanker(nn.Module):
    """A GRU over the clicks: its last state, as in GRU4Rec, and DIEN's attention over them all."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        self.fields, self.items = Fields(fields, rows, 16), nn.Embedding(rows, 64, padding_idx=0)
        self.gru = nn.GRU(64, 128, batch_first=True)
        self.query = nn.Linear(64, 128, bias=False)
        self.top = _head([fields * 16 + DENSE_INPUTS + 64 + 2 * 128, 400, 200, 80], nn.PReLU)

    def forward(self, dense: Tensor, categories: Tensor, history: Tensor, item: Tensor) -> Tensor:
        clicked, target = history != 0, self.items(item)
        states, _ = self.gru(self.items(history))
        last = states[torch.arange(history.size(0)), clicked.sum(1) - 1]
        scores = torch.bmm(states, self.query(target).unsqueeze(-1)).squeeze(-1)
        weights = scores.masked_fill(~clicked, float("-inf")).softmax(-1)
        interest = torch.bmm(weights.unsqueeze(1), states).squeeze(1)
        x = torch.cat([self.fields(categories).flatten(1), dense, target, last, interest], dim=1)
        return torch.sigmoid(self.top(x))


class _CausalBlock(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.qkv = nn.LayerNorm(dim), nn.Linear(dim, 3 * dim)
        self.output = nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(nn.LayerNorm(dim), mlp([dim, dim]), nn.Linear(dim, dim))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, dim = x.shape
        qkv = self.qkv(self.norm(x)).view(batch, length, 3, self.heads, dim // self.heads)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind(0)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.output(attended.transpose(1, 2).reshape(batch, length, dim))
        return x + self.feed_forward(x)


class SasRec(nn.Module):
    """Causal self-attention over a history of any length, read at its last click."""

    def __init__(self, fields: int, rows: int) -> None:
        super().__init__()
        self.fields, self.items = Fields(fields, rows, 16), nn.Embedding(rows, 64, padding_idx=0)
        self.places = nn.Embedding(MOST_CLICKS, 64)
        self.encoder = nn.Sequential(_CausalBlock(64, 2), _CausalBlock(64, 2), nn.LayerNorm(64))
        self.top = _head([fields * 16 + DENSE_INPUTS + 3 * 64, 400, 200])

    def forward(self, dense: Tensor, categories: Tensor, history: Tensor, item: Tensor) -> Tensor:
        batch, length = history.shape
        states = self.encoder(self.items(history) * 64**0.5 + self.places(torch.arange(length)))
        user, target = states[torch.arange(batch), (history != 0).sum(1) - 1], self.items(item)
        x = [self.fields(categories).flatten(1), dense, user, target, user * target]
        return torch.sigmoid(self.top(torch.cat(x, dim=1)))
