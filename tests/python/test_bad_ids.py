"""Ids outside their table, and -1, which TorchRec's quantized modules take for a pruned row."""

import json
import socket
import subprocess

import pytest
import torch
from torch import nn
from torchrec import (
    DataType,
    EmbeddingBagCollection,
    EmbeddingCollection,
    EmbeddingConfig,
    KeyedJaggedTensor,
    PoolingType,
)
from torchrec.quant import embedding_modules as quant

import programs
import regraft
from models import RECIPES
from models.catalog import table
from models.quantized import _register_fake_classes_once as register_fake_classes_once
from regraft import _json
from sampler import Sampler

POLICIES = ["error", "skip", "row0"]
TYPES = [DataType.FP32, DataType.FP16, DataType.INT8, DataType.INT4, DataType.INT2]
ROWS = 9


class Lookups(nn.Module):
    """Each kind of lookup, with a table of each of `types`, or else with one float table."""

    def __init__(self, types=None):
        super().__init__()
        torch.manual_seed(0)
        self.keys = [kind.value for kind in types] if types else ["only"]

        def bags(pooling, weighted):
            tables = [table(key, ROWS, 16, key, pooling=pooling) for key in self.keys]
            return EmbeddingBagCollection(tables, weighted)

        sequences = [EmbeddingConfig(ROWS, 16, key, feature_names=[key]) for key in self.keys]
        lookups = [
            bags(PoolingType.SUM, False),
            bags(PoolingType.MEAN, False),
            bags(PoolingType.MEAN if types else PoolingType.SUM, True),
            EmbeddingCollection(sequences),
        ]
        self.lookups = nn.ModuleList(quantized(m, types) if types else m for m in lookups)

    def request(self, draw):
        return {"features": draw.kjt(dict.fromkeys(self.keys, ROWS), weighted=True)}

    def forward(self, features):
        *pooled, unpooled = (lookup(features) for lookup in self.lookups)
        return [result.values() for result in pooled], [unpooled[key].values() for key in self.keys]


def quantized(lookup, types):
    pooled = isinstance(lookup, EmbeddingBagCollection)
    tables = lookup.embedding_bag_configs() if pooled else lookup.embedding_configs()
    for config, kind in zip(tables, types, strict=True):
        config.data_type = kind
    rows = {}
    quant.quantize_state_dict(lookup, rows, {config.name: config.data_type for config in tables})
    options = {"device": torch.device("cpu"), "table_name_to_quantized_weights": rows}
    if pooled:
        return quant.EmbeddingBagCollection(tables, lookup.is_weighted(), **options)
    return quant.EmbeddingCollection(tables, **options)


def spoiled(request, *ids):
    """Puts `ids` in place of the first of every three."""
    for start, bad in enumerate(ids):
        request["features"].values()[start::3] = bad
    return request


def pruned_requests(make):
    return [spoiled(make(Sampler(7, 1)), -1), spoiled(make(Sampler(3, 2)), -1, -1, -1)]


def exported(model, folder):
    path = folder.mktemp("export") / "model.pt2"
    regraft.export(model, model.request(Sampler(4)), path, more_inputs=[])
    return model, path


@pytest.fixture(scope="module")
def quantized_export(tmp_path_factory):
    return exported(Lookups(TYPES), tmp_path_factory)


@pytest.fixture(scope="module")
def float_export(tmp_path_factory):
    return exported(Lookups(), tmp_path_factory)


@pytest.fixture
def store(tmp_path):
    """The options that name a new server. Connecting waits for it to start."""
    conda = programs.ROOT / "third_party/conda"
    prefix = programs.execute(conda / "install.sh", conda / "valkey.txt").strip()
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port = str(reserved.getsockname()[1])
        command = [f"{prefix}/bin/valkey-server", "--bind", "127.0.0.1", "--port", port]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
            yield "--store", f"redis://127.0.0.1:{port}", "--store-deadline", 60_000
            server.kill()


def refusal(path, request):
    return programs.command("run", path, stdin=_json.lines([request]), status=1)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_quantized_table_takes_pruned_ids(policy, quantized_export):
    model, path = quantized_export
    programs.assert_serves(path, model, pruned_requests(model.request), "--bad-ids", policy)


