"""Views, writes, modes, constants and bags mean what they mean in Python."""

import copy
import json
import zipfile

import pytest
import torch
from torch import nn

import programs
from models.catalog import ROWS, shop_bags
from programs import net
from regraft import CapnpSerializer, _json
from sampler import Sampler

STOCK = ["stock", "decomposed"]


def assert_serves_every_way(path, model, requests, tolerance=1e-5):
    programs.command("convert", path, path.with_suffix(".regraft"))
    for file in (path, path.with_suffix(".regraft")):
        for tables in ("mapped", "resident"):
            programs.assert_serves(file, model, requests, "--tables", tables, tolerance=tolerance)


def with_buffers(forward, **buffers):
    model = net(forward)
    for name, buffer in buffers.items():
        model.register_buffer(name, buffer)
    return model


def written_whole():
    both = torch.arange(6.0).view(3, 2)
    return with_buffers(
        lambda s, x: x + (s.whole.add_(x.sum(0)), s.part)[1], whole=both, part=both[1]
    )


def written_column():
    both = torch.arange(8.0).view(2, 4)
    return with_buffers(
        lambda s, x: x + (s.column.mul_(x.sum()), s.row)[1], column=both[:, 1], row=both[1, :2]
    )


def strided_from_the_start():
    return with_buffers(lambda s, x: x + s.w.as_strided((2,), (1,), 3), w=torch.arange(20.0)[8:16])


def strided_past_the_end():
    return with_buffers(lambda s, x: x + s.w[1:].as_strided((2,), (9,)), w=torch.arange(20.0)[4:8])


def strided_and_written():
    return with_buffers(
        lambda s, x: x + s.w.add_(x.sum()).as_strided((2,), (5,), 3), w=torch.arange(20.0)[8:16]
    )


@pytest.mark.parametrize("route", ["regraft", "stock"])
@pytest.mark.parametrize(
    "make",
    [
        written_whole,
        written_column,
        strided_from_the_start,
        strided_past_the_end,
        strided_and_written,
    ],
)
def test_weights_that_are_views(make, route, path):
    programs.export(route, make(), {"x": torch.ones(3, 2)}, path)
    assert_serves_every_way(path, make(), [{"x": torch.randn(batch, 2)} for batch in (1, 4, 4)])


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_views_of_an_archive_that_was_zipped_again(method, path):
    programs.export("stock", written_whole(), {"x": torch.ones(3, 2)}, path)
    for shift in range(4):  # So that the weights lie at every alignment.
        again = path.with_name(f"{shift}.pt2")
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(again, "w", method) as new:
            new.writestr("model/extra/notes", "x" * shift)
            for name in old.namelist():
                new.writestr(name, old.read(name))
        programs.assert_serves(again, written_whole(), [{"x": torch.randn(3, 2)}])


def test_views_that_nothing_can_tell_apart_are_left_alone(path):
    both = torch.arange(6.0).view(3, 2)
    model = with_buffers(lambda s, x: x * s.a.add_(1) + s.b, a=both[0], b=both[1])
    programs.export("stock", copy.deepcopy(model), {"x": torch.ones(3, 2)}, path)
    programs.assert_serves(path, model, [{"x": torch.randn(3, 2)}])
    assert "expose-weight-views" not in programs.inspect(path)["passes"]


def test_a_write_that_an_encapsulated_module_would_miss_is_refused(path):
    def forward(s, features):
        for weight in s.bags.parameters():
            weight.detach().mul_(2)
        return s.bags(features).values()

    model = net(forward, bags=shop_bags())
    CapnpSerializer.encapsulate_module(model.bags)
    program = torch.export.export(
        model, (Sampler(3).kjt(ROWS),), preserve_module_call_signature=("bags",)
    )
    torch.export.save(program, path)
    assert "then calls the encapsulated module 'bags'" in programs.command(
        "inspect", path, status=1
    )


@pytest.mark.parametrize("route", ["regraft", "stock"])
@pytest.mark.parametrize(("on_cpu", "elsewhere"), [(True, False), (False, True), (True, True)])
def test_autocast_for_another_device_does_nothing(on_cpu, elsewhere, route, path):
    def forward(s, x):
        with (
            torch.autocast("cpu", torch.bfloat16, on_cpu),
            torch.autocast("xla", torch.float16, elsewhere),
        ):
            return s.layer(x)

    model = net(forward, layer=nn.Linear(4, 4))
    programs.export(route, model, {"x": torch.ones(3, 4)}, path)
    assert_serves_every_way(path, model, [{"x": torch.randn(5, 4)}], 2e-2 if on_cpu else 1e-5)


@pytest.mark.parametrize("route", STOCK)
@pytest.mark.parametrize(
    ("forward", "warning"),
    [
        (lambda s, x: x + torch.randn_like(x), "draws random numbers"),
        (lambda s, x: nn.functional.gumbel_softmax(x), "draws random numbers"),
        (lambda s, x: x[:, torch.randperm(4)], "draws random numbers"),
        (lambda s, x: nn.functional.rrelu(x, training=True), "draws random numbers"),
        (lambda s, x: x * s.w.detach().mul_(2), "writes to 'w'"),
        (lambda s, x: (x * s.w, s.w.detach().add_(1))[0], "writes to 'w'"),
        (lambda s, x: nn.functional.dropout(x, 0.0), None),
        (lambda s, x: s.quiet(s.gru(x)[0]), None),
        (lambda s, x: nn.functional.scaled_dot_product_attention(*[x[None, None]] * 3), None),
    ],
)
def test_warnings_of_chance_and_state(forward, warning, route, path):
    model = net(forward, quiet=nn.Sequential(nn.Dropout(), nn.RReLU()), gru=nn.GRU(4, 4))
    model.w = nn.Parameter(torch.ones(4))
    program = torch.export.export(model.eval(), (torch.ones(3, 4),))
    torch.export.save(program.run_decompositions() if route == "decomposed" else program, path)
    warnings = programs.inspect(path)["warnings"]
    assert [warning in text for text in warnings] == ([True] if warning else []), warnings


