"""What `regraft.export_delta` writes, as safetensors' own library reads it."""

import copy
import errno
import hashlib
import json
import os
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.distributed._shard.sharded_tensor import ShardedTensor
from torch.utils._python_dispatch import TorchDispatchMode

import delta_files
import programs
import regraft
from delta_files import rows
from models.catalog import Scorer
from regraft._deltas import chunks
from retraining import Shop

BASE = programs.ROOT / "examples/dlrm/model.pt2"
DELTA = Path("delta.safetensors")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(params=[3, 40, 1 << 20])
def any_chunk_size(request, monkeypatch):
    """Less than a row, a few rows, and all."""
    monkeypatch.setattr(chunks, "_ELEMENTS", request.param)


def assert_writes(expected, new, **options):
    regraft.export_delta(new, DELTA, base=BASE, **options)
    written = safetensors.torch.load(DELTA.read_bytes())

    def exactly(tensors):
        return {n: (t.dtype, t.shape, delta_files.as_bytes(t)) for n, t in tensors.items()}

    assert exactly(written) == exactly(expected)
    assert delta_files.metadata(DELTA)["checksum"] == delta_files.checksum(expected)


def rows_of(name, ids, weight):
    return rows(name, ids, weight[ids])


def dense_of(model):
    return {name: weight for name, weight in model.state_dict().items() if "top" in name}


def saved(save):
    def form(model, name):
        save(model.state_dict(), name)
        return name

    return form


FORMS = {
    "module": lambda model, name: model,
    "state_dict": lambda model, name: model.state_dict(),
    "parameters": lambda model, name: dict(model.named_parameters()),
    "safetensors": saved(safetensors.torch.save_file),
    "torch_save": saved(torch.save),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.usefixtures("any_chunk_size")
def test_what_differs_is_written(form):
    old, new = Shop(), Shop().requires_grad_(False)
    new.users.weight[[59, 0, 7], [15, 0, 4]] += 1
    new.top[0].weight[:, 5] += 1
    new.top[2].bias[1] += 1
    expected = rows_of("users.weight", [0, 7, 59], new.users.weight)
    expected |= {"top.0.weight": new.top[0].weight, "top.2.bias": new.top[2].bias}
    assert_writes(expected, FORMS[form](new, "new"), since=FORMS[form](old, "old"))
    assert_writes(expected, FORMS[form](new, "new"), since=old)


def test_no_change_gives_a_delta_without_tensors():
    assert_writes({}, Shop(), since=Shop())
    assert_writes({}, nn.Embedding(3, 2), touched={})
    assert regraft.load(BASE).with_delta(DELTA).revision.sequence == 1


@pytest.mark.usefixtures("any_chunk_size")
def test_bits_are_compared():
    old = torch.zeros(6, 4)
    old[1, 2], old[2, 0] = torch.nan, -torch.inf
    new = old.clone()
    new[4, 3] = -0.0
    assert_writes(rows_of("w", [4], new), {"w": new, "v": old[1]}, since={"w": old, "v": old[1]})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (torch.bfloat16, torch.bfloat16),
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.bfloat16),
        (torch.float16, torch.bfloat16),
        (torch.float64, torch.float16),
        (torch.float8_e4m3fn, torch.float8_e4m3fn),
    ],
    ids=str,
)
def test_floats_of_other_widths_are_compared_by_value(before, after):
    old = torch.randint(-4, 4, (9, 40)) / 4
    old[0, 0] = torch.nan
    new = old.clone()
    new[[2, 8], 1] += 1
    expected = rows("w", [2, 8], new[[2, 8]].to(after))
    assert_writes(expected, {"w": new.to(after)}, since={"w": old.to(before)})


def test_a_change_that_the_older_width_would_hide_is_seen():
    new = torch.tensor([[1.0], [1.0001]])
    assert_writes(rows_of("w", [1], new), {"w": new}, since={"w": torch.ones(2, 1).bfloat16()})


@pytest.mark.usefixtures("any_chunk_size")
def test_tensors_of_every_kind_are_written_whole_and_aligned():
    new = {
        "flags": torch.tensor([True, False, True]),
        "half": torch.ones(3).bfloat16(),
        "scalar": torch.tensor(2.5),
        "steps": torch.tensor(7),
        "integers": torch.tensor([[0, 0], [0, 5]], dtype=torch.int32),
        "cube": torch.eye(12).view(2, 8, 9).permute(2, 0, 1),
        "strided": torch.ones(1, 5).double()[:, 0],
        "expanded": torch.ones(1).expand(5),
        "complex": torch.tensor([1j, 2]).conj(),
        "prix €": torch.ones(1, dtype=torch.uint8),
        "Z": torch.ones(1, dtype=torch.uint16),
    }
    same = {"empty": torch.ones(0, 4), "thin": torch.ones(4, 0), "epoch": 3, "x._extra_state": new}
    old = {name: torch.zeros(t.shape, dtype=t.dtype) for name, t in new.items()}
    assert_writes(new, new | same | {"note": "new"}, since=old | same)
    content = DELTA.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    assert all((start + header[n]["data_offsets"][0]) % t.itemsize == 0 for n, t in new.items())


