"""The manual's Python as a user takes it, from the pages' own text."""

import copy
import json
import os
import re
import runpy
import sys
import zipfile
from pathlib import Path

import pytest
import torch
from torchrec.modules.feature_processor_ import PositionWeightedModule
from torchrec.modules.fp_embedding_modules import FeatureProcessedEmbeddingBagCollection

import programs
import regraft
import retraining
import test_serializer
import towers
from models import catalog
from regraft import _json
from sampler import Sampler

EXAMPLE = programs.ROOT / "examples/dlrm"
TRAIN = runpy.run_path(str(EXAMPLE / "train.py"))
ClickModel, impressions = TRAIN["ClickModel"], TRAIN["impressions"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Works in a folder that has each of the pages' blocks as a file."""
    monkeypatch.chdir(tmp_path)
    extract = programs.ROOT / "tests/manual/extract.awk"
    names = "deltas", "exporting", "python", "tables"
    pages = [programs.ROOT / f"docs/{name}.md" for name in names]
    programs.execute("awk", "-v", "out=.", "-f", extract, *pages)


def run_blocks(*blocks, **variables):
    for block in blocks:
        exec(Path(block).read_text(), variables)
    return variables


def numbers(output):
    return [float(line) for line in output.splitlines() if re.fullmatch(r"\d[\d.e-]*", line)]


def request(batch):
    return dict(zip(["dense_features", "sparse_features"], impressions(batch), strict=True))


def test_one_call_exports():
    model = ClickModel()
    run_blocks("export.py", model=model, **request(4))
    programs.assert_serves(Path("clicks.pt2"), model, [request(3)])


def test_each_tower_exports():
    model, user, item = towers.TwoTowers(), towers.user(4), towers.item(4)
    given = {"user_features": user["features"], "item_ids": item["ids"]}
    run_blocks("export_towers.py", regraft=regraft, model=model, **given)
    towers.assert_serves(Path("users.pt2"), model, "encode_user", towers.user(3))
    towers.assert_serves(Path("items.pt2"), model, "item_tower", towers.item(3))


def test_loading_calling_saving_and_scoring(capsys):
    Path("model.pt2").symlink_to(EXAMPLE / "model.pt2")
    expected = json.loads((EXAMPLE / "expected.jsonl").read_text().splitlines()[0])["data"]
    after = run_blocks("call.py", "save.py")
    assert capsys.readouterr().out == Path("model_repr.text").read_text()
    assert after["scores"].tolist() == pytest.approx(expected)
    assert len(after["report"].errors) == 3 and after["shapes"]["dense_features"] == ("batch", 2)
    scores = run_blocks("score_table.py", model=after["model"])["scores"]
    assert scores.to_dict("list") == {"user": [7], "result": pytest.approx(expected)}


def test_train_export_verify_quantize_and_score(monkeypatch):
    Path("examples").symlink_to(EXAMPLE.parent)
    Path("bazel-bin").symlink_to(programs.BIN)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    printed = numbers(programs.execute("bash", "-eu", "train_to_score.sh"))
    eager, quantized = printed[:2], printed[2:]
    assert len(eager) == 2
    assert quantized == pytest.approx(eager, abs=1e-2)
    exact = numbers(programs.execute("bazel-bin/examples/dlrm/score", "clicks.pt2"))
    assert exact == pytest.approx(eager, abs=1e-5)
    # The stored answers came along, and they are still those of the unquantized model.
    programs.command("verify", "clicks.regraft", "--tolerance", 1e-7, status=1)


def test_a_delta_is_written_taken_and_folded(monkeypatch):
    model, given = ClickModel(), request(4)
    regraft.export(model, given, "model.pt2")
    torch.save(model.state_dict(), "old.ckpt")
    retraining.train(model, given)
    torch.save(model.state_dict(), "new.ckpt")
    retraining.assert_scores(run_blocks("export_delta.py")["fresh"], model, given)

    Path("requests.jsonl").write_text(_json.lines([given]))
    monkeypatch.setenv("PATH", str(programs.BIN / "tools"), prepend=os.pathsep)
    answer = programs.execute("bash", "-eu", "deltas.sh").splitlines()[0]
    programs.assert_same(json.loads(answer), programs.eager(model, given), 1e-5)
    programs.assert_serves(Path("fresh.regraft"), model, [given])


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_checkpoint_brings_its_weights():
    """In one process. The next test takes the same steps with real shards."""
    trained = ClickModel()
    names = {"ClickModel": ClickModel, "regraft": regraft}
    run_blocks("save_shards.py", "export_shards.py", sharded=trained, example=request(4), **names)
    programs.assert_serves(Path("clicks.pt2"), trained, [request(3)])


def test_a_sharded_checkpoint_gives_the_sharded_models_scores(tmp_path):
    sharded = numbers(programs.execute(sys.executable, EXAMPLE / "train_sharded.py", tmp_path))
    assert len(list((tmp_path / "checkpoint").glob("*.distcp"))) == 2
    with zipfile.ZipFile(tmp_path / "model.pt2") as archive:
        example = archive.read("model/extra/regraft_requests.jsonl").decode().splitlines()[0]
    answer = json.loads(programs.command("run", tmp_path / "model.pt2", stdin=example))
    assert answer["data"] == pytest.approx(sharded, abs=1e-5)


def processed():
    processors = {key: PositionWeightedModule(5) for key in catalog.ROWS}
    return FeatureProcessedEmbeddingBagCollection(catalog.weighted_shop_bags(), processors)


def calling(names, module):
    """A model that has the module as both `a` and `b`, and calls it by each of `names`."""

    def forward(self, features):
        results = [getattr(self, name)(features) for name in names]
        return [result if torch.is_tensor(result) else result.values() for result in results]

    return programs.net(forward, a=module, b=module)


ENCAPSULATED = {
    "a child": catalog.Scorer,
    "the root": catalog.shop_bags,
    "a compound root": processed,
    "tied": lambda: calling("ab", catalog.shop_bags()),
    "called by its second name": lambda: calling("b", catalog.shop_bags()),
    "in a tied tower": lambda: calling("ab", catalog.Scorer()),
    "a tied compound": lambda: calling("ab", processed()),
    "called twice": lambda: calling("aa", catalog.shop_bags()),
    "tied and called twice": lambda: calling("aba", catalog.shop_bags()),
    "a compound called twice": lambda: calling("aa", processed()),
}


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr")
@pytest.mark.parametrize("name", ENCAPSULATED)
def test_torchrecs_functions_export_the_model_and_give_it_back(name, monkeypatch):
    # That module has TorchRec's two functions, or its own where the wheel leaves them out.
    monkeypatch.setitem(sys.modules, "torchrec.ir.utils", test_serializer)
    model, example = ENCAPSULATED[name](), catalog.sparse_request(Sampler(4))
    given = copy.deepcopy({"model": model, "example": tuple(example.values())})
    after = run_blocks("encapsulate.py", regraft=regraft, torch=torch, **given)
    torch.export.save(after["program"], "model.pt2")
    programs.assert_serves(Path("model.pt2"), model, [example])
    assert programs.inspect(Path("model.pt2"))["swapped"]
    test_serializer.assert_computes(run_blocks("decapsulate.py", **after)["eager"], model, example)
