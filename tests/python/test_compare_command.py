"""`regraft compare`, on models that give back what they are told to."""

import json

import pytest
import torch

import programs
from history_ranker import Ranker, candidates
from regraft import _json


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """Takes requests of the reference's scores and the candidate's."""
    folder = tmp_path_factory.mktemp("compare")
    for side in range(2):
        model = programs.net(lambda self, a, b, side=side: {"click": (a, b)[side] * 1})
        given = {"a": torch.rand(3, 2), "b": torch.rand(3, 2)}
        programs.export("stock", model, given, folder / f"{side}.pt2")

    def run(pairs, *options, status=0):
        stdin = _json.lines([{"a": a, "b": b} for a, b in pairs])
        files = folder / "0.pt2", folder / "1.pt2"
        return programs.command(
            "compare", *files, "--input", "-", *options, stdin=stdin, status=status
        )

    return run


def slow_ranks(scores):
    return (scores[:, None] < scores).sum(1) + (scores[:, None] == scores).sum(1) / 2


def noisy_pairs():
    torch.manual_seed(0)
    references = [torch.rand(count, 2) for count in (30, 20, 4)]
    references[2] = references[2].round()
    return [(a, (a + 0.2 * torch.randn_like(a)).round(decimals=2)) for a in references]


def test_figures(compare):
    pairs = noisy_pairs()
    differences = torch.cat([(a - b).abs() for a, b in pairs])
    lists = [(a[:, task], b[:, task]) for a, b in pairs for task in range(2)]
    correlations = [
        torch.stack([slow_ranks(a), slow_ranks(b)]).corrcoef()[0, 1].item() for a, b in lists
    ]
    best = [
        [set(s.argsort(descending=True, stable=True)[:5].tolist()) for s in pair]
        for pair in lists[:4]
    ]
    overlaps = [len(a & b) / 5 for a, b in best]
    found = json.loads(compare(pairs, "--top-k", 5, "--json"))
    assert (found["requests"], found["top_k"]) == (3, 5)
    assert found["outputs"] == [
        {
            "name": "result.click",
            "largest_difference": pytest.approx(differences.max().item()),
            "mean_difference": pytest.approx(differences.mean().item()),
            "mean_correlation": pytest.approx(sum(correlations) / 6),
            "least_correlation": pytest.approx(min(correlations)),
            "mean_overlap": pytest.approx(sum(overlaps) / 4),
            "least_overlap": pytest.approx(min(overlaps)),
        }
    ]


@pytest.mark.parametrize(
    ("flag", "loose", "tight"),
    [
        ("--max-difference", 1, 0.2),
        ("--max-mean-difference", 0.3, 0.1),
        ("--min-correlation", 0.5, 0.95),
        ("--min-overlap", 0.5, 0.95),
    ],
)
def test_thresholds(flag, loose, tight, compare):
    assert "result.click: 108 scores" in compare(noisy_pairs(), flag, loose)
    assert f"misses {flag} {tight}" in compare(noisy_pairs(), flag, tight, status=1)


def test_a_gate_never_passes_for_want_of_figures(compare):
    few = [(torch.rand(3, 2),) * 2]
    assert "more scores than --top-k" in compare(few, "--min-overlap", 0.9, status=1)
    assert "holds no requests" in compare([], status=1)
    flat = [(torch.rand(30, 2), torch.ones(30, 2))]
    assert "is 0, which misses" in compare(flat, "--min-correlation", 0.1, status=1)


def test_a_lost_score_always_fails(compare):
    lost = torch.rand(5, 2).index_fill(0, torch.tensor(2), torch.nan)
    assert "largest 0\n" in compare([(lost, lost)])
    assert "NaN or infinite" in compare([(lost.nan_to_num(), lost)], status=1)


def test_dense_applies_to_the_candidate_alone(tmp_path):
    path = tmp_path / "model.pt2"
    programs.export("stock", Ranker().eval(), candidates(3), path)
    options = ["--input", "-", "--dense", "int8", "--json"]
    found = programs.command("compare", path, path, *options, stdin=_json.lines([candidates(50)]))
    assert 0 < json.loads(found)["outputs"][0]["largest_difference"] < 5e-3


def test_ids_and_answers_of_another_form(tmp_path):
    given = {"x": torch.tensor([[-9.0, 0, -1, 5, 4, 3, 2, 1]] * 2)}
    forwards = {
        "top": lambda self, x: x.topk(4).indices,
        "abs": lambda self, x: x.abs().topk(4).indices,
        "other": lambda self, x: x.topk(3).indices,
    }
    for name, forward in forwards.items():
        programs.export("stock", programs.net(forward), given, tmp_path / name)

    def compare(candidate, status):
        files = tmp_path / "top", tmp_path / candidate
        options = ["--input", "-", "--min-overlap", 0.8]
        return programs.command(
            "compare", *files, *options, stdin=_json.lines([given]), status=status
        )

    assert "result: 8 ids" in compare("top", status=0)
    assert "is 0.75, which misses" in compare("abs", status=1)
    assert "line 1: the candidate answers in another form" in compare("other", status=1)