@pytest.mark.usefixtures("any_chunk_size")
def test_rows_of_a_table_that_is_not_contiguous():
    old = torch.randn(5, 30)
    new = old.clone()
    new[2, [3, 29]] = 0
    assert_writes(rows_of("w", [3, 29], new.T), {"w": new.T}, since={"w": old.T.contiguous()})


def test_no_copy_is_larger_than_a_chunk(monkeypatch):
    monkeypatch.setattr(chunks, "_ELEMENTS", 2000)
    old = {"table": torch.rand(400, 64).T, "long": torch.rand(1, 1, 9000)}
    new = copy.deepcopy(old)
    new["table"][1:] += 1
    new["long"] += 1
    given = {tensor.untyped_storage() for tensor in (*old.values(), *new.values())}
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            if torch.is_tensor(result) and result.untyped_storage() not in given:
                sizes.append(result.untyped_storage().nbytes())
            return result

    with Watch():
        regraft.export_delta(new, DELTA, base=BASE, since=old)
    assert 0 < max(sizes) <= 4 * 2000


@pytest.mark.parametrize(
    "ids",
    [
        [9, 2, 9, 40],
        {40, 2, 9},
        (id for id in (40, 9, 2)),
        np.array([9, 2, 40, 2], np.uint64)[::-1],
        torch.tensor([[40, 2], [9, 9]], dtype=torch.int32),
    ],
    ids=lambda ids: type(ids).__name__,
)
def test_touched_rows_go_with_all_dense_weights(ids):
    model = Shop()
    expected = rows_of("users.weight", [2, 9, 40], model.users.weight) | dense_of(model)
    assert_writes(expected, model, touched={"users": ids})


@pytest.mark.usefixtures("any_chunk_size")
def test_touched_tables_by_either_name():
    model = Shop()
    expected = rows_of("items.weight", [1, 3, 4], model.items.weight) | dense_of(model)
    assert_writes(expected, model, touched={"items": [4, 1], "items.weight": [3], "users": []})
    assert_writes(rows_of("weight", [5], model.users.weight), model.users, touched={"": [5]})


def test_touched_tables_of_torchrec():
    model, name = Scorer(), "bags.embedding_bags.users"
    expected = rows_of(f"{name}.weight", [3], model.get_submodule(name).weight)
    expected |= {"score.weight": model.score.weight, "score.bias": model.score.bias}
    assert_writes(expected, model, touched={name: [3]})


def test_a_tied_table_has_all_ids_under_each_name():
    model = nn.ModuleDict({"a": nn.Embedding(9, 2), "b": nn.EmbeddingBag(9, 2)})
    weight = model["b"].weight = model["a"].weight
    model["c"] = model["a"]
    names = [f"{path}.weight" for path in "abc"]
    expected = {k: v for name in names for k, v in rows_of(name, [1, 4, 6], weight).items()}
    assert_writes(expected, model, touched={"a": [6, 1], "b": [4, 1]})
    assert_writes(dict.fromkeys(names, weight), model, touched={"a": [6]}, whole=["b.weight"])


def test_a_table_that_is_tied_to_an_output_layer_is_written_whole():
    model = nn.ModuleDict({"goods": nn.Embedding(9, 2), "out": nn.Linear(2, 9, bias=False)})
    weight = model["out"].weight = model["goods"].weight
    old = copy.deepcopy(model)
    weight.data[3] += 1
    expected = {"goods.weight": weight, "out.weight": weight}
    assert_writes(expected, model, touched={"goods": [3]})
    assert_writes(expected, model, touched={})
    assert_writes(expected, model, since=old)
    torch.save(model.state_dict(), "new")
    assert_writes(expected, "new", since=old, whole="goods")


def test_a_table_is_written_whole_only_if_it_has_changed():
    model, whole = Shop(), ["users.weight", "items.weight"]
    model.users.weight.data[3] += 1
    expected = {"users.weight": model.users.weight}
    assert_writes(expected, model, since=Shop(), whole=whole)
    assert_writes(expected | dense_of(model), model, touched={"users": [3]}, whole=whole)


def test_a_buffer_may_be_a_mask_of_infinities():
    model = nn.Module()
    model.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(3))
    assert_writes({"mask": model.mask}, model, touched={})


def follow(base, path=DELTA, **options):
    regraft.export_delta(nn.Embedding(1, 1), path, base=base, touched={}, **options)
    fields = delta_files.metadata(path)
    return fields["base"], fields["sequence"]


