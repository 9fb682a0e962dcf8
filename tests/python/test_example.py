"""The steps of docs/exporting.md, as a user takes them."""

import json
import sys
import zipfile

import pytest

import programs

EXAMPLE = programs.ROOT / "examples/dlrm"


def numbers(output):
    return [float(line) for line in output.splitlines() if not line.startswith("[Gloo]")]


def test_train_export_verify_quantize_and_score(tmp_path):
    export, quantized = tmp_path / "clicks.pt2", tmp_path / "clicks.regraft"
    eager = numbers(programs.execute(sys.executable, EXAMPLE / "train.py", export))
    assert len(eager) == 2
    programs.command("verify", export)
    programs.command("convert", export, quantized, "--quantize", "int8")
    programs.command("verify", quantized)
    # The stored answers came along, and they are still those of the unquantized model.
    programs.command("verify", quantized, "--tolerance", 1e-7, status=1)

    score = programs.BIN / "examples/dlrm/score"
    assert numbers(programs.execute(score, export)) == pytest.approx(eager, abs=1e-5)
    assert numbers(programs.execute(score, quantized)) == pytest.approx(eager, abs=1e-2)


def test_a_sharded_checkpoint_gives_the_sharded_models_scores(tmp_path):
    sharded = numbers(programs.execute(sys.executable, EXAMPLE / "train_sharded.py", tmp_path))
    assert len(list((tmp_path / "checkpoint").glob("*.distcp"))) == 2
    with zipfile.ZipFile(tmp_path / "model.pt2") as archive:
        example = archive.read("model/extra/regraft_requests.jsonl").decode().splitlines()[0]
    answer = json.loads(programs.command("run", tmp_path / "model.pt2", stdin=example))
    assert answer["data"] == pytest.approx(sharded, abs=1e-5)
