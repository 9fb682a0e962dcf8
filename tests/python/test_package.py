"""What the package ships, and what it needs: TorchRec only for a model that uses it."""

import ast
import os
import re
import sys
import tomllib
from importlib import metadata, resources

import pytest
from packaging.requirements import Requirement
from torchrec.quant import embedding_modules as quant

import programs
import regraft
from models.catalog import Scorer, sparse_request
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
    extra = modules(PROJECT["optional-dependencies"]["torchrec"])
    for file in PACKAGE.rglob("*.py"):
        allowed = always | extra if file.parent.name == "_torchrec" else always
        assert set(imports_of(file)) <= allowed, file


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
"""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{TESTS}")
    printed = programs.execute(sys.executable, "-S", "-c", script)  # With no site-packages.
    assert "(No module named 'torchrec'); install the extra regraft[torchrec]" in printed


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
