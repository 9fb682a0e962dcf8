"""Expressions that a region must run whole, and seeded random models made of such."""

import math
import random
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

FIELDS, WIDTH = 5, 20


class Inputs:
    """What a case may use. `x` and `y` are [batch, FIELDS, WIDTH], and `ids` [batch, FIELDS]."""

    def __init__(self, model: nn.Module, x: Tensor, y: Tensor, ids: Tensor) -> None:
        self.model, self.x, self.y, self.ids = model, x, y, ids
        self.row, self.mask = x[:, 0], ids > 1

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


Case = Callable[[Inputs], Any]


def attention(c: Inputs, **options: Any) -> Tensor:
    q, k, v = (torch.unflatten(t, -1, (4, 5)).transpose(1, 2) for t in (c.x, c.y, c.y + 1))
    return F.scaled_dot_product_attention(q, k, v, **options).transpose(1, 2).flatten(2)


POINTWISE = {
    "arithmetic": lambda c: (c.x + 2 * c.y - c.x / c.y) * -c.x,
    "alphas": lambda c: torch.add(c.x, c.y, alpha=3) - torch.sub(1 - c.x, c.y, alpha=0.5),
    "broadcasts": lambda c: c.x[:, :, :1] * c.y[:, :1] + c.vector,
    "addcmul": lambda c: torch.addcmul(c.x, c.x, c.y, value=0.5),
    "powers": lambda c: torch.stack([c.x**e for e in (1, 2, 3, 0.5, -0.5, -1, -2)], 1),
    "roots": lambda c: torch.cat([c.x.sqrt(), c.x.rsqrt(), c.x.reciprocal(), c.x.abs()], 1),
    "extremes": lambda c: torch.cat([torch.maximum(c.x, c.y), torch.minimum(c.x, c.y)], 2),
    "clamps": lambda c: torch.cat([c.x.clamp(-1, 1), c.x.clamp_min(0.5), c.x.clamp(max=c.y)], 1),
    "comparisons": lambda c: torch.stack(
        [f(c.x, c.y).float() for f in (torch.eq, torch.ne, torch.lt, torch.le, torch.gt, torch.ge)],
        dim=1,
    ),
    "logic": lambda c: torch.where((c.x > 0) & ~(c.y > 0) | (c.x < -1), c.x, c.y),
    "masks": lambda c: c.x.masked_fill(~c.mask[..., None], -2) * (c.ids != 3)[..., None],
    "lengths": lambda c: c.x[..., 0] * (torch.arange(FIELDS) < c.ids[:, :1]),
    "casts": lambda c: c.ids.float() + c.mask.long().float() + c.y[..., 0].bool().float(),
    "in_place": lambda c: (c.x * 2).add_(c.y).relu_().mul_(c.vector),
    "prelu": lambda c: F.prelu(c.x, c.vector[:FIELDS]),
    "gelu_tanh": lambda c: F.gelu(c.x, approximate="tanh"),
    "leaky": lambda c: F.leaky_relu(c.x, 0.2) + F.softplus(c.y, 2, 5),
    "dice": lambda c: (p := c.channels(c.x).sigmoid()) * c.x + (1 - p) * c.x * 0.1,
} | {
    function.__name__: lambda c, function=function: function(c.x)
    for function in (
        *(torch.exp, torch.expm1, torch.log, torch.log1p, torch.erf, torch.tanh, torch.sigmoid),
        *(F.relu, F.relu6, F.elu, F.selu, F.silu, F.mish, F.softplus, F.leaky_relu),
        *(F.hardsigmoid, F.hardswish, F.hardtanh),
    )
}

MOVES = {
    "slices": lambda c: c.x[:, 1:, ::3] + c.y[:, -4:, 2:9],
    "splits": lambda c: torch.cat(c.x.split([3, 17], 2)[::-1], 2) + sum(c.y.unbind(1))[:, None],
    "batch_second": lambda c: (c.x.transpose(0, 1) + 1).reshape(-1, WIDTH).relu(),
    "batch_last": lambda c: c.x.permute(2, 1, 0).exp(),
    "heads_in_batch": lambda c: torch.cat(c.x.chunk(4, 2), 0).softmax(-1),
    "reshape_of_a_turn": lambda c: c.x.mT.reshape(-1, 10, 10) * 2,
    "repeats": lambda c: c.x.repeat(1, 2, 1) + c.y.repeat_interleave(2, 1),
    "fills": lambda c: torch.cat(
        [c.x.new_zeros(c.x.shape[0], 2), c.row, torch.ones_like(c.row)], 1
    ),
    "padding": lambda c: F.pad(c.x, (1, 2, 0, 1), value=3),
    "pairs": lambda c: c.x[:, [0, 0, 3]] * c.y[:, [1, -1, 2]],
    "entries": lambda c: c.x[:, [4, 1], [-1, 7]] + c.row.index_select(1, c.picks),
    "joined_twice": lambda c: torch.cat([(h := c.x + 1), h, torch.cat([c.y * 2, h], 1)], 1),
}