def test_other_bad_ids_are_refused_or_read_row_zero_as_in_fbgemm(quantized_export):
    model, path = quantized_export
    for bad in -2, ROWS:
        request = spoiled(model.request(Sampler(5)), -1, bad)
        assert f"id {bad} of feature" in refusal(path, request)
        programs.assert_serves(path, model, [request], "--bad-ids", "row0")


@pytest.mark.parametrize("name", ["quantized", "quantized_mean", "quantized_weighted"])
def test_a_plain_trace_takes_pruned_ids_raised_or_not(name, tmp_path):
    recipe = next(recipe for recipe in RECIPES if recipe.name == name)
    model, requests = recipe.build(), pruned_requests(recipe.request)
    path = programs.ROOT / f"tests/fixtures/data/{name}_plain/model.pt2"
    for policy in POLICIES:
        programs.assert_serves(path, model, requests, "--bad-ids", policy)
    programs.assert_serves(path, model, requests, "--disable-pass", "raise-quantized-lookups")
    programs.command("convert", path, tmp_path / "model.regraft")
    programs.assert_serves(tmp_path / "model.regraft", model, requests)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [([], 1e-5), (["--quantize", "fp32"], 1e-5), (["--quantize", "int8"], 1e-2)],
)
def test_converted_tables_take_pruned_ids(options, tolerance, quantized_export, tmp_path):
    model, source = quantized_export
    path = tmp_path / "model.regraft"
    programs.command("convert", source, path, *options)
    programs.command("convert", path, path)
    programs.assert_serves(path, model, pruned_requests(model.request), tolerance=tolerance)


def test_published_tables_take_pruned_ids(store, quantized_export, tmp_path):
    model, source = quantized_export
    path = tmp_path / "model.regraft"
    programs.command("publish", source, path, *store)
    assert all(table["published"] for table in programs.inspect(path)["tables"])
    for policy in POLICIES:
        requests = pruned_requests(model.request)
        programs.assert_serves(path, model, requests, "--bad-ids", policy, *store)


def test_a_plain_trace_of_an_unpooled_lookup_takes_pruned_ids(tmp_path):
    class Sequences(Lookups):
        def forward(self, features):
            rows = self.lookups[-1](features)
            return [rows[key].values() for key in self.keys]

    register_fake_classes_once()
    model, path = Sequences([DataType.INT4]), tmp_path / "model.pt2"
    model(**model.request(Sampler(7, 1)))  # Export needs the caches that the first call fills.
    program = torch.export.export(model, tuple(model.request(Sampler(7, 1)).values()), strict=False)
    program.example_inputs = None
    torch.export.save(program, path)
    programs.assert_serves(path, model, pruned_requests(model.request)[:1])


def test_a_float_table_refuses_minus_one_however_it_is_stored(float_export, tmp_path):
    model, path = float_export
    request = spoiled(model.request(Sampler(5)), -1)
    with pytest.raises((RuntimeError, IndexError)):
        programs.eager(model, request)
    assert "id -1 of feature 'only'" in refusal(path, request)
    for row_format in "fp16", "int8", "int4":
        programs.command("convert", path, tmp_path / "small", "--quantize", row_format)
        assert "id -1 of feature 'only'" in refusal(tmp_path / "small", request)


def test_skipping_leaves_an_id_out_of_its_bag_and_zeroes_its_unpooled_row(float_export):
    model, path = float_export

    def request(ids, weights, lengths):
        values, weights, lengths = map(torch.tensor, (ids, weights, lengths))
        return {"features": KeyedJaggedTensor(["only"], values, weights, lengths)}

    bad = request([1, -1, 2, ROWS], [0.5, 1.0, 2.0, 1.0], [3, 1])
    pooled, (rows,) = programs.eager(model, request([1, 2], [0.5, 2.0], [2, 0]))
    padded = torch.zeros(4, 16).index_copy(0, torch.tensor([0, 2]), rows)
    answer = programs.command("run", path, "--bad-ids", "skip", stdin=_json.lines([bad]))
    programs.assert_same(json.loads(answer), (pooled, [padded]), 1e-6)
