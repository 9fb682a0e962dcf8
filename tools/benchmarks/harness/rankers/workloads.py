"""Each ranker's sizes, weights and inputs."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import nn

from . import models, untuned_models


@dataclasses.dataclass(frozen=True)
class Input:
    name: str
    # A history is ids, padded with zeros at its end. A varying one has a length for each request.
    kind: Literal["numbers", "ids", "history", "varying history"]
    shape: tuple[int, ...]  # Of one sample; for a varying history, of the median one.
    of_user: bool = False  # Whether all the candidates of one user would have the same value.


@dataclasses.dataclass(frozen=True)
class Ranker:
    name: str
    rows: int  # Of each table.
    inputs: tuple[Input, ...]  # In the order of `forward`.
    architecture: Callable[[], nn.Module] = dataclasses.field(repr=False)

    def build(self) -> nn.Module:
        """With weights that keep every activation alive, so that a wrong step shows in a score."""
        torch.manual_seed(0)
        model = self.architecture()
        for layer in model.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=layer.in_features**-0.5)
            elif isinstance(layer, nn.Embedding):
                nn.init.normal_(layer.weight, std=0.3)
            elif isinstance(layer, nn.BatchNorm1d):
                layer.running_mean.normal_(0, 0.2)
                layer.running_var.uniform_(0.5, 1.5)
        return model.eval().requires_grad_(False)


def rankers(scale: float) -> dict[str, Ranker]:
    """Those of `cases.RANKERS`. A scale under 1 gives them fewer and smaller tables."""
    fields, user_fields, item_fields = (max(3, math.ceil(count * scale)) for count in (26, 40, 20))
    rows, dcn_rows = (max(16, int(count * scale)) for count in (50_000, 10_000))

    dense = Input("dense", "numbers", (models.DENSE_INPUTS,))
    one_id_each = (dense, Input("categories", "ids", (fields,)))
    eight_ids_each = (dense, Input("categories", "ids", (fields, 8)))
    with_history = (
        Input("user", "ids", (user_fields,), of_user=True),
        Input("context", "numbers", (models.CONTEXT_INPUTS,), of_user=True),
        Input("history", "history", (models.HISTORY_LENGTH,), of_user=True),
        Input("item", "ids", ()),
        Input("item_fields", "ids", (item_fields,)),
        Input("item_dense", "numbers", (models.ITEM_INPUTS,)),
    )
    history_ranker = partial(models.HistoryRanker, user_fields, item_fields, rows)
    found = (
        Ranker("deepfm", rows, one_id_each, partial(models.DeepFm, fields, rows)),
        Ranker("dlrm", rows, one_id_each, partial(models.Dlrm, fields, rows)),
        Ranker("dcn", dcn_rows, eight_ids_each, partial(models.DcnV2, fields, dcn_rows)),
        Ranker("din", rows, with_history, partial(history_ranker, encoder_layers=0)),
        Ranker("transformer", rows, with_history, partial(history_ranker, encoder_layers=2)),
    )
    return {ranker.name: ranker for ranker in found}


def untuned_rankers(scale: float) -> dict[str, Ranker]:
    """Those of `cases.UNTUNED_RANKERS`, scaled likewise."""
    rows = max(16, int(50_000 * scale))

    def ranker(
        name: str, architecture: Callable[[int, int], nn.Module], fields: int, *others: Input
    ) -> Ranker:
        fields = max(3, math.ceil(fields * scale))
        dense = Input("dense", "numbers", (models.DENSE_INPUTS,))
        inputs = (dense, Input("categories", "ids", (fields,)), *others)
        return Ranker(name, rows, inputs, partial(architecture, fields, rows))

    item, clicks = Input("item", "ids", ()), (models.HISTORY_LENGTH,)
    found = (
        ranker("autoint", untuned_models.AutoInt, 26),
        ranker("fibinet", untuned_models.FiBiNet, 26),
        ranker("ple", untuned_models.Ple, 40),
        ranker("masknet", untuned_models.MaskNet, 39),
        ranker("gru", untuned_models.GruRanker, 24, Input("history", "history", clicks), item),
        ranker(
            "sasrec", untuned_models.SasRec, 24, Input("history", "varying history", clicks), item
        ),
    )
    return {each.name: each for each in found}