REDUCTIONS = {
    "sums": lambda c: c.x.sum(1) + c.x.sum((1, 2))[:, None] + c.y.mean(-1).sum(1, keepdim=True),
    "extremes_of_axes": lambda c: c.x.amax(1) + c.y.min(2).values.amin(1, keepdim=True),
    "factorization": lambda c: (c.x.sum(1).square() - c.x.square().sum(1)).sum(1),
    "long_sum": lambda c: c.x.flatten(1).repeat(1, 11).mean(1),
    "softmaxes": lambda c: c.x.softmax(-1) + c.y.softmax(1),
    "masked_softmax": lambda c: c.x[..., 0].masked_fill(~c.mask, -math.inf).softmax(-1),
    "lengths_of_vectors": lambda c: F.normalize(c.x, dim=-1) * c.y.norm(1, dim=1, keepdim=True),
    "cosine": lambda c: F.cosine_similarity(c.x, c.y[:, :1], dim=-1),
    "layer_norms": lambda c: c.norm(c.x) + F.layer_norm(c.y, (FIELDS, WIDTH)),
    "rms_norm": lambda c: F.rms_norm(c.x, (WIDTH,), c.vector),
}

PRODUCTS = {
    "layer": lambda c: c.layer(c.x).relu(),
    "layer_and_norm": lambda c: c.features(c.layer(c.row)).relu() * 2,
    "scaled_layer": lambda c: (c.layer(c.y) / 4 - c.vector) * c.x,
    "siblings": lambda c: torch.cat([c.row @ c.matrix[:, :3], c.row @ c.matrix[:, 5:12]], 1),
    "one_output": lambda c: c.x @ c.vector,
    "weights_on_the_left": lambda c: c.matrix @ c.row[..., None],
    "layer_for_each_field": lambda c: torch.einsum("bfi,fio->bfo", c.x, c.stack),
    "experts": lambda c: torch.einsum("bi,eio->beo", c.row, c.stack),
    "bilinear": lambda c: torch.einsum("bfi,ij,bgj->bfg", c.x, c.matrix, c.y),
    "outer": lambda c: torch.einsum("bhd,bmd->bhmd", c.x, c.y),
    "tensordot": lambda c: torch.tensordot(c.x, c.stack, ([1, 2], [0, 1])),
    "addmm": lambda c: torch.addmm(c.y[:, 1], c.row, c.matrix, beta=2, alpha=0.5),
    "batched": lambda c: torch.cat([c.x @ c.y.mT @ c.x, (c.x.mT @ c.y)], 1),
    "query_and_keys": lambda c: (c.row[:, None] @ c.y.mT) @ c.x,
    "dots": lambda c: (c.x @ c.x.mT)[:, c.picks, c.picks.flip(0)],
    "convolutions": lambda c: c.wide_filter(c.point_filter(c.x)),
    "image": lambda c: c.image_filter(c.x[:, None]),
    "attention": attention,
    "masked_attention": lambda c: attention(c, attn_mask=c.mask[:, None, None], scale=0.3),
    "causal_attention": lambda c: attention(c, is_causal=True),
    "encoder": lambda c: c.encoder(c.x),
}

RECURRENT = {
    "gru": lambda c: c.gru(c.x),
    "lstm": lambda c: c.lstm(c.y.transpose(0, 1)),
}

LOOKUPS = {
    "columns": lambda c: torch.cat([c.table(c.ids[:, 0]), c.row, c.narrow(c.ids[:, 3])], 1),
    "history": lambda c: torch.cat([c.table(c.ids).flatten(1), c.row], 1),
    "pooled": lambda c: c.table(c.ids[:, 1:]).sum(1) + c.narrow(c.ids[:, ::2]).mean(1),
    "masked_mean": lambda c: (
        (c.table(c.ids[:, :4]) * c.mask[:, :4, None]).sum(1) / c.mask.float().sum(1, keepdim=True)
    ),
    "weighted": lambda c: (c.table(c.ids[:, 2:]) * c.y[:, 2:, :1]).sum(1),
    "summed_along_rows": lambda c: c.table(c.ids[:, :2]).sum(2),
    "ids_as_floats": lambda c: c.table((c.ids.float() + 0.5)[:, 2].long()),
    "written_rows": lambda c: c.table(c.ids[:, 4]).mul_(2).add_(c.row),
    "tied": lambda c: c.row @ c.table.weight.T,
}

FAMILIES = {
    "pointwise": POINTWISE,
    "moves": MOVES,
    "reductions": REDUCTIONS,
    "products": PRODUCTS,
    "recurrent": RECURRENT,
    "lookups": LOOKUPS,
}


