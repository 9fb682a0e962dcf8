"""`--dense`, and the commands that say what it costs, with eager PyTorch as the oracle."""

import json
from pathlib import Path

import pytest
import torch
from torch import nn

import programs
from history_ranker import Ranker, candidates
from regraft import _json

INT8 = ["--dense", "int8"]


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    model, path = Ranker().eval(), tmp_path_factory.mktemp("ranker") / "model.pt2"
    programs.export("regraft", model, candidates(3), path)
    return model, path


def scores(path, given, *options):
    answer = json.loads(programs.command("run", path, *options, stdin=_json.lines([given])))
    return torch.tensor([float(entry) for entry in answer["data"]]).view(answer["shape"])


def error_of(ranker, given, *options):
    return (scores(ranker[1], given, *options) - programs.eager(ranker[0], given)).abs().max()


@pytest.mark.parametrize("options", [[], ["--threads", 2], ["--disable-pass", "fuse-regions"]])
def test_int8_is_near_eager(options, ranker):
    assert 1e-5 < error_of(ranker, candidates(50), *INT8, *options) < 5e-3


def test_bf16_is_nearer_or_says_that_it_runs_in_fp32(ranker):
    done = programs.completed("verify", ranker[1], "--dense", "bf16")
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    assert ("with layers in bf16" in done.stdout) == has_bf16
    assert ("layers run in fp32 despite --dense" in done.stderr) != has_bf16
    gate = ["compare", ranker[1], ranker[1], "--dense", "bf16", "--input", "-"]
    said = programs.command(*gate, stdin=_json.lines([candidates(5)]), status=int(not has_bf16))
    assert ("cannot be measured" in said) != has_bf16
    assert error_of(ranker, candidates(50), "--dense", "bf16") < (2e-3 if has_bf16 else 1e-5)


@pytest.mark.parametrize("passes", [[], ["--disable-pass", "fuse-regions"]])
def test_named_modules_stay_in_fp32(passes, ranker):
    keep = [*INT8, *passes, "--keep-fp32", "encoder", "--keep-fp32", "attention.0"]
    assert error_of(ranker, candidates(9), *keep) > 1e-5
    assert error_of(ranker, candidates(9), *keep, "--keep-fp32", "top") < 1e-6
    assert "--keep-fp32 names 'to'" in programs.command(
        "run", ranker[1], "--keep-fp32", "to", status=1
    )


def test_small_layers_stay_in_fp32(tmp_path):
    layers = nn.Sequential(nn.Linear(13, 200), nn.ReLU(), nn.Linear(200, 8))
    model, given = programs.net(lambda self, x: self.top(x), top=layers), {"x": torch.randn(5, 13)}
    programs.export("stock", model, given, tmp_path / "model.pt2")
    programs.assert_serves(tmp_path / "model.pt2", model, [given], *INT8)


def test_a_score_is_the_same_whatever_its_neighbours_share(tmp_path):
    def forward(self, user, item):
        return self.top(torch.cat([user, item], 1))

    model, path = programs.net(forward, top=nn.Linear(700, 64)), tmp_path / "model.pt2"
    given = {"user": torch.randn(1, 300).repeat(20, 1), "item": torch.randn(20, 400)}
    programs.export("stock", model, given, path)
    together = scores(path, given, *INT8)
    assert any(
        node["name"].endswith("once") for node in programs.profile(path, given, *INT8)["nodes"]
    )
    given["user"][1:] *= 1000 * torch.rand(19, 1)
    assert torch.allclose(scores(path, given, *INT8)[0], together[0], atol=1e-5)


@pytest.mark.parametrize("odd", [torch.nan, torch.inf, -torch.inf])
def test_a_row_that_is_not_finite_gives_no_score(odd, ranker):
    given = candidates(9)
    given["profile"][4, 7] = odd
    lost = scores(ranker[1], given, *INT8).isnan()
    assert lost[4].all() and lost.sum() == 2


def test_verify_reports_the_cost(ranker):
    assert "with layers in int8" in programs.command("verify", ranker[1], *INT8)
    assert "beyond the tolerance" in programs.command(
        "verify", ranker[1], *INT8, "--tolerance", 1e-7, status=1
    )