@pytest.mark.parametrize("route", STOCK)
def test_complex_and_unsigned_constants(route, path):
    def forward(s, x, ids):
        turned = x * (1 + 0.1j) + torch.tensor([1j, 2]) + torch.full((2,), -1e-30 - 3j)
        hashed = (ids * 0x9E3779B97F4A7C15) ^ 2**63
        return torch.view_as_real(turned), hashed, x / 2**63 * 1e18, x.clamp(max=2**64 - 1)

    request = {"x": torch.randn(3, 2), "ids": torch.tensor([1, -7, 2**62])}
    programs.export(route, net(forward), request, path)
    assert_serves_every_way(path, net(forward), [request])


def bags(ids, offsets):
    ids = torch.tensor(ids, dtype=torch.int64)
    return {"ids": ids, "offsets": torch.tensor(offsets, dtype=torch.int64), "weights": ids / 4}


@pytest.mark.parametrize("route", STOCK)
@pytest.mark.parametrize("mode", ["sum", "weighted", "mean", "max"])
def test_ids_past_the_last_offset(mode, route, path):
    def forward(s, ids, offsets, weights):
        return s.bag(ids, offsets, weights if mode == "weighted" else None)

    pooling = "sum" if mode == "weighted" else mode
    model = net(forward, bag=nn.EmbeddingBag(9, 3, mode=pooling, include_last_offset=True))
    programs.export(route, model, bags([1, 2, 3, 4, 5], [0, 1, 1, 5]), path)
    requests = [bags([1, 2, 3, 4, 5], [0, 1, 3]), bags([1, 2], [0, 0]), bags([1, 2], [0, 1, 1])]
    if mode != "max":  # Which pools them too.
        requests.append(bags([1, 2, -1, 99], [0, 2]))
        assert programs.native_types(programs.inspect(path)) == {"EmbeddingBagCollection"}
    assert_serves_every_way(path, model, requests)
    programs.assert_serves(path, model, requests, "--disable-pass", "raise-embedding-bags")


@pytest.mark.parametrize("has_last_offset", [False, True])
@pytest.mark.parametrize(
    "options", [{"mode": "sum"}, {"mode": "max"}, {"dtype": torch.float64}, {"padding_idx": 0}]
)
def test_ids_without_bags(options, has_last_offset, path):
    bag = nn.EmbeddingBag(9, 3, include_last_offset=has_last_offset, **options)
    model = net(lambda s, ids, offsets, weights: s.bag(ids, offsets), bag=bag)
    programs.export("stock", model, bags([1, 2, 3, 4, 5], [0, 1, 1, 5]), path)
    request = _json.lines([bags([1, 2, 3], [0] * has_last_offset)])
    assert json.loads(programs.command("run", path, stdin=request))["shape"] == [0, 3]


MAX_NORMS = {
    "rows": (lambda s, ids: s.a(ids) + s.a(ids.flip(1)), lambda: nn.Embedding(9, 4, max_norm=1.5)),
    "bags": (lambda s, ids: s.a(ids), lambda: nn.EmbeddingBag(9, 4, max_norm=2.0, norm_type=1.0)),
    "padded": (lambda s, ids: s.a(ids), lambda: nn.EmbeddingBag(9, 4, 1.0, padding_idx=2)),
    "tied": (lambda s, ids: s.a(ids) @ s.a.weight.T, lambda: nn.Embedding(9, 4, max_norm=1.5)),
}


@pytest.mark.parametrize("route", ["regraft", *STOCK])
@pytest.mark.parametrize("name", MAX_NORMS)
def test_max_norm(name, route, path):
    forward, make = MAX_NORMS[name]
    model = net(forward, a=make())
    programs.export(route, copy.deepcopy(model), {"ids": torch.ones(4, 3).long()}, path)
    requests = [{"ids": Sampler(batch).integers(0, 9, batch, 3)} for batch in (1, 2, 6)]
    assert_serves_every_way(path, model, requests)
    programs.assert_serves(path, model, requests, "--disable-pass", "scale-looked-up-rows")
    assert ("scale-looked-up-rows" in programs.inspect(path)["passes"]) == (name != "tied")


def test_max_norm_needs_no_copy_of_the_table(path):
    model = net(lambda s, ids: s.a(ids), a=nn.Embedding(20_000, 16, max_norm=1.0))
    request = {"ids": torch.tensor([5, 19_999])}
    programs.export("stock", copy.deepcopy(model), request, path)
    programs.assert_serves(path, model, [request], "--max-request-memory", "100kB")


def test_a_narrow_layer_counts_as_it_is_packed(path):
    model = net(lambda s, x: s.layer(x), layer=nn.Linear(100_000, 2))  # 0.8 MB, and 6.4 MB packed.
    torch.export.save(torch.export.export(model, (torch.zeros(1).expand(1, 100_000),)), path)
    programs.command("convert", path, path.with_suffix(".regraft"), "--max-request-memory", "7MB")
    message = programs.command(
        "inspect", path.with_suffix(".regraft"), "--max-request-memory", "4MB", status=1
    )
    assert "6400064 more bytes" in message
