"""A failure of tracing names the user's line, and no library's."""

import importlib
import inspect
import re
import sys

import pytest
import torch
from torch import nn
from torchrec import JaggedTensor

import programs
import regraft

EXAMPLE = (torch.rand(4, 8),)


def failure(model, path, example=EXAMPLE, **options):
    """The message, and each place in a file that it names."""
    with pytest.raises(regraft.ExportError) as caught:
        regraft.export(model, example, path, **options)
    message = str(caught.value)
    return message, re.findall(r'([^\s("]+\.py)(?::|", line )(\d+)', message)


# Each fails in its last line.
def branch(self, x):
    return x if x.sum() > 0 else -x


def item(self, x):
    return [x, -x][x.argmax().item() % 2]


def numpy(self, x):
    return torch.from_numpy(x.numpy())


def length(self, x):
    return x / len(x)


def between(self, x):
    return x if 3 < x.size(0) < 5 else -x


def attention_of_a_fixed_batch(self, x):
    x = x[:, None]
    return self.attention(x, x, x, key_padding_mask=torch.zeros(4, 1))[0]


def attention_that_cannot_be_traced(self, x):
    x = x[:, None]
    mask = torch.zeros(x.size(0), 2 if torch.compiler.is_exporting() else 1)
    return self.attention(x, x, x, key_padding_mask=mask)[0]


def torchrec_fixes_a_size(self, x):
    return JaggedTensor(x.flatten(), lengths=(x[:, 0] > -1).long() * 8).to_dense()[0]


def torchrec_cannot_be_traced(self, x):
    kept = x[x > -1]
    return JaggedTensor(kept, lengths=torch.ones_like(kept).long()).to_dense()[0]


def after_a_write(self, x):
    self.attention.in_proj_bias.data += 1
    return x + self.attention.in_proj_weight[:4]


def in_cond(self, x):
    return torch.cond(x.sum() > 0, lambda y: y + 1 if y.sum() > 0 else -y, torch.neg, (x,))


@pytest.mark.parametrize(
    ("forward", "cause"),
    [
        (branch, "cannot trace.*data-dependent.*torch.where"),
        (item, "cannot trace.*data-dependent.*torch.where"),
        (numpy, r"cannot trace.*\.numpy\(\) is not supported"),
        (length, "tracing fixed"),
        (between, "tracing fixed"),
        (attention_of_a_fixed_batch, "tracing fixed"),
        (attention_that_cannot_be_traced, "cannot trace.*key_padded_mask"),
        (torchrec_fixes_a_size, "tracing fixed"),
        (torchrec_cannot_be_traced, "cannot trace"),
        (after_a_write, "tracing fixed"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@pytest.mark.parametrize("method", ["forward", "encode"])
def test_names_the_users_line_alone(forward, cause, method, path):
    model = type("Net", (nn.Module,), {method: forward})()
    model.attention = nn.MultiheadAttention(8, 2, batch_first=True)
    message, places = failure(model, path, method=method)
    lines, first = inspect.getsourcelines(forward)
    assert places == [(__file__, str(first + len(lines) - 1))]
    assert f"`{lines[-1].strip()}`" in message and re.search(cause, message)


def test_a_branch_of_cond_that_cannot_be_compiled(path):
    message, places = failure(programs.net(in_cond), path)
    assert places == [(__file__, str(in_cond.__code__.co_firstlineno + 1))]
    assert "Data-dependent branching" in message


def test_a_model_of_library_modules_has_no_line(path):
    message, places = failure(nn.Sequential(nn.Unflatten(0, (4, 1))), path)
    assert "tracing fixed the batch size" in message and not places


def test_a_size_of_one_is_blamed_on_the_example(path):
    more = [(torch.rand(4, 3),)]
    message, _ = failure(nn.Tanh(), path, (torch.rand(4, 1),), more_inputs=more)
    assert "dimension 1 of 'input' at 1, as it does any size below 2" in message


LIBRARY = """
def scaled(x): return x / len(x)
def signed(x): return x if x.sum() > 0 else -x
def logged(function):
    def call(self, x): return function(self, x)
    return call
"""
MODEL = """
import torch, blame_library
from blame_shop import layers
class Model(torch.nn.Module):
    @blame_library.logged
    def forward(self, x): return layers.apply(self.name, x)
"""
LAYERS = """import blame_library
def apply(name, x): return getattr(blame_library, name)(x)
"""


@pytest.fixture(params=["site-packages", "target"])
def installed(request, tmp_path, monkeypatch):
    """A folder that has a library, and a package with a model that uses it."""
    folder = tmp_path / request.param
    (folder / "blame_shop").mkdir(parents=True)
    if request.param == "target":  # As `pip install --target` leaves it.
        (folder / "blame_library-1.0.dist-info").mkdir()
    (folder / "blame_library.py").write_text(LIBRARY)
    (folder / "blame_shop/__init__.py").write_text(MODEL)
    (folder / "blame_shop/layers.py").write_text(LAYERS)
    monkeypatch.syspath_prepend(folder)
    yield folder
    for name in ("blame_library", "blame_shop", "blame_shop.layers"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("name", ["scaled", "signed"])
def test_passes_over_an_installed_library(name, installed, path):
    function = getattr(importlib.import_module("blame_library"), name)
    model = programs.net(lambda self, x: function(x))
    assert failure(model, path)[1] == [(__file__, str(model.forward.__code__.co_firstlineno))]


@pytest.mark.parametrize("contain", [lambda model: model, nn.Sequential], ids=["root", "child"])
@pytest.mark.parametrize("name", ["scaled", "signed"])
def test_the_users_own_package_may_be_installed(name, contain, installed, path):
    model = importlib.import_module("blame_shop").Model()
    model.name = name
    assert failure(contain(model), path)[1] == [(str(installed / "blame_shop/layers.py"), "2")]
