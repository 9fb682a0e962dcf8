"""Random models and batches, with eager TorchRec as the oracle."""

import os

import pytest

import programs
import regraft
from random_models import KINDS, RandomModel
from sampler import Sampler

SEEDS = int(os.environ.get("REGRAFT_SEEDS", 2 * len(KINDS)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_scores_equal_torchrec(seed, tmp_path):
    model, path = RandomModel(seed), tmp_path / "model.pt2"
    regraft.export(model, model.request(Sampler(3, seed)), path, more_inputs=[])

    draws = [Sampler(1, seed + 1), Sampler(2, seed + 2), Sampler(17, seed + 3)]
    requests = [model.request(draw) for draw in (*draws, Sampler(2, most_ids=0))]
    programs.assert_serves(path, model, requests)

    summary = programs.inspect(path)
    swapped = {module["path"].removesuffix(".unfused") for module in summary["swapped"]}
    assert swapped >= {f"lookups.{index}" for index in range(len(model.lookups))}
    assert ("regroup" in swapped) == (model.regroup is not None)
    assert (summary["not_swapped"], summary["warnings"], summary["fixed_batch"]) == ([], [], None)