class Cases(nn.Module):
    """Gives each case's result by its name."""

    def __init__(self, cases: Mapping[str, Case]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.cases = cases
        self.vector = nn.Parameter(torch.randn(WIDTH))
        self.matrix = nn.Parameter(torch.randn(WIDTH, WIDTH) / 4)
        self.stack = nn.Parameter(torch.randn(FIELDS, WIDTH, 7) / 4)
        self.register_buffer("picks", torch.tensor([4, 1]))
        self.layer, self.norm = nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH)
        self.features, self.channels = nn.BatchNorm1d(WIDTH), nn.BatchNorm1d(FIELDS)
        self.point_filter = nn.Conv1d(FIELDS, 9, 1)
        self.wide_filter = nn.Conv1d(9, 3, 3, stride=2, padding=2, dilation=2)
        self.image_filter = nn.Conv2d(1, 4, (2, 3), padding=(1, 0))
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 2, 32, 0.0, batch_first=True)
        self.gru = nn.GRU(WIDTH, 6, 2, batch_first=True, bidirectional=True)
        self.lstm = nn.LSTM(WIDTH, 3, bias=False)
        self.table, self.narrow = nn.Embedding(6, WIDTH, padding_idx=0), nn.Embedding(6, 1)
        for norm in (self.norm, self.features, self.channels):
            for tensor in norm.state_dict().values():
                if tensor.is_floating_point():
                    tensor.uniform_(0.5, 1.5)
        self.eval()

    def forward(self, x: Tensor, y: Tensor, ids: Tensor) -> dict[str, Any]:
        return {name: case(Inputs(self, x, y, ids)) for name, case in self.cases.items()}


def request(batch: int, seed: int = 0) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(seed)
    x, y = torch.randn(2, batch, FIELDS, WIDTH, generator=generator)
    return {"x": x, "y": y, "ids": torch.randint(6, (batch, FIELDS), generator=generator)}


def odd_request() -> dict[str, Tensor]:
    """Each sample has one number that is out of the ordinary, in `x` or in `y`."""
    odd = [math.nan, math.inf, -math.inf, 0.0, -0.0, 100.0, -100.0, -1.0]
    drawn = request(2 * len(odd), seed=9)
    for sample, number in enumerate(odd):
        drawn["x"][sample, 0, 0] = drawn["y"][len(odd) + sample, 2, 0] = number
    drawn["ids"][-1] = 0  # All of it is masked.
    return drawn


def _step(rng: random.Random) -> Callable[[Inputs, Tensor, Tensor], Any]:
    """A function of (inputs, a, b) that keeps the shape, and its entries near 1."""
    axis, cut = rng.choice([1, 2]), rng.randrange(1, FIELDS)
    activations: list[Any] = [F.relu, F.gelu, F.silu, torch.tanh, torch.sigmoid, torch.cos]
    activation = rng.choice(activations)
    return rng.choice(
        [
            lambda c, a, b: activation(a),
            lambda c, a, b: activation(c.layer(a)),
            lambda c, a, b: c.norm(a + b),
            lambda c, a, b: c.channels(a) * 0.5,
            lambda c, a, b: c.features(c.layer(a).mT).mT,
            lambda c, a, b: a * b.sigmoid(),
            lambda c, a, b: a - b.mean(axis, keepdim=True),
            lambda c, a, b: a.softmax(axis) * b,
            lambda c, a, b: torch.cat([a[:, cut:], b[:, :cut]], 1),
            lambda c, a, b: torch.cat([b[..., :cut], a[..., cut:]], 2),
            lambda c, a, b: torch.stack([*a.unbind(1)[1:], c.layer(b[:, cut])], 1),
            lambda c, a, b: a.mT.reshape(-1, FIELDS, WIDTH),
            lambda c, a, b: (a.transpose(0, 1) * 0.5).transpose(0, 1),
            lambda c, a, b: b[:, cut : cut + 1].expand_as(a),
            lambda c, a, b: (a @ b.mT / WIDTH).softmax(-1) @ b,
            lambda c, a, b: a.masked_fill(c.mask[..., None], 0.5),
            lambda c, a, b: a + c.table(c.ids),
            lambda c, a, b: a + (c.table(c.ids) * b[..., :1]).mean(1, keepdim=True),
            lambda c, a, b: (a + 1).relu_().add_(b).mul_(0.5),
            # These must stay on libtorch.
            lambda c, a, b: a - b.mean(0),
            lambda c, a, b: a.cumsum(axis) / 4,
            lambda c, a, b: a.roll(1, 0),
            lambda c, a, b: (copy := a.clone(), copy[:, cut].mul_(b[:, 0].tanh()))[0],
        ]
    )


def random_case(seed: int) -> Case:
    rng = random.Random(seed)
    plan = [(_step(rng), -rng.randint(1, 2), rng.randrange(count)) for count in range(2, 22)]

    def case(c: Inputs) -> list[Tensor]:
        values = [c.x, c.y]
        for step, first, second in plan:
            values.append(step(c, values[first], values[second]))
        return [values[-1], values[-2], values[len(values) // 2]]

    return case