def test_each_kind_of_base_is_told_by_its_content():
    model = regraft.load(BASE)
    identity = model.revision.identity
    model.save("converted.safetensors")
    assert follow(BASE, "first.pt2") == follow(model) == (identity, "1")
    assert follow("converted.safetensors") == (identity, "1")
    fresh = model.with_delta("first.pt2")
    fresh.save("fresh")
    assert follow("first.pt2") == follow(fresh) == follow("fresh") == (identity, "2")
    assert follow(BASE, sequence=np.int64(41)) == (identity, "41")


def test_the_identity_of_an_archive():
    counted = ["models/model.json", "data/weights/w", "data/constants/c", "extra/é", "extra/Z"]
    others = [
        "version",
        "data/sample_inputs/x",
        "extra/.id",
        "extra/deep/x",
        "extra/",
        "my_extra/x",
    ]
    with zipfile.ZipFile("model.pt2", "w") as archive:
        for name in counted + others:
            archive.writestr(f"root/{name}", name)
    lines = sorted(f"{name} {zlib.crc32(name.encode())}\n".encode() for name in counted)
    assert follow("model.pt2")[0] == hashlib.sha1(b"".join(lines)).hexdigest()[:16]


@pytest.mark.parametrize(
    "extra", [None, "extra/prix €", "extra/.hidden", "extra/deep/note", "note"]
)
def test_the_runtime_finds_the_same_identity_in_an_archive_that_was_zipped_again(extra):
    with zipfile.ZipFile(BASE) as old, zipfile.ZipFile("new.pt2", "w", zipfile.ZIP_DEFLATED) as new:
        for name in reversed(old.namelist()):
            new.writestr(f"other/{name.partition('/')[2]}", old.read(name))
        new.mkdir("other/extra")
        if extra:
            new.writestr(f"other/{extra}", "text")
    identity, _ = follow("new.pt2")
    assert identity == regraft.load("new.pt2").revision.identity
    assert (identity == follow(BASE)[0]) == (extra != "extra/prix €")


def test_only_a_regraft_file_needs_the_runtime():
    script = f"""
import sys
sys.modules["regraft_runtime"] = None
import regraft, torch
for base, path in [({str(BASE)!r}, "1"), ("1", "2"), ("model.regraft", "3")]:
    regraft.export_delta(torch.nn.Linear(2, 2), path, base=base, touched={{}})
"""
    regraft.load(BASE).save("model.regraft")
    error = programs.execute(sys.executable, "-c", script, status=1).splitlines()[-1]
    assert "ExportError" in error and "needs the wheel regraft-runtime" in error
    assert delta_files.metadata("2")["sequence"] == "2"


def test_the_mode_follows_the_umask():
    before = os.umask(0o027)
    try:
        follow(BASE)
    finally:
        os.umask(before)
    assert DELTA.stat().st_mode & 0o777 == 0o640


def assert_refuses(message, new, path=DELTA, base=BASE, **options):
    def files():
        return {file: file.is_file() and file.read_bytes() for file in Path().iterdir()}

    DELTA.write_text("as it was")
    before = files()
    with pytest.raises(regraft.ExportError, match=message):
        regraft.export_delta(new, path, base=base, **options)
    assert files() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give either `since`.* or `touched`"),
        ({"since": {}, "touched": {}}, "give either `since`.* or `touched`"),
        ({"touched": [1]}, "`touched` is a list"),
        ({"touched": {"users": [3, 60]}}, "'users' .* include 60, but the table has 60 rows"),
        ({"touched": {"users": [-1]}}, "include -1"),
        ({"touched": {"users": np.array([2**63], np.uint64)}}, f"include {2**63}"),
        ({"touched": {"users": [1.5]}}, "are float64; give integers"),
        ({"touched": {"users": torch.ones(60, dtype=torch.bool)}}, "are bool; give integers"),
        ({"touched": {"users": [[1], [2, 3]]}}, "'users' in `touched` cannot be read"),
        ({"touched": {"user": [1]}}, "`touched` names 'user', which `new` lacks"),
        ({"touched": {"top.0": [1]}}, "'top.0', which is no table"),
        ({"touched": {}, "whole": ["user"]}, "`whole` names 'user', which `new` lacks"),
        ({"touched": {}, "sequence": 0}, "`sequence` is 0"),
        ({"touched": {}, "sequence": "2"}, "`sequence` is '2'"),
        ({"touched": {}, "path": "missing/delta"}, "there is no folder 'missing'"),
        ({"touched": {}, "path": "."}, "is a folder"),
        ({"touched": {}, "base": "missing.pt2"}, "`base`, 'missing.pt2', cannot be read"),
        ({"touched": {}, "base": __file__}, "`base`.* cannot be read"),
        ({"touched": {}, "base": nn.ReLU()}, "`base` is a ReLU"),
        ({"since": "missing.ckpt"}, "`since`, 'missing.ckpt', cannot be read"),
        ({"since": __file__}, "`since`.* cannot be read"),
        ({"since": BASE}, "`since`.* cannot be read"),
    ],
)
def test_bad_arguments(options, message):
    assert_refuses(message, Shop(), **options)


