"""CapnpSerializer: under TorchRec's walks, and against the C++ reader and writer."""

import copy
import re
import sys

import pytest
import torch
from torch import nn

import encapsulation
import programs
from models.catalog import Scorer, shop_bags, sparse_request
from random_models import KINDS, RandomModel
from regraft import CapnpSerializer, _json, _metadata, export
from sampler import Sampler

try:
    from torchrec.ir.utils import decapsulate_ir_modules, encapsulate_ir_modules
except ImportError:  # TorchRec's wheels lack them. These two use a serializer in the same way.

    def encapsulate_ir_modules(module, serializer, fqn=""):
        known = f"{type(module).__module__}.{type(module).__qualname__}"
        known = known in serializer.module_to_serializer_cls
        names = serializer.encapsulate_module(module) if known else dict(module.named_children())
        paths = [fqn] * known
        for name in names:
            path = f"{fqn}.{name}".lstrip(".")
            paths += encapsulate_ir_modules(module.get_submodule(name), serializer, path)[1]
        return module, paths

    def decapsulate_ir_modules(module, serializer, device=None):
        for name, child in list(module.named_children()):
            setattr(module, name, decapsulate_ir_modules(child, serializer, device))
        has_metadata = "ir_metadata" in module._buffers
        return serializer.decapsulate_module(module, device) if has_metadata else module


def encapsulated(model):
    return encapsulate_ir_modules(copy.deepcopy(model), CapnpSerializer)


def described(model):
    return [module for module in model.modules() if "ir_metadata" in module._buffers]


def rewritten_in_cpp(modules):
    questions = [{"metadata": module.ir_metadata.tolist()} for module in modules]
    return [torch.tensor(data, dtype=torch.uint8) for data in programs.probe(questions)]


def assert_computes(rebuilt, model, request):
    with torch.no_grad():
        answer = rebuilt(*copy.deepcopy(request).values())
    programs.assert_same(_json.encode(answer), programs.eager(model, request), 1e-6)


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_round_trip_through_an_archive(seed, tmp_path):
    model, path = RandomModel(seed), tmp_path / "model.pt2"
    stand_in, paths = encapsulated(model)
    example = model.request(Sampler(3))
    program = torch.export.export(
        stand_in, tuple(example.values()), strict=False, preserve_module_call_signature=tuple(paths)
    )
    program.example_inputs = None
    torch.export.save(program, path)

    programs.assert_serves(path, model, [model.request(Sampler(3))])
    unflattened = torch.export.unflatten(torch.export.load(path))
    rebuilt = decapsulate_ir_modules(unflattened, CapnpSerializer)
    assert not described(rebuilt)
    assert_computes(rebuilt, model, model.request(Sampler(3)))


def test_each_language_reads_what_the_other_wrote():
    models = [RandomModel(seed) for seed in range(2 * len(KINDS))]
    stand_ins = [encapsulated(model)[0] for model in models]
    modules = [module for stand_in in stand_ins for module in described(stand_in)]
    members = set()
    for module, data in zip(modules, rewritten_in_cpp(modules), strict=True):
        written, read = _metadata.decode(module.ir_metadata), _metadata.decode(data)
        assert (read.member, read.fields) == (written.member, written.fields)
        members.add(read.member)
        module.ir_metadata = data
    assert members == set(_metadata._schema()[0].ModuleMetadata.schema.union_fields) - {"opaque"}

    for stand_in, model in zip(stand_ins, models, strict=True):
        rebuilt = decapsulate_ir_modules(stand_in, CapnpSerializer)
        assert_computes(rebuilt, model, model.request(Sampler(4)))


def test_cpp_makes_the_same_metadata_of_torchrecs_json():
    ours, theirs = [], []
    for model in map(RandomModel, range(2 * len(KINDS))):
        stand_in, _ = encapsulated(model)
        for path in encapsulation.encapsulate(model):
            # Encapsulating moves this child of a quantized lookup.
            new_path = re.sub(r"\.feature_processor$", ".unfused._feature_processors", path)
            ours.append(_metadata.decode(stand_in.get_submodule(new_path).ir_metadata))
            theirs.append(model.get_submodule(path))
    assert len({metadata.member for metadata in ours}) == 5
    assert [_metadata.decode(data) for data in rewritten_in_cpp(theirs)] == ours


def test_is_a_serializer_interface_where_torchrec_has_one():
    script = """
import abc, sys, types
class SerializerInterface(abc.ABC):
    @classmethod
    @abc.abstractmethod
    def encapsulate_module(cls, module): ...
    @classmethod
    @abc.abstractmethod
    def decapsulate_module(cls, module, device=None): ...
sys.modules["torchrec.ir.types"] = types.SimpleNamespace(SerializerInterface=SerializerInterface)
import regraft
print(isinstance(regraft.CapnpSerializer(), SerializerInterface))
"""
    assert programs.execute(sys.executable, "-c", script) == "True\n"


def test_the_device_argument_wins():
    rebuilt = CapnpSerializer.decapsulate_module(encapsulated(shop_bags())[0], torch.device("meta"))
    assert rebuilt.device.type == "meta"
    assert [weight.is_meta for weight in rebuilt.parameters()] == [True, True]


def test_weights_without_data_cannot_pass_for_trained_ones():
    module, _ = encapsulated(shop_bags().to("meta"))
    rebuilt = CapnpSerializer.decapsulate_module(module, torch.device("cpu"))
    assert [bool(weight.isnan().all()) for weight in rebuilt.parameters()] == [True, True]


@pytest.mark.parametrize("kind", ["sequence", "remapped", "quantized"])
def test_an_archive_of_export_decapsulates_for_any_batch_size(kind, tmp_path):
    model = RandomModel(KINDS.index(kind))
    export(model, model.request(Sampler(3)), tmp_path / "model.pt2")
    unflattened = torch.export.unflatten(torch.export.load(tmp_path / "model.pt2"))
    rebuilt = decapsulate_ir_modules(unflattened, CapnpSerializer)
    assert_computes(rebuilt, model, model.request(Sampler(7)))


def test_a_placeholder_refuses_to_run():
    with pytest.raises(RuntimeError, match="can only be exported"):
        encapsulated(Scorer())[0](**sparse_request(Sampler(2)))


def test_refuses_an_unknown_class():
    with pytest.raises(ValueError, match="Linear is not a sparse module"):
        CapnpSerializer.encapsulate_module(nn.Linear(1, 1))


def test_names_a_missing_weight():
    module, _ = encapsulated(shop_bags())
    del module.embedding_bags["users"]
    with pytest.raises(ValueError, match=r"lacks 'embedding_bags\.users\.weight'"):
        CapnpSerializer.decapsulate_module(module)


def envelope(**fields):
    schema, _ = _metadata._schema()
    return schema.magic + schema.ModuleMetadata.new_message(**fields).to_bytes()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"typename": "EmbeddingBagCollection"}', "not Regraft's"),
        (b"RGMODULE", "malformed"),
        (envelope(version=1, typeName="Name", computeKjtToJtDict=None)[:-8], "malformed"),
        (envelope(version=2, computeKjtToJtDict=None), "version 2"),
        (envelope(version=1, typeName="acme.Own", opaque=b"1"), "acme.Own' is no sparse module"),
    ],
    ids=["foreign", "empty", "cut short", "newer", "opaque"],
)
def test_refuses_unreadable_metadata(data, message):
    module = nn.Module()
    module.register_buffer("ir_metadata", torch.tensor(list(data), dtype=torch.uint8))
    with pytest.raises(ValueError, match=message):
        CapnpSerializer.decapsulate_module(module)
