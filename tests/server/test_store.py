"""A model whose tables are published to a Valkey server."""

import pytest

from known_answers import assert_close
from servers import eventually
from triton_clients import UNAVAILABLE


@pytest.fixture
def published(store, folder, rankers, tmp_path):
    """The file that was published. `folder` has a copy."""
    file = tmp_path / "published.regraft"
    store.regraft("publish", rankers[0].file, file)
    folder.write("ranker", 1, {"model.regraft": file.read_bytes()})
    folder.configure("ranker", {"store": store.url, "store_cache": 2**20, "store_deadline": 3000})
    return file


def test_rows_come_from_the_store_then_the_cache(store, published, serve, http, rankers):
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

    store.process.kill()
    store.process.wait()
    assert_close(client.infer("ranker", inputs).outputs, expected)
    message = client.refusal(UNAVAILABLE, "ranker", rankers[0].cases[3].inputs)
    assert server.wait_for("failed", model="ranker", code="UNAVAILABLE")["message"] == message


def test_a_version_is_tried_again_until_its_rows_are_there(store, published, serve, http, rankers):
    store.regraft("unpublish", published)
    client = http(server := serve(ready=False))
    server.wait_for("refused", model="ranker", version=1)
    store.regraft("publish", rankers[0].file, published)
    eventually(client.triton.is_server_ready, "the model")
    inputs, expected = rankers[0].cases[0]
    assert_close(client.infer("ranker", inputs).outputs, expected)
