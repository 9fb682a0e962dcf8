"""`regraft verify` gives the right verdict, also on what `convert` made of an archive."""

import copy
import io
import json
import struct
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch import nn
from torchrec import DataType, EmbeddingBagCollection, EmbeddingBagConfig, KeyedJaggedTensor

import programs
import regraft
from regraft import _json

TABLE = "lookup.embedding_bags.goods.weight"
FINDINGS = "extra/regraft_findings.json"
ANSWERS = "extra/regraft_answers.jsonl"


class Ranker(nn.Module):
    def __init__(self, top=0, data_type=DataType.FP32):
        super().__init__()
        torch.manual_seed(0)
        config = EmbeddingBagConfig(50, 8, "goods", data_type, feature_names=["seen"])
        self.lookup = EmbeddingBagCollection([config])
        self.head = nn.Linear(8, 200)
        self.top = top
        nn.init.normal_(self.get_parameter(TABLE))

    def forward(self, features):
        scores = self.head(self.lookup(features).values())
        return tuple(scores.topk(self.top)) if self.top else scores


def features(batch=16):
    ids = torch.randint(50, (3 * batch,), generator=torch.Generator().manual_seed(1))
    return KeyedJaggedTensor(["seen"], ids, lengths=torch.full((batch,), 3))


def exported(folder, model, inputs=None, **options):
    regraft.export(model, inputs or (features(),), folder / "model.pt2", **options)
    return folder / "model.pt2"


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("ranker"), Ranker())


@pytest.fixture(scope="module")
def retriever(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("retriever"), Ranker(top=10))


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verify(*arguments, status=0):
    return programs.command("verify", *arguments, status=status)


def convert(archive, *options):
    programs.command("convert", archive, "model.regraft", *options)
    return "model.regraft"


def warnings_of(*arguments):
    words = [programs.BIN / "tools/regraft", *arguments]
    return subprocess.run(words, capture_output=True, text=True, check=True).stderr


def entries(archive):
    with zipfile.ZipFile(archive) as file:
        return {name.split("/", 1)[1]: file.read(name) for name in file.namelist()}


class Pipe(io.BytesIO):
    """zipfile writes each checksum after its entry when it cannot seek."""

    def seek(self, *_):
        raise OSError


def zipped(contents, compression=zipfile.ZIP_STORED, stream=io.BytesIO):
    with zipfile.ZipFile(buffer := stream(), "w", compression, compresslevel=0) as file:
        file.mkdir("model")
        file.comment = b"zipped again"
        for name, data in contents.items():
            if data is not None:
                file.writestr(f"model/{name}", data)
    return buffer.getvalue()


def written(data):
    Path("changed.pt2").write_bytes(data)
    return "changed.pt2"


def changed(archive, changes):
    return written(zipped(entries(archive) | changes))


def supplied(weights):
    safetensors.torch.save_file({k: v.detach().clone() for k, v in weights.items()}, "weights")
    return "--weights", "weights"


def flipped(data, part):
    at = data.index(part) + len(part) - 1
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def assert_damaged(path, name, tmp_path):
    message = f"the checksum is wrong for '{name}'"
    assert message in verify(path, status=1)
    assert message in programs.command("convert", path, "refused.regraft", status=1)
    assert not (tmp_path / "refused.regraft").exists()


def test_the_version_is_that_of_the_package():
    project = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())["project"]
    first, second = programs.command("--version").splitlines()
    assert first == f"regraft {project['version']}"
    assert second.endswith("format version 2")


# Checksums.

