"""A model whose tables are published to a Valkey server."""

import socket
import subprocess

import pytest

from known_answers import ROOT, assert_close
from servers import BIN, eventually, execute
from triton_clients import UNAVAILABLE


@pytest.fixture
def store(tmp_path):
    """The process, and its address."""
    conda = ROOT / "third_party/conda"
    prefix = execute(conda / "install.sh", conda / "valkey.txt").stdout.strip()
    log = tmp_path / "valkey.log"
    log.touch()
    with socket.socket() as reserved:
        # While this is bound, the port is given only to a program that asks for it by number.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = str(reserved.getsockname()[1])
        options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", log]
        with subprocess.Popen([f"{prefix}/bin/valkey-server", *options], cwd=tmp_path) as process:
            try:
                eventually(lambda: "Ready to accept" in log.read_text(), "the store")
                yield process, f"redis://127.0.0.1:{port}"
            finally:
                process.kill()


def command(url, *arguments):
    execute(BIN / "tools/regraft", *arguments, "--store", url)


@pytest.fixture
def published(store, folder, rankers, tmp_path):
    """The file that was published. `folder` has a copy."""
    _, url = store
    file = tmp_path / "published.regraft"
    command(url, "publish", rankers[0].file, file)
    folder.write("ranker", 1, {"model.regraft": file.read_bytes()})
    folder.configure("ranker", {"store": url, "store_cache": 2**20, "store_deadline": 3000})
    return file


def test_rows_come_from_the_store_then_the_cache(store, published, serve, http, rankers):
    process, _ = store
    client = http(server := serve())

    def rows():
        return [server.metric("store_rows_total", source=source) for source in ("cache", "store")]

    inputs, expected = rankers[0].cases[-1]
    _, at_first = rows()
    assert_close(client.infer("ranker", inputs).outputs, expected)
    cached, fetched = rows()
    assert fetched > at_first
    assert_close(client.infer("ranker", inputs).outputs, expected)
    assert rows()[0] > cached and rows()[1] == fetched

    process.kill()
    process.wait()
    assert_close(client.infer("ranker", inputs).outputs, expected)
    message = client.refusal(UNAVAILABLE, "ranker", rankers[0].cases[3].inputs)
    assert server.wait_for("failed", model="ranker", code="UNAVAILABLE")["message"] == message


def test_a_version_is_tried_again_until_its_rows_are_there(store, published, serve, http, rankers):
    _, url = store
    command(url, "unpublish", published)
    client = http(server := serve(ready=False))
    server.wait_for("refused", model="ranker", version=1)
    command(url, "publish", rankers[0].file, published)
    eventually(client.triton.is_server_ready, "the model")
    inputs, expected = rankers[0].cases[0]
    assert_close(client.infer("ranker", inputs).outputs, expected)
