"""`regraft.export` compares its trace with the eager model, also on the smallest requests."""

import warnings

import pytest
import torch
from torchrec import JaggedTensor
from torchrec.modules.hash_mc_modules import HashZchManagedCollisionModule

import programs
import regraft
from models.catalog import ROWS, shop_bags
from programs import net
from regraft import _json
from sampler import Sampler


def request(batch, past_ids=None, ids=None):
    return {
        "x": Sampler(batch).dense(3),
        "past": Sampler(batch, 1, past_ids).kjt(ROWS),
        "features": Sampler(batch, 2, ids).kjt(ROWS),
    }


def shop(finish):
    def forward(s, x, past, features):
        scores = (s.bags(past).values() + s.bags(features).values())[:, :3] + x
        return finish(scores, past)

    return net(forward, bags=shop_bags())


def refusal(path, bad):
    return programs.command("run", path, stdin=_json.lines([bad]), status=1)


@pytest.mark.parametrize(
    "is_single", [lambda scores, past: scores.size(0) == 1, lambda scores, past: past.stride() < 2]
)
def test_a_branch_for_one_sample_is_refused(is_single, path):
    model = shop(lambda scores, past: scores if is_single(scores, past) else scores.softmax(0))
    with pytest.warns(UserWarning, match="does not hold where the batch size of 'x' is 1,"):
        regraft.export(model, request(4), path)
    programs.assert_serves(path, model, [request(2), request(3, 0, 0), request(2, 1, 1)])
    assert "needs dimension 0 of 'x' to differ from 1" in refusal(path, request(1))
    programs.command("verify", path)


def test_a_branch_for_no_ids_is_refused_for_that_input_alone(path):
    model = shop(lambda scores, past: scores + 1 if past.values().numel() == 0 else scores)
    with pytest.warns(UserWarning, match="the number of ids in 'past' is 0,"):
        regraft.export(model, request(4), path)
    programs.assert_serves(path, model, [request(1), request(3, 1, 0)])
    assert "the number of ids in 'past' to differ from 0" in refusal(path, request(3, 0))


def test_a_cold_start_is_found_though_a_product_could_hide_it(path):
    def forward(s, x, past, features):
        items = s.bags(features).values()
        return items * (s.bags(past).values() if past.values().numel() > 0 else 0.5)

    with pytest.warns(UserWarning, match="the number of ids in 'past' is 0,"):
        regraft.export(net(forward, bags=shop_bags()), request(4), path)
    refusal(path, request(3, 0))


def history(length, candidates=5):
    return {"x": torch.randn(candidates, length), "y": torch.randn(6)}


