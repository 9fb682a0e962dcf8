"""The dense part of a model on Regraft's own kernels, with eager PyTorch as the oracle."""

import os

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import programs
from dense_cases import FAMILIES, Cases, odd_request, random_case, request

WITHIN_REGIONS = [
    "fold-into-layers",
    "split-layers",
    "join-sibling-layers",
    "fuse-pointwise",
    "pool-lookups",
    "write-in-place",
    "read-in-place",
]
UNPLANNED = ["remove-writes", "merge-duplicates", "fuse-regions", "fuse-linear", "raise-embeddings"]


def without(passes):
    return [word for name in passes for word in ("--disable-pass", name)]


def operators(path, given, *options):
    """Those that run, apart from views of the results."""
    return {row["name"] for row in programs.profile(path, given, *options)["operators"]}


def computed_by_libtorch(path, given):
    views = (
        "view",
        "reshape",
        "transpose",
        "permute",
        "flatten",
        "unflatten",
        "squeeze",
        "unsqueeze",
        "mT",
        "select",
    )
    names = {name.split(".")[1] for name in operators(path, given) if name.startswith("aten.")}
    return names - set(views)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_region_runs_all_of_it_as_eager_does(family, tmp_path):
    model, path = Cases(FAMILIES[family]), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    requests = [request(1), request(7), odd_request()]
    # On a short sequence, PyTorch's fused attention turns a NaN into zeros. Its formula does not.
    with sdpa_kernel(SDPBackend.MATH):
        programs.assert_serves(path, model, requests)
        programs.assert_serves(path, model, requests[1:], *without(WITHIN_REGIONS))
    assert computed_by_libtorch(path, request(2)) == set()


@pytest.mark.parametrize("family", ["reductions", "products"])
def test_decomposed_operators(family, tmp_path):
    model, path = Cases(FAMILIES[family]), tmp_path / "model.pt2"
    programs.export("decomposed", model, request(3), path)
    programs.assert_serves(path, model, [request(2), request(7)])


@pytest.mark.parametrize("batch", [1, 5])
def test_a_fixed_batch(batch, tmp_path):
    """The batch of 5 is as large as another axis."""
    cases = FAMILIES["moves"] | FAMILIES["lookups"] | {"random": random_case(batch)}
    model, path = Cases(cases), tmp_path / "model.pt2"
    torch.export.save(torch.export.export(model, (), request(batch)), path)
    programs.assert_serves(path, model, [request(batch, seed=1)])
    assert "regraft.lookup" in operators(path, request(batch))


@pytest.mark.parametrize("seed", range(int(os.environ.get("REGRAFT_SEEDS", 8))))
def test_random_graphs(seed, tmp_path):
    model, path = Cases({"random": random_case(seed)}), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    requests = [request(1), request(2), request(6)]
    programs.assert_serves(path, model, [*requests, request(131)], "--threads", 2)
    programs.assert_serves(path, model, requests, *without(UNPLANNED))
    programs.assert_serves(
        path, model, requests, *without([WITHIN_REGIONS[seed % len(WITHIN_REGIONS)]])
    )


def test_a_tensor_that_belies_its_type_goes_to_libtorch(tmp_path):
    """With one sample, `squeeze()` drops the batch axis too."""
    model, path = Cases({"score": lambda c: c.x[:, :1, :3].squeeze().sigmoid()}), tmp_path / "m.pt2"
    programs.export("stock", model, request(3), path)
    programs.assert_serves(path, model, [request(1), request(2)])
    assert "aten.sigmoid.default" in operators(path, request(1))
    assert "aten.sigmoid.default" not in operators(path, request(2))


def test_large_integers_are_not_compared_as_floats(tmp_path):
    cases = {"same": lambda c: (c.ids == 2**40).float() + (c.ids == c.ids[:, :1]).float()}
    model, path, given = Cases(cases), tmp_path / "model.pt2", request(4)
    given["ids"] += 2**40 - 2
    programs.export("stock", model, given, path)
    programs.assert_serves(path, model, [given])


def test_a_view_that_needs_the_strides_of_eager(tmp_path):
    cases = {"turned": lambda c: (c.x.mT + 1).cos().mT.view(-1, 100).cos()}
    model, path = Cases(cases), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    programs.assert_serves(path, model, [request(2)])


def _scaled_copy(c):
    gates = c.layer(c.x)[:, :, :4].sigmoid_()
    return [gates, gates.contiguous().mul_(2)]


def _written_through_a_reshape(c):
    turned = (c.x * 2).mT.masked_fill_(c.mask[:, None], 0)
    turned.reshape(-1, 100).add_(1)
    return turned


def _written_copy_of_states(c):
    states = c.gru(c.x)[0].tanh()
    copy = states.contiguous()
    copy[:, 0] = 0
    return states + copy


@pytest.mark.parametrize(
    "case", [_scaled_copy, _written_through_a_reshape, _written_copy_of_states]
)
def test_a_write_to_what_strides_make_a_view_or_a_copy(case, tmp_path):
    model, path = Cases({"written": case}), tmp_path / "model.pt2"
    programs.export("stock", model, request(3), path)
    programs.assert_serves(path, model, [request(2)])


def test_large_inputs_are_read_where_they_lie(tmp_path):
    def forward(self, dense, pooled):
        bottom = dense.relu()
        rows = torch.cat([bottom[:, None], pooled], 1)
        dots = (rows @ rows.mT)[:, [0, 3, 5], [1, 2, 0]]
        return dots, self.head(torch.cat([bottom, pooled.flatten(1), dense], 1))

    model, path = programs.net(forward, head=torch.nn.Linear(7 * 64, 3)), tmp_path / "model.pt2"
    given = {"dense": torch.randn(9, 64) / 4, "pooled": torch.randn(9, 5, 64) / 4}
    programs.export("stock", model, given, path)
    programs.assert_serves(path, model, [given])