FORMS = {
    "as saved": lambda path: path.read_bytes(),
    "unaligned": lambda path: zipped(entries(path)),
    "deflated": lambda path: zipped(entries(path), zipfile.ZIP_DEFLATED),
    "deflated to a pipe": lambda path: zipped(entries(path), zipfile.ZIP_DEFLATED, Pipe),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_damaged_weight_is_named(ranker, form, tmp_path):
    data = FORMS[form](ranker)
    assert "Checksums: ok" in verify(written(data))
    convert(written(data))
    row = Ranker().get_parameter(TABLE)[-1].detach().numpy().tobytes()
    assert_damaged(written(flipped(data, row)), TABLE, tmp_path)


def test_damage_outside_the_weights_is_found(ranker, tmp_path):
    data = ranker.read_bytes()
    assert_damaged(written(flipped(data, b'"torch_version": "2')), "models/model.json", tmp_path)
    assert_damaged(written(flipped(data, entries(ranker)[ANSWERS][:-5])), ANSWERS, tmp_path)
    assert "'models/model.json'" in verify(written(flipped(data, b'"nodes"')), status=1)
    at = data.rindex(b"requests.jsonl")
    assert "damaged" in verify(written(data[:at] + b"s" + data[at + 1 :]), status=1)


class Shift(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("part", torch.arange(100.0)[10:40:10])

    def forward(self, x):
        return x + self.part


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_a_view_is_checked_with_all_of_its_storage(tmp_path):
    archive = exported(tmp_path, Shift(), (torch.ones(4, 3),))
    verify(convert(archive))
    for element in (20.0, 99.0):
        data = flipped(archive.read_bytes(), struct.pack("<2f", element - 1, element))
        assert_damaged(written(data), "part", tmp_path)


def test_an_archive_that_macos_zipped_again_is_named(ranker):
    with zipfile.ZipFile(path := written(zipped(entries(ranker))), "a") as file:
        file.writestr("__MACOSX/._model", "")
    assert "zipped again by macOS" in verify(path, status=1)


def test_an_archive_without_checksums_is_not_refused(ranker):
    writer = torch._C.PyTorchFileWriter("bare.pt2", False)
    for name, data in entries(ranker).items():
        if name not in ("byteorder", ".data/version", ".data/serialization_id"):
            writer.write_record(name, data, len(data))
    writer.write_end_of_file()
    assert "Checksums: not checked" in verify("bare.pt2")
    verify(convert("bare.pt2"))


# Half precision.


def with_shifted_answers(archive, shift, findings):
    answers = [json.loads(line) for line in entries(archive)[ANSWERS].splitlines()]
    answers[0]["data"][0] += shift * (1 + abs(answers[0]["data"][0]))
    return changed(archive, {ANSWERS: _json.lines(answers), FINDINGS: findings})


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_tables_pass_within_their_rounding(dtype, tmp_path):
    model = Ranker(data_type=DataType.FP16)
    model.lookup.to(dtype)
    archive = exported(tmp_path, model)
    rounded = programs.eager(model, {"features": features()})
    exact = programs.eager(copy.deepcopy(model).float(), {"features": features()})
    error = ((exact - rounded).abs() / (1 + rounded.abs())).max().item()
    assert error > 1e-4
    for findings, too_far in ((json.dumps({"pooling_error": error}), 5 * error), (None, 0.1)):
        path = changed(archive, {FINDINGS: findings})
        for file in (path, convert(path)):
            report = verify(file)
            assert "rounds the pooled rows" in report
            assert (f"by {error:.3g}" in report) == bool(findings)
        verify(path, "--tolerance", 1e-4, status=1)
        verify(with_shifted_answers(archive, too_far, findings), status=1)


def test_half_precision_tables_may_reorder_ids(tmp_path):
    model = Ranker(top=100, data_type=DataType.FP16)
    model.lookup.to(torch.bfloat16)
    model.register_forward_hook(lambda module, features, best: best[1])
    assert "; 0 out of place" not in verify(exported(tmp_path, model))


def test_other_models_keep_the_narrow_tolerance(ranker):
    assert "beyond the tolerance" in verify(with_shifted_answers(ranker, 3e-4, None), status=1)


def test_findings_must_make_sense(ranker):
    for findings in ('{"pooling_error": -1}', '{"padding_fault": 1}', "[]"):
        assert FINDINGS in verify(changed(ranker, {FINDINGS: findings}), status=1)


def test_a_padding_fault_refuses_to_pad(tmp_path):
    archive = exported(tmp_path, Ranker(), fixed_batch=True)
    path = changed(archive, {FINDINGS: '{"padding_fault": "it divides by 16"}'})
    for file in (path, convert(path)):
        verify(file)
        assert "cannot pad batches: it divides by 16; " in verify(file, "--pad", status=1)
    path = changed(archive, {FINDINGS: '{"padding_fault": ""}'})
    assert warnings_of("inspect", path, "--pad") == ""


# Ids.


def with_stored_ids(archive, change):
    answers = [json.loads(line) for line in entries(archive)[ANSWERS].splitlines()]
    for _, ids in answers:
        ids["data"] = change(torch.tensor(ids["data"]).view(ids["shape"])).flatten().tolist()
    return changed(archive, {ANSWERS: _json.lines(answers)})


def test_a_quantized_top_k_is_held_to_its_overlap(retriever):
    small = convert(retriever, "--quantize", "int4")
    requests = entries(retriever)["extra/regraft_requests.jsonl"].decode()
    served = programs.command("run", small, stdin=requests).splitlines()
    shared = total = 0
    for answers in zip(served, entries(retriever)[ANSWERS].splitlines(), strict=True):
        got, want = (torch.tensor(json.loads(line)[1]["data"]).view(-1, 10) for line in answers)
        shared += (got[:, :, None] == want[:, None]).sum().item()
        total += want.numel()
    assert 0.5 * total < shared < total
    assert f"for the answer[1], {shared} of {total};" in verify(small, "--tolerance", 0.5)
    verify(small, "--min-overlap", shared / total)
    assert "--min-overlap" in verify(small, "--min-overlap", (shared + 1) / total, status=1)

    wrong = convert(with_stored_ids(retriever, lambda ids: ids + 1), "--quantize", "int8")
    assert "overlap" in verify(wrong, "--tolerance", 100, status=1)


def test_an_unquantized_top_k_must_keep_its_order(retriever):
    assert "Overlap: 1 for" in verify(retriever)
    backwards = with_stored_ids(retriever, lambda ids: ids.flip(1))
    assert "--min-overlap" in verify(backwards, "--tolerance", 100, status=1)
    verify(backwards, "--min-overlap", 1)


# Weights from a file.


def test_other_weights_outdate_the_stored_answers(ranker):
    model = Ranker()
    assert "largest difference" in verify(ranker, *supplied(model.state_dict()))
    model.get_parameter(TABLE).data[-1, -1] += 1
    model.head.bias.data += 1
    weights = supplied(model.state_dict())
    assert "3 replayed; not compared" in verify(ranker, *weights)
    programs.assert_serves(ranker, model, [{"features": features()}], *weights)
    assert "outdated" in warnings_of("convert", ranker, "model.regraft", *weights)
    report = verify(convert("model.regraft", "--quantize", "int8"), "--tolerance", 0)
    assert "outdated" in report and "quantized" not in report


def test_other_weights_must_still_give_numbers(ranker):
    weights = supplied({"head.bias": torch.full((200,), torch.nan)})
    assert "not finite" in verify(ranker, *weights, status=1)
    assert "not finite" in verify(convert(ranker, *weights), status=1)


def test_equal_weights_are_compared_in_little_memory(tmp_path):
    model = programs.net(lambda s, ids: s.rows(ids), rows=nn.Embedding(500_000, 32))  # 64 MB
    archive = exported(tmp_path, model, (torch.tensor([1, 2, 3]),))

    def peak_bytes(*options):
        words = [programs.BIN / "tools/regraft", "run", archive, *options]
        with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
            run.stdin.write(b'{"ids": [1]}\n')
            run.stdin.flush()
            assert run.stdout.readline()
            status = Path(f"/proc/{run.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) << 10

    assert peak_bytes(*supplied(model.state_dict())) - peak_bytes() < 32 << 20


def test_retrained_tables_are_named_as_a_cause_and_can_be_declared(tmp_path):
    archive = exported(tmp_path, Ranker(), tables="tables")
    assert "largest difference" in verify(archive, "--weights", "tables")
    assert warnings_of("convert", archive, "model.regraft", "--weights", "tables") == ""

    weights = supplied({TABLE: 2 * Ranker().get_parameter(TABLE)})
    assert "--retrained" in verify(archive, *weights, status=1)
    assert "--retrained" in verify(convert(archive, *weights), status=1)
    assert "--retrained" in warnings_of("convert", archive, "small", *weights, "--quantize", "int8")
    assert "may be newer" in verify("small")
    assert "outdated" in verify(convert(archive, *weights, "--retrained"))


class Tied(nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.rows = nn.Embedding.from_pretrained(weight)
        self.head = nn.Linear(4, 6, bias=False)
        self.head.weight = self.rows.weight
        self.register_buffer("column", self.rows.weight.data[:, 1])

    def forward(self, ids):
        return self.head(self.rows(ids)) + self.column


def test_tied_weights_stay_tied(tmp_path):
    old, new, request = torch.randn(6, 4), torch.randn(6, 4), {"ids": torch.tensor([1, 5, 2])}
    archive = tmp_path / "model.pt2"
    torch.export.save(torch.export.export(Tied(old), (request["ids"],)), archive)
    for weights in ({"rows.weight": new}, {"head.weight": new}, Tied(new).state_dict()):
        programs.assert_serves(archive, Tied(new), [request], *supplied(weights))
    unaligned = changed(archive, {})
    programs.assert_serves(unaligned, Tied(new), [request], *supplied({"rows.weight": new}))
    for weights in ({"rows.weight": new, "head.weight": old}, {"column": new[:, 1]}):
        assert "tied" in verify(archive, *supplied(weights), status=1)
