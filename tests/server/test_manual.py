"""The manual's examples, from the pages' own text."""

import json
from pathlib import Path

import numpy as np
import pytest

from known_answers import ROOT, Model, as_outputs, assert_close
from servers import execute

EXAMPLE = Model(ROOT / "examples/dlrm")
ONE_SAMPLE, ONE_USER = map(as_outputs, EXAMPLE.lines("expected"))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Works in a folder that has each of the pages' blocks as a file."""
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    pages = ROOT / "README.md", ROOT / "docs/server.md"
    execute("awk", "-v", "out=.", "-f", ROOT / "tests/manual/extract.awk", *pages)


def block(file, server):
    text = Path(file).read_text()
    assert "localhost:8000" in text
    return text.replace("localhost:8000", f"localhost:{server.http_port}")


def test_tritonclient(serve):
    variables = {}
    # The block triton_client.python.
    exec(block("triton_client.py", serve(models=EXAMPLE.file)), variables)
    assert_close({"result": variables["scores"]}, ONE_SAMPLE)


def test_curl(serve):
    done = execute("bash", "-euc", block("curl.sh", serve(models=EXAMPLE.file)))
    assert_close(as_outputs(json.loads(done.stdout)), ONE_SAMPLE)


def test_the_settings_share_the_user_and_skip_a_bad_id(serve, connect):
    server = serve("--name", "clicks", "--config", "server_config.json", models=EXAMPLE.file)
    request = EXAMPLE.lines("requests")[1]
    request["sparse_features"] |= {"user": [[12]], "tags": [[0, 4, 8], [999], [17]]}
    response = server.request("POST", "/v2/models/clicks/run", request)
    assert_close(as_outputs(response.json()), ONE_USER)

    inputs = {
        "dense_features": np.array(request["dense_features"], np.float32),
        "sparse_features.values": np.array([12, 5, 150, 99, 0, 4, 8, 999, 17]),
        "sparse_features.lengths": np.array([1, 1, 1, 1, 3, 1, 1]),
        "sparse_features.stride_per_key": np.array([1, 3, 3]),
    }
    answer = connect(server).infer("clicks", inputs)
    assert answer.version == "1"
    assert_close(answer.outputs, ONE_USER)
