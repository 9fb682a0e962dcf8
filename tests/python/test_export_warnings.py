"""`regraft.export` warns of requests that it drops and of lacking operators, but makes no noise."""

import json
import math
import operator
import os
import re
import subprocess
import sys
import zipfile

import pytest
import torch
from torch import nn
from torch._export.serde.serialize import _SYM_OPS

import programs
import regraft
from archives import stored
from regraft import _operators
from sampler import Sampler

EXAMPLE = (Sampler(4).dense(4),)


def with_forward(forward):
    return type("Model", (nn.Module,), {"forward": lambda self, x: forward(x)})()


def test_prints_nothing_for_the_shapes_that_the_manual_recommends(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(programs.ROOT / "tests/fixtures"), prepend=os.pathsep)
    command = [sys.executable, programs.ROOT / "tests/python/quiet_exports.py", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    printed = dict(re.findall(r"^<([^\n]*)>\n(.*?)</\1>$", done.stderr, re.MULTILINE | re.DOTALL))
    own = printed.pop("talkative")
    assert "UserWarning: the model's own warning" in own and "the model's own log" in own
    assert printed.keys() > {"one user", "tower", "quantized"}
    assert not {name: text for name, text in printed.items() if text}


def test_warns_of_a_request_that_eager_fails_on(path):
    model = with_forward(lambda x: x.sum(1, keepdim=True).squeeze().unsqueeze(1))
    said = r"example's first sample \(IndexError: Dimension out of.*the archive may refuse a batch"
    with pytest.warns(UserWarning, match=said):
        regraft.export(model, EXAMPLE, path)
    assert [request["x"]["shape"][0] for request in stored(path, "requests")] == [4, 2]
    programs.command("run", path, stdin=json.dumps({"x": [[1, 2, 3, 4]]}), status=1)


def test_names_the_given_request_that_eager_fails_on(path):
    more = [EXAMPLE, (Sampler(4).dense(3),)]
    with pytest.raises(regraft.ExportError, match=r"fails on more_inputs\[1\] \(RuntimeError"):
        regraft.export(nn.Linear(4, 1), EXAMPLE, path, more_inputs=more)


@torch.library.custom_op("shop::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


twice.register_fake(torch.empty_like)


def in_autocast(x):
    with torch.autocast("cpu"):
        return twice(x)


def of_fbgemm(x):
    return twice(x), torch.ops.fbgemm.FloatToFused8BitRowwiseQuantized(x)


@pytest.mark.parametrize(
    ("forward", "names"),
    [
        (of_fbgemm, "fbgemm.FloatToFused8BitRowwiseQuantized.default, shop.twice.default"),
        (
            lambda x: torch.cond(x.sum() > 0, lambda y: twice(y), torch.neg, (x,)),
            "shop.twice.default",
        ),
        (in_autocast, "shop.twice.default"),
    ],
)
def test_lists_the_operators_that_loading_refuses(forward, names, path):
    with pytest.raises(
        regraft.ExportError, match=f"lacks these operators.*: {names};.*check=False"
    ):
        regraft.export(with_forward(forward), EXAMPLE, path)
    with pytest.warns(UserWarning, match=f"lacks these operators.*: {names};"):
        regraft.export(with_forward(forward), EXAMPLE, path, check=False)
    assert f"unsupported operators: {names};" in programs.command("verify", path, status=1)


@pytest.mark.filterwarnings("error:Regraft lacks")
def test_does_not_warn_of_a_call_that_nothing_needs(path):
    regraft.export(with_forward(lambda x: (twice(x).sum(), -x)[1]), EXAMPLE, path)
    programs.command("verify", path)


def known_to_python():
    """Every operator that this process could trace, as an archive would name it."""
    registered = (name.replace("::", ".") for name in torch._C._dispatch_get_all_op_names())
    functions = [*_SYM_OPS, round, torch.sym_sum, *vars(operator).values(), *vars(math).values()]
    return (
        {name if name.count(".") == 2 else f"{name}.default" for name in registered}
        | {f"higher_order.{name}" for name in torch._ops._higher_order_ops}
        | {
            f"{f.__module__}.{f.__name__}"
            for f in functions
            if hasattr(f, "__module__") and callable(f)
        }
        | {"aten.add.int"}  # Only TorchScript has it.
    )


def refusal_of(names, archive, changed):
    """What loading says of `archive` with a call of each of `names` added."""
    calls = [{"target": name, "inputs": [], "outputs": [], "metadata": {}} for name in names]
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(changed, "w") as target:
        for member in source.namelist():
            data = source.read(member)
            if member.endswith("models/model.json"):
                program = json.loads(data)
                program["graph_module"]["graph"]["nodes"] += calls
                data = json.dumps(program)
            target.writestr(member, data)
    return programs.command("inspect", changed, status=1)


def test_the_lists_of_operators_are_the_runtimes(path):
    regraft.export(with_forward(torch.neg), EXAMPLE, path)
    replaced = ("regraft.placeholder", "torchrec.ir_", "higher_order._export_tracepoint")
    never_traced = ("_test.", "inductor_prims.", "regraft_fbgemm.")
    names = {name for name in known_to_python() if not name.startswith(replaced + never_traced)}
    supported = set(filter(_operators.is_supported, names))
    while True:  # Loading names one forbidden operator at a time, and then all that it lacks.
        refusal = refusal_of(names, path, path.with_name("changed.pt2"))
        if not (forbidden := re.search(r"may not call (aten\.\w+\.|\w+\.)", refusal)):
            break
        names = {name for name in names if not name.startswith(forbidden[1])}
    lacking = re.search("unsupported operators: (.*?);", refusal)[1].split(", ")
    differing = supported ^ (names - set(lacking))
    assert not differing, f"_operators.py or _families.py is wrong about {sorted(differing)}"


@pytest.mark.parametrize(
    ("forward", "cure"),
    [(lambda s, x: x.topk(1), "plain containers"), (lambda s, x: x * 1j, "view_as_real")],
)
def test_a_result_that_cannot_be_stored_is_refused(forward, cure, tmp_path):
    with pytest.raises(regraft.ExportError, match=cure):
        regraft.export(programs.net(forward), (torch.ones(3, 2),), tmp_path / "model.pt2")
    assert not list(tmp_path.iterdir())
