"""What the package ships, and what it needs: TorchRec only for a model that uses it."""

import ast
import os
import re
import sys
import tomllib
from importlib import metadata, resources

import pytest
import regraft_runtime
from packaging.requirements import Requirement
from torchrec.quant import embedding_modules as quant

import programs
import regraft
from models.catalog import Scorer, sparse_request
from regraft._runtime.native import lib
from regraft._version import VERSION
from sampler import Sampler

PROJECT = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())["project"]
PACKAGE = programs.ROOT / "python/regraft"
TESTS = programs.ROOT / "tests/python"


def test_the_wheel_has_the_schema_of_the_cpp_and_is_typed():
    package = resources.files("regraft")
    schema = programs.ROOT / "serialization/schema/modules.capnp"
    assert not package.is_relative_to(programs.ROOT)
    assert (package / "modules.capnp").read_bytes() == schema.read_bytes()
    assert (package / "py.typed").is_file()


def test_the_wheel_has_every_source_file():
    package = resources.files("regraft")
    sources = [file.relative_to(PACKAGE) for file in PACKAGE.rglob("*.py")]
    assert sources and all((package / source).is_file() for source in sources)


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_every_import_is_declared():
    def modules(requirements):
        names = (Requirement(text).name for text in requirements)
        return {name.replace("pycapnp", "capnp").replace("-", "_") for name in names}

    always = {"regraft", *sys.stdlib_module_names, *modules(PROJECT["dependencies"])}
    extras = {name: modules(wanted) for name, wanted in PROJECT["optional-dependencies"].items()}
    by_part = {
        "_runtime": {"regraft_runtime"},
        "_tables": extras["tables"],
        "_torchrec": extras["torchrec"],
        "spark.py": extras["spark"],
    }
    for file in PACKAGE.rglob("*.py"):
        allowed = always | by_part.get(file.relative_to(PACKAGE).parts[0], set())
        assert set(imports_of(file)) <= allowed, file


def test_the_two_wheels_have_one_version_and_the_runtime_its_torch():
    runtime = metadata.distribution("regraft-runtime")
    assert runtime.version == regraft_runtime.VERSION == VERSION == PROJECT["version"]
    assert runtime.requires == [f"torch=={regraft_runtime.TORCH_VERSION}"]
    pins = (programs.ROOT / "third_party/conda/cc.txt").read_text()
    assert f"libtorch={regraft_runtime.TORCH_VERSION}=" in pins


def test_the_stub_declares_all_of_the_extension_module():
    def declared(body):
        names = (getattr(node, "name", None) or getattr(node, "target", None) for node in body)
        return {getattr(name, "id", name) for name in names if name}

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((resources.files("regraft_runtime") / "_native.pyi").read_text())
    assert declared(stub.body) == public(vars(lib))
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and node.name != "Failure":
            assert public(declared(node.body)) == public(vars(getattr(lib, node.name)))


def test_a_runtime_for_another_torch_says_so_and_does_not_stop_an_export(tmp_path, monkeypatch):
    script = """
import torch, regraft, regraft_runtime, warnings
regraft_runtime.TORCH_VERSION = "1.0"
warnings.showwarning = lambda message, *others: print(message)
regraft.export(torch.nn.ReLU(), (torch.ones(3),), "model.pt2")
regraft.load("model.pt2")
"""
    monkeypatch.chdir(tmp_path)
    assert "pip install torch==1.0" in programs.execute(sys.executable, "-c", script, status=1)
    assert (tmp_path / "model.pt2").exists()


def test_one_file_names_aten_operators():
    sources = PACKAGE.rglob("*.py")
    naming = [
        file.name for file in sources if re.search(r"\baten(\.|::)|ops\.aten", file.read_text())
    ]
    assert naming == ["_families.py"]


def distributions_for(requirements, extras=("",)):
    """Those that pip would install."""
    for wanted in map(Requirement, requirements):
        if not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in extras):
            distribution = metadata.distribution(wanted.name)
            yield distribution
            yield from distributions_for(distribution.requires or (), wanted.extras or ("",))


def test_plain_models_export_with_the_declared_dependencies_alone(tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    entries = {"regraft": resources.files("regraft")}
    for distribution in distributions_for(PROJECT["dependencies"]):
        tops = {file.parts[0] for file in distribution.files} - {".."}
        entries |= {top: distribution.locate_file(top) for top in tops}
    assert "torchrec" not in entries and "fbgemm_gpu" not in entries
    for name, target in entries.items():
        (site / name).symlink_to(target)
    script = """
from regraft import *
import plain_exports
plain_exports.check_all(".")
try:
    from regraft import CapnpSerializer
except ImportError as error:
    print(error)
try:
    load("model.pt2")
except ImportError as error:
    print(error)
"""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{TESTS}")
    printed = programs.execute(sys.executable, "-S", "-c", script)  # With no site-packages.
    assert "(No module named 'torchrec'); install the extra regraft[torchrec]" in printed
    assert "needs the wheel regraft-runtime; pip install" in printed


def test_a_plain_model_does_not_import_an_installed_torchrec(tmp_path, monkeypatch):
    script = """
import sys, plain_exports, torch
plain_exports.check_dynamic_batch(".")
print(sorted({"torchrec", "fbgemm_gpu"} & set(sys.modules)))
print(torch.ops.regraft.placeholder.default)  # Which torch.export.load needs.
"""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    assert programs.execute(sys.executable, "-c", script) == "[]\nregraft.placeholder.default\n"


def test_a_torchrec_that_is_too_old_fails_only_its_own_modules(tmp_path, monkeypatch):
    monkeypatch.delattr(quant, "QuantManagedCollisionEmbeddingBagCollection")  # New in 1.5.
    for name in [name for name in sys.modules if name.startswith("regraft._torchrec")]:
        monkeypatch.delitem(sys.modules, name)
    path = tmp_path / "model.pt2"
    with pytest.raises(regraft.ExportError, match=r"needs TorchRec 1\.5 or later.*pip install"):
        regraft.export(Scorer(), sparse_request(Sampler(4)), path)
    plain = programs.net(lambda self, x: x.sum(1))
    regraft.export(plain, {"x": Sampler(4).dense(3)}, path)
    programs.assert_serves(path, plain, [{"x": Sampler(2).dense(3)}])


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(regraft, "load_everything")


def test_the_serializer_is_listed_beside_torchrec():
    assert "CapnpSerializer" in regraft.__all__ and "CapnpSerializer" in dir(regraft)
