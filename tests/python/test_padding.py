"""A padded batch gets the eager model's answer, or the model is refused."""

import math

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

import programs

SIZE = 4  # Of the batch and of every other axis, so that no rule can be right by chance.


def shifted_in_place(self, x):
    return torch.zeros(x.size(0), SIZE).add_(self.layer.bias).add_(x.sum(1))


def masked_through_shared_rows(self, x):
    rows = x[:, 0]
    mask = torch.zeros(1, SIZE).expand(x.size(0), SIZE)
    return (rows + mask.masked_fill_(rows == 0, -9.0)).softmax(1)


def last_step(self, x):
    return x[torch.arange(x.size(0)), x[:, 0].argmax(1)]


APART = {
    "add_": (shifted_in_place, nn.Linear(SIZE, SIZE)),
    "cosine": (lambda s, x: functional.cosine_similarity(x, s.layer(x), dim=2), nn.Linear(4, 4)),
    "gru": (lambda s, x: s.layer(x)[1][0], nn.GRU(SIZE, SIZE, batch_first=True)),
    "lstm": (lambda s, x: s.layer(x.transpose(0, 1))[0][-1], nn.LSTM(SIZE, SIZE, 2)),
    "vector": (lambda s, x: functional.linear(x, s.layer.bias), nn.Linear(SIZE, SIZE)),
    "repeats": (lambda s, x: x[:, :1].repeat_interleave(SIZE, dim=1) * x, nn.Identity()),
    "last_step": (last_step, nn.Identity()),
}

MIXED = {
    "cosine": (lambda s, x: functional.cosine_similarity(x, x + 1, dim=0), nn.Identity()),
    "gru": (lambda s, x: s.layer(x)[0], nn.GRU(SIZE, SIZE, bidirectional=True)),
    "shared_rows": (masked_through_shared_rows, nn.Identity()),
}


def save(model, path, batch=None):
    example = (torch.randn(SIZE, SIZE, SIZE),)
    shapes = ({0: batch},) if batch else None
    torch.export.save(torch.export.export(model, example, dynamic_shapes=shapes), path)
    return path


def requests():
    return [{"x": torch.randn(batch, SIZE, SIZE)} for batch in (1, 3, SIZE)]


@pytest.mark.parametrize("batch", [None, Dim.AUTO], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("name", APART)
def test_samples_that_stay_apart_are_padded(name, batch, tmp_path):
    model = programs.net(APART[name][0], layer=APART[name][1])
    path = save(model, tmp_path / "model.pt2", batch)
    programs.assert_serves(path, model, requests(), "--pad", "--max-batch", SIZE)


@pytest.mark.parametrize("name", MIXED)
def test_samples_that_mix_are_refused(name, tmp_path):
    path = save(programs.net(MIXED[name][0], layer=MIXED[name][1]), tmp_path / "model.pt2")
    assert "cannot pad batches" in programs.command("inspect", path, "--pad", status=1)


@pytest.mark.parametrize(
    "forward",
    [
        lambda s, x: x / torch.ones(math.trunc(x.size(0) * 0.75)).sum(),
        lambda s, x: torch.cat([x, x])[:SIZE],
    ],
)
def test_a_dynamic_batch_is_not_taken_for_the_padded_one(forward, tmp_path):
    path = save(programs.net(forward), tmp_path / "model.pt2", Dim.AUTO)
    refusal = programs.command("inspect", path, "--pad", "--max-batch", SIZE, status=1)
    assert "cannot pad batches" in refusal


def test_a_branch_on_the_batch_size_gives_a_warning(tmp_path):
    model = programs.net(lambda s, x: x * (2 if x.size(0) > 3 else 1))
    path = save(model, tmp_path / "model.pt2", Dim.AUTO)
    (warning,) = programs.inspect(path, "--pad", "--max-batch", 8)["warnings"]
    assert "holds for batches of 4 or more" in warning