HISTORIES = {
    "single": (lambda x: x.diff().sum(1) if x.size(1) > 1 else x.sum(1), [1]),
    "halved": (
        lambda x: x[:, : x.size(1) // 2].sum(1) if x.size(1) // 2 > 1 else -x.sum(1),
        [1, 3],
    ),
    "equal": (lambda x: -x[:, :5].sum(1) if x.size(1) == 5 else x[:, :5].sum(1), [5]),
    "averaged": (lambda x: x.sum(1) / max(x.size(1), 1), [0]),
    "tiny": (lambda x: x.sum(1) * (1e-7 if x.size(1) > 1 else 2e-7), [1]),
    "random": (lambda x: x.sum(1) + (1 if x.size(1) == 1 else 0) + (torch.rand(()) > 2), [1]),
}


@pytest.mark.filterwarnings("ignore:the trace does not hold")
@pytest.mark.parametrize("name", HISTORIES)
def test_a_branch_on_the_length_of_a_history_is_refused(name, path):
    score, others = HISTORIES[name]
    model = net(lambda s, x, y: score(x) + y.sum() * 0)
    regraft.export(model, history(8), path, more_inputs=[history(9)])
    programs.assert_serves(path, model, [history(6, 1), history(11)])
    for length in others:
        assert "dimension 1 of 'x'" in refusal(path, history(length))


def test_a_branch_for_an_empty_vector_of_ids_is_refused(path):
    def forward(s, past, items):
        return s.rows(items) @ (s.rows(past).mean(0) if past.numel() > 0 else s.rows.weight[0])

    model = net(forward, rows=torch.nn.Embedding(9, 2))
    with pytest.warns(UserWarning, match="'past' is 0,"):
        regraft.export(model, (torch.arange(5), torch.arange(4)), path)
    refusal(path, {"past": torch.arange(0), "items": torch.arange(3)})


def test_a_branch_for_no_ids_in_plain_tensors_is_refused(path):
    def forward(s, ids, offsets):
        return s.bag(ids, offsets) + (1 if ids.numel() == 0 else 0)

    def bags(count):
        return {"ids": torch.arange(count), "offsets": torch.tensor([0, 0, 1]).clamp(max=count)}

    model = net(forward, bag=torch.nn.EmbeddingBag(9, 2))
    with pytest.warns(UserWarning, match="'ids' is 0,"):
        regraft.export(model, bags(7), path)
    programs.assert_serves(path, model, [bags(1), bags(5)])
    assert "to differ from 0" in refusal(path, bags(0))


def test_a_branch_for_one_bag_of_plain_tensors_is_refused(path):
    def forward(s, offsets, ids):
        pooled = s.bag(ids, offsets)
        return pooled + 1 if pooled.size(0) == 1 else pooled

    def bags(*offsets):
        return {"offsets": torch.tensor(offsets), "ids": torch.arange(offsets[-1])}

    model = net(forward, bag=torch.nn.EmbeddingBag(9, 2, mode="max", include_last_offset=True))
    with pytest.warns(UserWarning, match="does not hold"):
        regraft.export(model, bags(0, 1, 3, 3, 7), path)
    programs.assert_serves(path, model, [bags(0, 0, 0), bags(0, 1, 1, 1)])
    refusal(path, bags(0, 2))


def test_the_models_own_check_is_kept(path):
    model = shop(lambda scores, past: (torch._check(past.stride() > 1), scores)[1])
    regraft.export(model, request(4), path, more_inputs=[])
    programs.assert_serves(path, model, [request(2)])
    assert "the export needs" in refusal(path, request(1))


def test_a_branch_that_changes_nothing_is_not(path):
    model = shop(lambda scores, past: scores if past.values().numel() else scores + 0)
    with warnings.catch_warnings(action="error", category=UserWarning):
        regraft.export(model, request(4), path)
    programs.assert_serves(path, model, [request(1), request(3, 0)])


def test_torch_can_read_the_guard(path):
    model = net(lambda s, x: x if x.size(0) == 1 else x - x.mean(0))
    with pytest.warns(UserWarning, match="does not hold"):
        regraft.export(model, (torch.randn(4, 2),), path)
    x = torch.randn(3, 2)
    torch.testing.assert_close(torch.export.load(path).module()(x), model(x))


def test_a_trace_that_differs_from_the_model_warns(path):
    model = net(lambda s, x: x + torch.compiler.is_exporting())
    with pytest.warns(UserWarning, match="does not give the eager model's answer"):
        regraft.export(model, (torch.randn(4, 2),), path, check=False)


def test_a_random_model_does_not(path):
    with warnings.catch_warnings(action="error", category=UserWarning):
        regraft.export(net(lambda s, x: x + torch.randn_like(x)), (torch.randn(4, 2),), path)


def test_hashed_ids_can_be_used_again(path):
    def forward(s, ids):
        hashed = s.hash({"a": JaggedTensor(ids, lengths=torch.ones_like(ids))})
        return hashed["a"].values(), ids + 1

    module = HashZchManagedCollisionModule(20, torch.device("cpu"), 2, is_inference=True)
    model = net(forward, hash=module)
    regraft.export(model, (torch.arange(50, 58),), path)
    programs.assert_serves(path, model, [{"ids": torch.tensor([51, 3, 77])}])