ONES = torch.ones(3, 2)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"w": ONES, "v": ONES}, "only `new` has 'v'"),
        ({"x": ONES}, "only `since` has 'w'"),
        ({"w": ONES.T}, r"'w' is floats \[2, 3\] in `new`, but floats \[3, 2\] in `since`"),
        ({"w": ONES.int()}, "'w' is torch.int32 .* but floats"),
        ({"model": {"w": ONES}, "epoch": 3}, "nested, as under 'model'"),
        ({"model": {"w": ONES}, "w": ONES}, "nested, as under 'model'"),
        ({"epoch": 3}, "`new` holds no tensors"),
        ([ONES], "`new` holds a list"),
        ({"w": ONES.to("meta")}, "'w' of `new` is on meta"),
        ({"w": nn.UninitializedParameter()}, "not initialized"),
        ({"w": ONES.to_sparse()}, "'w' of `new` is no plain tensor"),
    ],
)
def test_checkpoints_that_cannot_be_compared(new, message):
    assert_refuses(message, new, since={"w": ONES})


def test_a_sharded_weight():
    shard = torch.Tensor._make_wrapper_subclass(ShardedTensor, (3, 2))
    assert_refuses("'w' of `new` is sharded", {"w": shard}, since={"w": ONES})


def test_touched_needs_a_module():
    assert_refuses("only a module", Shop().state_dict(), touched={})


@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
@pytest.mark.usefixtures("any_chunk_size")
def test_values_that_are_not_finite(value):
    model = Shop().requires_grad_(False)
    model.users.weight[[5, 6, 7, 41], 9] = torch.tensor([0, 0, 0, value])
    message = f"'users.weight' has {value} in row 41, which is not finite"
    assert_refuses(message, model, since=Shop())
    assert_refuses(message, model, since=Shop(), whole=["users"])
    assert_refuses(message, model, touched={"users": [1, 2, 3, 41]})
    model.top[2].bias[0] = value
    assert_refuses(f"'top.2.bias' has {value}, which", model, touched={})


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_but_weights_is_unpickled():
    torch.save({"w": ONES, "trap": Trap()}, "new")
    assert_refuses("not safe to unpickle", "new", since={"w": ONES})


def test_bases_that_name_no_revision():
    torch.save({"w": ONES}, "checkpoint")
    assert_refuses("is no archive of torch.export", Shop(), base="checkpoint", touched={})
    for fields in ({}, {"base": "0" * 16}, {"sequence": "1"}, {"base": "0" * 16, "sequence": "x"}):
        base = delta_files.write(Path("bare"), {"w": ONES}, **fields)
        assert_refuses("lacks the metadata", Shop(), base=base, touched={})
    regraft.load(BASE).save("model.regraft")
    os.truncate("model.regraft", 100)
    assert_refuses("`base`, 'model.regraft': .*truncated", Shop(), base="model.regraft", touched={})


def test_no_input_is_replaced():
    Path("model.pt2").write_bytes(BASE.read_bytes())
    Path("link").symlink_to("model.pt2")
    for name in ("new", "since"):
        torch.save({"w": ONES}, name)
    for path, base, argument in [
        ("model.pt2", "link", "base"),
        ("model.pt2", regraft.load("model.pt2"), "base"),
        ("new", BASE, "new"),
        (Path("since").absolute(), BASE, "since"),
    ]:
        assert_refuses(f"would replace `{argument}`", "new", path, base, since="since")


def test_a_full_disk(monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    assert_refuses("cannot be written .*No space left", Shop(), touched={})


def test_a_state_dict_that_was_trained_with_its_model_is_refused(tmp_path):
    model, base = nn.Linear(2, 2), programs.ROOT / "examples/dlrm/model.pt2"
    with pytest.raises(regraft.ExportError, match="shares its memory"):
        regraft.export_delta(model, tmp_path / "delta", base=base, since=model.state_dict())


def test_arrays_are_not_left_out_silently(tmp_path):
    old = {"weight": torch.zeros(2), "bias": torch.zeros(2).numpy()}
    new = {"weight": torch.ones(2), "bias": torch.ones(2).numpy()}
    with pytest.raises(regraft.ExportError, match="'bias' of `new` is a NumPy array"):
        regraft.export_delta(
            new, tmp_path / "delta", base=programs.ROOT / "examples/dlrm/model.pt2", since=old
        )
