"""docs/walkthrough.md from its own text: from training to a served model that takes a delta."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from known_answers import ROOT
from servers import BIN, execute

INT8_TOLERANCE = 0.01  # What the page asks of `compare`.

EAGER = """
import json, sys, torch, ranker, shoppers
model, scores = ranker.Ranker(shoppers.ITEMS), {}
for day in "monday", "tuesday":
    model.load_state_dict(torch.load(f"{day}.ckpt"))
    requests = ({name: torch.tensor(x) for name, x in r.items()} for r in json.loads(sys.argv[1]))
    scores[day] = [score for request in requests for score in model(**request).tolist()]
print(json.dumps(scores))
"""


def test_from_training_to_a_delta(serve, tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "examples/ranker"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("bazel-bin").symlink_to(BIN)
    page = ROOT / "docs/walkthrough.md"
    execute("awk", "-v", "out=.", "-f", ROOT / "tests/manual/extract.awk", page)

    assert execute(sys.executable, "ranker_train.py").stderr == ""
    execute("bash", "-eu", "ranker_compare.sh")
    execute("bash", "-eu", "ranker_folder.sh")
    program, flag, models = shlex.split(Path("ranker_serve.sh").read_text())
    assert (program, flag) == ("bazel-bin/tools/server", "--models")
    server = serve(models=models)  # On free ports.

    curl = Path("ranker_request.sh").read_text()
    assert "localhost:8000" in curl
    curl = curl.replace("localhost:8000", f"localhost:{server.http_port}")
    recorded = [json.loads(line) for line in Path("requests.jsonl").read_text().splitlines()[:5]]

    def served_scores():
        answers = [json.loads(execute("bash", "-euc", curl).stdout)]
        answers += [server.request("POST", "/v2/models/ranker/run", r).json() for r in recorded]
        return [score for answer in answers for score in answer["data"]]

    before = served_scores()
    assert execute(sys.executable, "ranker_delta.py").stderr == ""
    server.wait_for("updated", model="ranker", sequence=1)
    after = served_scores()

    requests = [json.loads(re.search("-d '(.*)'", curl)[1]), *recorded]
    eager = json.loads(execute(sys.executable, "-c", EAGER, json.dumps(requests)).stdout)
    assert before == pytest.approx(eager["monday"], abs=INT8_TOLERANCE)
    assert after == pytest.approx(eager["tuesday"], abs=INT8_TOLERANCE)
    assert [score > 0.5 for score in before[:3]] == [True, False, False]
    assert [score > 0.5 for score in after[:3]] == [True, True, False]
    assert len(server.events("loaded")) == 1
    assert not server.events("warning")
