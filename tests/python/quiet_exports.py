"""Exports each shape that the manual recommends, and marks the standard error around each.

Usage: python quiet_exports.py FOLDER. A process of its own shows what is logged only once.
"""

import logging
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import history_ranker
import programs
import regraft
import towers
from models.catalog import ROWS
from random_models import KINDS, RandomModel
from sampler import Sampler


def export(name: str, model: nn.Module, example: Any, **options: Any) -> None:
    print(f"<{name}>", file=sys.stderr)
    regraft.export(model, example, Path(sys.argv[1], "model.pt2"), **options)
    print(f"</{name}>", file=sys.stderr)


def one_user(candidates: int, clicks: int) -> tuple[Tensor, Tensor]:
    return torch.randint(9, (candidates,)), torch.randint(1, 9, (1, clicks))


def pooled(self: nn.Module, item: Tensor, history: Tensor) -> Tensor:
    return self.items(item) * self.items(history).mean(1)


def recurrent(self: nn.Module, item: Tensor, history: Tensor) -> Tensor:
    return self.items(item) * self.encoder(self.items(history))[0][:, -1]


def masked(self: nn.Module, item: Tensor, history: Tensor) -> Tensor:
    return self.items(item) * self.encoder(self.items(history), None, history == 0)[:, 0]


def talkative(self: nn.Module, x: Tensor) -> Tensor:
    if torch.compiler.is_exporting():
        warnings.warn("the model's own warning", stacklevel=1)
        logging.getLogger("shop").warning("the model's own log")
    return -x


def export_plain_models() -> None:
    ranker, example = history_ranker.Ranker(), history_ranker.candidates(5)
    export("padded history", ranker, example, more_inputs=[history_ranker.candidates(3, 9)])
    export("fixed batch", ranker, example, fixed_batch=True, tables=Path(sys.argv[1], "tables"))
    items, longer = nn.Embedding(9, 4), [one_user(7, 6)]
    export("one user", programs.net(pooled, items=items), one_user(5, 3), more_inputs=longer)
    gru = nn.GRU(4, 4, batch_first=True)
    export("recurrent", programs.net(recurrent, items=items, encoder=gru), one_user(5, 3))
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    export("padding mask", programs.net(masked, items=items, encoder=encoder), one_user(5, 3))
    export("talkative", programs.net(talkative), (torch.ones(2),))


def export_torchrec_models() -> None:
    tables = Path(sys.argv[1], "tables")
    export("tower", towers.TwoTowers(), towers.user(4), method="encode_user", tables=tables)
    shared = {"ids": towers.item(5)["ids"], "features": Sampler(1, seed=3).kjt(ROWS)}
    export("one user's bags", towers.TwoTowers(), shared)
    export("fixed bags", towers.TwoTowers(), towers.item(4) | towers.user(4), fixed_batch=True)
    for kind in ("sequence", "position_weighted", "remapped", "quantized"):
        model = RandomModel(KINDS.index(kind))
        export(kind, model, model.request(Sampler(4)))


if __name__ == "__main__":
    export_plain_models()
    export_torchrec_models()
